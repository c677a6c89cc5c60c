"""L-BFGS, and OWL-QN (Andrew and Gao, 2007) when there is an L1 penalty.

The two-loop recursion runs on a small matrix of inner products, so an iteration passes over its history only
twice: once to measure it against the new gradient, and once to combine it into a direction.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mingshi.compute.jit import Doubles, Floats, kernel
from mingshi.compute.simd import LANES, aligned, fma, if_greater, load, maximum, padded, store, total, vector
from mingshi.compute.threads import Team

_BLOCK = 64 * LANES  # Small enough to stay in cache, and for float32 sums to stay exact enough.
_MIN_WEIGHTS_PER_THREAD = 1 << 16
_SUFFICIENT_DECREASE = 1e-4
_MAX_TRIALS = 20


class Iterate(NamedTuple):
    weights: Floats  # Overwritten by later iterations.
    objective: float


class _Vectors(NamedTuple):
    scale: Floats  # The diagonal of the first guess at the inverse Hessian, up to a factor.
    raw: Floats  # The gradient of the loss alone.
    gradient: Floats  # With the L2 penalty's added.
    steepest: Floats  # The pseudo-gradient: with the L1 penalty's too.
    direction: Floats
    moves: Floats  # [memory, size]: past changes of the weights,
    changes: Floats  # and of the gradient.


def minimize(
    loss: Callable[[Floats, Floats], float],
    scale: Floats,
    *,
    c1: float,
    c2: float,
    team: Team,
    memory: int = 6,
) -> Iterator[Iterate]:
    """Yield each iterate from w = 0, until no step lowers loss(w) + c1·Σ|w| + c2·Σw².

    `loss(w, gradient)` also fills in its gradient. `scale` guesses each weight's inverse curvature.
    """
    count, size = len(scale), padded(len(scale), _BLOCK)
    plain, history = aligned(7, size, zero=True), aligned(2, memory, size, zero=True)
    weights, trial, v = plain[0], plain[1], _Vectors(*plain[2:], *history)
    v.scale[:count] = scale
    shards = max(min(team.shares, size // _MIN_WEIGHTS_PER_THREAD), 1)
    parts = list(pairwise(np.arange(shards + 1) * (size // _BLOCK) // shards * _BLOCK))

    def summed(work: Callable[..., None], shape: tuple[int, ...], *arguments: object) -> Doubles:
        sums = np.zeros((shards, *shape))
        team.map(lambda shard: work(v, *parts[shard], *arguments, sums[shard]), range(shards))
        return np.asarray(sums.sum(axis=0))

    objective = loss(weights[:count], v.raw[:count])
    yield Iterate(weights[:count], objective)
    curvature = _Curvature(memory)
    products = summed(_observe, (memory + 1, 4), weights, trial, c1, c2, 0)
    while products[-1, 0] > 0:
        coefficients, step = curvature.coefficients(products), 1.0
        for attempt in range(_MAX_TRIALS):
            penalty, slope = summed(_step, (2,), weights, trial, c1, c2, coefficients, attempt == 0, step)
            reached = loss(trial[:count], v.raw[:count]) + penalty if slope < 0 else np.inf
            if reached <= objective + _SUFFICIENT_DECREASE * slope:
                break
            # The minimum of the parabola through both ends, kept within bounds.
            step *= min(max(-slope / (2 * (reached - objective - slope)), 0.1), 0.5) if slope < 0 else 0.1
        else:
            if not curvature.forget():
                return
            continue
        weights, trial, objective = trial, weights, float(reached)
        yield Iterate(weights[:count], objective)
        slot = curvature.free_slot()
        products = summed(_observe, (memory + 1, 4), weights, trial, c1, c2, slot)
        curvature.learn(slot, products)


class _Curvature:
    """Inner products among the remembered moves s and gradient changes y, with D the scale."""

    def __init__(self, memory: int) -> None:
        self.slots: list[int] = []  # Oldest first.
        self.sy, self.ydy = np.zeros((2, memory, memory))

    def free_slot(self) -> int:
        unused = set(range(len(self.sy))) - set(self.slots)
        return min(unused) if unused else self.slots.pop(0)

    def forget(self) -> bool:
        """Start afresh, and say whether there was anything to forget."""
        remembered, self.slots = bool(self.slots), []
        return remembered

    def learn(self, slot: int, products: Doubles) -> None:
        self.sy[:, slot] = products[:-1, 2]
        self.ydy[:, slot] = self.ydy[slot] = products[:-1, 3]
        if self.sy[slot, slot] > 0 and self.ydy[slot, slot] > 0:
            self.slots.append(slot)

    def coefficients(self, products: Doubles) -> Floats:
        """(a, b, c) such that the direction is -(a·s + D(b·y + c·g)), with c as the last of b."""
        a, alpha = np.zeros((2, len(products)))
        sg, ydg, gdg = products[:-1, 0], products[:-1, 1], products[-1, 0]
        for i in reversed(self.slots):
            alpha[i] = (sg[i] - self.sy[i] @ alpha[:-1]) / self.sy[i, i]
        gamma = (
            self.sy[self.slots[-1], self.slots[-1]] / self.ydy[self.slots[-1], self.slots[-1]]
            if self.slots
            else gdg**-0.5
        )
        for i in self.slots:
            along = gamma * (ydg[i] - self.ydy[i] @ alpha[:-1]) + self.sy[:, i] @ a[:-1]
            a[i] = alpha[i] - along / self.sy[i, i]
        alpha[-1] = -1
        return np.array([a, -gamma * alpha], np.float32)


@kernel
def _observe(
    v: _Vectors,
    start: int,
    stop: int,
    weights: Floats,
    before: Floats,
    c1: float,
    c2: float,
    slot: int,
    sums: Doubles,
) -> None:
    """Keep the last move in `slot`. sums[i] gains s_i·g, y_i·Dg, s_i·y and y_i·Dy, and sums[-1] g·Dg."""
    memory, size = v.moves.shape
    for block in range(start, stop, _BLOCK):
        norm = vector(0)
        for k in range(block, block + _BLOCK, LANES):
            w = load(weights, k)
            g = fma(w, 2 * c2, load(v.raw, k))
            store(v.moves, slot * size + k, w - load(before, k))
            store(v.changes, slot * size + k, g - load(v.gradient, k))
            store(v.gradient, k, g)
            right, left = g + c1, g - c1
            at_zero = if_greater(0, right, right, maximum(left, 0))
            g = if_greater(w, 0, right, if_greater(0, w, left, at_zero))
            store(v.steepest, k, g)
            norm = fma(g * load(v.scale, k), g, norm)
        sums[memory, 0] += total(norm)
        for i in range(memory):
            sg = ydg = sy = ydy = vector(0)
            for k in range(block, block + _BLOCK, LANES):
                g, y = load(v.steepest, k), load(v.changes, slot * size + k)
                s, yd = load(v.moves, i * size + k), load(v.changes, i * size + k) * load(v.scale, k)
                sg, ydg, sy, ydy = fma(s, g, sg), fma(yd, g, ydg), fma(s, y, sy), fma(yd, y, ydy)
            sums[i, 0] += total(sg)
            sums[i, 1] += total(ydg)
            sums[i, 2] += total(sy)
            sums[i, 3] += total(ydy)


@kernel
def _step(
    v: _Vectors,
    start: int,
    stop: int,
    weights: Floats,
    trial: Floats,
    c1: float,
    c2: float,
    coefficients: Floats,
    new_direction: bool,
    step: float,
    sums: Doubles,
) -> None:
    """Fill `trial`. `sums` gains its penalty, and the change in the objective that the gradient foretells."""
    memory, size = v.moves.shape
    for block in range(start, stop, _BLOCK):
        penalty = slope = vector(0)
        for k in range(block, block + _BLOCK, LANES):
            w, g = load(weights, k), load(v.steepest, k)
            if new_direction:
                along, scaled = vector(0), g * coefficients[1, memory]
                for i in range(memory):
                    along = fma(load(v.moves, i * size + k), coefficients[0, i], along)
                    scaled = fma(load(v.changes, i * size + k), coefficients[1, i], scaled)
                d = 0 - fma(scaled, load(v.scale, k), along)
                if c1 > 0:  # A weight leaves zero only downhill.
                    d = if_greater(maximum(w, 0 - w), 0, d, if_greater(0, d * g, d, 0))
                store(v.direction, k, d)
            moved = fma(load(v.direction, k), step, w)
            if c1 > 0:  # A weight stops at zero before it changes sign.
                moved = if_greater(0, moved * w, 0, moved)
            store(trial, k, moved)
            size_of = maximum(moved, 0 - moved)
            penalty, slope = fma(fma(size_of, c2, c1), size_of, penalty), fma(moved - w, g, slope)
        sums[0] += total(penalty)
        sums[1] += total(slope)
