"""Tools that run in a browser may count UTF-16 units, in which 😀 and 𠮷 take two places."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from mingshi.document import Document, span_fault
from mingshi.errors import DataError

UNITS = ("code-points", "utf-16")
UNIT_KEY = "offset_unit"  # We write it wherever the unit matters; the tools carry it through as data.

_WIDE = re.compile("[\U00010000-\U0010ffff]")


def unit_matters(document: Document) -> bool:
    wide = _WIDE.search(document.text)
    return wide is not None and any(wide.start() < entity.end for entity in document.entities)


def to_utf16(document: Document) -> list[tuple[int, int, str]]:
    wide = [match.start() for match in _WIDE.finditer(document.text)]
    return [
        (e.start + bisect_left(wide, e.start), e.end + bisect_left(wide, e.end), e.label)
        for e in document.entities
    ]


def from_utf16(document: Document) -> Document | None:
    """The document with its UTF-16 offsets converted, or None if one falls inside a character."""
    halves = [match.start() + n + 1 for n, match in enumerate(_WIDE.finditer(document.text))]
    if set(halves).intersection(edge for e in document.entities for edge in (e.start, e.end)):
        return None
    entities = [
        replace(e, start=e.start - bisect_left(halves, e.start), end=e.end - bisect_left(halves, e.end))
        for e in document.entities
    ]
    return replace(document, entities=entities)


def settle(documents: list[Document], doubtful: list[int], places: Sequence[str], unit: str | None) -> bool:
    """Make the offsets of the `doubtful` documents count code points, and say whether any were converted.

    A record settles its own unit when only one fits its length and quoted strings. The others follow those.
    """
    choices = {}
    for index in doubtful:
        document = documents[index]
        stated = document.meta.pop(UNIT_KEY) if document.meta.get(UNIT_KEY) in UNITS else None
        if unit_matters(document):
            choices[index] = _fitting(document, unit or stated, places[index])
    proven = {next(iter(fits)) for fits in choices.values() if len(fits) == 1}
    for index, fits in choices.items():
        if len(fits) > 1 and len(proven) != 1:
            raise DataError(
                f"{places[index]}: the text has an emoji or a rare character, and the file does not show "
                "whether offsets count it as one place or two. Pass --offsets code-points (one) or "
                "--offsets utf-16 (two, as in doccano's editor)."
            )
        documents[index] = fits[next(iter(proven if len(fits) > 1 else fits))]
    return "utf-16" in proven


def _fitting(document: Document, unit: str | None, place: str) -> dict[str, Document]:
    readings = zip(UNITS, (document, from_utf16(document)), strict=True)
    fits = {name: doc for name, doc in readings if doc and unit in (None, name) and not span_fault(doc)}
    if not fits:
        raise DataError(
            f"{place}: the entities do not fit the text when counted in {unit or ' or '.join(UNITS)}. "
            "Correct their offsets, or name the right unit with --offsets."
        )
    return fits
