"""The CRF's negative log-likelihood and its gradient on one chunk of sentences, for every optimiser."""

from typing import NamedTuple

import numpy as np

from mingshi.chain import Posterior, Sentences, Transitions, Trellis
from mingshi.compute.jit import Doubles, Floats, Ints, Longs, kernel
from mingshi.compute.simd import LANES, aligned, load, padded, store
from mingshi.linear.layout import Layout, Loose, add_indexed, drain_rows
from mingshi.linear.problem import Problem, SparseWeights, Weights
from mingshi.linear.rows import Features, add_to_rows, sum_rows
from mingshi.text.packed import offsets_of, ranges


class Chunk(NamedTuple):
    """Some sentences, with their features laid out."""

    sentences: Sentences
    gold: Ints
    dense: Features
    loose: Loose
    edges: Features | None
    partial: bool
    prior_scores: Floats | None
    prior_extra: Floats | None


class Parameters(NamedTuple):
    """Weights, or a gradient, in the form that chunks use."""

    states: Floats  # One for each weight of the layout. Those of dense features are read from `rows` instead.
    rows: Floats
    edge_rows: Floats
    transitions: Doubles


class Likelihood:
    def __init__(self, problem: Problem) -> None:
        self.tags, self.legal, self.edge_count = problem.tags, problem.legal, problem.edge_count
        self.layout = Layout(problem)
        self.weighted = inner_moves(problem) > 0 if problem.weighted is None else problem.weighted
        self._prior = 0 if problem.prior is None else problem.prior.transitions
        self._costs = None if problem.costs is None else self._padded(problem.costs)
        self._choices = None
        if problem.choices is not None:
            self._choices = self._padded(np.where(np.eye(self.tags), 0, -np.inf), problem.choices)

    def _padded(self, *blocks: np.ndarray) -> Floats:
        return np.pad(np.vstack(blocks), ((0, 0), (0, self.layout.width - self.tags))).astype(np.float32)

    def zeros(self) -> Parameters:
        return Parameters(
            aligned(len(self.layout.tags), zero=True),
            aligned(len(self.layout.dense), self.layout.width, zero=True),
            aligned(self.edge_count, padded(self.tags**2), zero=True),
            np.zeros(self.weighted.shape),
        )

    def drain(self, parameters: Parameters) -> None:
        """Move the dense rows into `states`."""
        drain_rows(
            self.layout.dense, self.layout.offsets, self.layout.tags, parameters.states, parameters.rows
        )

    def weights(self, parameters: Parameters) -> Weights:
        """The trainer's result, from drained parameters."""
        edges = parameters.edge_rows[:, : self.tags**2].reshape(-1, self.tags, self.tags)
        states = SparseWeights(self.layout.features, self.layout.tags, parameters.states.copy())
        return Weights(states, parameters.transitions.astype(np.float32), edges.copy())

    def chunk(self, problem: Problem, sentences: Longs) -> Chunk:
        starts, ends = problem.offsets[sentences], problem.offsets[sentences + 1]
        positions, prior = ranges(starts, ends), problem.prior
        gold = problem.gold[positions]
        return Chunk(
            Sentences(offsets_of(ends - starts)),
            gold,
            *self.layout.arrange(problem.states, positions),
            None if problem.edges is None else _take(problem.edges, positions),
            bool(gold.max() >= self.tags),
            None if prior is None else prior.scores[positions],
            None if prior is None or prior.extra is None else prior.extra[positions],
        )

    def transitions(self, parameters: Parameters) -> Transitions:
        return Transitions(parameters.transitions + self._prior, self.legal, self.weighted)

    def trellis(self, chunk: Chunk, parameters: Parameters, transitions: Transitions) -> Trellis:
        scores, extra = sum_rows(chunk.dense, parameters.rows), None
        add_indexed(
            scores.ravel(), chunk.loose.cells, parameters.states, chunk.loose.weights, chunk.loose.values
        )
        if chunk.prior_scores is not None:
            scores[:, : self.tags] += chunk.prior_scores
        if chunk.edges is not None:
            extra = sum_rows(chunk.edges, parameters.edge_rows)[:, : self.tags**2]
            extra = extra.reshape(-1, self.tags, self.tags)
        if chunk.prior_extra is not None:
            extra = chunk.prior_extra if extra is None else extra + chunk.prior_extra
        return Trellis(scores, chunk.sentences, transitions, extra=extra, threads=1)

    def add_gradient(self, chunk: Chunk, trellis: Trellis, gradient: Parameters) -> float:
        """Add what the model expects of each feature, less what the gold shows. Return the loss."""
        shown = None
        if chunk.partial and self._choices is not None:
            shown = trellis.rescored(trellis.scores + self._choices[chunk.gold]).posterior(counts=True)
        if self._costs is not None:
            _add_by_gold(trellis.scores, self._costs, chunk.gold)
        slopes = trellis.posterior(counts=True)
        if shown is None:
            add_path(chunk, chunk.gold, -1, slopes)
        else:
            slopes.marginals[:, : self.tags] -= shown.marginals[:, : self.tags]
            slopes.counts[:] -= shown.counts
            if slopes.pair_marginals is not None and shown.pair_marginals is not None:
                slopes.pair_marginals[:] -= shown.pair_marginals
        self.add_slopes(chunk, slopes, gradient)
        return float(
            (slopes.log_z - (trellis.path_scores(chunk.gold) if shown is None else shown.log_z)).sum()
        )

    def add_slopes(self, chunk: Chunk, slopes: Posterior, gradient: Parameters) -> None:
        """Pass slopes in the scores back to the weights behind them."""
        add_to_rows(*chunk.dense, gradient.rows, slopes.marginals)
        add_indexed(
            gradient.states,
            chunk.loose.weights,
            slopes.marginals.ravel(),
            chunk.loose.cells,
            chunk.loose.values,
        )
        gradient.transitions[:] += slopes.counts * self.weighted
        if chunk.edges is not None and slopes.pair_marginals is not None:
            pairs = aligned(len(chunk.gold), gradient.edge_rows.shape[1], zero=True)
            pairs[:, : self.tags**2] = slopes.pair_marginals.reshape(len(pairs), -1)
            add_to_rows(*chunk.edges, gradient.edge_rows, pairs)


def by_length(offsets: Longs) -> Longs:
    """The sentences that are not empty, longest first."""
    lengths = np.diff(offsets)
    return np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]


def inner_moves(problem: Problem) -> Longs:
    """[tags + 1, tags + 1]: how often the gold shows each move within a sentence."""
    size, inner = problem.tags + 1, np.ones(len(problem.gold) + 1, np.bool_)
    inner[problem.offsets] = False
    before, after = problem.gold[:-1], problem.gold[1:]
    known = inner[1:-1] & (before < problem.tags) & (after < problem.tags)
    return np.bincount((before * size + after)[known], minlength=size * size).reshape(size, size)


def add_path(chunk: Chunk, path: Ints, amount: float, slopes: Posterior) -> None:
    """Add `amount` to the slope of every score on a path."""
    _add_path(
        chunk.sentences.offsets, path, float(amount), slopes.marginals, slopes.counts, slopes.pair_marginals
    )


def _take(features: Features, positions: Longs) -> Features:
    starts, ends = features.offsets[positions], features.offsets[positions + 1]
    taken = ranges(starts, ends)
    values = None if features.values is None else features.values[taken]
    return Features(offsets_of(ends - starts), features.ids[taken], values)


@kernel
def _add_by_gold(scores: Floats, table: Floats, gold: Ints) -> None:
    width = scores.shape[1]
    for t in range(len(gold)):
        for column in range(0, width, LANES):
            at = t * width + column
            store(scores, at, load(scores, at) + load(table, gold[t] * width + column))


@kernel
def _add_path(
    offsets: Longs, path: Ints, amount: float, marginals: Floats, counts: Doubles, pairs: Floats | None
) -> None:
    rim = np.uint32(len(counts) - 1)
    for sentence in range(len(offsets) - 1):
        previous = rim
        for t in range(np.uint64(offsets[sentence]), np.uint64(offsets[sentence + 1])):
            tag = np.uint32(path[t])
            marginals[t, tag] += amount
            counts[previous, tag] += amount
            if pairs is not None and previous != rim:
                pairs[t, previous, tag] += amount
            previous = tag
        counts[previous, rim] += amount
