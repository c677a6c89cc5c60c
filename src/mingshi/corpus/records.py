"""Read a JSON file of any of the formats, telling them apart by their records."""

from typing import Any

from mingshi.corpus import cluener, doccano, jsontext, labelstudio, native, offsets
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document
from mingshi.errors import DataError

FORMATS = ("jsonl", "cluener", "doccano", "label-studio")


def read(text: str, name: str, options: Options, notes: Notes) -> Reading:
    places, records = [], []
    for place, record in jsontext.records(text, name):
        places.append(place)
        records.append(native.fold_keys(record))
    reading = Reading(options.format or _recognise(records))
    use_predictions = reading.format == "label-studio" and not any(map(labelstudio.is_annotated, records))
    documents = []
    for place, record in zip(places, records, strict=True):
        try:
            documents.append(_document(record, reading.format, place, notes, use_predictions))
        except DataError as error:
            raise DataError(f"{place}: {error}") from error
    from_browser = reading.format in ("doccano", "label-studio")
    in_utf16 = (from_browser or options.offsets) and offsets.settle(documents, places, options.offsets)
    reading.dialect = ", ".join(["pre-labels"] * use_predictions + ["UTF-16 offsets"] * bool(in_utf16))
    for document, place in zip(documents, places, strict=True):
        reading.add(document, place, notes)
    return reading


def _recognise(records: list[dict[str, Any]]) -> str:
    """The first record that has spans shows the format."""
    for record in records:
        if labelstudio.is_record(record):
            return "label-studio"
        if isinstance(record.get("label"), dict):
            return "cluener"
        if doccano.is_record(record):
            return "doccano"
        if record.get("entities"):
            return "jsonl"
    return "doccano" if any("label" in r or "labels" in r or "Comments" in r for r in records) else "jsonl"


def _document(
    record: dict[str, Any], format: str, place: str, notes: Notes, use_predictions: bool
) -> Document:
    if format == "label-studio":
        return labelstudio.from_record(record, place, notes, use_predictions)
    if isinstance(record.get("label"), dict):
        return cluener.from_record(record)
    if format == "doccano":
        for key in ("Comments", "relations"):  # Always there, and mostly empty.
            if record.get(key) == []:
                del record[key]
    return native.from_record(record)
