"""Sort what a model got wrong into kinds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mingshi.document import Document
from mingshi.scores import Scores, Span, judged_spans, paired

KINDS = WRONG_BOUNDARY, WRONG_LABEL, MISSED, SPURIOUS = "wrong boundary", "wrong label", "missed", "spurious"


class Mistake(NamedTuple):
    """Unmatched gold and predicted spans that belong together. A name cut in two is one mistake."""

    document: int  # Its index in the gold.
    kind: str
    gold: list[Span]
    predicted: list[Span]


def find_mistakes(gold: Iterable[Document], predictions: Iterable[Document]) -> list[Mistake]:
    """Every false negative and false positive is in exactly one of the mistakes, which are in text order."""
    mistakes = []
    for index, (truth, guess) in enumerate(paired(gold, predictions)):
        wanted, found = judged_spans(truth, guess)
        if wanted != found:
            groups = sorted(_groups(wanted - found, found - wanted), key=lambda g: min(g[1] + g[2]))
            mistakes += [Mistake(index, *group) for group in groups]
    return mistakes


def _groups(lacking: set[Span], extra: set[Span]) -> Iterator[tuple[str, list[Span], list[Span]]]:
    places: dict[tuple[int, int], list[Span]] = defaultdict(list)
    for span in sorted(extra, reverse=True):
        places[span[:2]].append(span)
    for span in sorted(lacking):
        if twins := places.get(span[:2]):
            lacking.remove(span)
            extra.remove(twins[-1])
            yield WRONG_LABEL, [span], [twins.pop()]
    for group in _overlapping(lacking | extra):
        due, given = [s for s in group if s in lacking], [s for s in group if s in extra]
        if due and given:
            yield WRONG_BOUNDARY, due, given
        else:
            yield from ((MISSED, [span], []) for span in due)
            yield from ((SPURIOUS, [], [span]) for span in given)


def _overlapping(spans: set[Span]) -> list[list[Span]]:
    groups: list[list[Span]] = []
    reached = 0
    for span in sorted(spans):
        if span[0] >= reached:
            groups.append([])
        groups[-1].append(span)
        reached = max(reached, span[1])
    return groups


@dataclass(frozen=True)
class Confusion:
    """What became of each label's gold entities, and where each label's predictions came from."""

    same_span: dict[str, Counter[str]]  # Gold label -> predicted label -> count.
    gold: dict[str, Counter[str]]  # WRONG_BOUNDARY or MISSED -> gold label -> count.
    predicted: dict[str, Counter[str]]  # WRONG_BOUNDARY or SPURIOUS -> predicted label -> count.


def confusion(scores: Scores, mistakes: Iterable[Mistake]) -> Confusion:
    table = Confusion(
        {label: Counter({label: counts.correct}) for label, counts in scores.by_label.items()},
        {WRONG_BOUNDARY: Counter(), MISSED: Counter()},
        {WRONG_BOUNDARY: Counter(), SPURIOUS: Counter()},
    )
    for _, kind, due, given in mistakes:
        if kind == WRONG_LABEL:
            table.same_span[due[0][2]][given[0][2]] += 1
            continue
        for side, spans in ((table.gold, due), (table.predicted, given)):
            for _, _, label in spans:
                side[kind][label] += 1
    return table
