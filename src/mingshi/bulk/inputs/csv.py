"""CSV as spreadsheets and scripts save it: any usual separator, a title above the header, empty rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import msgspec

from mingshi.bulk.fields import Fields, find_field, require_field
from mingshi.bulk.inputs.chunks import BAD_BYTE, Chunk, Records
from mingshi.bulk.tally import Reject, legible
from mingshi.corpus import sheets
from mingshi.corpus.source import MAX_LINE
from mingshi.errors import DataError

PADDED = "rows with fewer cells than the header, filled with empty ones"


@dataclass
class Row:
    number: int
    written: str
    cells: list[str]
    fault: str = ""


@dataclass
class CsvRows(Chunk):
    header: list[str]  # Under the fields' output names.
    optional: str | None  # The column that a separator at the header's end makes. Kept where it is used.
    rows: list[Row] = field(default_factory=list)
    title_lines: int = 0

    def shows_every_field(self, fields: Fields) -> bool:
        return self.optional is None and super().shows_every_field(fields)

    def records(self, fields: Fields) -> Records:
        records, lines, width = Records(), [], len(self.header)
        if self.title_lines:
            records.tally.note(sheets.TITLES, f"{self.source}, line 1", self.title_lines)
        for row in self.rows:
            if fault := row.fault or self._fault(row):
                written = row.written.rstrip("\r\n").encode(errors="surrogateescape")
                records.rejects.append(Reject(self.source, row.number, fault, legible(written)))
                continue
            if len(row.cells) < width - bool(self.optional):
                records.tally.note(PADDED, f"{self.source}, line {row.number}")
            record = dict(zip(self.header, row.cells + [""] * (width - len(row.cells)), strict=False))
            if self.optional and not record[self.optional]:
                del record[self.optional]
            records.texts.append(record["text"])
            lines.append(self.shaped(record, row.number, fields))
        records.lines = msgspec.json.Encoder().encode_lines(lines)
        return records

    def _fault(self, row: Row) -> str | None:
        try:
            row.written.encode()
        except UnicodeError:
            return BAD_BYTE
        if any(row.cells[len(self.header) :]) or len(row.cells) <= self.header.index("text"):
            return (
                f"the row has {len(row.cells)} cells and the header {len(self.header)}. "
                "Put quotes around a cell that holds a separator or a line break."
            )
        return None


def csv_chunks(lines: Iterator[str], source: str, fields: Fields, size: int) -> Iterator[CsvRows]:
    """Gather lines, which still have their ends, into chunks of rows of about `size` bytes."""
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    head = list(islice(lines, sheets.MAX_TITLE_LINES + 1))
    if not "".join(head).strip():
        return
    try:
        above, separator, names = _find_header(head, fields.text)
        header = list(fields.renaming(_distinct(names)).values())
    except DataError as error:
        raise DataError(f"{source}: in the header, {error}") from error
    titles = sum(not sheets.is_blank(line) for line in head[:above])
    spaced = head[above].count(separator + " ") == len(header) - 1 > 0  # As in "id, text".
    optional = header[-1] if not names[-1] else None
    chunk, room = CsvRows(source, 1, header, optional, title_lines=titles), size
    for row in _rows(enumerate(chain(head[above + 1 :], lines), above + 2), separator, spaced):
        chunk.rows.append(row)
        if (room := room - 3 * len(row.written)) < 0:
            yield chunk
            chunk, room = CsvRows(source, row.number, header, optional), size
    yield chunk


def _find_header(head: list[str], text_field: str) -> tuple[int, str, list[str]]:
    """The first line that names the text field: its index, its separator and its cells."""
    marks = sheets.separators(head) or [","]
    readings = [
        (index, separator, [cell.strip() for cell in sheets.cells(line, separator)])
        for index, line in enumerate(line[: 1 << 20] for line in head)
        for separator in marks
    ]
    named = [reading for reading in readings if find_field(text_field, reading[2]) is not None]
    if not named:
        require_field(text_field, max(readings, key=lambda r: (len(r[2]) > 1, -r[0]))[2], "--text-field")
    return min(named, key=lambda reading: (reading[0], -len(reading[2])))


def _distinct(names: list[str]) -> list[str]:
    """Name each nameless or repeated column by its number, so that none hides another."""
    distinct: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = legible(name.encode(errors="surrogateescape"))
        while not name or name in distinct:
            name = f"{name or 'column'}_{number}"
        distinct[name] = None
    return list(distinct)


def _rows(lines: Iterable[tuple[int, str]], separator: str, spaced: bool) -> Iterator[Row]:
    """A quote that is never closed costs its own line only: the lines that it swallowed are read again."""
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    read_twice = 0

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(rest, None):
            taken.append(line)
            yield line[1]

    rest = iter(lines)
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                if (written := "".join([line for _, line in taken])).strip(separator + " \t\r\n"):
                    yield Row(taken[0][0], written, cells)
                taken.clear()
            return
        except csv.Error as error:
            if taken[0][0] > read_twice:  # Never a third time, which would take quadratic time.
                read_twice = taken[-1][0]
                again.extend(taken[1:])
                del taken[1:]
            fault = f'this is not valid CSV ({error}). Close each quoted cell, and write " in one as "".'
            yield Row(taken[0][0], "".join([line for _, line in taken]), [], fault)
            taken.clear()
