"""One run of sentences from scores to spans, steered by rules where there are any."""

import numpy as np

from mingshi.chain import Spans, Trellis
from mingshi.chain.tagset import MIDDLE, OUTSIDE
from mingshi.compute.jit import Bools, Doubles, Floats, Ids, Ints, Longs, kernel
from mingshi.scorer import Scorer
from mingshi.text.folding import SPACE
from mingshi.text.lexicon import Lexicon
from mingshi.text.packed import Packed, ranges
from mingshi.text.spans import first_come

# How much a rule's match needs from the model. CUTS_A_WORD: the segmenter reads across its edge.
FORCED, DISTINCTIVE, EVERYDAY, CUTS_A_WORD = range(4)
# The probability that the model must give a match which fits the text around it, and one which does not.
_ENOUGH_IF_FITTING, _ENOUGH_OTHERWISE = 0.05, 0.25
_LIKELY = 0.5
_ALMOST_CERTAIN = 1 - 1e-6  # Only a rule is certain.


class Decoding:
    """Spans come and go as [(start, end, label, ...), count], in the characters of the batch."""

    def __init__(self, scorer: Scorer, batch: Packed, cuts: Longs | None = None) -> None:
        self.tagset, self.codes = scorer.tagset, batch.codes
        self._scored = scored = scorer.score(batch, cuts)
        if scored.ranges is None:
            _forbid_on_blanks(batch.codes, self.tagset.role_of, scored.scores)
        self.trellis = Trellis(
            scored.scores, scored.offsets, scorer.transitions, extra=scored.extra, threads=1
        )
        self.path = self.trellis.viterbi()
        self._imposed = np.empty((3, 0), np.int64)

    def spans(self, with_scores: bool = False) -> tuple[Longs, Doubles]:
        """The entities in order, and their probabilities if asked. What a rule imposed is certain."""
        spans = self.tagset.decode(self.path)
        scores = self.trellis.span_probabilities(self.path, *spans[:2]) if with_scores else np.empty(0)
        found, scores = self.to_characters(spans), np.minimum(scores, _ALMOST_CERTAIN)
        if not self._imposed.size:
            return found, scores
        found, scores = (
            np.concatenate([self._imposed, found], axis=1),
            np.append(np.ones(self._imposed.shape[1]), scores),
        )
        kept = np.flatnonzero(first_come(found, np.arange(found.shape[1])))
        kept = kept[found[0, kept].argsort()]
        return found[:, kept], scores[kept if with_scores else kept[:0]]

    def follow(self, matches: Longs) -> None:
        """Impose the forced matches, and the others that the model can live with. They must not overlap."""
        if not matches.size:
            return
        start, end, _, need = matches
        spans, exact = self._to_positions(matches)
        tags, taggable = self._tags(spans)
        # A match does not fit if it would break up an entity that the model thinks likely.
        own, scores = self.spans(with_scores=True)
        inner = np.zeros(len(self.codes) + 1, np.bool_)
        inner[ranges(own[0, scores >= _LIKELY] + 1, own[1, scores >= _LIKELY])] = True
        fits = ~inner[start] & ~inner[end] & (need != CUTS_A_WORD)
        imposed = (need == FORCED) | (fits & (need == DISTINCTIVE))
        asked = np.flatnonzero(~imposed & exact & taggable)
        if len(asked):
            odds = self.trellis.span_probabilities(tags, spans.starts[asked], spans.ends[asked])
            imposed[asked] = odds >= np.where(fits[asked], _ENOUGH_IF_FITTING, _ENOUGH_OTHERWISE)
        if imposed.any():
            self._imposed = matches[:3, imposed]
            self._pin(ranges(spans.starts[imposed], spans.ends[imposed]), tags)

    def block(self, blocked: Lexicon) -> None:
        """Decode again, with each blocked entity held outside, until there is none."""
        while True:
            spans = self.tagset.decode(self.path)
            found = self.to_characters(spans)
            bad = (blocked.look_up(self.codes, found[0], found[1]) > 0) & ~np.isin(found[0], self._imposed[0])
            if not bad.any():
                return
            self._pin(ranges(spans.starts[bad], spans.ends[bad]), np.zeros_like(self.path))

    def to_characters(self, spans: Spans) -> Longs:
        if self._scored.ranges is None:
            return np.array(spans)
        return np.array(
            [self._scored.ranges[0, spans.starts], self._scored.ranges[1, spans.ends - 1], spans.labels]
        )

    def _to_positions(self, matches: Longs) -> tuple[Spans, Bools]:
        """The positions within each match, and whether they cover it exactly."""
        if self._scored.ranges is None:
            return Spans(*matches[:3]), np.ones(matches.shape[1], np.bool_)
        starts, ends = self._scored.ranges
        first = starts.searchsorted(matches[0])
        stop = np.maximum(ends.searchsorted(matches[1], side="right"), first)
        return Spans(first, stop, matches[2]), np.isin(matches[0], starts) & np.isin(matches[1], ends)

    def _tags(self, spans: Spans) -> tuple[Ints, Bools]:
        """A path through the spans, and which of them the model has the tags for. The others are outside."""
        taggable = self.tagset.can_encode(spans)
        return self.tagset.encode(Spans(*(part[taggable] for part in spans)), len(self.path)), taggable

    def _pin(self, positions: Longs, tags: Ints) -> None:
        self.trellis.scores[positions, : len(self.tagset)] = -np.inf
        self.trellis.scores[positions, tags[positions]] = 0
        self.path = self.trellis.viterbi()


@kernel
def _forbid_on_blanks(codes: Ids, role_of: Ints, scores: Floats) -> None:
    """No entity starts or ends on a blank."""
    for t in range(len(codes)):
        if codes[t] == SPACE:
            for tag in range(len(role_of)):
                if role_of[tag] != OUTSIDE and role_of[tag] != MIDDLE:
                    scores[t, tag] = -np.inf
