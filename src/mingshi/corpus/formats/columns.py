"""Column files: one token and its tag on each line, and a blank line after each sentence."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from mingshi.corpus.formats.layout import HAN, find_layout
from mingshi.corpus.formats.rows import Rows, read_rows
from mingshi.corpus.reading import Notes, Options, Reading, sample_lines, tidy
from mingshi.corpus.table import Column, TokenTable
from mingshi.corpus.tags import Spans, find_spans, flatten, spans_to_tags
from mingshi.document import Document, Entity
from mingshi.errors import DataError, quote

ILL_FORMED = "entities with ill-formed tags, read as conlleval reads them"

_STRETCH = 1 << 16
_CLAUSE = re.compile("[\u4e00-\u9fff]{2}[，。！？；]")
_LINE_BREAKING = re.compile("[\t\n\r]")


def read(text: str, name: str, options: Options, notes: Notes) -> Reading | None:
    if not (layout := find_layout(sample_lines(text), options.column)):
        return None
    rows = read_rows(text, name, layout, notes)
    table = rows.table
    _refuse_sentences_as_tokens(table, name, from_label_studio=" -X- _ " in text[:10_000])
    tokens, tags = table.columns[:2]
    tokens = _without_positions(tokens, table.offsets)
    spans = find_spans(tags, table.offsets, rows.style)
    lengths = [len(token) for token in tokens.values]
    sizes = np.array(lengths, np.min_scalar_type(max(lengths)))[tokens.ids]
    are_words = int(np.count_nonzero(sizes > 1)) > len(sizes) / 10
    joined, starts = _join(tokens, sizes, _gaps(tokens, rows, name, are_words, notes))
    documents = _documents(joined, starts, sizes, table.offsets, spans)
    places = [f"{name}, line {line}" for line in table.lines[table.offsets[:-1]].tolist()]
    for sentence, id_ in rows.ids.items():
        documents[sentence].id = id_
    for start, end in zip(spans.starts[spans.ill_formed], spans.ends[spans.ill_formed], strict=True):
        shown = " ".join(tags.values[tag] for tag in tags.ids[start : min(end, start + 8)])
        notes.add(ILL_FORMED, f"{name}, line {table.lines[start]}", quote(shown))
    if any(token != token.strip() for token in tokens.values):
        documents = [tidy(document, place, notes) for document, place in zip(documents, places, strict=True)]
    dialect = f"{spans.scheme}, {'words' if are_words else 'characters'}"
    dialect += f", tags in column {layout.tag + 1} of {layout.width}" if layout.width > 2 else ""
    return Reading("columns", dialect, documents, places)


def _refuse_sentences_as_tokens(table: TokenTable[str], name: str, from_label_studio: bool) -> None:
    """Label Studio's CoNLL export splits at spaces, so a Chinese sentence becomes one token with one tag."""
    tokens, sign = table.columns[0], HAN if from_label_studio else _CLAUSE
    fused = [value for value, token in enumerate(tokens.values) if len(token) > 5 and sign.search(token)]
    rows = np.flatnonzero(np.isin(tokens.ids, fused)).tolist() if fused else []
    if len(rows) > len(table) / 10:
        token = tokens.values[tokens.ids[rows[0]]]
        raise DataError(
            f"{name}, line {table.lines[rows[0]]}: {quote(token)} is a sentence with one tag, so its "
            "entities' places are lost. Label Studio's CoNLL export does this to Chinese: "
            "use its JSON export."
        )


def _without_positions(tokens: Column[str], offsets: NDArray[np.int64]) -> Column[str]:
    """Weibo's files follow each character with its place in its word: 青0, 禾1, 70."""
    stems = []
    for token in tokens.values:
        if not token[-1].isdigit():
            return tokens
        stems.append(token[0] if token[1:].isdigit() else token.rstrip("0123456789") or " ")
    starts_at_zero = all(tokens.values[token].endswith("0") for token in np.unique(tokens.ids[offsets[:-1]]))
    if not starts_at_zero or all(token.isdigit() for token in tokens.values):
        return tokens
    return Column.of(stems).take(tokens.ids)


def _gaps(tokens: Column[str], rows: Rows, name: str, are_words: bool, notes: Notes) -> dict[int, str]:
    """The white space that follows a row: as `# text =` has it, or else a space between two Latin words."""
    offsets = rows.table.offsets
    spaced = np.zeros(len(tokens), bool)
    if are_words:
        edges = [[end.isascii() and end.isalnum() for end in (t[0], t[-1])] for t in tokens.values]
        latin = np.array(edges, bool)[tokens.ids]
        spaced[:-1] = latin[:-1, 1] & latin[1:, 0]
        spaced[offsets[1:] - 1] = False
    gaps: dict[int, str] = {}
    cells = tokens.tolist() if rows.texts else []
    for sentence, text in rows.texts.items():
        start, end = offsets[sentence : sentence + 2].tolist()
        if (found := _align(cells[start:end], text, start)) is None:
            place = f"{name}, line {rows.table.lines[start]}"
            notes.add('"# text" comments that differ from their tokens, ignored', place, quote(text))
        else:
            spaced[start:end] = False
            gaps.update(found)
    return gaps | dict.fromkeys(np.flatnonzero(spaced).tolist(), " ")


def _align(tokens: Sequence[str], text: str, first_row: int) -> dict[int, str] | None:
    if "".join(tokens) == text:
        return {}
    gaps, position = {}, 0
    for row, token in enumerate(tokens, first_row):
        found = text.find(token, position)
        if found < 0 or text[position:found].strip():
            return None
        if found > position and row > first_row:
            gaps[row - 1] = text[position:found]
        position = found + len(token)
    return None if text[position:].strip() else gaps


def _join(
    tokens: Column[str], sizes: NDArray[np.unsignedinteger], gaps: dict[int, str]
) -> tuple[str, NDArray[np.int32]]:
    """All the tokens as one string, and where each starts in it."""
    starts = np.zeros(len(tokens) + 1, np.int32)
    starts[1:] = sizes
    if gaps or max(map(len, tokens.values)) > 1:
        cells = tokens.tolist()
        for row, gap in gaps.items():
            cells[row] += gap
            starts[row + 1] += len(gap)
        joined = "".join(cells)
    else:
        points = np.array([ord(token) for token in tokens.values], "<u4")
        stretches = np.array_split(tokens.ids, len(tokens) // _STRETCH + 1)  # Fresh memory is slow to touch.
        joined = "".join(str(points[ids].data, "utf-32-le", "surrogatepass") for ids in stretches)
    return joined, np.cumsum(starts, out=starts)


def _documents(
    joined: str,
    starts: NDArray[np.int32],
    sizes: NDArray[np.unsignedinteger],
    offsets: NDArray[np.int64],
    spans: Spans,
) -> list[Document]:
    begins, ends = starts[spans.starts], starts[spans.ends - 1] + sizes[spans.ends - 1]
    cuts = np.searchsorted(spans.starts, offsets)
    origins = np.repeat(starts[offsets[:-1]], np.diff(cuts))
    strings = [joined[begin:end] for begin, end in zip(begins.tolist(), ends.tolist(), strict=True)]
    entities = list(
        map(Entity, (begins - origins).tolist(), (ends - origins).tolist(), spans.labels.tolist(), strings)
    )
    texts = [joined[start:end] for start, end in pairwise(starts[offsets].tolist())]
    return list(map(Document, texts, [entities[first:last] for first, last in pairwise(cuts.tolist())]))


def write(document: Document, place: str, scheme: str, notes: Notes) -> bytes:
    """Lines of a character, a tab and a tag."""
    if not document.text:
        notes.add("empty texts, which columns cannot hold, left out", place)
        return b""
    text, replaced = _LINE_BREAKING.subn(" ", document.text)
    if replaced:
        notes.add("texts whose tabs or line ends were written as spaces", place)
    if broken := next((e.label for e in document.entities if _LINE_BREAKING.search(e.label)), None):
        raise DataError(f"the label {quote(broken)} has a tab or line end in it. Rename it.")
    spans, overlapping = flatten((e.start, e.end, e.label) for e in document.entities)
    for start, end, _ in overlapping:
        kind = "entities that overlap an earlier or longer one, which columns cannot hold, left out"
        notes.add(kind, place, quote(document.text[start:end]))
    rows = zip(text, spans_to_tags(spans, len(text), scheme), strict=True)
    return "\n".join([*map("\t".join, rows), ""]).encode()
