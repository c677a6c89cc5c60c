"""Templates applied to columns of integers: numbering a corpus's features, and finding them in new text."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mingshi import archive
from mingshi.compute.hashing import SEED, extend, look_up, make_table, number
from mingshi.compute.jit import Bools, Ids, Keys, Longs, kernel
from mingshi.linear.templates import MAX_REACH, Template
from mingshi.text.packed import offsets_of

RIM = 0xFFFFFFFF - MAX_REACH  # A cell k rows before its sentence holds RIM - k, and k rows after it RIM + k.

_MIN_ROOM = 512  # Keys. A small shape's table is made so sparse that they seldom collide.
_POSITIONS_AT_ONCE = 256


class _Shapes(NamedTuple):
    """Templates that differ only by a shift share a shape, and one look-up serves them all."""

    offsets: Longs  # Shape s reads cells[offsets[s] : offsets[s + 1]],
    cells: Longs  # each a (row, column) with rows counted from 0.
    members: Longs  # For each template: its shape, its shift, and its rank among that shape's templates.
    bounds: Longs  # Shape s has the table's rows bounds[s] : bounds[s + 1], so that its pass stays in cache.


class FeatureIndex:
    """Known features, numbered template by template. `values[t][f]` holds the cells of template t's f-th.

    The id `count` stands for a feature that is not known.
    """

    def __init__(self, templates: Sequence[Template], values: Sequence[Ids]) -> None:
        self.templates, self.values = list(templates), list(values)
        self.firsts = offsets_of([len(rows) for rows in values])
        self.count = int(self.firsts[-1])
        self._reach = _reach(templates)

    @classmethod
    def collect(cls, templates: Sequence[Template], columns: Ids, offsets: Longs) -> tuple[Self, Ids]:
        """Index every feature of columns[column, position]. Also return their ids, [positions, templates]."""
        spaced, places = _space_out(columns, offsets, _reach(templates))
        ids, keys = np.empty((len(places), len(templates)), np.uint32), np.empty(spaced.shape[1], np.uint64)
        values, count = [], 0
        for index, template in enumerate(templates):
            cells, shift = _anchored(template)
            _hash_cells(spaced, np.array(cells, np.int64).reshape(-1, 2), 0, keys)
            numbers, firsts = number(keys[places + shift])
            np.add(numbers, count, out=ids[:, index], casting="unsafe")
            rows, which = np.array(template.cells, np.int64).reshape(-1, 2).T
            values.append(spaced[which, places[firsts, None] + rows])
            count += len(firsts)
        return cls(templates, values), ids

    def select(self, wanted: Bools) -> Self:
        parts = np.split(wanted, self.firsts[1:-1])
        return type(self)(
            self.templates, [rows[part] for rows, part in zip(self.values, parts, strict=False)]
        )

    def union(self, other: Self) -> tuple[Self, Longs, Longs]:
        """The features of both indexes, and the new ids of this one's and of the other's."""
        both, merged = self.templates + other.templates, {}
        parts, ids = self.values + other.values, [np.empty(0, np.int64)] * len(both)
        count = np.int64(0)
        for template in dict.fromkeys(both):
            twins = [index for index, twin in enumerate(both) if twin == template]
            rows = np.concatenate([parts[index] for index in twins])
            numbers, firsts = number(_row_keys(rows, 0))
            for index in twins:
                ids[index], numbers = count + numbers[: len(parts[index])], numbers[len(parts[index]) :]
            merged[template] = rows[firsts]
            count += len(firsts)
        every = np.concatenate([np.empty(0, np.int64), *ids])
        return type(self)(list(merged), list(merged.values())), every[: self.count], every[self.count :]

    def feature(self, feature: int) -> tuple[Template, list[int]]:
        index = int(np.searchsorted(self.firsts, feature, side="right")) - 1
        return self.templates[index], self.values[index][feature - self.firsts[index]].tolist()

    def find(self, columns: Ids, offsets: Longs) -> Ids:
        """The ids of the features at each position, [positions, templates]."""
        shapes, table, ids_of = self._compiled
        spaced, places = _space_out(columns, offsets, self._reach)
        ids = np.empty((len(places), len(self.templates)), np.uint32)
        keys = np.empty(spaced.shape[1], np.uint64)
        entries = np.empty((len(shapes.offsets), len(keys)), np.uint32)  # A row for each shape, and a spare.
        _find(spaced, places, shapes, table, ids_of, keys, entries, ids)
        return ids

    @cached_property
    def _compiled(self) -> tuple[_Shapes, Keys, Ids]:
        """A table from a shape's key to the place in `ids_of` that lists its feature for each template."""
        groups: dict[tuple[tuple[int, int], ...], list[int]] = {}
        for index, template in enumerate(self.templates):
            groups.setdefault(_anchored(template)[0], []).append(index)
        members = np.empty((len(self.templates), 3), np.int64)
        ids_of = [np.full(len(self.templates), self.count, np.uint32)]  # An absent key leads here.
        tables, place = [], len(self.templates)
        for shape, group in enumerate(groups.values()):
            every_key = np.concatenate([_row_keys(self.values[index], shape) for index in group])
            numbers, firsts = number(every_key)
            block = np.full((len(firsts), len(group)), self.count, np.uint32)
            for rank, index in enumerate(group):
                members[index] = shape, _anchored(self.templates[index])[1], rank
                own, numbers = np.split(numbers, [len(self.values[index])])
                block[own, rank] = np.arange(*self.firsts[index : index + 2])
            places = np.arange(place, place + block.size, len(group), dtype=np.uint32)
            tables.append(make_table(every_key[firsts], places, _MIN_ROOM))
            ids_of.append(block.ravel())
            place += block.size
        cells = np.array([cell for shape in groups for cell in shape], np.int64).reshape(-1, 2)
        shapes = _Shapes(
            offsets_of(list(map(len, groups))), cells, members, offsets_of(list(map(len, tables)))
        )
        return shapes, np.concatenate([np.empty((0, 2), np.uint64), *tables]), np.concatenate(ids_of)

    def dump(self) -> archive.Arrays:
        cells = np.concatenate([np.empty(0, np.uint32), *(rows.T.ravel() for rows in self.values)])
        return {"counts": archive.narrow(np.diff(self.firsts)), "cells": cells}

    @classmethod
    def restore(cls, templates: Sequence[Template], arrays: archive.Arrays) -> Self:
        counts, cells = archive.ids(arrays, "counts").tolist(), archive.ids(arrays, "cells")
        shapes = [(len(template.cells), count) for template, count in zip(templates, counts, strict=True)]
        bounds = offsets_of([width * count for width, count in shapes])
        archive.require(
            bounds[-1] == len(cells) and all(width or count < 2 for width, count in shapes), "features"
        )
        return cls(
            templates,
            [part.reshape(shape).T for part, shape in zip(np.split(cells, bounds[1:]), shapes, strict=False)],
        )


def _reach(templates: Sequence[Template]) -> int:
    return max((abs(row) for template in templates for row, _ in template.cells), default=0)


def _anchored(template: Template) -> tuple[tuple[tuple[int, int], ...], int]:
    shift = min((row for row, _ in template.cells), default=0)
    return tuple((row - shift, column) for row, column in template.cells), shift


def _row_keys(rows: Ids, salt: int) -> Keys:
    keys = np.empty(len(rows), np.uint64)
    _hash_cells(
        np.ascontiguousarray(rows.T),
        np.array([(0, c) for c in range(rows.shape[1])], np.int64).reshape(-1, 2),
        salt,
        keys,
    )
    return keys


def _space_out(columns: Ids, offsets: Longs, reach: int) -> tuple[Ids, Longs]:
    """Put `reach` rim cells on both sides of each sentence. Also return where each position now is."""
    spaced = np.empty((len(columns), columns.shape[1] + 2 * reach * (len(offsets) - 1)), np.uint32)
    places = np.empty(columns.shape[1], np.int64)
    _copy_spaced(columns, offsets, reach, spaced, places)
    return spaced, places


@kernel
def _copy_spaced(columns: Ids, offsets: Longs, reach: int, spaced: Ids, places: Longs) -> None:
    for sentence in range(len(offsets) - 1):
        start, end, shift = offsets[sentence], offsets[sentence + 1], (2 * sentence + 1) * reach
        for t in range(start, end):
            places[np.uint64(t)] = t + shift
        for column in range(len(columns)):
            for k in range(1, reach + 1):
                spaced[column, start + shift - k], spaced[column, end + shift + k - 1] = RIM - k, RIM + k
    for column in range(len(columns)):
        for t in range(len(places)):
            spaced[column, np.uint64(places[t])] = columns[column, t]


@kernel
def _hash_cells(columns: Ids, cells: Longs, salt: int, keys: Keys) -> None:
    seed = extend(SEED, salt)
    for t in range(len(keys)):
        keys[t] = seed
    for cell in range(len(cells)):
        values = columns[cells[cell, 1], cells[cell, 0] :]
        for t in range(len(values)):
            keys[t] = extend(keys[t], values[t])


@kernel
def _find(
    spaced: Ids, places: Longs, shapes: _Shapes, table: Keys, ids_of: Ids, keys: Keys, entries: Ids, ids: Ids
) -> None:
    for shape in range(len(shapes.offsets) - 1):
        _hash_cells(spaced, shapes.cells[shapes.offsets[shape] : shapes.offsets[shape + 1]], shape, keys)
        look_up(table[shapes.bounds[shape] : shapes.bounds[shape + 1]], keys, entries[shape], entries[-1])
    for first in range(0, len(places), _POSITIONS_AT_ONCE):
        for template in range(len(shapes.members)):
            shape, shift = shapes.members[template, 0], shapes.members[template, 1]
            own, rank = entries[shape], np.uint64(shapes.members[template, 2])
            for t in range(np.uint64(first), np.uint64(min(first + _POSITIONS_AT_ONCE, len(places)))):
                ids[t, template] = ids_of[own[np.uint64(places[t] + shift)] + rank]
