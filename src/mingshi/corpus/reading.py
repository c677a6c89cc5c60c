"""What a reader is given and hands back, and the repairs that every format shares."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mingshi.document import Document, Entity, span_fault
from mingshi.errors import DataError, quote, warn

LOOKALIKES = "labels that differ only in letter case, width or a full stop, kept apart"

_SAMPLES, _SAMPLE_SIZE = 8, 2000


@dataclass(frozen=True)
class Options:
    """What the user has said about a file. None means that the content decides."""

    format: str | None = None
    encoding: str | None = None
    offsets: str | None = None
    column: int | None = None
    part: str | None = None  # Which to read, if it proves to be split into train, dev and test.


class Notes:
    """Everything that was repaired or left out: for each kind, the (place, detail) of each case."""

    def __init__(self) -> None:
        self.cases: dict[str, list[tuple[str, str]]] = defaultdict(list)

    def add(self, kind: str, place: str, detail: str = "") -> None:
        self.cases[kind].append((place, detail))

    def warn(self) -> None:
        for kind, cases in self.cases.items():
            place, detail = cases[0]
            where = f"{place}: {detail}" if detail else place
            warn(f"{kind}: {len(cases):,}. {'The first is at' if cases[1:] else 'See'} {where}.")


@dataclass
class Reading:
    """Documents, the place that each came from, and how they were read."""

    format: str
    dialect: str = ""
    documents: list[Document] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, document: Document, place: str, notes: Notes) -> None:
        self.documents.append(tidy(document, place, notes))
        self.places.append(place)

    def describe(self) -> str:
        return f"{self.format} ({self.dialect})" if self.dialect else self.format


def tidy(document: Document, place: str, notes: Notes) -> Document:
    """Check the spans against the text; then trim, merge and sort them, and fill in their strings."""
    if fault := span_fault(document):
        raise DataError(f"{place}: {fault}. Correct it or label the text again.")
    if not document.entities:
        return document
    text = document.text
    kept: dict[tuple[int, int, str], Entity] = {}
    for entity in document.entities:
        start, end, label = entity.start, entity.end, entity.label
        whole = text[start:end]
        string = whole.strip()
        if len(string) < len(whole):
            kind = "with spaces at an edge, trimmed" if string else "of nothing but spaces, left out"
            notes.add(f"entities {kind}", place, quote(whole))
            if not string:
                continue
            start += len(whole) - len(whole.lstrip())
            end = start + len(string)
        if (start, end, label) in kept:
            notes.add("repeated entities, merged", place, quote(string))
        else:
            kept[start, end, label] = Entity(start, end, label, string, entity.score)
    document.entities = [kept[span] for span in sorted(kept)]
    return document


def note_lookalike_labels(readings: Sequence[Reading], notes: Notes) -> None:
    """ORG and org are probably one label, but only their author can say."""
    labels = {entity.label for r in readings for document in r.documents for entity in document.entities}
    folded = {label: unicodedata.normalize("NFKC", label).casefold().rstrip(".。") for label in labels}
    notes.cases.pop(LOOKALIKES, None)
    if len(set(folded.values())) == len(labels):
        return
    firsts: dict[str, str] = {}
    for reading in readings:
        for document, place in zip(reading.documents, reading.places, strict=True):
            for label in (entity.label for entity in document.entities if entity.label in labels):
                labels.remove(label)
                if (first := firsts.setdefault(folded[label], label)) != label:
                    notes.add(LOOKALIKES, place, f"{quote(label)} and {quote(first)}")


def sample_lines(text: str) -> list[str]:
    """Lines from all through the text, since its top may hold no entity."""
    if len(text) <= _SAMPLES * _SAMPLE_SIZE:
        return text.split("\n")
    lines = []
    for start in range(0, len(text), len(text) // _SAMPLES + 1):
        stretch = text[start : start + _SAMPLE_SIZE].split("\n")
        lines += stretch[bool(start) : -1] or stretch
    return lines
