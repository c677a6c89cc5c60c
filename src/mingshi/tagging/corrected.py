"""A network's scores plus a CRF's correction: how a CRF recipe trains on from a model that is not linear."""

from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np

from mingshi import archive
from mingshi.chain import Tagset, Transitions
from mingshi.compute.jit import Floats, Longs
from mingshi.linear.characters import CharacterColumns
from mingshi.linear.scorer import LinearScorer
from mingshi.scorer import Scored, Scorer
from mingshi.tagging.model import restore_scorer
from mingshi.text.packed import Packed

Gap = Annotated[float, msgspec.Meta(ge=-1e6, le=0)]


class Trust(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How far the base is believed. It is stored in the model, so that upgrades cannot change its answers."""

    share: Annotated[float, msgspec.Meta(ge=0.01, le=1)] = 0.5  # A network is too sure on text of a new kind.
    # Where the base's best tag scores 0: the score of a tag that it lacks, and the lowest of any.
    new_tag: Gap = -2
    floor: Gap = -10


class Base:
    """A character-level scorer, as seen from a tag set that holds its own."""

    def __init__(self, scorer: Scorer, tagset: Tagset, trust: Trust) -> None:
        self.scorer, self.trust, self._tags = scorer, trust, len(tagset)
        self._tag_of = tagset.indexes_of(scorer.tagset)
        rimmed = [*self._tag_of, len(tagset)]
        self.matrix = np.zeros(tagset.legal.shape, np.float32)
        self.matrix[np.ix_(rimmed, rimmed)] = trust.share * scorer.transitions.matrix

    def scores(self, batch: Packed) -> Floats:
        """[characters, tags]. A network's scores have no fixed level, so they are counted from its best."""
        own = self.scorer.score(batch).scores[:, : len(self._tag_of)]
        scores = np.full((len(own), self._tags), self.trust.new_tag, np.float32)
        gaps = own - own.max(axis=1, keepdims=True)
        scores[:, self._tag_of] = np.maximum(self.trust.share * gaps, self.trust.floor)
        return scores


class _Config(msgspec.Struct, forbid_unknown_fields=True):
    base_kind: str
    base: msgspec.Raw
    trust: Trust
    correction: msgspec.Raw


class CorrectedScorer:
    kind: ClassVar[str] = "corrected"

    def __init__(self, base: Base, correction: LinearScorer) -> None:
        self.base, self.correction, self.tagset = base, correction, correction.tagset
        self.transitions = Transitions(correction.weights.transitions + base.matrix, self.tagset.legal)
        self.stride: int | None = getattr(base.scorer, "stride", None)

    def score(self, batch: Packed, cuts: Longs | None = None) -> Scored:
        scored = self.correction.score(batch)
        scored.scores[:, : len(self.tagset)] += self.base.scores(batch)
        return scored

    def dump(self) -> tuple[Any, archive.Arrays]:
        (base, base_arrays), (correction, arrays) = self.base.scorer.dump(), self.correction.dump()
        base, correction = (msgspec.Raw(msgspec.json.encode(part)) for part in (base, correction))
        return (
            _Config(self.base.scorer.kind, base, self.base.trust, correction),
            archive.nest("base", base_arrays) | archive.nest("correction", arrays),
        )

    @classmethod
    def restore(cls, config: msgspec.Raw, arrays: archive.Arrays) -> Self:
        stored = msgspec.json.decode(config, type=_Config)
        archive.require(stored.base_kind not in (cls.kind, LinearScorer.kind), "kind of base")
        correction = LinearScorer.restore(stored.correction, archive.unnest("correction", arrays))
        archive.require(isinstance(correction.columns, CharacterColumns), "correction")
        base = restore_scorer(stored.base_kind, stored.base, archive.unnest("base", arrays))
        return cls(Base(base, correction.tagset, stored.trust), correction)
