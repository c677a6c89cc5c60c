"""The one CRF trainer: a problem in, weights and the loss at each iteration out."""

from collections.abc import Callable, Iterator

from mingshi.compute.threads import Team
from mingshi.linear.lbfgs import Iterate, minimize
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Weights


def iterates(objective: Objective, team: Team, *, c1: float, c2: float, memory: int = 6) -> Iterator[Iterate]:
    """Minimise the negative log-likelihood + c1·Σ|w| + c2·Σw², for as long as the caller goes on asking."""
    scale = (objective.frequencies() + 1) ** -0.5  # Frequent features have the sharper curvature.
    return minimize(objective, scale, c1=c1, c2=c2, team=team, memory=memory)


def fit(
    objective: Objective,
    team: Team,
    *,
    c1: float,
    c2: float,
    iterations: int,
    tolerance: float,
    period: int = 10,
    memory: int = 6,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[Weights, list[float]]:
    """Stop after `iterations`, or once `period` of them gain less than the share `tolerance`."""
    history: list[float] = []
    for iteration, latest in enumerate(iterates(objective, team, c1=c1, c2=c2, memory=memory)):
        history.append(latest.objective)
        if progress:
            progress(iteration, iterations)
        settled = 0 < period <= iteration and history[-1 - period] - history[-1] <= tolerance * history[-1]
        if settled or iteration == iterations:
            break
    return objective.weights(latest.weights), history
