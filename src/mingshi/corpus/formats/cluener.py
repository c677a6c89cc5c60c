"""CLUENER's records: {"label": {"company": {"青禾科技": [[0, 3]]}}}, whose ends are inclusive."""

from typing import Any

import msgspec

from mingshi.corpus.formats.native import fold_keys, take_document
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote

_Labels = dict[str, dict[str, list[tuple[int, int]]]]


def from_record(record: dict[str, Any]) -> Document:
    record = fold_keys(record)
    try:
        labels = msgspec.convert(record.pop("label", None) or {}, _Labels, strict=False)
    except msgspec.ValidationError as error:
        raise DataError('"label" is not as CLUENER has it. Write {"name": {"柳知远": [[0, 2]]}}.') from error
    document = take_document(record, [])
    for label, strings in labels.items():
        for string, spans in strings.items():
            for start, last in spans:
                if (found := document.text[start : last + 1]) != string:
                    raise DataError(
                        f"[{start}, {last}] should be {quote(string)}, but the text there is {quote(found)}. "
                        "Correct the offsets: in CLUENER's format the end is the last character."
                    )
                document.entities.append(Entity(start, last + 1, label, string))
    return document
