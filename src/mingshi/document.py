"""The vocabulary of the package: a text, and the entities in it."""

from itertools import pairwise
from typing import Any

import msgspec

from mingshi.errors import DataError, printable, quote


class Entity(msgspec.Struct, frozen=True, gc=False):
    """A labelled span. Offsets count code points, and `end` is exclusive.

    `text` may be left out of an entity that you make yourself. `score` is a model's probability for it.
    """

    start: int
    end: int
    label: str
    text: str = ""
    score: float | None = None


class Document(msgspec.Struct, gc=False):
    """A text with its entities. `unknown` holds the (start, end) stretches that nobody has labelled."""

    text: str
    entities: list[Entity] = []
    id: str | int | None = None
    meta: dict[str, Any] = {}
    unknown: list[tuple[int, int]] = []

    def to_dict(self) -> dict[str, Any]:
        """The document as one record of the native JSON Lines format."""
        record: dict[str, Any] = {} if self.id is None else {"id": self.id}
        record["text"] = text = self.text
        record["entities"] = entities = []
        for e in self.entities:
            entity = {"start": e.start, "end": e.end, "label": e.label, "text": text[e.start : e.end]}
            if e.score is not None:
                entity["score"] = e.score
            entities.append(entity)
        if self.unknown:
            record["unknown"] = [list(stretch) for stretch in self.unknown]
        if self.meta:
            record["meta"] = self.meta
        return record

    def _repr_html_(self) -> str:
        """How Jupyter shows a document: its text, with the entities highlighted."""
        from html import escape
        from zlib import crc32

        parts = []
        for text, label, ending in highlight(self):
            shown = escape(text) + "".join(_HTML_LABEL.format(escape(name)) for name in ending)
            parts.append(_HTML_MARK.format(crc32(label.encode()) % 360, shown) if label else shown)
        return _HTML_TEXT.format("".join(parts))


# The classes stop Jupyter from reading what lies between two dollar signs as a formula.
_HTML_TEXT = '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;line-height:2">{}</div>'
_HTML_MARK = '<mark style="background:hsla({},80%,55%,.35);color:inherit;padding:.15em">{}</mark>'
_HTML_LABEL = '<b style="font-size:.65em;margin-left:.4em;user-select:none">{}</b>'


def highlight(document: Document) -> list[tuple[str, str, list[str]]]:
    """Cut the text at every entity's edges, for display.

    Each piece comes with the label of the innermost entity around it, or "", and the labels that end with it.
    """
    text, waiting = document.text, sorted(document.entities, key=lambda e: (-e.start, e.end))
    cuts = sorted({0, len(text), *(edge for e in waiting for edge in (e.start, e.end))})
    pieces, around = [], []
    for start, end in pairwise(cuts):
        while waiting and waiting[-1].start <= start:
            around.append(waiting.pop())
        ending = [printable(e.label) for e in reversed(around) if e.end == end]
        pieces.append((printable(text[start:end]), printable(around[-1].label) if around else "", ending))
        around = [e for e in around if e.end > end]
    return pieces


def locate(document: Document, index: int) -> str:
    """Name the `index`-th document of a list in a message."""
    return f"document {index + 1}" + ("" if document.id is None else f" (id {quote(str(document.id))})")


def span_fault(document: Document) -> str | None:
    """Say why the document's spans do not fit its text, if they do not."""
    text = document.text
    for e in document.entities:
        if not 0 <= e.start < e.end <= len(text):
            return (
                f"the entity [{e.start}, {e.end}) is empty or outside the {len(text)} characters of the text"
            )
        if e.text and e.text != text[e.start : e.end]:
            return (
                f"the entity [{e.start}, {e.end}) quotes {quote(e.text)}, but the text there is "
                f"{quote(text[e.start : e.end])}. Offsets count code points, and the end is exclusive"
            )
        if not isinstance(e.label, str) or not e.label:
            return f"the entity [{e.start}, {e.end}) has no label"
    for start, end in document.unknown:
        if not 0 <= start <= end <= len(text):
            return f"the unknown stretch [{start}, {end}) is outside the {len(text)} characters of the text"
    return None


def check_document(document: object, index: int) -> Document:
    """Refuse anything but a sound Document as the `index`-th item of a caller's list."""
    if not isinstance(document, Document) or not isinstance(document.text, str):
        raise DataError(
            f"item {index + 1} is not a Document with a text: {quote(repr(document))}. "
            "Use mingshi.read(path) to load a file."
        )
    if fault := span_fault(document):
        raise DataError(f"{locate(document, index)}: {fault}.")
    return document
