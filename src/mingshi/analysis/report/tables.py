"""Results as titled tables of text, which the terminal and the HTML report both show."""

from collections.abc import Iterator
from typing import NamedTuple

from mingshi.analysis.evaluation import Evaluation, Novelty
from mingshi.analysis.mistakes import MISSED, SPURIOUS, WRONG_BOUNDARY, Confusion
from mingshi.analysis.resampling import Interval
from mingshi.scores import Counts, Scores

_MOST_LABELS_IN_A_GRID = 16


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"


def between(interval: Interval) -> str:
    return f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}"


def evaluation_tables(result: Evaluation) -> Iterator[Table]:
    yield _scores(result)
    if result.mistakes:
        rows = [[kind, f"{n:,}", percent(n / len(result.mistakes))] for kind, n in result.kinds.items()]
        yield Table("Errors", ["Kind", "Count", "Share"], rows)
        small = len(result.scores.by_label) <= _MOST_LABELS_IN_A_GRID
        yield _confusion_grid(result.confusion) if small else _confusion_list(result.confusion)
    if result.novelty:
        yield _novelty(result.novelty)
    if result.confidence:
        yield _thresholds(result, result.confidence.calibration_error)
    if result.per_tag:
        yield _per_tag(result.per_tag)


def _row(name: str, counts: Counts, *middle: str) -> list[str]:
    figures = map(percent, (counts.precision, counts.recall, counts.f1))
    return [name, *figures, *middle, f"{counts.gold:,}", f"{counts.predicted:,}"]


def _scores(result: Evaluation) -> Table:
    rows = [
        _row(label, counts, between(result.label_intervals[label].f1))
        for label, counts in result.scores.by_label.items()
    ]
    return Table(
        "Entity scores (exact match)",
        ["Label", "Precision", "Recall", "F1", "F1, 95% interval", "Gold", "Predicted"],
        [*rows, _row("All", result.scores, between(result.intervals.f1))],
    )


def _per_tag(scores: Scores) -> Table:
    tags = sorted(scores.by_label, key=lambda tag: (tag[2:], tag))
    return Table(
        "Per-tag scores",
        ["Tag", "Precision", "Recall", "F1", "Gold", "Predicted"],
        [*(_row(tag, scores.by_label[tag]) for tag in tags), _row("All but O", scores)],
        "These count characters, not entities. Do not compare them with entity scores.",
    )


def _confusion_grid(table: Confusion) -> Table:
    labels = list(table.same_span)
    lines = [
        (due, [*(row[given] for given in labels), *(lost[due] for lost in table.gold.values())])
        for due, row in table.same_span.items()
    ]
    lines += [
        (f"({kind})", [*(row[given] for given in labels), 0, 0]) for kind, row in table.predicted.items()
    ]
    return Table(
        "Confusion",
        ["Gold \\ predicted", *labels, f"({WRONG_BOUNDARY})", f"({MISSED})"],
        [[name, *(f"{count:,}" if count else "." for count in counts)] for name, counts in lines],
    )


def _confusion_list(table: Confusion) -> Table:
    def others(label: str) -> str:
        return ", ".join(f"{name} {n:,}" for name, n in table.same_span[label].most_common() if name != label)

    columns = (table.gold[WRONG_BOUNDARY], table.gold[MISSED], table.predicted[SPURIOUS])
    return Table(
        "Confusion",
        ["Label", "Right", "Wrong boundary", "Missed", "Spurious", "Taken for"],
        [
            [label, f"{row[label]:,}", *(f"{column[label]:,}" for column in columns), others(label)]
            for label, row in table.same_span.items()
        ],
    )


def _novelty(novelty: Novelty) -> Table:
    parts = {"seen in training": novelty.seen, "unseen": novelty.unseen}
    shared = novelty.shared_documents
    return Table(
        "Recall on old and new names",
        ["Names", "Recall", "Gold"],
        [[name, percent(part.recall), f"{part.gold:,}"] for name, part in parts.items()],
        f"Gold documents with entities that are also in the training data: {shared:,}." if shared else "",
    )


def _thresholds(result: Evaluation, calibration_error: float) -> Table:
    rows = []
    for wanted, threshold in result.thresholds.items():
        cells = ["out of reach", "-", "-", "-", "-"]
        if threshold:
            min_score, kept = threshold
            figures = map(percent, (kept.precision, kept.recall, result.scores.recall - kept.recall))
            cells = [str(min_score or 0), *figures, f"{kept.predicted:,}"]
        rows.append([f"{100 * wanted:g}", *cells])
    return Table(
        "Trading recall for precision",
        ["Wanted precision", "--min-score", "Precision", "Recall", "Recall lost", "Kept"],
        rows,
        f"Expected calibration error: {calibration_error:.3f}.",
    )
