"""AdaGrad on small batches, with feature dropout.

Dropping features at random stops a name's own characters from explaining it away, so its context learns to
find names that were never seen. A line search cannot follow so noisy a loss, hence this second optimiser.
"""

from collections.abc import Callable

import numpy as np

from mingshi.compute.jit import Bools, Floats, Ids, Longs, kernel
from mingshi.compute.simd import LANES, fma, load, sqrt, store, vector
from mingshi.compute.threads import Team
from mingshi.linear.layout import fill_rows
from mingshi.linear.likelihood import Chunk, Likelihood, Parameters, by_length
from mingshi.linear.problem import Problem, Weights
from mingshi.linear.rows import Features

_BATCH = 2 * LANES
_MIN_STEPS = 200  # A tiny corpus gets more epochs, or its weights would hardly leave zero.
_FIRST_SQUARE = 0.5  # Keeps a weight's first steps in proportion to its gradient.
_FROZEN = 1e30  # As a sum of squares, it holds still the cells of a row that have no weight.
_SPARE_DRAWS = 1 << 18


class AdaGrad:
    def __init__(self, problem: Problem, team: Team, *, dropout: float, seed: int) -> None:
        self._likelihood = likelihood = Likelihood(problem)
        self._random = np.random.default_rng(seed)
        order = by_length(problem.offsets)
        order = order[
            np.argsort(np.diff(problem.offsets)[order] * self._random.uniform(0.85, 1.15, len(order)))
        ]
        batches = np.split(order, range(_BATCH, len(order), _BATCH))
        self._chunks = team.map(lambda sentences: likelihood.chunk(problem, sentences), batches)
        # Each step reads its dropout from a random place in one long run of draws.
        most = max(len(chunk.dense.ids) + len(chunk.loose.cells) for chunk in self._chunks)
        kept = self._random.random(most + _SPARE_DRAWS) >= dropout
        self._draws = (kept / (1 - dropout)).astype(np.float32)
        self._scales = np.full(most, self._draws.max(), np.float32)
        self._met = np.zeros(len(likelihood.layout.dense), np.bool_)

    def run(
        self, epochs: int, rate: float, progress: Callable[[int, int], None] | None
    ) -> tuple[Weights, list[float]]:
        """The weights and each epoch's loss. The rate falls to zero over the second half."""
        likelihood, count = self._likelihood, len(self._chunks)
        weights, gradient, squares = likelihood.zeros(), likelihood.zeros(), self._first_squares()
        losses = [0.0] * max(epochs, -(-_MIN_STEPS // count))
        for epoch in range(len(losses)):
            for step, index in enumerate(self._random.permutation(count), epoch * count):
                chunk = self._thinned(self._chunks[index])
                trellis = likelihood.trellis(chunk, weights, likelihood.transitions(weights))
                losses[epoch] += likelihood.add_gradient(chunk, trellis, gradient)
                share = min(1.0, 2 * (1 - step / (len(losses) * count)))
                self._update(chunk, weights, gradient, squares, rate * share)
            if progress:
                progress(epoch + 1, len(losses))
        del gradient, squares  # Before the result is made.
        likelihood.drain(weights)
        return likelihood.weights(weights), losses

    def _first_squares(self) -> Parameters:
        squares, layout = self._likelihood.zeros(), self._likelihood.layout
        for part in squares:
            part[:] = _FIRST_SQUARE
        squares.rows[:] = _FROZEN
        fill_rows(layout.dense, layout.offsets, layout.tags, squares.states, squares.rows)
        return squares

    def _thinned(self, chunk: Chunk) -> Chunk:
        draws, count = self._draws[self._random.integers(_SPARE_DRAWS) :], len(chunk.dense.ids)
        offsets, ids = np.empty_like(chunk.dense.offsets), np.empty(count, np.uint32)
        kept = _keep_drawn(chunk.dense.offsets, chunk.dense.ids, draws, offsets, ids)
        dense = Features(offsets, ids[:kept], self._scales[:kept])
        return chunk._replace(dense=dense, loose=chunk.loose._replace(values=draws[count:]))

    def _update(
        self, chunk: Chunk, weights: Parameters, gradient: Parameters, squares: Parameters, rate: float
    ) -> None:
        rows = np.empty_like(chunk.dense.ids)
        rows = rows[: _list_distinct(chunk.dense.ids, self._met, rows)]
        _update_rows(rows, weights.rows, gradient.rows, squares.rows, rate)
        _update_loose(chunk.loose.weights, weights.states, gradient.states, squares.states, rate)
        if chunk.edges is not None:
            _update_rows(
                np.unique(chunk.edges.ids), weights.edge_rows, gradient.edge_rows, squares.edge_rows, rate
            )
        squares.transitions[:] += gradient.transitions**2
        weights.transitions[:] -= rate * gradient.transitions / np.sqrt(squares.transitions)
        gradient.transitions[:] = 0


@kernel
def _keep_drawn(offsets: Longs, ids: Ids, draws: Floats, kept_offsets: Longs, kept: Ids) -> int:
    """Leave the dropped features out, so that their rows are never fetched."""
    count = kept_offsets[0] = np.uint64(0)
    for t in range(len(offsets) - 1):
        for k in range(np.uint64(offsets[t]), np.uint64(offsets[t + 1])):
            kept[count] = ids[k]
            count += np.uint64(draws[k] > 0)
        kept_offsets[t + 1] = count
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _list_distinct(ids: Ids, met: Bools, distinct: Ids) -> int:
    """`met` is all false before and after."""
    count = np.uint64(0)
    for k in range(len(ids)):
        distinct[count] = ids[k]
        count += np.uint64(not met[ids[k]])
        met[ids[k]] = True
    for k in range(count):
        met[distinct[k]] = False
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _update_rows(rows: Ids, weights: Floats, gradient: Floats, squares: Floats, rate: float) -> None:
    width = weights.shape[1]
    for row in rows:
        for at in range(row * width, (row + 1) * width, LANES):
            slope = load(gradient, at)
            square = fma(slope, slope, load(squares, at))
            store(weights, at, load(weights, at) - rate * slope / sqrt(square))
            store(squares, at, square)
            store(gradient, at, vector(0))


@kernel
def _update_loose(indexes: Ids, weights: Floats, gradient: Floats, squares: Floats, rate: float) -> None:
    for k in indexes:
        squares[k] += gradient[k] * gradient[k]
        weights[k] -= np.float32(rate) * gradient[k] / np.sqrt(squares[k])
        gradient[k] = 0
