"""Read and write the JSON formats, which are told apart by their records."""

from collections.abc import Callable
from typing import Any

import msgspec

from mingshi.corpus.formats import cluener, doccano, jsontext, labelstudio, native, offsets
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document
from mingshi.errors import DataError, located


def read(text: str, name: str, options: Options, notes: Notes) -> Reading:
    if options.format in (None, "jsonl") and not options.offsets and (plain := native.plain_documents(text)):
        reading = Reading("jsonl")
        for number, document in enumerate(plain, 1):
            reading.add(document, f"{name}, line {number}", notes)
        return reading
    return _read_any(text, name, options, notes)


def _read_any(text: str, name: str, options: Options, notes: Notes) -> Reading:
    found = list(jsontext.values(text, name))
    places, records, documents = [place for place, _ in found], list[dict[str, Any]](), list[Document]()
    with located(lambda: places[len(records)]):
        for _, value in found:
            records.append(native.fold_keys(jsontext.as_record(value)))
    reading = Reading(options.format or _recognise(records))
    use_predictions = reading.format == "label-studio" and not any(map(labelstudio.is_annotated, records))
    # doccano's records may have been appended to a native file, whose own always count code points.
    is_native = reading.format == "jsonl"
    in_doubt = reading.format in ("doccano", "label-studio") or options.offsets
    doubtful = [
        i for i, record in enumerate(records) if in_doubt or (is_native and doccano.is_record(record))
    ]
    with located(lambda: places[len(documents)]):
        for place, record in zip(places, records, strict=True):
            documents.append(_document(record, reading.format, place, notes, use_predictions))
    in_utf16 = offsets.settle(documents, doubtful, places, options.offsets)
    reading.dialect = ", ".join(["pre-labels"] * use_predictions + ["UTF-16 offsets"] * in_utf16)
    for document, place in zip(documents, places, strict=True):
        reading.add(document, place, notes)
    return reading


def write(to_record: Callable[[Document], object], document: Document, *_: object) -> bytes:
    try:
        return msgspec.json.encode(to_record(document))
    except UnicodeError:
        raise
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise DataError(f"it cannot be written as JSON ({error}). Use plain Python values.") from error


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
