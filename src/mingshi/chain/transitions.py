"""The scores of moving from one tag to the next, laid out for the kernels."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mingshi.compute.jit import Bools, Floats, Ids
from mingshi.compute.simd import EXP_FLOOR, TILE, padded


class Edges(NamedTuple):
    """A square matrix read one tile of columns at a time, skipping the rows that lead nowhere in the tile."""

    weights: Floats  # [tags, tags], padded to whole tiles
    offsets: Ids  # Tile b is reached from sources[offsets[b] : offsets[b + 1]].
    sources: Ids


def _edges(weights: NDArray[Any], legal: Bools) -> Edges:
    tiles, sources = np.nonzero(legal.reshape(len(legal), -1, TILE).any(axis=2).T)
    offsets = np.searchsorted(tiles, np.arange(len(legal) // TILE + 1))
    return Edges(
        np.ascontiguousarray(weights, np.float32), offsets.astype(np.uint32), sources.astype(np.uint32)
    )


def bordered(pairs: NDArray[Any], start: NDArray[Any] | float = 0, end: NDArray[Any] | float = 0) -> Floats:
    """Join [tags, tags] scores with the scores of starting and of ending on each tag."""
    matrix = np.zeros((len(pairs) + 1, len(pairs) + 1), np.float32)
    matrix[:-1, :-1], matrix[-1, :-1], matrix[:-1, -1] = pairs, start, end
    return matrix


class Transitions:
    """`matrix[i, j]` scores tag j after tag i. The last row and column stand for the sentence's edge.

    `legal`, of the same shape, forbids the moves where it is false. So does a score of minus infinity.
    `counted` saves time by naming the only moves whose expected counts will be read.
    """

    def __init__(
        self, matrix: NDArray[Any], legal: Bools | None = None, counted: Bools | None = None
    ) -> None:
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 2:
            raise ValueError(f"transitions must be [tags + 1, tags + 1], not {matrix.shape}")
        self.matrix: Floats = np.array(
            matrix if legal is None else np.where(legal, matrix, -np.inf), np.float32
        )
        self._counted = counted
        self.tags = tags = len(matrix) - 1
        self.tiled = padded(tags, TILE)
        self._pairs = np.full((self.tiled, self.tiled), -np.inf, np.float32)
        self._pairs[:tags, :tags] = self.matrix[:tags, :tags]
        # Added to the tag scores at the first position, at the last, and everywhere (to kill padding).
        self.rims = np.full((3, self.tiled), -np.inf, np.float32)
        self.rims[0, :tags], self.rims[1, :tags] = self.matrix[-1, :-1], self.matrix[:-1, -1]
        self.rims[2, :tags] = 0

    @cached_property
    def log_edges(self) -> Edges:
        return _edges(self._pairs, self._pairs > -np.inf)

    @cached_property
    def exp_edges(self) -> tuple[Edges, Edges, Edges, float]:
        """exp(pairs - shift) for going forward, for going back and for counting, and the shift."""
        legal = self._pairs > -np.inf
        shift = float(self._pairs.max()) if legal.any() else 0.0
        weights = np.exp(self._pairs - shift)
        weights[weights < EXP_FLOOR] = 0
        ahead = counted = _edges(weights, legal)
        if self._counted is not None:
            wanted = np.zeros_like(legal)
            wanted[: self.tags, : self.tags] = self._counted[:-1, :-1]
            counted = _edges(weights, legal & wanted)
        return ahead, _edges(weights.T, legal.T), counted, shift
