"""CRF++'s features and output lines, joined from a pool of byte strings with no Python object each."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from mingshi.compute.jit import Ids, Longs, kernel
from mingshi.corpus.table import TokenTable
from mingshi.linear.crfpp.trie import Bytes
from mingshi.linear.features import RIM, FeatureIndex
from mingshi.linear.templates import MAX_REACH, Template
from mingshi.text.packed import offsets_of


class Pool:
    """Byte strings by number. Number 0 is the empty string."""

    def __init__(self) -> None:
        self._data, self._offsets = np.empty(0, np.uint8), np.zeros(2, np.int64)

    def add(self, strings: Iterable[bytes]) -> int:
        """The number of the first of these. The others follow it."""
        listed, first = list(strings), len(self._offsets) - 1
        self._offsets = np.append(self._offsets, offsets_of(list(map(len, listed)))[1:] + len(self._data))
        self._data = np.append(self._data, np.frombuffer(b"".join(listed), np.uint8))
        return first

    def join(self, rows: int, pieces: Sequence[NDArray[np.integer] | int]) -> tuple[Bytes, Longs]:
        """For each row, its string from each of `pieces`, joined. Returns the bytes and the rows' offsets."""
        numbers, offsets = np.empty((len(pieces), rows), np.uint32), np.zeros(rows + 1, np.int64)
        for target, piece in zip(numbers, pieces, strict=True):
            target[:] = piece
        _measure(self._offsets, numbers, offsets)
        joined = np.empty(offsets[-1], np.uint8)
        _join(self._data, self._offsets, numbers, joined)
        return joined, offsets


class Speller:
    """Finds the features of a table, and spells each as CRF++ does: its template's line, filled in."""

    def __init__(self, table: TokenTable[bytes], templates: Sequence[Template]) -> None:
        self.table, self.pool = table, Pool()
        self._rims = self.pool.add(b"_B%+d" % k for k in range(-MAX_REACH, MAX_REACH + 1))
        self.firsts = [self.pool.add(column.values) for column in table.columns]
        self._literals = {t: self.pool.add(part.encode("latin-1") for part in t.literals) for t in templates}

    def features(self, templates: Sequence[Template], first: int, stop: int) -> tuple[Ids, Bytes, Longs]:
        """For the sentences from `first` up to `stop`: ids [positions, templates], and each id's spelling."""
        offsets = self.table.offsets[first : stop + 1]
        columns = np.array([column.ids[offsets[0] : offsets[-1]] for column in self.table.columns], np.uint32)
        index, ids = FeatureIndex.collect(templates, columns, offsets - offsets[0])
        spellings = [
            self._spell(template, values) for template, values in zip(templates, index.values, strict=True)
        ]
        lengths = np.concatenate([np.empty(0, np.int64), *(np.diff(bounds) for _, bounds in spellings)])
        return ids, np.concatenate([np.empty(0, np.uint8), *(d for d, _ in spellings)]), offsets_of(lengths)

    def _spell(self, template: Template, values: Ids) -> tuple[Bytes, Longs]:
        literal, lowest_rim = self._literals[template], RIM - MAX_REACH
        pieces: list[NDArray[np.integer] | int] = [literal]
        for place, (_, column) in enumerate(template.cells):
            cells = values[:, place].astype(np.int64)
            firsts = np.where(cells < lowest_rim, self.firsts[column], self._rims - lowest_rim)
            pieces += [cells + firsts, literal + place + 1]
        return self.pool.join(len(values), pieces)


@kernel
def _measure(pool: Longs, numbers: Ids, offsets: Longs) -> None:
    for row in range(numbers.shape[1]):
        end = offsets[row]
        for piece in range(len(numbers)):
            end += pool[numbers[piece, row] + np.uint32(1)] - pool[numbers[piece, row]]
        offsets[row + 1] = end


@kernel
def _join(data: Bytes, pool: Longs, numbers: Ids, joined: Bytes) -> None:
    size = np.uint64(0)
    for row in range(numbers.shape[1]):
        for piece in range(len(numbers)):
            at = np.uint64(pool[numbers[piece, row]])
            end = np.uint64(pool[numbers[piece, row] + np.uint32(1)])
            while at < end:
                joined[size] = data[at]
                size, at = size + np.uint64(1), at + np.uint64(1)
