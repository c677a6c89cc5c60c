"""Whether entities' scores mean what they say, and what a minimum score buys."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mingshi.document import Document, locate
from mingshi.errors import DataError, SettingError, warn
from mingshi.scores import Counts, judged_spans, paired

BINS = 10


class Bin(NamedTuple):
    entities: int
    score: float  # Their mean.
    precision: float


class Threshold(NamedTuple):
    min_score: float
    counts: Counts  # Of the entities that reach it.


@dataclass(frozen=True, eq=False)
class Confidence:
    """Each prediction's score, highest first, and whether it is right."""

    scores: NDArray[np.float64]
    right: NDArray[np.bool_]
    gold: int

    def bins(self) -> list[Bin]:
        """Those of ten equally wide ranges of score that hold a prediction."""
        homes = np.minimum((self.scores * BINS).astype(int), BINS - 1)
        sizes, scores, right = (np.bincount(homes, w).tolist() for w in (None, self.scores, self.right))
        return [Bin(n, score / n, hits / n) for n, score, hits in zip(sizes, scores, right, strict=True) if n]

    @property
    def calibration_error(self) -> float:
        """Expected calibration error: the gap between score and precision in an entity's bin, on average."""
        return sum(bin.entities * abs(bin.score - bin.precision) for bin in self.bins()) / len(self.scores)

    def threshold(self, precision: float, floor: float = 0) -> Threshold | None:
        """The lowest minimum score that gives this precision, if any does. `floor` is one already applied."""
        if not 0 < precision <= 1:
            raise SettingError(f"the wanted precision is {precision:g}. Give a fraction, such as 0.95.")
        correct, kept = np.cumsum(self.right), np.arange(1, len(self.scores) + 1)
        below = np.append(self.scores[1:], -1)
        enough = np.flatnonzero((correct / kept >= precision) & (below < self.scores))
        if not len(enough):
            return None
        last = enough[-1]
        min_score = floor if below[last] < 0 else _shortest_between(below[last], self.scores[last])
        return Threshold(min_score, Counts(int(correct[last]), int(kept[last]), self.gold))


def confidence(gold: Iterable[Document], predictions: Iterable[Document]) -> Confidence | None:
    """None unless there are predictions, and all have scores, as from `tagger.pipe(texts, scores=True)`."""
    judged: list[tuple[float, bool]] = []
    unscored, expected = [], 0
    for index, (truth, guess) in enumerate(paired(gold, predictions)):
        wanted, found = judged_spans(truth, guess)
        expected += len(wanted)
        scores = {(e.start, e.end, e.label): e.score for e in guess.entities}
        for span in found:
            if (score := scores[span]) is None:
                unscored.append((guess, index))
            elif 0 <= score <= 1:
                judged.append((score, span in wanted))
            else:
                raise DataError(
                    f"{locate(guess, index)}: a score is {score}. Give probabilities, from 0 to 1."
                )
    if judged and unscored:
        warn(
            f"predictions without a score: {len(unscored):,}, the first in {locate(*unscored[0])}. "
            "Calibration and thresholds are left out."
        )
    if unscored or not judged:
        return None
    ranked = np.array(sorted(judged, reverse=True), np.float64)
    return Confidence(ranked[:, 0], ranked[:, 1] > 0, expected)


def _shortest_between(low: float, high: float) -> float:
    """The number in (low, high] with the fewest digits, so that the printed threshold is the exact one."""
    exact = Decimal(repr(float(high)))
    rounded = (float(exact.quantize(Decimal(10) ** -digits, ROUND_FLOOR)) for digits in range(18))
    return next((number for number in rounded if number > low), float(high))
