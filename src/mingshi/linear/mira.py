"""CRF++'s MIRA: after each mistake, the smallest step that puts the gold ahead by its errors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mingshi.chain import Posterior, Trellis
from mingshi.compute.jit import Ints
from mingshi.compute.simd import aligned
from mingshi.linear.likelihood import Chunk, Likelihood, add_path
from mingshi.linear.problem import Problem, Weights


class Pass(NamedTuple):
    wrong_tags: int
    wrong_sentences: int
    visited: int
    capped: int
    violation: float  # The largest shortfall of a margin among the sentences that were not capped.
    squared_norm: float


class Mira:
    def __init__(self, problem: Problem) -> None:
        self._likelihood = likelihood = Likelihood(problem)
        self._chunks = [
            likelihood.chunk(problem, np.array([s])) for s in np.flatnonzero(np.diff(problem.offsets))
        ]
        self._weights, self._gradient = likelihood.zeros(), likelihood.zeros()

    def passes(self, cap: float, rest_after: int) -> Iterator[Pass]:
        """A sentence's steps add up to at most `cap`, and it is skipped after `rest_after` clean visits."""
        likelihood, weights = self._likelihood, self._weights
        spent, clean, settled = np.zeros(len(self._chunks)), np.zeros(len(self._chunks), np.int64), 0
        transitions = likelihood.transitions(weights)
        while settled < 2:
            visited, errors, capped, violation = np.flatnonzero(clean < rest_after).tolist(), [], 0, 0.0
            for index in visited:
                chunk = self._chunks[index]
                trellis = likelihood.trellis(chunk, weights, transitions)
                path = trellis.viterbi()
                wrong = int(np.count_nonzero(path != chunk.gold))
                clean[index] = 0 if wrong else clean[index] + 1
                if wrong:
                    errors.append(wrong)
                    shortfall = wrong + float(
                        trellis.path_scores(path)[0] - trellis.path_scores(chunk.gold)[0]
                    )
                    step = self._step(chunk, trellis, path, shortfall, cap - spent[index])
                    if step == cap - spent[index]:
                        capped += 1
                    else:
                        violation = max(violation, shortfall)
                    spent[index] = min(spent[index] + step, cap)
                    transitions = likelihood.transitions(weights)
            norm = sum(float(np.square(part).sum(dtype=np.float64)) for part in weights)
            yield Pass(sum(errors), len(errors), len(visited), capped, violation, norm)
            settled = 0 if violation > 0 else settled + 1
            if settled:
                clean[:] = 0

    def _step(self, chunk: Chunk, trellis: Trellis, path: Ints, shortfall: float, allowance: float) -> float:
        if allowance <= 0:
            return allowance
        tags = self._likelihood.tags
        pairs = None if chunk.edges is None else np.zeros((len(path), tags, tags), np.float32)
        slopes = Posterior(
            np.empty(0), aligned(*trellis.scores.shape, zero=True), np.zeros((tags + 1, tags + 1)), pairs
        )
        add_path(chunk, path, 1, slopes)
        add_path(chunk, chunk.gold, -1, slopes)
        self._likelihood.add_slopes(chunk, slopes, self._gradient)
        edges = chunk.dense.ids[:0] if chunk.edges is None else chunk.edges.ids
        touched = [np.unique(ids) for ids in (chunk.loose.weights, chunk.dense.ids, edges)]
        parts: list[Any] = list(
            zip(self._weights, self._gradient, [*touched, np.arange(tags + 1)], strict=True)
        )
        norm = sum(float(np.square(gradient[rows]).sum()) for _, gradient, rows in parts)
        step = min(shortfall / norm, allowance) if norm else allowance
        for weights, gradient, rows in parts:
            weights[rows] -= step * gradient[rows]
            gradient[rows] = 0
        return step

    def weights(self) -> Weights:
        self._likelihood.drain(self._weights)
        return self._likelihood.weights(self._weights)
