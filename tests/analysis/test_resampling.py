from itertools import product

import numpy as np
import pytest

from mingshi import Document, Entity
from mingshi.analysis.resampling import intervals, intervals_by_label, p_value, tally


def f1(totals):
    return 2 * totals[..., 0] / (totals[..., 1] + totals[..., 2])


def test_intervals_equal_a_plain_bootstrap_of_documents():
    rng = np.random.default_rng(1)
    gold = rng.integers(0, 9, 150)
    correct = gold * (rng.random(150) < 0.7)  # Errors come in clumps, which only resampling can see.
    tallies = np.stack([correct, correct + 5 * (rng.random(150) < 0.2), gold], axis=1)
    totals = tallies[rng.integers(0, 150, (20_000, 150))].sum(axis=1)
    plain = (totals[:, 0] / totals[:, 1], totals[:, 0] / totals[:, 2], f1(totals))
    assert np.array(intervals(tallies)) == pytest.approx(
        np.quantile(plain, [0.025, 0.975], axis=1).T, abs=0.008
    )
    assert np.array(intervals(3 * tallies, runs=3)) == pytest.approx(np.array(intervals(tallies)))


def test_intervals_cover_the_true_score_of_small_test_sets():
    rng, covered = np.random.default_rng(2), 0
    for _ in range(200):
        gold = rng.integers(0, 3, 20)
        correct = rng.binomial(gold, 0.95)
        low, high = intervals(np.stack([correct, correct, gold], axis=1)).recall
        covered += low <= 0.95 <= high
    assert covered >= 184  # A third of the sets have no error, which a bootstrap alone would miss.


@pytest.mark.parametrize(
    ("tallies", "recall"), [([[1, 1, 1]] * 5, (0.5655, 1)), ([[81, 90, 263]], (0.2553, 0.3662))]
)
def test_no_errors_or_one_document_get_wilsons_interval(tallies, recall):
    assert intervals(np.array(tallies)).recall == pytest.approx(recall, abs=1e-4)


def test_a_labels_interval_is_that_of_its_entities_alone():
    rng = np.random.default_rng(3)
    gold, predictions = (
        [Document("甲乙丙", [Entity(i, i + 1, rng.choice(["A", "B"])) for i in range(3)]) for _ in range(40)]
        for _ in range(2)
    )
    only = (
        [Document(d.text, [e for e in d.entities if e.label == "A"]) for d in s] for s in (gold, predictions)
    )
    assert intervals_by_label(gold, predictions)["A"] == intervals(tally(*only))


@pytest.mark.parametrize("seed", range(4))
def test_p_value_equals_trying_every_swap(seed):
    rng = np.random.default_rng(seed)
    gold = rng.integers(1, 4, 10)
    first, second = (
        np.stack([correct, correct + rng.integers(0, 2, 10), gold], axis=1)
        for correct in (rng.binomial(gold, 0.9), rng.binomial(gold, 0.6))
    )
    swaps = np.array(list(product([False, True], repeat=10)))[..., None]
    gaps = abs(f1(np.where(swaps, second, first).sum(1)) - f1(np.where(swaps, first, second).sum(1)))
    assert p_value(first, second) == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.015)
    assert p_value(first, first) == 1
