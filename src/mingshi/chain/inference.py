"""Decoding and probabilities for packed batches. These functions check and lay out; the kernels compute."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from mingshi.chain.all_paths import Sums, Work, logarithmic_lanes, rescaled_lanes
from mingshi.chain.best_paths import add_up_paths, runners_up, viterbi_lanes
from mingshi.chain.lanes import Lanes, make_lanes, step_buffers
from mingshi.chain.transitions import Edges, Transitions
from mingshi.compute.jit import Bools, Doubles, Floats, Ints, Longs, kernel
from mingshi.compute.simd import LANES, TILE, aligned, padded
from mingshi.compute.threads import Team, thread_count
from mingshi.errors import MingshiError

Result = TypeVar("Result")

_MIN_POSITIONS_PER_THREAD = 8192


class NoPathError(MingshiError):
    def __init__(self) -> None:
        super().__init__("a sentence has no legal sequence of tags: its constraints contradict each other.")


class Sentences:
    """Sentence s covers the positions offsets[s] : offsets[s + 1]. Reuse it to sort by length only once."""

    def __init__(self, offsets: NDArray[Any]) -> None:
        self.offsets: Longs = np.ascontiguousarray(offsets, np.int64)
        lengths = self.offsets[1:] - self.offsets[:-1]
        order = lengths.argsort()
        if self.offsets[0] != 0 or (len(order) and lengths[order[0]] < 0):
            raise ValueError("sentence offsets must rise from 0")
        self.order: Longs = order[len(order) - np.count_nonzero(lengths) :]


@dataclass(frozen=True)
class Posterior:
    log_z: Doubles  # [sentences]: the log of the summed exp(score) of all paths
    marginals: Floats  # [positions, width]; columns past the last tag are padding
    counts: Doubles  # [tags + 1, tags + 1]: expected uses of each transition, if asked for
    pair_marginals: Floats | None  # [positions, tags, tags], where there are extra transitions


class Trellis:
    """All the tag sequences of a packed batch, with their scores.

    scores: [positions, tags]. Float32 with finite padding up to a multiple of LANES is not copied.
    extra: [positions, tags, tags], added to the transitions into each position but a sentence's first.
    allowed: [positions, tags], false where a position may not have a tag.
    """

    def __init__(
        self,
        scores: NDArray[Any],
        sentences: Sentences | NDArray[Any],
        transitions: Transitions,
        *,
        extra: NDArray[Any] | None = None,
        allowed: Bools | None = None,
        threads: int | None = None,
    ) -> None:
        self.sentences = sentences if isinstance(sentences, Sentences) else Sentences(sentences)
        self.transitions = transitions
        self.threads = threads
        positions, tags, tiled = int(self.sentences.offsets[-1]), transitions.tags, transitions.tiled
        self.width = padded(tags)
        if scores.shape not in ((positions, tags), (positions, self.width)):
            raise ValueError(f"scores must be [{positions}, {tags}], not {scores.shape}")
        if allowed is not None or scores.shape[1] != self.width:
            given, scores = scores[:, :tags], aligned(positions, self.width, zero=True)
            scores[:, :tags] = given if allowed is None else np.where(allowed, given, -np.inf)
        self.scores: Floats = np.ascontiguousarray(scores, np.float32)
        self.extra: Floats | None = None
        if extra is not None:
            self.extra = aligned(positions, tiled * tiled, zero=True)
            self.extra.reshape(positions, tiled, tiled)[:, :tags, :tags] = extra

    def rescored(self, scores: Floats) -> "Trellis":
        """The same sentences and transitions under other tag scores."""
        other = Trellis(scores, self.sentences, self.transitions, threads=self.threads)
        other.extra = self.extra
        return other

    def viterbi(self) -> Ints:
        """The best tag for each position. Ties go to the lowest index."""
        return self._decode(None)

    def n_best(self, n: int) -> list[tuple[Ints, Doubles]]:
        """For each sentence, its best paths [at most n, length] and their scores, best first."""
        prefixes = aligned(*self.scores.shape)
        best = self._decode(prefixes)
        offsets, pairs, tags = (
            self.sentences.offsets,
            self.transitions.log_edges.weights,
            self.transitions.tags,
        )
        results = []
        for start, end, score in zip(offsets[:-1], offsets[1:], self.path_scores(best), strict=True):
            wanted = max(min(n, tags ** min(int(end - start), 64)), 1)
            paths, losses = np.empty((wanted, end - start), np.int32), np.zeros(wanted)
            paths[0] = best[start:end]
            extra = None if self.extra is None else self.extra[start:end]
            found = runners_up(
                prefixes[start:end], pairs, extra, paths, losses, np.empty((*paths.shape, tags))
            )
            results.append((paths[:found], score - losses[:found]))
        return results

    def path_scores(self, path: NDArray[Any]) -> Doubles:
        """Each sentence's score under the given tags."""
        offsets, transitions = self.sentences.offsets, self.transitions
        sums = np.empty(len(offsets) - 1)
        add_up_paths(
            self.scores, offsets, transitions.matrix, self.extra, transitions.tiled, self._checked(path), sums
        )
        return sums

    def posterior(self, *, counts: bool = False) -> Posterior:
        """Forward-backward."""
        return self._sum_paths(counts, np.empty(0, np.int32), np.empty(0, np.float32))

    def span_probabilities(self, path: NDArray[Any], starts: Longs, ends: Longs) -> Doubles:
        """For each span within a sentence, the probability that all of it is tagged as `path` tags it."""
        path = self._checked(path)
        if len(starts) and (
            len(starts) != len(ends) or starts.min() < 0 or ends.max() > len(path) or (starts >= ends).any()
        ):
            raise ValueError("spans must be non-empty and inside the batch")
        links, probabilities = np.zeros(len(path), np.float32), np.empty(len(starts))
        _multiply_links(
            self._sum_paths(False, path, links).marginals, path, links, starts, ends, probabilities
        )
        return probabilities

    def _checked(self, path: NDArray[Any]) -> Ints:
        path = np.ascontiguousarray(path, np.int32)
        if len(path) != len(self.scores) or path.view(np.uint32).max(initial=0) >= self.transitions.tags:
            raise ValueError("a path must have one tag for each position")
        return path

    @cached_property
    def _shards(self) -> list[Longs]:
        order = self.sentences.order
        count = min(len(self.scores) // _MIN_POSITIONS_PER_THREAD, len(order) // LANES)
        count = min(count, thread_count(self.threads)) if count > 1 else min(len(order), 1)
        return [np.ascontiguousarray(order[shard::count]) for shard in range(count)]

    def _on_every_core(self, work: Callable[[Lanes], Result]) -> list[Result]:
        shards = [make_lanes(self.sentences.offsets, order) for order in self._shards]
        if len(shards) < 2:
            return [work(lanes) for lanes in shards]
        with Team(len(shards)) as team:
            return team.map(work, shards)

    def _extra_step(self) -> Floats | None:
        return None if self.extra is None else aligned(self.extra.shape[1], LANES)

    def _decode(self, prefixes: Floats | None) -> Ints:
        path = np.empty(len(self.scores), np.int32)
        edges, rims = self.transitions.log_edges, self.transitions.rims

        def decode(lanes: Lanes) -> bool:
            best, back = step_buffers(lanes, 2, self.width)
            return viterbi_lanes(
                lanes, self.scores, edges, rims, self.extra, self._extra_step(), best, back, path, prefixes
            )

        if not all(self._on_every_core(decode)):
            raise NoPathError
        return path

    def _sum_paths(self, with_counts: bool, path: Ints, links: Floats) -> Posterior:
        transitions, offsets = self.transitions, self.sentences.offsets
        log_z, marginals = np.zeros(len(offsets) - 1), aligned(*self.scores.shape)
        pairs = None if self.extra is None else aligned(*self.extra.shape, zero=True)
        counts_shape = transitions.matrix.shape if with_counts else (0, 0)

        def sum_paths(lanes: Lanes) -> Doubles:
            sums = Sums(log_z, marginals, np.zeros(counts_shape), path, links)
            if self.extra is None:
                work = self._work(lanes, transitions.exp_edges[0])
                rescaled_lanes(lanes, self.scores, *transitions.exp_edges, transitions.rims, work, sums)
                doubtful = np.isnan(log_z[lanes.order])
                if not doubtful.any():
                    return sums.counts
                lanes = make_lanes(offsets, lanes.order[doubtful])
            edges, (divisors,) = transitions.log_edges, step_buffers(lanes, 1, self.width)
            work, extra_step = self._work(lanes, edges), self._extra_step()
            logarithmic_lanes(
                lanes,
                self.scores,
                edges,
                transitions.rims,
                work,
                divisors,
                self.extra,
                extra_step,
                pairs,
                sums,
            )
            if not np.isfinite(log_z[lanes.order]).all():
                raise NoPathError
            return sums.counts

        counts = sum(self._on_every_core(sum_paths), np.zeros(counts_shape))
        if pairs is not None:
            tags, tiled = transitions.tags, transitions.tiled
            pairs[offsets[self.sentences.order]] = 0
            pairs = pairs.reshape(-1, tiled, tiled)[:, :tags, :tags]
            pairs[:, transitions.matrix[:-1, :-1] == -np.inf] = 0
        return Posterior(log_z, marginals, counts, pairs)

    def _work(self, lanes: Lanes, edges: Edges) -> Work:
        alpha, emitted = step_buffers(lanes, 2, self.width)
        small = aligned(2 * self.width + TILE * len(edges.sources), LANES, zero=True)
        current, edge_sums = small[: 2 * self.width].reshape(2, -1, LANES), small[2 * self.width :]
        return Work(alpha, emitted, np.empty((len(alpha), 2, LANES), np.float32), current, edge_sums)


@kernel
def _multiply_links(
    marginals: Floats, path: Ints, links: Floats, starts: Longs, ends: Longs, probabilities: Doubles
) -> None:
    for span in range(len(starts)):
        probability = min(np.float64(marginals[starts[span], path[starts[span]]]), 1.0)
        for t in range(starts[span] + 1, ends[span]):
            probability *= min(links[t] / max(marginals[t - 1, path[t - 1]], 1e-30), 1.0)
        probabilities[span] = probability
