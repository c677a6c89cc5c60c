"""How much of a score is chance: bootstrap intervals and a paired permutation test, over documents.

Documents with the same counts are interchangeable, and there are few distinct counts. So we draw how many
documents of each sort a sample holds, not the documents, and the cost hardly grows with the test set.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mingshi.document import Document
from mingshi.scores import judged_spans, paired

RESAMPLES = 2_000
PERMUTATIONS = 10_000
_CELLS_AT_ONCE = 1 << 20
_Z = 1.959964  # A normal variable lies this many deviations from its mean, or fewer, 95% of the time.

Tallies = NDArray[np.int64]  # [documents, (correct, predicted, gold)]
Interval = tuple[float, float]


class Intervals(NamedTuple):
    """95% intervals."""

    precision: Interval
    recall: Interval
    f1: Interval


def tally(gold: Iterable[Document], predictions: Iterable[Document]) -> Tallies:
    spans = (judged_spans(truth, guess) for truth, guess in paired(gold, predictions))
    rows = [(len(wanted & found), len(found), len(wanted)) for wanted, found in spans]
    return np.array(rows, np.int64).reshape(-1, 3)


def intervals_by_label(gold: Sequence[Document], predictions: Sequence[Document]) -> dict[str, Intervals]:
    sorts: dict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for truth, guess in zip(gold, predictions, strict=True):
        wanted, found = judged_spans(truth, guess)
        counts: dict[str, list[int]] = {}
        for column, spans in enumerate((wanted & found, found, wanted)):
            for _, _, label in spans:
                counts.setdefault(label, [0, 0, 0])[column] += 1
        for label, row in counts.items():
            sorts[label][tuple(row)] += 1
    return {label: _bootstrap(sorts[label], len(gold)) for label in sorted(sorts)}


def intervals(tallies: Tallies, runs: int = 1) -> Intervals:
    """Where the tallies are sums over several `runs`, the intervals are those of the average run."""
    return _bootstrap(Counter(map(tuple, tallies.tolist())), len(tallies), runs)


def p_value(first: Tallies, second: Tallies) -> float:
    """How often swapping two systems' answers, document by document, parts their F1 at least this far."""
    totals = np.array([first.sum(axis=0), second.sum(axis=0)])
    gaps, sizes = np.unique(second - first, axis=0, return_counts=True)
    observed = abs(_f1(totals[0]) - _f1(totals[1])) - 1e-12
    random, as_far = np.random.default_rng(0), 0
    for count in _chunks(PERMUTATIONS, len(sizes)):
        moved = random.binomial(sizes, 0.5, (count, len(sizes))) @ gaps
        as_far += int(np.count_nonzero(abs(_f1(totals[0] + moved) - _f1(totals[1] - moved)) >= observed))
    return (as_far + 1) / (PERMUTATIONS + 1)


def _bootstrap(sorts: Counter[tuple[int, ...]], documents: int, runs: int = 1) -> Intervals:
    """`sorts` counts the documents with each tally. The rest of the `documents` have nothing to count."""
    sorts[0, 0, 0] += documents - sorts.total()
    rows, sizes = (np.array(part) for part in zip(*sorted(sorts.items()), strict=True))
    random, shares = np.random.default_rng(0), sizes / max(documents, 1)
    draws = (random.multinomial(documents, shares, count) @ rows for count in _chunks(RESAMPLES, len(sizes)))
    correct, predicted, gold = np.vstack([sizes @ rows, *draws]).T / runs
    low, high = _range(correct, predicted + gold - correct)  # F1 rises with this share, Jaccard's index.
    f1 = 2 * low / (1 + low), 2 * high / (1 + high)
    return Intervals(_range(correct, predicted), _range(correct, gold), f1)


def _range(parts: NDArray[np.float64], wholes: NDArray[np.float64]) -> Interval:
    """The interval of a share, from its observed counts followed by each resample's.

    A bootstrap claims certainty for 5 right out of 5, or for one long document. So the interval is at least
    Wilson's, which takes the entities as independent.
    """
    part, whole, some = float(parts[0]), float(wholes[0]), wholes > 0
    if not whole:
        return 0.0, 1.0
    low, high = np.quantile(parts[some] / wholes[some], [0.025, 0.975]).tolist()
    centre = (part + _Z**2 / 2) / (whole + _Z**2)
    reach = _Z * (part * (whole - part) / whole + _Z**2 / 4) ** 0.5 / (whole + _Z**2)
    return max(min(low, centre - reach), 0.0), min(max(high, centre + reach), 1.0)


def _f1(totals: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.asarray(2 * totals[..., 0] / np.maximum(totals[..., 1] + totals[..., 2], 1))


def _chunks(total: int, width: int) -> Iterator[int]:
    size = max(_CELLS_AT_ONCE // max(width, 1), 1)
    return (min(size, total - done) for done in range(0, total, size))
