"""Everything that can be said about one set of predictions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mingshi.analysis.confidence import Confidence, Threshold, confidence
from mingshi.analysis.mistakes import KINDS, Confusion, Mistake, confusion, find_mistakes
from mingshi.analysis.resampling import Intervals, intervals, intervals_by_label, tally
from mingshi.analysis.tag_scores import per_tag
from mingshi.document import Document, check_document
from mingshi.errors import DataError, quote, warn
from mingshi.scores import Scores, evaluate, judged_spans

PRECISIONS = (0.9, 0.95, 0.99)


class Recall(NamedTuple):
    correct: int
    gold: int

    @property
    def recall(self) -> float | None:
        return self.correct / self.gold if self.gold else None


class Novelty(NamedTuple):
    """Recall on the names that are, and are not, an entity somewhere in the training data."""

    seen: Recall
    unseen: Recall
    shared_documents: int  # Gold documents whose whole text is in the training data.


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    gold: list[Document]
    scores: Scores
    intervals: Intervals
    label_intervals: dict[str, Intervals]
    mistakes: list[Mistake]
    confusion: Confusion
    novelty: Novelty | None
    confidence: Confidence | None
    thresholds: dict[float, Threshold | None]  # By wanted precision; None where it is out of reach.
    per_tag: Scores | None

    @property
    def kinds(self) -> dict[str, int]:
        counts = Counter(mistake.kind for mistake in self.mistakes)
        return {kind: counts[kind] for kind in KINDS}

    def to_dict(self) -> dict[str, Any]:
        record = self.scores.to_dict()
        for label, interval in self.label_intervals.items():
            record["by_label"][label]["intervals"] = interval._asdict()
        record |= {
            "documents": len(self.gold),
            "intervals": self.intervals._asdict(),
            "errors": self.kinds,
            "confusion": vars(self.confusion),
        }
        if self.novelty:
            record["shared_documents"] = self.novelty.shared_documents
            for name, part in (("seen", self.novelty.seen), ("unseen", self.novelty.unseen)):
                record[name] = {"recall": part.recall, **part._asdict()}
        if self.confidence:
            bins = [bin._asdict() for bin in self.confidence.bins()]
            record["calibration"] = {"error": self.confidence.calibration_error, "bins": bins}
            record["thresholds"] = [
                {"wanted": wanted, "min_score": t and t.min_score, **(t.counts.to_dict() if t else {})}
                for wanted, t in self.thresholds.items()
            ]
        if self.per_tag:
            record["per_tag"] = self.per_tag.to_dict()
            record["per_tag"]["by_tag"] = record["per_tag"].pop("by_label")
        return record


def analyse(
    gold: Iterable[Document],
    predictions: Iterable[Document],
    *,
    train: Iterable[Document] | None = None,
    precisions: Sequence[float] = PRECISIONS,
    min_score: float = 0,
    tag_scheme: str | None = None,
) -> Evaluation:
    """Scores, intervals and mistakes. `train` adds recall on new names; entities' scores add calibration.

    `min_score` leaves out less probable predictions first. `tag_scheme` asks for per-tag scores too.
    """
    gold, predictions = list(gold), list(predictions)
    if min_score:
        predictions = [_at_least(check_document(d, i), min_score) for i, d in enumerate(predictions)]
    scores = evaluate(gold, predictions)
    _check_comparable(gold, scores)
    mistakes, ranked = find_mistakes(gold, predictions), confidence(gold, predictions)
    return Evaluation(
        gold=gold,
        scores=scores,
        intervals=intervals(tally(gold, predictions)),
        label_intervals=intervals_by_label(gold, predictions),
        mistakes=mistakes,
        confusion=confusion(scores, mistakes),
        novelty=None if train is None else _novelty(gold, predictions, train),
        confidence=ranked,
        thresholds={wanted: ranked.threshold(wanted, min_score) for wanted in precisions} if ranked else {},
        per_tag=per_tag(gold, predictions, tag_scheme) if tag_scheme else None,
    )


def _at_least(document: Document, min_score: float) -> Document:
    if any(e.score is None for e in document.entities):
        raise DataError(
            "a minimum score needs predictions with scores. Make them with `mingshi tag --scores`."
        )
    return Document(document.text, [e for e in document.entities if (e.score or 0) >= min_score], document.id)


def _check_comparable(gold: list[Document], scores: Scores) -> None:
    if not gold:
        raise DataError("the gold has no documents, so there is nothing to score.")
    due = [label for label, counts in scores.by_label.items() if counts.gold]
    given = [label for label, counts in scores.by_label.items() if counts.predicted]
    if not due:
        warn("the gold has no entities, so every score is 0.")
    elif given and set(due).isdisjoint(given):
        warn(
            f"the gold has labels such as {quote(due[0])} and the predictions such as {quote(given[0])}, "
            "with none in common, so every score is 0."
        )


def _novelty(gold: list[Document], predictions: list[Document], train: Iterable[Document]) -> Novelty:
    train = [check_document(document, index) for index, document in enumerate(train)]
    names = {document.text[e.start : e.end] for document in train for e in document.entities}
    due, right = [0, 0], [0, 0]
    for truth, guess in zip(gold, predictions, strict=True):
        wanted, found = judged_spans(truth, guess)
        for span in wanted:
            unseen = truth.text[span[0] : span[1]] not in names
            due[unseen] += 1
            right[unseen] += span in found
    texts = {document.text for document in train}
    shared = sum(document.text in texts for document in gold if document.entities)
    return Novelty(Recall(right[0], due[0]), Recall(right[1], due[1]), shared)
