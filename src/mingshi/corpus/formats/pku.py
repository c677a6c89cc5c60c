"""Peking University's format: `江/nr 泽民/nr 访问/v [香港/ns 特别/a 行政区/n]ns`, a paragraph to a line."""

import re
from collections.abc import Sequence

from mingshi.corpus.reading import Notes, Options, Reading, sample_lines
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote

_LABELS = {"nr": "nr", "nrf": "nr", "nrg": "nr", "ns": "ns", "nt": "nt"}
_WORD = re.compile(r"(\[*)([^\[].*?|\[)(?:\{[a-z0-9]+\})?/([A-Za-z][A-Za-z0-9]*)((?:\]/?[A-Za-z]+)*)")
_ID = re.compile(r"(\d{8}-\d\d-\d{3}-\d{3})(?:/m)?")
_MAX_WORD = 1000
_SURNAME = re.compile(
    ".|欧阳|司马|诸葛|上官|司徒|东方|皇甫|尉迟|公孙|慕容|令狐|夏侯|长孙|宇文|端木|南宫|西门|独孤|闻人|呼延"
    "|申屠|濮阳|钟离|轩辕|澹台|淳于|赫连|司空|歐陽|司馬|諸葛"
)


def looks_like(text: str) -> bool:
    words = [word for line in sample_lines(text) for word in line.split()]
    return 2 * sum(len(word) < _MAX_WORD and bool(_WORD.fullmatch(word)) for word in words) > len(words)


def read(text: str, name: str, options: Options, notes: Notes) -> Reading:
    reading = Reading("pku")
    for number, line in enumerate(text.split("\n"), 1):
        place = f"{name}, line {number}"
        if not (words := line.lstrip("\ufeff").split()):
            continue
        if "/" not in line and (not reading.documents or line.startswith("#")):
            notes.add("title or comment lines, skipped", place, quote(line))
            continue
        id_ = _ID.fullmatch(words[0])
        document = _paragraph(words[1:] if id_ else words, place, notes)
        document.id = id_[1] if id_ else None
        reading.add(document, place, notes)
    return reading


def _paragraph(words: Sequence[str], place: str, notes: Notes) -> Document:
    pieces: list[str] = []
    entities: list[Entity] = []
    groups: list[int] = []
    end, surname_end = 0, -1
    for word in words:
        if len(word) >= _MAX_WORD or not (match := _WORD.fullmatch(word)):
            raise DataError(f"{place}: {quote(word)} has no part of speech. Write each word as 北京/ns.")
        opening, string, pos, closing = match.groups()
        start, end, pos = end, end + len(string), pos.lower()
        pieces.append(string)
        groups += [start] * len(opening)
        if label := _LABELS.get(pos):
            if label == "nr" and surname_end == start and not opening:
                start = entities.pop().start
            elif label == "nr" and not closing and _SURNAME.fullmatch(string):
                surname_end = end
            entities.append(Entity(start, end, label))
        for group in closing.replace("/", "").lower().split("]")[1:]:
            if not groups:
                raise DataError(f'{place}: {quote(word)} closes a group that was never opened. Add its "[".')
            _close(entities, Entity(groups.pop(), end, _LABELS.get(group, "")), place, notes)
    if groups:
        raise DataError(f'{place}: a group that opens with "[" is never closed. End it like 电台/n]nt.')
    return Document("".join(pieces), entities)


def _close(entities: list[Entity], group: Entity, place: str, notes: Notes) -> None:
    if group.label:
        while entities and entities[-1].start >= group.start:
            entities.pop()
            notes.add("names inside a bracketed name, read as part of it", place)
        entities.append(group)
