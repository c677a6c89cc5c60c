"""brat's standoff format: a text in NAME.txt, and its annotations in NAME.ann."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NoReturn

from mingshi.corpus.formats.offsets import from_utf16
from mingshi.corpus.reading import Notes, Options, Reading
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote

_SPAN = re.compile(r"(T\w+)\s+(\S+) +(\d{1,12} +\d{1,12}(?:;\d{1,12} +\d{1,12})*)(?:[\t ](.*))?")
_OTHER = re.compile(r"([REAMN]\d+|#\d*|\*)\s")
_LINE = re.compile(r"\S(?:[^\r\n\x0b\x0c\x1c-\x1e\x85\u2028\u2029]*\S)?")
_FILE_NAME = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)$)\w[\w.-]{0,59}")

_Fragments = list[tuple[int, int]]
_Span = tuple[str, str, _Fragments, str]  # Place, label, fragments and quoted string.


def looks_like(text: str) -> bool:
    return any(_SPAN.fullmatch(line.strip()) for line in text.split("\n", 20)[:20])


def refuse_alone(text: str, name: str, options: Options, notes: Notes) -> NoReturn:
    raise DataError(f"{name}: brat needs NAME.ann and NAME.txt side by side. Put both in one folder.")


def read(annotations: str, text: str, name: str, stem: str, notes: Notes) -> Reading:
    spans = list(_spans(annotations, name, notes))
    text, spans = _fit(text, spans)
    entities = []
    for place, label, fragments, quoted in spans:
        if any(text[end:start].strip() for (_, end), (start, _) in pairwise(fragments)):
            notes.add("entities in separate pieces, which a span cannot hold, left out", place, quote(quoted))
        else:
            entities.append(Entity(fragments[0][0], fragments[-1][1], label))
    reading = Reading("brat")
    reading.add(Document(text, entities, stem), name, notes)
    return reading


def _spans(annotations: str, name: str, notes: Notes) -> Iterator[_Span]:
    for number, line in enumerate(annotations.split("\n"), 1):
        line, place = line.strip(), f"{name}, line {number}"
        if match := _SPAN.fullmatch(line):
            edges = [int(edge) for edge in re.findall(r"\d+", match[3])]
            fragments = sorted(zip(edges[::2], edges[1::2], strict=True))
            yield f"{place} ({match[1]})", match[2], fragments, match[4] or ""
        elif _OTHER.match(line):
            notes.add("relations, events, attributes and notes, left out", place)
        elif line:
            raise DataError(
                f'{place}: {quote(line)} is not an annotation. Write "T1<tab>ORG 0 4<tab>青禾科技".'
            )


def _fit(text: str, spans: list[_Span]) -> tuple[str, list[_Span]]:
    """The text as it was when labelled. Saving it again may have changed its line ends or its BOM."""
    saved, text = text, text.removeprefix("\ufeff")
    unix = text.replace("\r\n", "\n").replace("\r", "\n")
    versions = [text, unix, unix.replace("\n", "\r\n"), saved]
    for version in versions:
        if all(_agrees(version, span) for span in spans):
            return version, spans
    converted = _from_utf16(text, spans)
    if converted and all(_agrees(text, span) for span in converted):
        return text, converted
    place, _, fragments, quoted = next(span for span in spans if not _agrees(text, span))
    found = text[fragments[0][0] : fragments[-1][1]]
    raise DataError(
        f"{place}: quotes {quote(quoted)}, but the text there is {quote(found)}. "
        "Restore the .txt file as it was when labelled, or correct the offsets."
    )


def _agrees(text: str, span: _Span) -> bool:
    _, _, fragments, quoted = span
    found = "".join(text[start:end] for start, end in fragments)
    return fragments[-1][1] <= len(text) and (not quoted or "".join(found.split()) == "".join(quoted.split()))


def _from_utf16(text: str, spans: list[_Span]) -> list[_Span] | None:
    document = from_utf16(Document(text, [Entity(*edges, "") for span in spans for edges in span[2]]))
    if document is None:
        return None
    moved = ((e.start, e.end) for e in document.entities)
    return [(place, label, [next(moved) for _ in old], quoted) for place, label, old, quoted in spans]


def files(
    documents: Sequence[Document], places: Sequence[str], notes: Notes
) -> Iterator[tuple[str, str, str]]:
    """The (file name, content, place) of each file of a brat collection."""
    labels = _label_names(documents, places, notes)
    for document, stem, place in zip(documents, _stems(documents, places, notes), places, strict=True):
        lines = []
        for number, e in enumerate(document.entities, 1):
            pieces = list(_LINE.finditer(document.text, e.start, e.end))  # brat's spans stay within a line.
            edges = ";".join(f"{piece.start()} {piece.end()}" for piece in pieces) or f"{e.start} {e.end}"
            lines.append(f"T{number}\t{labels[e.label]} {edges}\t{' '.join(piece[0] for piece in pieces)}\n")
        yield f"{stem}.txt", document.text, place
        yield f"{stem}.ann", "".join(lines), place
    types = "".join(f"{label}\n" for label in sorted(labels.values()))
    yield "annotation.conf", f"[entities]\n{types}\n[relations]\n\n[events]\n\n[attributes]\n", "the labels"


def _label_names(documents: Sequence[Document], places: Sequence[str], notes: Notes) -> dict[str, str]:
    firsts: dict[str, str] = {}
    for document, place in zip(documents, places, strict=True):
        for entity in document.entities:
            firsts.setdefault(entity.label, place)
    names, taken = {}, set(firsts)
    for label, place in firsts.items():
        name = re.sub(r"\s", "_", label)
        if name != label:
            while name in taken:
                name += "_"
            taken.add(name)
            detail = f"{quote(label)} is {quote(name)}"
            notes.add("labels with spaces, which brat cannot hold, renamed", place, detail)
        names[label] = name
    return names


def _stems(documents: Sequence[Document], places: Sequence[str], notes: Notes) -> list[str]:
    """The ids, if every one makes a safe and distinct file name; otherwise numbers."""
    ids = [str(d.id) for d in documents if d.id is not None and _FILE_NAME.fullmatch(str(d.id))]
    if len({id_.casefold() for id_ in ids}) == len(documents):
        return ids
    for document, place in zip(documents, places, strict=True):
        if document.id is not None:
            notes.add("ids replaced by numbers, because not every id can name a file", place)
    return [f"{number:0{len(str(len(documents)))}}" for number in range(1, len(documents) + 1)]
