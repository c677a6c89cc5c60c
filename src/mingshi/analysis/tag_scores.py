"""Scores that start from tags or end in them: per-tag scores, and conlleval's report."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mingshi.corpus.source import StrPath, display_name, read_text
from mingshi.corpus.table import Column, parse_table
from mingshi.corpus.tags import find_spans, flatten, parse_tag, spans_to_tags, style_of
from mingshi.document import Document, locate
from mingshi.errors import DataError, quote, warn
from mingshi.scores import Counts, Scores, judged_spans, paired

_BOUNDARY = re.compile(r"^-X-(?:[ \t].*)?$", re.MULTILINE)  # conlleval's other way to end a sentence.


def per_tag(gold: Iterable[Document], predictions: Iterable[Document], scheme: str = "bmes") -> Scores:
    """Scores that count characters' tags, not entities. `by_label` is by tag, and O is not counted."""
    pairs: Counter[tuple[str, str]] = Counter()
    overlaps: list[str] = []
    for index, (truth, guess) in enumerate(paired(gold, predictions)):
        sides = []
        for spans in judged_spans(truth, guess):
            flat, overlapping = flatten(spans)
            overlaps += [locate(truth, index)] * len(overlapping)
            sides.append(spans_to_tags(flat, len(truth.text), scheme))
        pairs.update(zip(*sides, strict=True))
    if overlaps:
        warn(
            f"overlapping entities left out of per-tag scores: {len(overlaps):,}, the first in {overlaps[0]}."
        )
    correct, predicted, expected = Counter[str](), Counter[str](), Counter[str]()
    for (due, given), count in pairs.items():
        expected[due] += count
        predicted[given] += count
        correct[due] += count * (due == given)
    del correct["O"], predicted["O"], expected["O"]
    return Scores.of(correct, predicted, expected)


def _score_columns(gold: Column[str], predicted: Column[str], offsets: NDArray[np.int64]) -> Scores:
    """Entity-level scores for two columns of tags, whose sentences start at `offsets`."""
    style = style_of(gold.values + predicted.values)
    wanted, found = (
        set(zip(spans.starts.tolist(), spans.ends.tolist(), spans.labels.tolist(), strict=True))
        for spans in (find_spans(tags, offsets, style) for tags in (gold, predicted))
    )
    return Scores.of(*(Counter([span[2] for span in spans]) for spans in (wanted & found, found, wanted)))


@dataclass(frozen=True)
class Conlleval:
    """`str()` of this is the report, laid out as the CoNLL-2000 script lays it out."""

    scores: Scores
    tokens: int
    accuracy: float

    def __str__(self) -> str:
        total = self.scores
        lines = [
            f"processed {self.tokens} tokens with {total.gold} phrases; "
            f"found: {total.predicted} phrases; correct: {total.correct}."
        ]
        lines.append(f"accuracy: {100 * self.accuracy:6.2f}%; {_figures(total)}")
        for label, counts in total.by_label.items():
            margin = " " * (17 - len(label.encode()))  # The script pads bytes, not characters.
            lines.append(f"{margin}{label}: {_figures(counts)}  {counts.predicted}")
        return "\n".join(lines)


def _figures(counts: Counts) -> str:
    # In the script's order of operations, so that a figure on the edge is rounded the same way.
    precision, recall = (100 * counts.correct / max(n, 1) for n in (counts.predicted, counts.gold))
    f1 = 2 * precision * recall / (precision + recall) if counts.correct else 0
    return f"precision: {precision:6.2f}%; recall: {recall:6.2f}%; FB1: {f1:6.2f}"


def conlleval(path: StrPath, encoding: str | None = None) -> Conlleval:
    """Score a column file whose last two columns are the gold and the predicted tag."""
    name = display_name(path)
    table = parse_table(_BOUNDARY.sub("", read_text(path, encoding)), name)
    remedy = "Each line must end with the gold tag and then the predicted tag, such as B-ORG, I-ORG or O."
    if len(table.columns) < 2:
        raise DataError(f"{name}: has no two columns of tags. {remedy}")
    gold, predicted = table.columns[-2:]
    style = style_of(gold.values + predicted.values)
    for column in (gold, predicted):
        for number, tag in enumerate(column.values):
            if not parse_tag(tag, style):
                line = table.lines[np.argmax(column.ids == number)]
                raise DataError(f"{name}, line {line}: {quote(tag)} is not a tag. {remedy}")
    meanings = [str(parse_tag(tag, style)) for tag in gold.values + predicted.values]
    numbers = Column.of(meanings).ids
    accuracy = float(np.mean(numbers[gold.ids] == numbers[len(gold.values) + predicted.ids]))
    return Conlleval(_score_columns(gold, predicted, table.offsets), len(table), accuracy)
