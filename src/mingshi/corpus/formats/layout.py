"""Work out, from a sample of its lines, how a column file is laid out."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from mingshi.corpus import sheets
from mingshi.corpus.tags import Style, parse_tag, style_of

Splitter = Callable[[str], list[str]]

HAN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]")
_SPACED_CELL = re.compile("[^ \t]+")
_NUMBER = re.compile(r"[0-9]*")
_TOKEN_HEADERS = {"char", "character", "form", "token", "word", "字", "字符", "词", "词语", "詞"}
_MAX_COLUMNS = 256


def _split_spaces(line: str) -> list[str]:
    cells = _SPACED_CELL.findall(line)
    return cells if len(cells) != 1 or line[0] in " \t" else _split_wide_space(cells[0])


def _split_wide_space(line: str) -> list[str]:
    """A Chinese keyboard types U+3000 for a space. It is a token too, so it is only the last resort."""
    gap = re.search("[\u3000\xa0]+", line[1:])
    return [line[: gap.start() + 1], line[gap.end() + 1 :]] if gap else [line]


def _split_tabs(line: str) -> list[str]:
    if "\t" not in line.rstrip(" \t"):
        return _split_spaces(line)
    cells = [cell.strip(" ") for cell in line.rstrip(" \t").split("\t")]
    return [_unquoted(cell) for cell in cells] if '"' in line else cells


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. A lone quotation mark is a token."""
    return cell[1:-1].replace('""', '"') if len(cell) > 2 and cell[0] == cell[-1] == '"' else cell


def _splitter(delimiter: str) -> Splitter:
    def split(line: str) -> list[str]:
        if line.startswith((delimiter * 2, f'"{delimiter}')) and line.count(delimiter) + line.count('"') == 2:
            return [line[0], line[2:].strip(" ")]  # The token is a mark that should have been quoted.
        return sheets.cells(line.rstrip(f" {delimiter}"), delimiter)

    return split


@dataclass(frozen=True)
class Layout:
    """Columns count from 0. `rivals` hold tags too, and `sentence`, if any, names each row's sentence."""

    split: Splitter
    width: int
    token: int
    tag: int
    style: Style
    rivals: tuple[int, ...]
    sentence: int | None

    def cells(self, line: str) -> list[str]:
        cells = self.split(line)
        if len(cells) == self.width - 1 and line[0] in " \t" and self.token == 0 and cells[0]:
            return [" ", *cells]
        return cells

    def fits(self, line: str, cells: Sequence[str]) -> bool:
        """Are the token and tag where they should be? Only a delimiter can mark an empty last cell."""
        if len(cells) == self.width:
            return True
        delimited = self.split is not _split_spaces and (self.split is not _split_tabs or "\t" in line)
        return delimited and max(self.token, self.tag) < len(cells) and self.tag < self.width - 1


def find_layout(lines: Sequence[str], column: int | None = None) -> Layout | None:
    """The layout under which most lines have a tag, or None. `column` is the tag's, counted from 1."""
    lines = [line for line in lines if not sheets.is_blank(line) and not line.startswith("-DOCSTART-")]
    lines = [line for line in lines if not line.startswith("#")] or lines
    delimiters = sheets.separators(lines, sheets.SEPARATORS.replace("\t", ""), more_than=0.49)
    splitters = [_split_tabs, _split_spaces, *map(_splitter, delimiters)]
    scored = [found for split in splitters for found in _try(split, lines, column)]
    return max(scored, key=lambda found: found[0])[1] if scored else None


def _try(split: Splitter, lines: Sequence[str], column: int | None) -> Iterator[tuple[float, Layout]]:
    every = [split(line) for line in lines]
    widths = Counter(len(cells) for cells in every if 1 < len(cells) <= _MAX_COLUMNS)
    if not widths and every and all(line[0] == " " for line in lines):  # Every token is a space.
        every, widths = [["", *cells] for cells in every], Counter([2])
    for width, _ in widths.most_common(3):
        rows = [cells for cells in every if len(cells) == width]
        columns = [Counter(cells) for cells in zip(*rows, strict=True)]
        tagged = {index: hits for index, cells in enumerate(columns) if (hits := _tags_in(cells))}
        tag = _tag_column(columns, list(tagged)) if column is None else column - 1
        if tag not in tagged:
            continue
        token = _token_column(columns, tag, every[:5])
        rivals = tuple(i for i in tagged if i not in (tag, token) and _labels(columns[i]))
        sentence = _sentence_column(rows, token, tag)
        # "青 n<tab>B-ORG" has three columns, whereas "Blue Fern<tab>B-ORG" among other words has two.
        spaced = sum(n for cell, n in columns[token].items() if " " in cell) > len(rows) / 2
        layout = Layout(split, width, token, tag, style_of(columns[tag]), rivals, sentence)
        yield tagged[tag] - spaced / 2, layout


def _tags_in(cells: Counter[str]) -> int:
    """How many of the cells are tags, if at least half are."""
    style = style_of(cells)
    hits = sum(n for cell, n in cells.items() if parse_tag(cell, style))
    return hits if 2 * hits >= cells.total() else 0


def _labels(cells: Counter[str]) -> set[str]:
    style = style_of(cells)
    parsed = (parse_tag(cell, style) for cell in cells if style != "bare")
    return {tag[1] for tag in parsed if tag and tag[1]}


def _tag_column(columns: Sequence[Counter[str]], tagged: Sequence[int]) -> int:
    """The last column of tags, unless an earlier one has the same labels: gold comes before predictions."""
    labelled = [index for index in tagged if _labels(columns[index])]
    if not labelled:
        return tagged[-1] if tagged else -1
    return next(index for index in labelled if _labels(columns[index]) & _labels(columns[labelled[-1]]))


def _token_column(columns: Sequence[Counter[str]], tag: int, top: Sequence[Sequence[str]]) -> int:
    """The column that a header names; else the first with Chinese in it; else the first that is no number."""
    others = [index for index in range(len(columns)) if index != tag]
    headers = (
        row for row in top if len(row) == len(columns) and not parse_tag(row[tag], style_of([row[tag]]))
    )
    named = [i for row in headers for i in others if row[i].lower().removesuffix("s") in _TOKEN_HEADERS]
    chinese = [i for i in others if _share(columns[i], HAN.search) > 0.2]
    wordy = [i for i in others if _share(columns[i], _NUMBER.fullmatch) < 0.8]
    return (named or [i for i in chinese if i < tag] or [i for i in wordy if i < tag] or chinese or others)[0]


def _share(cells: Counter[str], test: Callable[[str], object]) -> float:
    return sum(n for cell, n in cells.items() if test(cell)) / cells.total()


def _sentence_column(rows: Sequence[Sequence[str]], token: int, tag: int) -> int | None:
    """A column before the token whose values come in runs, one run each."""
    for index in range(min(token, tag)):
        cells = [row[index] for row in rows if row[index]]
        runs = sum(cell != above for cell, above in zip(cells, ["", *cells], strict=False))
        if runs == len(set(cells)) and 1 < runs <= len(rows) * 2 / 3:
            return index
    return None
