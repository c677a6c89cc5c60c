"""The one CRF trainer."""

from collections.abc import Callable

from mingshi.compute.threads import Team
from mingshi.linear.lbfgs import minimize
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Problem, Weights

_PATIENCE = 10


def fit(
    problem: Problem,
    *,
    c1: float,
    c2: float,
    iterations: int,
    tolerance: float,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Weights, list[float]]:
    """Minimise the negative log-likelihood + c1·Σ|w| + c2·Σw². Also return that objective at each iteration.

    It stops early once ten iterations lower the objective by less than the share `tolerance`.
    """
    history: list[float] = []
    with Team(threads) as team:
        objective = Objective(problem, team)
        del problem  # Its features now live in the objective's chunks.
        scale = (objective.frequencies() + 1) ** -0.5  # Frequent features have the sharper curvature.
        for iteration, (weights, value) in enumerate(minimize(objective, scale, c1=c1, c2=c2, team=team)):  # noqa: B007
            history.append(value)
            if progress:
                progress(iteration, iterations)
            settled = iteration >= _PATIENCE and history[-1 - _PATIENCE] - value <= tolerance * value
            if settled or iteration == iterations:
                break
        return objective.unpack(weights), history
