"""Which weights a problem has, and its features rearranged so that each costs as little as it can.

Most features are rare and have a weight or two. Those are *loose*: a flat list pairs each of their weights
with a cell of the scores. The others are *dense*: their weights are copied to rows that add as vectors.
"""

from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Floats, Ids, Ints, Keys, Longs, kernel
from mingshi.compute.simd import LANES, padded
from mingshi.linear.problem import Problem
from mingshi.linear.rows import Features
from mingshi.text.packed import offsets_of


class Loose(NamedTuple):
    cells: Ids  # Flat indexes into the scores.
    weights: Ids
    values: Floats | None


class Layout:
    """Feature f owns the weights offsets[f] : offsets[f + 1], for the tags in that part of `tags`."""

    def __init__(self, problem: Problem) -> None:
        self.width, count = padded(problem.tags), problem.state_count
        seen, self.counts = (
            np.zeros((count, padded(problem.tags, 64) // 64), np.uint64),
            np.zeros(count, np.float32),
        )
        _survey(problem.states.offsets, problem.states.ids, problem.gold, problem.tags, seen, self.counts)
        seen[self.counts >= problem.all_tags_from] = ~np.uint64(0)
        seen[self.counts < problem.min_count] = 0
        if problem.excluded is not None:
            features, tags = np.divmod(problem.excluded, problem.tags)
            np.bitwise_and.at(seen, (features, tags // 64), ~(np.uint64(1) << (tags % 64).astype(np.uint64)))
        self.offsets = np.zeros(count + 1, np.int64)
        _list_tags(seen, problem.tags, self.offsets, np.empty(0, np.uint32))
        self.tags = np.empty(self.offsets[-1], np.uint32)
        _list_tags(seen, problem.tags, self.offsets, self.tags)
        sizes = np.diff(self.offsets)
        vectors = self.width // LANES
        self.dense = np.flatnonzero((sizes > vectors) & (sizes * self.counts > 8 * vectors))
        self._row_of = np.full(count, -1, np.int32)
        self._row_of[self.dense] = np.arange(len(self.dense))

    @property
    def features(self) -> Ids:
        """The feature that owns each weight."""
        return np.arange(len(self.counts), dtype=np.uint32).repeat(np.diff(self.offsets))

    def arrange(self, states: Features, positions: Longs) -> tuple[Features, Loose]:
        """The dense rows and the loose weights of the given positions."""
        sizes = np.empty((2, len(positions)), np.int64)
        _measure(states.offsets, states.ids, positions, self._row_of, self.offsets, sizes)
        offsets, loose_count = offsets_of(sizes[0]), sizes[1].sum()
        values = [
            None if states.values is None else np.empty(n, np.float32) for n in (offsets[-1], loose_count)
        ]
        dense = Features(offsets, np.empty(offsets[-1], np.uint32), values[0])
        loose = Loose(np.empty(loose_count, np.uint32), np.empty(loose_count, np.uint32), values[1])
        _arrange(
            *states,
            positions,
            self._row_of,
            self.offsets,
            self.tags,
            self.width,
            dense.ids,
            dense.values,
            *loose,
        )
        return dense, loose


@kernel
def _survey(offsets: Longs, ids: Ids, gold: Ints, tags: int, seen: Keys, counts: Floats) -> None:
    for t in range(len(gold)):
        tag = gold[t] if gold[t] < tags else 0  # What nobody labelled is most likely outside.
        for k in range(offsets[t], offsets[t + 1]):
            counts[ids[k]] += 1
            seen[ids[k], tag >> 6] |= np.uint64(1) << np.uint64(tag & 63)


@kernel
def _list_tags(seen: Keys, tags: int, offsets: Longs, listed: Ids) -> None:
    count = np.int64(0)
    for feature in range(len(seen)):
        any_seen = np.uint64(0)
        for word in range(seen.shape[1]):
            any_seen |= seen[feature, word]
        for tag in range(tags if any_seen else 0):
            if count < len(listed):
                listed[count] = tag
            count += np.int64(seen[feature, tag >> 6] >> np.uint64(tag & 63) & np.uint64(1))
        offsets[feature + 1] = count


@kernel
def _measure(offsets: Longs, ids: Ids, positions: Longs, row_of: Ints, owned: Longs, sizes: Longs) -> None:
    for index, t in enumerate(positions):
        dense = loose = 0
        for k in range(offsets[t], offsets[t + 1]):
            dense += row_of[ids[k]] >= 0
            loose += (row_of[ids[k]] < 0) * (owned[ids[k] + 1] - owned[ids[k]])
        sizes[0, index], sizes[1, index] = dense, loose


@kernel
def _arrange(
    offsets: Longs,
    ids: Ids,
    values: Floats | None,
    positions: Longs,
    row_of: Ints,
    owned: Longs,
    tags: Ids,
    width: int,
    rows: Ids,
    row_values: Floats | None,
    cells: Ids,
    weights: Ids,
    loose_values: Floats | None,
) -> None:
    dense = loose = 0
    for index, t in enumerate(positions):
        for k in range(offsets[t], offsets[t + 1]):
            feature = ids[k]
            if row_of[feature] >= 0:
                rows[dense] = row_of[feature]
                if values is not None and row_values is not None:
                    row_values[dense] = values[k]
                dense += 1
                continue
            for weight in range(owned[feature], owned[feature + 1]):
                cells[loose], weights[loose] = index * width + tags[weight], weight
                if values is not None and loose_values is not None:
                    loose_values[loose] = values[k]
                loose += 1


@kernel
def fill_rows(dense: Longs, owned: Longs, tags: Ids, weights: Floats, table: Floats) -> None:
    for row, feature in enumerate(dense):
        for weight in range(np.uint64(owned[feature]), np.uint64(owned[feature + 1])):
            table[row, tags[weight]] = weights[weight]


@kernel
def drain_rows(dense: Longs, owned: Longs, tags: Ids, gradient: Floats, table: Floats) -> None:
    """Move a gradient from its rows to its weights. Cells that have no weight are never read."""
    for row, feature in enumerate(dense):
        for weight in range(np.uint64(owned[feature]), np.uint64(owned[feature + 1])):
            gradient[weight], table[row, tags[weight]] = table[row, tags[weight]], 0


@kernel
def add_indexed(target: Floats, into: Ids, source: Floats, out_of: Ids, values: Floats | None) -> None:
    for k in range(len(into)):
        target[into[k]] += source[out_of[k]] if values is None else source[out_of[k]] * values[k]
