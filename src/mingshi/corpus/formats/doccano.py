"""doccano's JSON Lines. Its records are read as native ones; this is what is particular to it."""

from collections.abc import Iterator, Sequence
from typing import Any

from mingshi.corpus.formats.native import SPAN_KEYS
from mingshi.corpus.formats.offsets import UNIT_KEY, to_utf16, unit_matters
from mingshi.corpus.reading import Notes, Reading
from mingshi.document import Document
from mingshi.errors import quote


def is_record(record: dict[str, Any]) -> bool:
    """Does it have doccano's spans: triples, or objects with "start_offset"?"""
    for key in record.keys() & SPAN_KEYS:
        first = spans[0] if isinstance(spans := record[key], list) and spans else None
        if isinstance(first, list) or (isinstance(first, dict) and "start_offset" in first):
            return True
    return False


def to_record(document: Document) -> dict[str, Any]:
    record: dict[str, Any] = {} if document.id is None else {"id": document.id}
    record |= {"text": document.text, "label": to_utf16(document)}
    if document.meta:
        record["meta"] = document.meta
    if unit_matters(document):
        record[UNIT_KEY] = "utf-16"
    return record


def merge_annotators(readings: Sequence[Reading], notes: Notes) -> Iterator[tuple[Document, str]]:
    """An export has a file for each annotator, and a text may be in all of them. Keep it once."""
    kept: dict[object, tuple[Document, str, Reading]] = {}
    for reading in readings:
        for document, place in zip(reading.documents, reading.places, strict=True):
            shared = reading.format == "doccano" and document.id is not None
            key = (document.id, document.text) if shared else len(kept)
            first, first_place, origin = kept.setdefault(key, (document, place, reading))
            if first is document:
                continue
            if origin is reading:
                kept[len(kept)] = document, place, reading
                continue
            id_ = f"id {quote(str(document.id))}"
            if first.entities and document.entities and first.entities != document.entities:
                detail = f"{id_} is labelled differently at {first_place}"
                notes.add("conflicts between annotators, settled for the first", place, detail)
            else:
                notes.add("texts that are in several annotators' files, merged", place, id_)
                if document.entities and not first.entities:
                    kept[key] = document, place, reading
    return ((document, place) for document, place, _ in kept.values())
