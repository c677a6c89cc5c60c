"""Multi-column token files as arrays.

Nearly every line of a large corpus repeats an earlier one. So lines are interned first, only the
distinct ones are split in Python, and NumPy spreads the result over the rows.
"""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import AnyStr, Generic

import numpy as np
from numpy.typing import NDArray

from mingshi.corpus.source import MAX_BYTES, StrPath, display_name, read_blocks, read_bytes, too_large
from mingshi.errors import DataError

_STRETCH = 1 << 16  # Split this much at a time, so that the short-lived lines stay in the cache.
_CELL = "[^ \t\r]+"
_SENTENCES = re.compile(rb"(?s).*\n[ \t\r]*\n")


@dataclass(frozen=True, eq=False)
class Column(Generic[AnyStr]):
    """Row `i` holds `values[ids[i]]`. The values are distinct."""

    values: list[AnyStr]
    ids: NDArray[np.int32]

    @staticmethod
    def of(cells: Iterable[AnyStr]) -> "Column[AnyStr]":
        """Intern the cells, numbering them in order of first appearance."""
        numbers: dict[AnyStr, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(numbers.__getitem__, cells), np.int32)
        return Column(list(numbers), ids)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: NDArray[np.integer]) -> "Column[AnyStr]":
        return Column(self.values, self.ids[rows])

    def tolist(self) -> list[AnyStr]:
        cells: list[AnyStr] = np.array(self.values, dtype=object)[self.ids].tolist()
        return cells


@dataclass(frozen=True, eq=False)
class TokenTable(Generic[AnyStr]):
    """One row per token. Sentence `i` is rows `offsets[i]` to `offsets[i + 1]`; `lines` count from 1."""

    columns: list[Column[AnyStr]]
    offsets: NDArray[np.int64]
    lines: NDArray[np.int64]

    @staticmethod
    def from_lines(ids: NDArray[np.int32], rows: Sequence[Sequence[AnyStr] | None]) -> "TokenTable[AnyStr]":
        """Line `i` has the cells `rows[ids[i]]`. No cells end a sentence, and None is passed over."""
        is_row = np.array([bool(row) for row in rows], bool)
        is_break = np.array([row is not None for row in rows], bool) & ~is_row
        lines = np.flatnonzero(is_row[ids])
        ends = np.searchsorted(lines, np.flatnonzero(is_break[ids]))
        distinct = (np.cumsum(is_row, dtype=np.int32) - 1)[ids[lines]]
        columns = [Column.of(cells).take(distinct) for cells in zip(*filter(None, rows), strict=True)]
        lines += 1
        offsets = np.concatenate([[0], ends, [len(lines)]])
        return TokenTable(columns, offsets[np.diff(offsets, prepend=-1) > 0], lines)

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.lines)


def intern_lines(data: AnyStr) -> Column[AnyStr]:
    return Column.of(chain.from_iterable(_line_lists(data)))


def _line_lists(data: AnyStr) -> Iterator[list[AnyStr]]:
    newline = "\n" if isinstance(data, str) else b"\n"
    start = 0
    while (end := data.find(newline, start + _STRETCH)) >= 0:
        yield data[start:end].split(newline)
        start = end + 1
    yield data[start:].split(newline)


def first_line(lines: Column[AnyStr], value: int) -> int:
    """The number of the first line that holds `lines.values[value]`."""
    return int(np.argmax(lines.ids == value)) + 1


def parse_table(data: AnyStr, name: str, lines_above: int = 0) -> TokenTable[AnyStr]:
    """Split on runs of ASCII space and tab. Blank lines end sentences, and nothing else is special."""
    lines = intern_lines(data)
    cell = re.compile(_CELL if isinstance(data, str) else _CELL.encode())
    rows = [cell.findall(line) for line in lines.values]
    width = len(next(filter(None, rows), ()))
    for value, row in enumerate(rows):
        if row and len(row) != width:
            raise DataError(
                f"{name}, line {lines_above + first_line(lines, value)}: has {len(row)} columns, but the "
                f"lines above have {width}. Give every token the same columns, with no space inside a cell."
            )
    table = TokenTable.from_lines(lines.ids, rows)
    table.lines[:] += lines_above
    return table


def read_table(path: StrPath) -> TokenTable[bytes]:
    """A file's cells as opaque bytes, as CRF++ sees them. For text, give `read_text` to `parse_table`."""
    return _of_bytes(read_bytes(path), path, 0)


def read_tables(path: StrPath) -> Iterator[TokenTable[bytes]]:
    """As `read_table`, but for a pipe: it yields the sentences that have come as soon as they are whole."""
    held, lines_above = bytearray(), 0
    for block in read_blocks(path):
        searched = max(len(held) - _STRETCH, 0)  # A blank line may have begun in an earlier block.
        held += block
        if ended := _SENTENCES.match(held, searched):
            data = bytes(held[: ended.end()])
            yield _of_bytes(data, path, lines_above)
            held, lines_above = held[len(data) :], lines_above + data.count(b"\n")
        elif len(held) > MAX_BYTES:
            raise too_large(display_name(path))
    yield _of_bytes(bytes(held), path, lines_above)


def _of_bytes(data: bytes, path: StrPath, lines_above: int) -> TokenTable[bytes]:
    data = data if lines_above else data.removeprefix(BOM_UTF8)
    return parse_table(data if b"\n" in data else data.replace(b"\r", b"\n"), display_name(path), lines_above)
