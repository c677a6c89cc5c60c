"""YEDDA's inline marks: `[@青禾科技#ORG*]`, or `[$青禾科技#ORG*]` for one that the tool recommended."""

import re

from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document, Entity
from mingshi.errors import DataError

_MARK = re.compile(r"\[[@$]|#([^#\[\]*\n]+)\*\]")


def looks_like(text: str) -> bool:
    return ("[@" in text or "[$" in text) and any(mark[1] for mark in _MARK.finditer(text))


def read(text: str, name: str, options: Options, notes: Notes) -> Reading:
    reading = Reading("yedda")
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{name}, line {number}"
            reading.add(_document(line.rstrip(), place, notes), place, notes)
    return reading


def _document(line: str, place: str, notes: Notes) -> Document:
    pieces, entities, opened = [], [], []
    length = position = 0
    for mark in _MARK.finditer(line):
        pieces.append(line[position : mark.start()])
        length, position = length + len(pieces[-1]), mark.end()
        if mark[1] is None:
            opened.append(length)
            if mark[0] == "[$":
                notes.add("entities that YEDDA recommended and nobody confirmed, kept", place)
        elif opened:
            entities.append(Entity(opened.pop(), length, mark[1].strip()))
        else:
            raise DataError(
                f"{place}: a mark ends that never began. Write it on one line, as [@text#Label*]."
            )
    if opened:
        raise DataError(f"{place}: a mark begins and never ends. Write it on one line, as [@text#Label*].")
    return Document("".join([*pieces, line[position:]]), entities)
