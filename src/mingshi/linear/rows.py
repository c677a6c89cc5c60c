"""Sparse features times a table of weights in which each feature owns a row, and the gradient of that."""

from typing import NamedTuple, Self

import numpy as np

from mingshi.compute.jit import Floats, Ids, Longs, kernel
from mingshi.compute.simd import LANES, aligned, fma, load, store, vector


class Features(NamedTuple):
    """Position t has the features ids[offsets[t] : offsets[t + 1]], with `values`, or else with 1."""

    offsets: Longs
    ids: Ids
    values: Floats | None = None

    @classmethod
    def from_matrix(cls, ids: Ids) -> Self:
        """From [positions, templates]."""
        return cls(np.arange(len(ids) + 1) * ids.shape[1], ids.ravel())


def sum_rows(features: Features, table: Floats) -> Floats:
    """For each position, the sum of its features' rows. `table` is padded to a multiple of LANES."""
    sums = aligned(len(features.offsets) - 1, table.shape[1])
    _sum_rows(*features, table, sums)
    return sums


@kernel
def _sum_rows(offsets: Longs, ids: Ids, values: Floats | None, table: Floats, sums: Floats) -> None:
    width = table.shape[1]
    for t in range(len(sums)):
        first, stop = np.uint64(offsets[t]), np.uint64(offsets[t + 1])
        for column in range(0, width - LANES, 2 * LANES):
            left = right = vector(0)
            for k in range(first, stop):
                at, value = ids[k] * width + column, np.float32(1) if values is None else values[k]
                left, right = fma(load(table, at), value, left), fma(load(table, at + LANES), value, right)
            store(sums, t * width + column, left)
            store(sums, t * width + column + LANES, right)
        if width % (2 * LANES):
            left = vector(0)
            for k in range(first, stop):
                value = np.float32(1) if values is None else values[k]
                left = fma(load(table, (ids[k] + 1) * width - LANES), value, left)
            store(sums, (t + 1) * width - LANES, left)


@kernel
def add_to_rows(offsets: Longs, ids: Ids, values: Floats | None, table: Floats, slopes: Floats) -> None:
    """Add each position's row of `slopes` to the rows of its features."""
    width = table.shape[1]
    for t in range(len(slopes)):
        if width > 4 * LANES:  # Wide rows are best read straight through.
            for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
                row, value = ids[k] * width, np.float32(1) if values is None else values[k]
                for column in range(0, width, LANES):
                    slope = load(slopes, t * width + column)
                    store(table, row + column, fma(slope, value, load(table, row + column)))
            continue
        for column in range(0, width, LANES):
            slope = load(slopes, t * width + column)
            for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
                at, value = ids[k] * width + column, np.float32(1) if values is None else values[k]
                store(table, at, fma(slope, value, load(table, at)))
