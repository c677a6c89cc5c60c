"""The CRF's negative log-likelihood and its gradient, summed over cache-sized chunks on every core."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mingshi.chain import Posterior, Sentences, Transitions, Trellis
from mingshi.compute.jit import Bools, Doubles, Floats, Ints, Longs, kernel
from mingshi.compute.simd import LANES, aligned, padded
from mingshi.compute.threads import Team
from mingshi.linear.layout import Layout, Loose, add_indexed, drain_rows, fill_rows
from mingshi.linear.problem import Problem, SparseWeights, Weights
from mingshi.linear.rows import Features, add_to_rows, sum_rows
from mingshi.text.packed import offsets_of, ranges

_CHUNK_CELLS = 1 << 18


class Chunk(NamedTuple):
    """Sentences of similar length, with their features laid out."""

    sentences: Sentences
    gold: Ints
    dense: Features
    loose: Loose
    edges: Features | None
    partial: bool
    prior_scores: Floats | None
    prior_extra: Floats | None


class _Shard(NamedTuple):
    """One thread's share of the chunks, and its own sums, so that they add up in a fixed order."""

    chunks: list[Chunk]
    gradient: Floats
    rows: Floats
    edge_rows: Floats


class Objective:
    """Call it with a flat vector of weights: the states', then the transitions', then the edge features'."""

    def __init__(self, problem: Problem, team: Team) -> None:
        self.tags, self.legal, self.team = problem.tags, problem.legal, team
        self.layout = layout = Layout(problem)
        self.weighted = _seen_transitions(problem) if problem.weighted is None else problem.weighted
        self._bounds = np.cumsum([len(layout.tags), self.weighted.sum(), problem.edge_count * self.tags**2])
        self.size = int(self._bounds[-1])
        self._prior = (
            np.zeros(self.weighted.shape, np.float32) if problem.prior is None else problem.prior.transitions
        )
        self._costs = None if problem.costs is None else self._by_gold(problem.costs, problem.choices)
        self._choices = None
        if problem.choices is not None:
            self._choices = self._by_gold(
                np.vstack([np.where(np.eye(self.tags), 0, -np.inf), problem.choices]), None
            )
        self._table = aligned(len(layout.dense), layout.width, zero=True)
        self._edge_table = aligned(problem.edge_count, padded(self.tags**2), zero=True)
        groups = list(_group_by_length(problem.offsets, _CHUNK_CELLS // layout.width, team.size))
        self.chunks = team.map(lambda sentences: self._chunk(problem, sentences), groups)
        self._shards = [
            _Shard(
                chunks,
                aligned(len(layout.tags)),
                *(aligned(*t.shape, zero=True) for t in (self._table, self._edge_table)),
            )
            for chunks in _deal(self.chunks, team.size)
        ]

    def _by_gold(self, rows: Floats, choices: Floats | None) -> Floats:
        """`rows` padded for adding to scores, with a row of zeros for each of `choices`."""
        table = np.zeros(
            (len(rows) + (0 if choices is None else len(choices)), self.layout.width), np.float32
        )
        table[: len(rows), : self.tags] = rows
        return table

    def _chunk(self, problem: Problem, chosen: Longs) -> Chunk:
        starts, ends = problem.offsets[chosen], problem.offsets[chosen + 1]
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

    def frequencies(self) -> Floats:
        """For each weight, how often its feature is seen."""
        positions = sum(len(chunk.gold) for chunk in self.chunks)
        edges = np.zeros(len(self._edge_table))
        for chunk in self.chunks:
            if chunk.edges is not None:
                edges += np.bincount(chunk.edges.ids, minlength=len(edges))
        parts = (
            self.layout.counts[self.layout.features],
            np.full(self.weighted.sum(), positions / self.tags),
            edges.repeat(self.tags**2),
        )
        return np.concatenate(parts, dtype=np.float32)

    def unpack(self, vector: Floats) -> Weights:
        states, moves, edges = np.split(vector.copy(), self._bounds[:2])
        transitions = np.zeros(self.weighted.shape, np.float32)
        transitions[self.weighted] = moves
        return Weights(
            SparseWeights(self.layout.features, self.layout.tags, states),
            transitions,
            edges.reshape(-1, self.tags, self.tags),
        )

    def load(self, vector: Floats) -> Transitions:
        """Make `vector` the weights that `trellis` scores with."""
        layout, (states, moves, _) = self.layout, self._bounds
        fill_rows(layout.dense, layout.offsets, layout.tags, vector, self._table)
        self._edge_table[:, : self.tags**2] = vector[moves:].reshape(-1, self.tags**2)
        matrix = self._prior.copy()
        matrix[self.weighted] += vector[states:moves]
        return Transitions(matrix, self.legal, self.weighted)

    def score(self, chunk: Chunk, vector: Floats) -> tuple[Floats, Floats | None]:
        """A chunk's tag scores and extra transitions, under the weights last given to `load`."""
        scores, extra = sum_rows(chunk.dense, self._table), None
        add_indexed(scores.ravel(), chunk.loose.cells, vector, chunk.loose.weights, chunk.loose.values)
        if chunk.prior_scores is not None:
            scores[:, : self.tags] += chunk.prior_scores
        if chunk.edges is not None:
            extra = sum_rows(chunk.edges, self._edge_table)[:, : self.tags**2].reshape(
                -1, self.tags, self.tags
            )
            if chunk.prior_extra is not None:
                extra += chunk.prior_extra
        return scores, extra

    def __call__(self, vector: Floats, gradient: Floats) -> float:
        transitions, (states, moves, _) = self.load(vector), self._bounds
        transitions.exp_edges  # noqa: B018 - once here, not in each thread
        losses, counts = zip(
            *self.team.map(lambda shard: self._sum_shard(shard, vector, transitions), self._shards),
            strict=True,
        )
        gradient[:states] = self._shards[0].gradient
        for shard in self._shards[1:]:
            gradient[:states] += shard.gradient
        gradient[states:moves] = np.sum(counts, axis=0)[self.weighted]
        gradient[moves:] = np.sum(
            [shard.edge_rows[:, : self.tags**2].ravel() for shard in self._shards], axis=0
        )
        return float(sum(losses))

    def _sum_shard(self, shard: _Shard, vector: Floats, transitions: Transitions) -> tuple[float, Doubles]:
        loss, counts = 0.0, np.zeros(self.weighted.shape)
        shard.gradient[:] = shard.edge_rows[:] = 0
        for chunk in shard.chunks:
            chunk_loss, slopes = self._slopes(chunk, *self.score(chunk, vector), transitions)
            loss, counts = loss + chunk_loss, counts + slopes.counts
            add_to_rows(*chunk.dense, shard.rows, slopes.marginals)
            add_indexed(
                shard.gradient,
                chunk.loose.weights,
                slopes.marginals.ravel(),
                chunk.loose.cells,
                chunk.loose.values,
            )
            if chunk.edges is not None and slopes.pair_marginals is not None:
                pairs = aligned(len(chunk.gold), shard.edge_rows.shape[1], zero=True)
                pairs[:, : self.tags**2] = slopes.pair_marginals.reshape(len(pairs), -1)
                add_to_rows(*chunk.edges, shard.edge_rows, pairs)
        drain_rows(self.layout.dense, self.layout.offsets, self.layout.tags, shard.gradient, shard.rows)
        return loss, counts

    def _slopes(
        self, chunk: Chunk, scores: Floats, extra: Floats | None, transitions: Transitions
    ) -> tuple[float, Posterior]:
        """The loss, and its slope in each score: what the model expects, less what the gold shows."""
        shown = None
        if chunk.partial and self._choices is not None:
            agreeing = scores + self._choices[chunk.gold]
            shown = Trellis(agreeing, chunk.sentences, transitions, extra=extra, threads=1).posterior(
                counts=True
            )
        if self._costs is not None:
            _add_by_gold(scores, self._costs, chunk.gold)
        trellis = Trellis(scores, chunk.sentences, transitions, extra=extra, threads=1)
        expected = trellis.posterior(counts=True)
        if shown is None:
            _subtract_path(
                chunk.sentences.offsets,
                chunk.gold,
                expected.marginals,
                expected.counts,
                expected.pair_marginals,
            )
            return float((expected.log_z - trellis.path_scores(chunk.gold)).sum()), expected
        expected.marginals[:, : self.tags] -= shown.marginals[:, : self.tags]
        expected.counts[:] -= shown.counts
        if expected.pair_marginals is not None and shown.pair_marginals is not None:
            expected.pair_marginals[:] -= shown.pair_marginals
        return float((expected.log_z - shown.log_z).sum()), expected


def _seen_transitions(problem: Problem) -> Bools:
    seen = np.zeros((problem.tags + 1, problem.tags + 1), np.bool_)
    inner = np.ones(len(problem.gold) + 1, np.bool_)
    inner[problem.offsets] = False
    before, after = problem.gold[:-1], problem.gold[1:]
    known = inner[1:-1] & (before < problem.tags) & (after < problem.tags)
    seen[before[known], after[known]] = True
    return seen


def _group_by_length(offsets: Longs, size: int, threads: int) -> Iterator[Longs]:
    """Runs of sentences, longest first, that fill whole sets of lanes and divide evenly among the threads."""
    lengths = np.diff(offsets)
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    count = padded(-(-int(offsets[-1]) // size), threads)
    cuts = np.searchsorted(lengths[order].cumsum(), np.arange(1, count) * offsets[-1] // count)
    return (run for run in np.split(order, (cuts + LANES // 2) // LANES * LANES) if len(run))


def _deal(chunks: list[Chunk], hands: int) -> list[list[Chunk]]:
    """Share out the chunks so that each hand has about as many positions."""
    dealt: list[list[Chunk]] = [[] for _ in range(min(hands, len(chunks)))]
    loads = np.zeros(len(dealt))
    for chunk in sorted(chunks, key=lambda chunk: -len(chunk.gold)):
        dealt[loads.argmin()].append(chunk)
        loads[loads.argmin()] += len(chunk.gold)
    return dealt


def _take(features: Features, positions: Longs) -> Features:
    starts, ends = features.offsets[positions], features.offsets[positions + 1]
    taken = ranges(starts, ends)
    return Features(
        offsets_of(ends - starts),
        features.ids[taken],
        None if features.values is None else features.values[taken],
    )


@kernel
def _add_by_gold(scores: Floats, table: Floats, gold: Ints) -> None:
    for t in range(len(gold)):
        for tag in range(scores.shape[1]):
            scores[t, tag] += table[np.uint32(gold[t]), tag]


@kernel
def _subtract_path(
    offsets: Longs, path: Ints, marginals: Floats, counts: Doubles, pairs: Floats | None
) -> None:
    rim = np.uint32(len(counts) - 1)
    for sentence in range(len(offsets) - 1):
        previous = rim
        for t in range(np.uint64(offsets[sentence]), np.uint64(offsets[sentence + 1])):
            tag = np.uint32(path[t])
            marginals[t, tag] -= 1
            counts[previous, tag] -= 1
            if pairs is not None and previous != rim:
                pairs[t, previous, tag] -= 1
            previous = tag
        counts[previous, rim] -= 1
