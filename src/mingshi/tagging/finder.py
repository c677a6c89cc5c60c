"""The road from packed documents to entities, all in arrays: cut, score, decode, and map back."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Doubles, Longs
from mingshi.compute.simd import padded
from mingshi.compute.threads import map_ahead
from mingshi.tagging.decoding import CUTS_A_WORD, FORCED, Decoding
from mingshi.tagging.model import Model
from mingshi.text.cutting import Pieces
from mingshi.text.lexicon import Lexicon
from mingshi.text.packed import Packed, pack, runs_of_about
from mingshi.text.spans import first_come

_CELLS_AT_ONCE = 1 << 20
_CHARACTERS_AT_ONCE = 1 << 13, 1 << 15  # At least, and at most.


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
    def __init__(self, model: Model, rules: Sequence[str | os.PathLike[str]]) -> None:
        self.model, self.labels, self._rules = model, model.scorer.tagset.labels, None
        blocked = model.blocked
        if rules:
            from mingshi.tagging.rules import Rules  # It brings in the file readers, which take time.

            self._rules = Rules(rules, model.cutter, self.labels)
            self.labels, blocked = self._rules.labels, [*blocked, *self._rules.blocked]
        self._blocked = None
        if blocked:
            words = map(str.strip, model.cutter.fold(pack(blocked)).strings())
            self._blocked = Lexicon.from_kinds({word: "" for word in words if word})
        self.stride: int | None = getattr(model.scorer, "stride", None)
        usual = np.clip(_CELLS_AT_ONCE // padded(len(model.scorer.tagset)), *_CHARACTERS_AT_ONCE)
        self._at_once = self.stride or int(usual)

    def find(self, documents: Packed, with_scores: bool, threads: int) -> Found:
        matches = self._matches(documents)
        pieces = self.model.cutter.pieces(documents, matches)
        matches = None if matches is None else pieces.place(matches)
        runs = list(runs_of_about(pieces.batch.offsets, self._at_once))
        if len(runs) <= (1 if len(documents.offsets) == 2 else 4):
            threads = 1  # A usual batch is already one of several at work, but one long text may be alone.
        parts = list(map_ahead(lambda run: self._decode(pieces, *run, matches, with_scores), runs, threads))
        spans, scores = pieces.stitched(
            np.concatenate([np.empty((3, 0), np.int64), *(part[0] for part in parts)], axis=1),
            np.concatenate([np.empty(0), *(part[1] for part in parts)]),
        )
        offsets = spans[0].searchsorted(documents.offsets)
        starts, ends = spans[:2] - documents.offsets[:-1].repeat(offsets[1:] - offsets[:-1])
        calibrated = self.model.calibration.apply(scores) if with_scores else None
        return Found(offsets, starts, ends, spans[2], calibrated)

    def _matches(self, documents: Packed) -> Longs | None:
        """The rules' matches in order, less those that are blocked or overlap a stronger or longer one."""
        if self._rules is None:
            return None
        folded = self.model.cutter.fold(documents)
        matches = self._rules.matches(documents, folded)
        if self._blocked is not None:
            listed = self._blocked.look_up(folded.codes, *matches[:2].copy())
            matches = matches[:, (listed == 0) | (matches[3] == FORCED)]
        start, end, _, need = matches
        kept = np.flatnonzero(
            first_come(matches, np.lexsort((start, start - end, need == CUTS_A_WORD, need != FORCED)))
        )
        return matches[:, kept[start[kept].argsort()]]

    def _decode(
        self, pieces: Pieces, first: int, stop: int, matches: Longs | None, with_scores: bool
    ) -> tuple[Longs, Doubles]:
        """The spans of a run of pieces, in the positions of `pieces.batch`, and their scores."""
        batch, (low, high) = pieces.batch.part(first, stop), pieces.batch.offsets[[first, stop]]
        if matches is None:
            decoding = Decoding(self.model.scorer, batch)
        else:
            own = matches[:, slice(*matches[0].searchsorted([low, high]))].copy()
            own[:2] -= low
            decoding = Decoding(self.model.scorer, batch, cuts=own[:2, own[3] == FORCED].ravel())
            decoding.follow(own)
        if self._blocked is not None:
            decoding.block(self._blocked)
        spans, scores = decoding.spans(with_scores)
        spans[:2] += low
        return spans, scores
