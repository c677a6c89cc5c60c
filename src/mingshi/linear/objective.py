"""The likelihood of a whole corpus as a function of one flat vector, summed on every core."""

from collections.abc import Callable, Iterator

import numpy as np

from mingshi.chain import Transitions, Trellis
from mingshi.compute.jit import Floats, Longs
from mingshi.compute.simd import LANES, padded
from mingshi.compute.threads import Team
from mingshi.linear.layout import fill_rows
from mingshi.linear.likelihood import Chunk, Likelihood, Parameters, by_length
from mingshi.linear.problem import Problem, Weights

_CHUNK_CELLS = 270_000  # A chunk's scores and marginals should stay in the second-level cache.


class Objective:
    """The vector holds the weights of the states, then of the transitions, then of the edge features."""

    def __init__(
        self, problem: Problem, team: Team, watch: Callable[[Chunk, Trellis], None] | None = None
    ) -> None:
        """`watch` sees each chunk's scores at each evaluation."""
        self._watch, self.evaluations = watch, 0
        self.likelihood = likelihood = Likelihood(problem)
        self._team, self._cells = team, problem.tags**2
        sizes = len(likelihood.layout.tags), likelihood.weighted.sum(), problem.edge_count * self._cells
        *self._bounds, self.size = np.cumsum(sizes).tolist()
        width = likelihood.layout.width + (self._cells if problem.edge_count else 0)
        runs = list(_even_runs(problem.offsets, max(_CHUNK_CELLS // width, 1024), team.shares))
        self.chunks = team.map(lambda sentences: likelihood.chunk(problem, sentences), runs)
        # Each shard has its own chunks and sums, so that they add up in a fixed order.
        self._shards = [(chunks, likelihood.zeros()) for chunks in _deal(self.chunks, team.shares)]
        self._parameters = likelihood.zeros()

    def frequencies(self) -> Floats:
        """For each weight, roughly how often its feature is seen."""
        likelihood, edges = self.likelihood, np.zeros(self.likelihood.edge_count)
        for chunk in self.chunks:
            if chunk.edges is not None:
                edges += np.bincount(chunk.edges.ids, minlength=len(edges))
        per_tag = sum(len(chunk.gold) for chunk in self.chunks) / likelihood.tags
        states = likelihood.layout.counts.repeat(np.diff(likelihood.layout.offsets))
        return np.concatenate(
            [states, np.full(likelihood.weighted.sum(), per_tag), edges.repeat(self._cells)], dtype=np.float32
        )

    def parameters(self, vector: Floats) -> Parameters:
        layout, (states, moves) = self.likelihood.layout, self._bounds
        parameters = self._parameters._replace(states=vector[:states])
        fill_rows(layout.dense, layout.offsets, layout.tags, parameters.states, parameters.rows)
        parameters.transitions[self.likelihood.weighted] = vector[states:moves]
        parameters.edge_rows[:, : self._cells] = vector[moves:].reshape(-1, self._cells)
        return parameters

    def weights(self, vector: Floats) -> Weights:
        return self.likelihood.weights(self.parameters(vector))

    def __call__(self, vector: Floats, gradient: Floats) -> float:
        parameters, (states, moves) = self.parameters(vector), self._bounds
        transitions = self.likelihood.transitions(parameters)
        transitions.exp_edges  # noqa: B018 - once here, not in each thread
        # The first shard sums straight into the result.
        shards = [
            (self._shards[0][0], self._shards[0][1]._replace(states=gradient[:states])),
            *self._shards[1:],
        ]
        losses = self._team.map(lambda shard: self._sum(*shard, parameters, transitions), shards)
        total, *others = (sums for _, sums in shards)
        for sums in others:
            total.states[:] += sums.states
            total.edge_rows[:] += sums.edge_rows
            total.transitions[:] += sums.transitions
        gradient[states:moves] = total.transitions[self.likelihood.weighted]
        gradient[moves:] = total.edge_rows[:, : self._cells].ravel()
        self.evaluations += 1
        return sum(losses)

    def _sum(
        self, chunks: list[Chunk], sums: Parameters, parameters: Parameters, transitions: Transitions
    ) -> float:
        likelihood, loss = self.likelihood, 0.0
        sums.states[:] = sums.edge_rows[:] = sums.transitions[:] = 0
        for chunk in chunks:
            trellis = likelihood.trellis(chunk, parameters, transitions)
            if self._watch:
                self._watch(chunk, trellis)
            loss += likelihood.add_gradient(chunk, trellis, sums)
        likelihood.drain(sums)
        return loss


def _even_runs(offsets: Longs, size: int, threads: int) -> Iterator[Longs]:
    """Sentences of similar length that fill whole sets of lanes, in runs that divide among the threads."""
    order, count = by_length(offsets), padded(-(-int(offsets[-1]) // size), threads)
    cuts = np.searchsorted(np.diff(offsets)[order].cumsum(), np.arange(1, count) * offsets[-1] // count)
    return (run for run in np.split(order, (cuts + LANES // 2) // LANES * LANES) if len(run))


def _deal(chunks: list[Chunk], hands: int) -> list[list[Chunk]]:
    """Share out the chunks so that each hand has about as many positions."""
    dealt: list[list[Chunk]] = [[] for _ in range(min(hands, len(chunks)))]
    loads = np.zeros(len(dealt))
    for chunk in sorted(chunks, key=lambda chunk: -len(chunk.gold)):
        dealt[loads.argmin()].append(chunk)
        loads[loads.argmin()] += len(chunk.gold)
    return dealt
