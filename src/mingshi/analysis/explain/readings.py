"""What explanations are made of: a sentence's best reading, the rivals to it, and reasons."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mingshi.chain import Spans
from mingshi.compute.jit import Ints, Longs
from mingshi.document import Entity
from mingshi.scorer import Scorer
from mingshi.tagging.decoding import Decoding
from mingshi.text.packed import Packed


@dataclass(frozen=True)
class Reason:
    weight: float
    feature: str  # Such as "word=加入 & place=B".
    tag: str  # The tag that it bears on.
    where: str = ""  # The character or word at which it fired.


class Contest(NamedTuple):
    """An entity of the best path, and the best path without it."""

    entity: Entity
    rival: Ints
    margin: float


class Sentence:
    """`batch` is the folded piece of `text` that starts at `origin`."""

    def __init__(self, scorer: Scorer, batch: Packed, text: str, origin: int) -> None:
        self.scorer, self.batch, self.text, self.origin = scorer, batch, text, origin
        self._decoding = Decoding(scorer, batch)
        self.path = self._decoding.path
        positions = np.arange(len(self.path))
        self.ranges: Longs = self._decoding.to_characters(Spans(positions, positions + 1, positions))[:2]

    def entities(self, path: Ints) -> dict[Entity, range]:
        """With their positions."""
        found = {}
        for first, stop, label in zip(
            *(part.tolist() for part in self.scorer.tagset.decode(path)), strict=True
        ):
            start, end = self.origin + int(self.ranges[0, first]), self.origin + int(self.ranges[1, stop - 1])
            found[Entity(start, end, self.scorer.tagset.labels[label], self.text[start:end])] = range(
                first, stop
            )
        return found

    def words(self) -> list[str]:
        """The text of each position."""
        return [self.text[start:end] for start, end in (self.ranges.T + self.origin).tolist()]

    def contest(self, entity: Entity, positions: range) -> Contest:
        """A path without the entity has another tag at one of its positions at least."""
        trellis = self._decoding.trellis
        rivals = [self._best_without(position) for position in positions]
        own, *scores = (float(trellis.path_scores(path)[0]) for path in (self.path, *rivals))
        return Contest(entity, rivals[int(np.argmax(scores))], own - max(scores))

    def _best_without(self, position: int) -> Ints:
        scores = self._decoding.trellis.scores.copy()
        scores[position, self.path[position]] = -np.inf
        return self._decoding.trellis.rescored(scores).viterbi()
