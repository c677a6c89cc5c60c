"""Sort a column file's lines into rows, sentence breaks, comments, titles and mistakes."""

import re
from dataclasses import dataclass, replace

import numpy as np

from mingshi.corpus.formats.layout import Layout, find_layout
from mingshi.corpus.reading import Notes
from mingshi.corpus.sheets import MAX_TITLE_LINES, TITLES
from mingshi.corpus.table import Column, TokenTable, first_line, intern_lines
from mingshi.corpus.tags import ROLES, Style, parse_tag, style_of
from mingshi.errors import DataError, quote

_BLANK = re.compile(r'[\s,;|\ufeff\x1a]*|""([\t,;|]"")+|```\w*')
_FIELD = re.compile(r"#\s*(text|sent_id|id)\s*=\s?(.*)")
_TAG_LIKE = re.compile(r"[A-Z][-_].*|.*[-_][A-Z]|[A-Z0-9]")


@dataclass(frozen=True)
class Rows:
    """A table of tokens and tags, with the texts and ids that comments give to some of its sentences."""

    table: TokenTable[str]
    style: Style
    texts: dict[int, str]
    ids: dict[int, str]


def read_rows(text: str, name: str, layout: Layout, notes: Notes) -> Rows:
    lines = intern_lines(text)
    layout = _restyled(layout, lines.values) if layout.style == "bare" else layout
    is_tag: dict[str, bool] = {}
    rows = [_row(line, layout, is_tag) for line in lines.values]
    _refuse_mistakes(lines, rows, name, layout, notes)
    table = _undo_double_spacing(TokenTable.from_lines(lines.ids, rows))
    if layout.sentence is not None:
        table = _cut_by_column(table)
    if layout.rivals:
        others = ", ".join(str(rival + 1) for rival in layout.rivals)
        detail = f"column {layout.tag + 1} was read and {others} left out. Choose with --column"
        notes.add("files with several columns of tags", name, detail)
    found = Rows(table, layout.style, {}, {})
    if None in rows:
        _read_comments(lines, rows, found, name, notes)
    return found


def _restyled(layout: Layout, lines: list[str]) -> Layout:
    """A sample with nothing but O says nothing of how the file spells its other tags."""
    split = ((line, layout.cells(line)) for line in filter(None, lines))
    tags = {cells[layout.tag].strip() for line, cells in split if layout.fits(line, cells)} - {"O", "o"}
    return layout if any(parse_tag(tag, "bare") for tag in tags) else replace(layout, style=style_of(tags))


def _row(line: str, layout: Layout, is_tag: dict[str, bool]) -> tuple[str, ...] | None:
    """(token, tag) for a row, () for a break, and None for anything else."""
    if line.startswith("\ufeff") and line[1:2] not in " \t":  # Left by joining files.
        line = line[1:]
    cells = layout.cells(line) if line else []
    if layout.fits(line, cells):
        token, tag = cells[layout.token] or " ", cells[layout.tag].strip()
        if tag not in is_tag:
            is_tag[tag] = parse_tag(tag, layout.style) is not None
        if is_tag[tag] and token != "-DOCSTART-":
            return (token, tag) if layout.sentence is None else (token, tag, cells[layout.sentence])
    return () if _BLANK.fullmatch(line) or "-DOCSTART-" in line[:16] else None


def _refuse_mistakes(
    lines: Column[str], rows: list[tuple[str, ...] | None], name: str, layout: Layout, notes: Notes
) -> None:
    """A line that is no row must be a comment, or a title above the first row."""
    first_row = next((value for value, row in enumerate(rows) if row), 0)
    titles = 0
    for value, line in enumerate(lines.values):
        if rows[value] is not None:
            continue
        cells = layout.cells(line)
        near_miss = layout.fits(line, cells) and bool(_TAG_LIKE.fullmatch(cells[layout.tag]))
        if line.lstrip("\ufeff ").startswith("#") and not (near_miss and cells[0] == "#"):
            continue
        titles += 1
        if value > first_row or near_miss or titles > MAX_TITLE_LINES or _is_broken_row(cells, layout):
            letters = {parsed[0] for row in rows if row and (parsed := parse_tag(row[1], layout.style))}
            raise DataError(f"{name}, line {first_line(lines, value)}: {_fault(line, layout, letters)}")
        for index in np.flatnonzero(lines.ids == value).tolist():
            notes.add(TITLES, f"{name}, line {index + 1}", quote(line))


def _is_broken_row(cells: list[str], layout: Layout) -> bool:
    if cells and len(cells[0]) == 1 and (len(cells) in (1, layout.width) or not cells[0].isascii()):
        return not any(cell.lower() in ("tag", "label", "标签", "标注", "標籤") for cell in cells)
    return len(cells) > 1 and parse_tag(cells[-1], layout.style) is not None


def _fault(line: str, layout: Layout, letters: set[str]) -> str:
    cells = layout.cells(line)
    if not layout.fits(line, cells):
        return (
            f"this file has {layout.width} columns, but {quote(line)} has {len(cells)}. "
            "Give each line one token and its tag, and use tabs between them if either holds a space."
        )
    tag = cells[layout.tag]
    if tag.upper().strip("-_") in ROLES:
        cause = "has no label" if layout.style != "bare" else "is not a single letter"
    else:
        cause = f"has an unknown {'suffix' if layout.style == 'suffix' else 'prefix'}"
    *most, last = [letter for letter in ROLES if letter in letters or letter == "O"]
    used = f"{', '.join(most)} and {last}" if most else "only O; an entity's tags look like B-ORG and I-ORG"
    return f"the tag {quote(tag)} {cause}. This file uses {used}."


def _undo_double_spacing(table: TokenTable[str]) -> TokenTable[str]:
    """Line ends converted twice ("\\r\\r\\n") leave one blank line after each row, and more at a break."""
    if len(table.offsets) <= len(table):
        return table
    steps = np.diff(table.lines)
    if not 0 < np.count_nonzero(steps > 2) < len(steps) / 2:
        return table
    return replace(table, offsets=np.concatenate([[0], np.flatnonzero(steps > 2) + 1, [len(table)]]))


def _cut_by_column(table: TokenTable[str]) -> TokenTable[str]:
    """In a file with no blank lines, start a sentence wherever the sentence column changes."""
    if len(table.offsets) > 2:
        return table
    names = table.columns[2]
    named = np.flatnonzero(np.array([bool(value) for value in names.values])[names.ids])
    changes = named[1:][np.diff(names.ids[named]) != 0]
    return replace(table, offsets=np.union1d(table.offsets, changes))


def _read_comments(
    lines: Column[str], rows: list[tuple[str, ...] | None], found: Rows, name: str, notes: Notes
) -> None:
    table = found.table
    numbers = np.flatnonzero(np.array([row is None for row in rows])[lines.ids]) + 1
    next_rows = np.searchsorted(table.lines, numbers)
    sentences = np.searchsorted(table.offsets, next_rows)
    inside = table.offsets[sentences] != next_rows
    for number, sentence, is_inside in zip(
        numbers.tolist(), sentences.tolist(), inside.tolist(), strict=True
    ):
        line = lines.values[lines.ids[number - 1]]
        if is_inside:
            notes.add("comments inside a sentence, skipped", f"{name}, line {number}", quote(line))
        elif sentence < len(table.offsets) - 1 and (field := _FIELD.match(line)):
            (found.texts if field[1] == "text" else found.ids)[sentence] = field[2].rstrip(" \t")


def mostly_rows(lines: list[str]) -> bool:
    """Whether these lines are of a column file, and not raw text in which one happens to end like a tag."""
    if not (layout := find_layout(lines)):
        return False
    rows = [_row(line, layout, {}) for line in lines if not line.startswith("#")]
    return sum(map(bool, rows)) > rows.count(None)
