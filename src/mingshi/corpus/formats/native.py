"""The native record, one to a line. Its fields are also read here for the formats that resemble it."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from mingshi.corpus.formats import jsontext
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote

SPAN_KEYS = ("entities", "label", "labels", "annotations", "spans")

_KEYS = frozenset({"text", "data", "id", "meta", "unknown", *SPAN_KEYS})
_SPAN_SHAPE = 'Write {"start": 0, "end": 3, "label": "PER"}.'


class _Plain(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    text: str
    entities: list[Entity] = []
    id: str | int | None = None


_decode_plain = msgspec.json.Decoder(_Plain).decode


def plain_documents(text: str) -> Iterator[Document] | None:
    """A file in which every line is a record just as we write it, decoded with no Python for each field."""
    try:
        records = list(map(_decode_plain, text.removesuffix("\n").split("\n")))
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return None
    if any(label != label.strip() for label in {e.label for record in records for e in record.entities}):
        return None
    return (Document(record.text, record.entities, record.id) for record in records)


def raw_record(line: str) -> Document:
    """One line of JSON as input for a tagger. Its labels are passed over, and its other keys go in `meta`."""
    record = fold_keys(jsontext.as_record(jsontext.parse(line)))
    for key in ("unknown", *SPAN_KEYS):
        if key in record and (key == "entities" or _holds_spans(record[key])):
            del record[key]
    return take_document(record, [])


def fold_keys(record: dict[str, Any]) -> dict[str, Any]:
    """Spell the keys that we know in small letters, without spaces."""
    if _KEYS.issuperset(record):
        return record
    return {
        known if (known := key.strip().lower()) in _KEYS and known not in record else key: value
        for key, value in record.items()
    }


def from_record(record: dict[str, Any]) -> Document:
    """A native or doccano record, with its offsets as yet unchecked. The record is used up."""
    record = fold_keys(record)
    keys = [key for key in SPAN_KEYS if key in record and _holds_spans(record[key])]
    entities = [to_entity(span) for key in keys for span in record.pop(key) or ()]
    if not entities and len(record) > 1:
        _refuse_hidden_labels(record, has_span_key=bool(keys))
    return take_document(record, entities)


def take_document(record: dict[str, Any], entities: list[Entity]) -> Document:
    """Take the text, id and unknown stretches from a record. Whatever is left of it becomes `meta`."""
    key = "data" if "text" not in record and isinstance(record.get("data"), str) else "text"
    if key not in record:
        raise DataError(
            f'the record has no "text" among {_shown(list(record))}. Put its text under that key.'
        )
    text, id_ = record.pop(key), record.pop("id", None)
    if not isinstance(text, str):
        raise DataError(f'"text" is {_shown(text)}, not a string. Correct the record or remove it.')
    if type(id_) is float and id_.is_integer():
        id_ = int(id_)
    if id_ is not None and type(id_) not in (str, int):
        raise DataError(f'"id" is {_shown(id_)}. Use a string or a whole number.')
    if not record:
        return Document(text, entities, id_)
    unknown = _stretches(record.pop("unknown", None))
    return Document(text, entities, id_, _meta(record), unknown)


def _meta(record: dict[str, Any]) -> dict[str, Any]:
    jsontext.check_depth(record)
    inner = record.get("meta")
    if inner is None or (isinstance(inner, dict) and inner.keys().isdisjoint(record.keys() - {"meta"})):
        record.pop("meta", None)
        return {**(inner or {}), **record}
    return record


def _stretches(value: object) -> list[tuple[int, int]]:
    try:
        return msgspec.convert(value or [], list[tuple[int, int]], strict=False)
    except msgspec.ValidationError as error:
        raise DataError(f'"unknown" is {_shown(value)}. Write a list of [start, end] pairs.') from error


def _holds_spans(value: object) -> bool:
    """A list of strings under "label" is a text's classes, or its tags."""
    return value is None or (isinstance(value, list) and not (value and isinstance(value[0], str)))


def _refuse_hidden_labels(record: Mapping[str, Any], has_span_key: bool) -> None:
    """A key that we do not know must not pass for a text without entities."""
    for key, value in record.items():
        if key in ("text", "data", "id", "meta", "unknown") or not value:
            continue
        if _resembles_spans(value) or (
            not has_span_key and (key in SPAN_KEYS or isinstance(value, list | dict))
        ):
            raise DataError(
                f"the key {quote(key)} may hold labels, but not in a known form. Put entities under "
                f'"entities", each with "start", "end" and "label", and other data under "meta".'
            )


def _resembles_spans(value: object) -> bool:
    first = value[0] if isinstance(value, list) else None
    if isinstance(first, dict):
        return any(key.lower().startswith(("start", "begin", "offset", "span")) for key in first)
    kinds = sorted(type(item).__name__ for item in first[:3]) if isinstance(first, list) else []
    return kinds == ["int", "int", "str"]


def to_entity(span: Any) -> Entity:
    """From [start, end, label], or an object with those fields under any tool's names."""
    quoted = score = None
    if isinstance(span, dict):
        if "start" not in span or "end" not in span or "label" not in span:
            span = {key.strip().lower().removesuffix("_offset"): value for key, value in span.items()}
        start, end, label = span.get("start"), span.get("end"), span.get("label", span.get("type"))
        quoted, score = span.get("text"), span.get("score")
    elif isinstance(span, list) and len(span) == 3:
        start, end, label = span
    else:
        raise DataError(f"{_shown(span)} is not an entity. {_SPAN_SHAPE}")
    try:
        if not (type(start) is type(end) is int and (score is None or type(score) is float)):
            start, end, score = msgspec.convert(
                (start, end, score), tuple[int, int, float | None], strict=False
            )
    except msgspec.ValidationError as error:
        raise DataError(f"the entity {_shown(span)} lacks a number. {_SPAN_SHAPE}") from error
    if type(label) not in (str, int):
        raise DataError(f"the entity {_shown(span)} has no label. {_SPAN_SHAPE}")
    return Entity(start, end, str(label).strip(), "" if quoted is None else str(quoted), score)


def _shown(value: object) -> str:
    jsontext.check_depth(value)
    return quote(msgspec.json.encode(value).decode(), 80)[1:-1]
