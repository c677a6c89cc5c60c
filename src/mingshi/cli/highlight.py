"""Entities in colour, for a person at a terminal."""

import os
import sys
from collections.abc import Sequence

import msgspec

from mingshi.document import Document, Entity
from mingshi.errors import printable

_COLOURS = (36, 32, 33, 35, 34, 31, 96, 92, 93, 95, 94, 91)


def highlighted(document: Document, labels: Sequence[str]) -> str:
    """The text with each entity as [text LABEL], which can also be read without its colour."""
    text, parts, done = document.text, [], 0
    for entity in document.entities:
        score = "" if entity.score is None else f" {entity.score:.2f}"
        shown = printable(f"[{text[entity.start : entity.end]} {entity.label}{score}]")
        if not os.environ.get("NO_COLOR"):
            shown = f"\x1b[1;{_COLOURS[labels.index(entity.label) % len(_COLOURS)]}m{shown}\x1b[0m"
        parts += [printable(text[done : entity.start]), shown]
        done = entity.end
    return "".join(parts) + printable(text[done:])


class _Tagged(msgspec.Struct):
    text: str
    entities: list[Entity]


class Highlighter:
    """Takes the place of standard output, and shows the JSON Lines that are written to it."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels

    def write(self, lines: bytes) -> None:
        for record in msgspec.json.Decoder(_Tagged).decode_lines(lines):
            print(highlighted(Document(record.text, record.entities), self._labels))

    def flush(self) -> None:
        sys.stdout.flush()
