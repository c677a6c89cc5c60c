"""Entity-level, exact-match precision and recall."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

from mingshi.document import Document, check_document, locate
from mingshi.errors import DataError, quote

Span = tuple[int, int, str]


@dataclass(frozen=True)
class Counts:
    """How many entities were right, were predicted, and are in the gold."""

    correct: int
    predicted: int
    gold: int

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.predicted + self.gold) if self.correct else 0.0

    def to_dict(self) -> dict[str, Any]:
        names = ("precision", "recall", "f1", "correct", "predicted", "gold")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Scores(Counts):
    """Micro-averaged counts, and the same for each label."""

    by_label: dict[str, Counts]

    @classmethod
    def of(cls, correct: Counter[str], predicted: Counter[str], gold: Counter[str]) -> Self:
        """From the three counts of each label."""
        by_label = {k: Counts(correct[k], predicted[k], gold[k]) for k in sorted(gold | predicted)}
        return cls(correct.total(), predicted.total(), gold.total(), by_label)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"by_label": {k: v.to_dict() for k, v in self.by_label.items()}}


def evaluate(gold: Iterable[Document], predictions: Iterable[Document]) -> Scores:
    """Score predictions against the gold documents for the same texts, in the same order.

    A prediction that touches one of the gold's `unknown` stretches cannot be judged, and is left out.
    """
    correct: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    expected: Counter[str] = Counter()
    for truth, guess in paired(gold, predictions):
        wanted, found = judged_spans(truth, guess)
        for span in wanted:
            expected[span[2]] += 1
        for span in found:
            predicted[span[2]] += 1
            correct[span[2]] += span in wanted
    return Scores.of(correct, predicted, expected)


def judged_spans(truth: Document, guess: Document) -> tuple[set[Span], set[Span]]:
    """The gold spans, and the predicted spans that the gold can call right or wrong."""
    wanted = {(e.start, e.end, e.label) for e in truth.entities}
    found = {(e.start, e.end, e.label) for e in guess.entities}
    for start, end in truth.unknown:
        found = {span for span in found if span in wanted or max(span[0], start) >= min(span[1], end)}
    return wanted, found


def paired(gold: Iterable[Document], predictions: Iterable[Document]) -> Iterator[tuple[Document, Document]]:
    """Pair gold with predictions, and stop at the first difference in their texts or counts."""
    for index, (truth, guess) in enumerate(zip_longest(gold, predictions)):
        if truth is None or guess is None:
            shorter, longer = ("gold", "predictions") if truth is None else ("predictions", "gold")
            extra = check_document(guess if truth is None else truth, index)
            raise DataError(
                f"{locate(extra, index)}, {quote(extra.text)}, is in the {longer} but not in the {shorter}, "
                f"which stop after {index}. Give one prediction for each gold document."
            )
        if check_document(truth, index).text != check_document(guess, index).text:
            at = next(i for i, (a, b) in enumerate(zip_longest(truth.text, guess.text)) if a != b)
            raise DataError(
                f"{locate(truth, index)}: from character {at} the gold reads {quote(truth.text[at:])} and "
                f"the prediction {quote(guess.text[at:])}. Both must hold the same texts in the same order."
            )
        yield truth, guess
