"""Platt scaling: a straight line in log odds that turns a model's own probabilities into true ones."""

from typing import Annotated, Self

import msgspec
import numpy as np

from mingshi.compute.jit import Bools, Doubles

_EDGE = 1e-6
_PULL = 3.0  # Towards leaving the scores alone, which is what a dev set of a few entities should do.


def _log_odds(probabilities: Doubles) -> Doubles:
    clipped = probabilities.clip(_EDGE, 1 - _EDGE)
    return np.asarray(np.log(clipped / (1 - clipped)))


def _logistic(log_odds: Doubles) -> Doubles:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


class Calibration(msgspec.Struct, frozen=True):
    slope: Annotated[float, msgspec.Meta(gt=0, le=1e3)] = 1.0
    shift: Annotated[float, msgspec.Meta(ge=-1e3, le=1e3)] = 0.0

    def apply(self, scores: Doubles) -> Doubles:
        """A score of exactly 1 is a rule's, and stays."""
        if self == Calibration():
            return scores
        return np.where(scores == 1, 1, _logistic(self.slope * _log_odds(scores) + self.shift))

    @classmethod
    def fit(cls, scores: Doubles, right: Bools) -> Self:
        """Logistic regression by damped Newton steps, on held-out entities."""
        inputs, identity = np.array([_log_odds(scores), np.ones(len(scores))]), np.array([1.0, 0.0])
        line = np.zeros(2)
        for _ in range(100):
            fitted = _logistic(line @ inputs)
            curvature = (inputs * fitted * (1 - fitted)) @ inputs.T + _PULL * np.eye(2)
            step = np.linalg.solve(curvature, inputs @ (fitted - right) + _PULL * (line - identity))
            line -= step / (1 + np.abs(step).max())
        return cls(max(float(line[0]), 0.01), float(line[1]))
