"""AdaGrad on small batches, with feature dropout.

Dropping features at random stops a name's own characters from explaining it away, so its context learns to
find names that were never seen. A line search cannot follow so noisy a loss, hence this second optimiser.
"""

from collections.abc import Callable

import numpy as np

from mingshi.compute.jit import Floats, Ids, kernel
from mingshi.compute.simd import LANES, fma, load, sqrt, store, vector
from mingshi.compute.threads import Team
from mingshi.linear.layout import fill_rows
from mingshi.linear.likelihood import Chunk, Likelihood, by_length
from mingshi.linear.problem import Problem, Weights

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
        self._rows = team.map(
            lambda chunk: _distinct(chunk.dense.ids, len(likelihood.layout.dense)), self._chunks
        )
        # Each step reads its dropout from a random place in one long run of draws.
        most = max(len(chunk.dense.ids) + len(chunk.loose.cells) for chunk in self._chunks)
        kept = self._random.random(most + _SPARE_DRAWS) >= dropout
        self._draws = (kept / (1 - dropout)).astype(np.float32)
        self._weights, self._gradient, self._squares = (likelihood.zeros() for _ in range(3))
        for squares in self._squares:
            squares[:] = _FIRST_SQUARE
        self._squares.rows[:], layout = _FROZEN, likelihood.layout
        fill_rows(layout.dense, layout.offsets, layout.tags, self._squares.states, self._squares.rows)

    def run(
        self, epochs: int, rate: float, progress: Callable[[int, int], None] | None
    ) -> tuple[Weights, list[float]]:
        """The weights and each epoch's loss. The rate falls to zero over the second half."""
        likelihood, count = self._likelihood, len(self._chunks)
        losses = [0.0] * max(epochs, -(-_MIN_STEPS // count))
        for epoch in range(len(losses)):
            for step, index in enumerate(self._random.permutation(count), epoch * count):
                chunk = self._thinned(self._chunks[index])
                trellis = likelihood.trellis(chunk, self._weights, likelihood.transitions(self._weights))
                losses[epoch] += likelihood.add_gradient(chunk, trellis, self._gradient)
                self._update(
                    chunk, self._rows[index], rate * min(1.0, 2 * (1 - step / (len(losses) * count)))
                )
            if progress:
                progress(epoch + 1, len(losses))
        likelihood.drain(self._weights)
        return likelihood.weights(self._weights), losses

    def _thinned(self, chunk: Chunk) -> Chunk:
        draws, count = self._draws[self._random.integers(_SPARE_DRAWS) :], len(chunk.dense.ids)
        return chunk._replace(
            dense=chunk.dense._replace(values=draws[:count]), loose=chunk.loose._replace(values=draws[count:])
        )

    def _update(self, chunk: Chunk, rows: Ids, rate: float) -> None:
        weights, gradient, squares = self._weights, self._gradient, self._squares
        _update_rows(rows, weights.rows, gradient.rows, squares.rows, rate)
        _update_loose(chunk.loose.weights, weights.states, gradient.states, squares.states, rate)
        if chunk.edges is not None:
            _update_rows(
                np.unique(chunk.edges.ids), weights.edge_rows, gradient.edge_rows, squares.edge_rows, rate
            )
        squares.transitions[:] += gradient.transitions**2
        weights.transitions[:] -= rate * gradient.transitions / np.sqrt(squares.transitions)
        gradient.transitions[:] = 0


def _distinct(ids: Ids, limit: int) -> Ids:
    present = np.zeros(limit, np.bool_)
    present[ids] = True
    return np.flatnonzero(present).astype(np.uint32)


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
