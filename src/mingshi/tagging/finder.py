"""The road from packed documents to entities, all in arrays: cut, score, decode, and map back."""

from typing import NamedTuple

import numpy as np

from mingshi.chain import Spans, Tagset, Trellis
from mingshi.chain.tagset import MIDDLE, OUTSIDE
from mingshi.compute.jit import Doubles, Floats, Ids, Longs, kernel
from mingshi.compute.simd import padded
from mingshi.compute.threads import map_ahead
from mingshi.tagging.model import Model
from mingshi.text.cutting import Pieces, stitch
from mingshi.text.folding import SPACE
from mingshi.text.packed import Packed, runs_of_about

_CELLS_AT_ONCE = 1 << 20
_MIN_CHARACTERS_AT_ONCE = 1 << 13


class Found(NamedTuple):
    """The entities of document d are those from offsets[d] up to offsets[d + 1]."""

    offsets: Longs
    starts: Longs  # Within their own document.
    ends: Longs
    labels: Longs  # Indexes into the tagger's labels.
    scores: Doubles | None

    def at_least(self, min_score: float) -> "Found":
        kept = np.flatnonzero(np.asarray(self.scores) >= min_score)
        return Found(kept.searchsorted(self.offsets), *(np.asarray(part)[kept] for part in self[1:]))


class Finder:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.tagset = model.scorer.tagset
        self._at_once = max(_CELLS_AT_ONCE // padded(len(self.tagset)), _MIN_CHARACTERS_AT_ONCE)
        self._rim_tags = rim_tags(self.tagset)

    def find(self, documents: Packed, with_scores: bool, threads: int) -> Found:
        pieces = self.model.cutter.pieces(documents)
        runs = list(runs_of_about(pieces.batch.offsets, self._at_once))
        parts = list(
            map_ahead(
                lambda run: self._decode(pieces, *run, with_scores), runs, threads if len(runs) > 4 else 1
            )
        )
        spans = np.concatenate([np.empty((3, 0), np.int64), *(part[0] for part in parts)], axis=1)
        scores = np.concatenate([np.empty(0), *(part[1] for part in parts)])
        count = stitch(pieces.batch.offsets, pieces.origins, pieces.shares, spans, scores)
        offsets = spans[0, :count].searchsorted(documents.offsets)
        starts, ends = spans[:2, :count] - documents.offsets[:-1].repeat(offsets[1:] - offsets[:-1])
        return Found(offsets, starts, ends, spans[2, :count], scores[:count] if with_scores else None)

    def _decode(self, pieces: Pieces, first: int, stop: int, with_scores: bool) -> tuple[Longs, Doubles]:
        """The spans of a run of pieces, as [(start, end, label), count] in `pieces.batch`, and their scores."""
        batch = pieces.batch.part(first, stop)
        scored = self.model.scorer.score(batch)
        if scored.ranges is None:
            forbid_on_blanks(batch.codes, self._rim_tags, scored.scores)
        trellis = Trellis(
            scored.scores, scored.offsets, self.model.scorer.transitions, extra=scored.extra, threads=1
        )
        path = trellis.viterbi()
        spans = self.tagset.decode(path)
        scores = trellis.span_probabilities(path, spans.starts, spans.ends) if with_scores else np.empty(0)
        if scored.ranges is not None:
            spans = Spans(scored.ranges[0, spans.starts], scored.ranges[1, spans.ends - 1], spans.labels)
        found = np.array(spans)
        found[:2] += pieces.batch.offsets[first]
        return found, scores


def rim_tags(tagset: Tagset) -> Longs:
    """The tags of an entity's first and last positions."""
    return np.flatnonzero((tagset.role_of != OUTSIDE) & (tagset.role_of != MIDDLE))


@kernel
def forbid_on_blanks(codes: Ids, tags: Longs, scores: Floats) -> None:
    for t in range(len(codes)):
        if codes[t] == SPACE:
            for tag in tags:
                scores[t, tag] = -np.inf
