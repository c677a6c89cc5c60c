from itertools import pairwise, product

import numpy as np
import pytest

from mingshi.compute.threads import Team
from mingshi.linear.lbfgs import minimize
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Prior, Problem
from mingshi.linear.rows import Features

TAGS, LENGTHS = 3, [3, 1, 0, 4, 2, 4, 3, 4]


def random_problem(*, values=False, edges=False, partial=False, costs=False, prior=False, **options):
    rng, positions = np.random.default_rng(0), sum(LENGTHS)

    def features(count):
        offsets = np.cumsum([0, *rng.integers(0, 5, positions)])
        ids = (rng.random(offsets[-1]) ** 3 * count).astype(np.uint32)  # Some are frequent, and some rare.
        return Features(offsets, ids, rng.normal(size=len(ids)).astype(np.float32) if values else None)

    def draw(*shape):
        return rng.normal(size=shape).astype(np.float32)

    return Problem(
        tags=TAGS,
        offsets=np.cumsum([0, *LENGTHS]),
        gold=rng.integers(0, TAGS + 2 * partial, positions).astype(np.int32),
        states=features(12),
        state_count=12,
        edges=features(3) if edges else None,
        edge_count=3 * edges,
        choices=np.array([[0, -np.inf, 0], [0, -1, -2]], np.float32) if partial else None,
        costs=abs(draw(TAGS + 2, TAGS)) * (1 - np.eye(TAGS + 2, TAGS)) if costs else None,
        prior=Prior(draw(positions, TAGS), draw(TAGS + 1, TAGS + 1), draw(positions, TAGS, TAGS))
        if prior
        else None,
        **options,
    )


def enumerated_loss(problem, weights):
    def dot(features, table):
        values = np.ones(len(features.ids)) if features.values is None else features.values.astype(float)
        return np.array(
            [np.tensordot(values[a:b], table[features.ids[a:b]], 1) for a, b in pairwise(features.offsets)]
        )

    scores = dot(problem.states, weights.states.table(problem.state_count, TAGS)[:, :TAGS])
    extra = dot(problem.edges, weights.edges) if problem.edges else np.zeros((len(scores), TAGS, TAGS))
    moves = weights.transitions.astype(float)
    if problem.prior:
        scores, moves, extra = (
            scores + problem.prior.scores,
            moves + problem.prior.transitions,
            extra + problem.prior.extra,
        )
    agreeing = np.vstack(
        [np.where(np.eye(TAGS), 0, -np.inf), *([] if problem.choices is None else problem.choices)]
    )
    costs = np.zeros(agreeing.shape) if problem.costs is None else problem.costs

    def log_sum(start, end, added):
        return np.logaddexp.reduce(
            [
                sum(scores[t, tag] + added[problem.gold[t], tag] for t, tag in enumerate(path, start))
                + sum(moves[move] for move in pairwise((-1, *path, -1)))
                + sum(extra[t][move] for t, move in enumerate(pairwise(path), start + 1))
                for path in product(range(TAGS), repeat=end - start)
            ]
        )

    return sum(log_sum(a, b, costs) - log_sum(a, b, agreeing) for a, b in pairwise(problem.offsets) if a < b)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"values": True, "all_tags_from": 3},
        {"edges": True, "weighted": np.ones((TAGS + 1, TAGS + 1), bool), "min_count": 2},
        {"partial": True, "costs": True},
        {"values": True, "edges": True, "partial": True, "prior": True},
    ],
)
def test_loss_by_enumeration_and_gradient_by_finite_differences(options):
    problem = random_problem(**options)
    with Team(2) as team:
        objective = Objective(problem, team)
        vector = np.random.default_rng(1).normal(size=objective.size).astype(np.float32)
        gradient = np.empty_like(vector)
        for _ in range(2):  # Nothing may be left over from the first call.
            assert objective(vector, gradient) == pytest.approx(
                enumerated_loss(problem, objective.weights(vector)), abs=1e-3
            )
        ends = [
            [enumerated_loss(problem, objective.weights(vector + step)) for step in (nudge, -nudge)]
            for nudge in np.eye(objective.size, dtype=np.float32) / 128
        ]
    np.testing.assert_allclose(gradient, [(up - down) * 64 for up, down in ends], atol=3e-3)


@pytest.mark.parametrize(("c1", "c2"), [(0, 0.5), (1, 0), (0.7, 0.2)])
@pytest.mark.parametrize("size", [37, 200_000])
def test_the_optimiser_finds_the_soft_threshold(c1, c2, size):
    rng = np.random.default_rng(0)
    curvature, target = rng.uniform(0.5, 20, size), rng.normal(size=size)

    def loss(weights, gradient):
        gradient[:] = curvature * (weights - target)
        return float((curvature * (weights - target) ** 2).sum() / 2)

    with Team(2) as team:
        steps = minimize(loss, rng.uniform(0.5, 1, size).astype(np.float32), c1=c1, c2=c2, team=team)
        *_, (_, last) = zip(range(80), steps, strict=False)
    exact = np.sign(target) * np.maximum(curvature * abs(target) - c1, 0) / (curvature + 2 * c2)
    np.testing.assert_allclose(last.weights, exact, atol=0.02)
    assert not last.weights[curvature * abs(target) < 0.9 * c1].any()
