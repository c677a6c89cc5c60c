"""Merging features that always fire together, such as the rare n-grams around one position.

Under an L2 penalty, k such twins share their weight equally. So one feature with the value √k stands for them
exactly, and the optimiser has far fewer weights to pass over.
"""

from dataclasses import replace

import numpy as np

from mingshi.compute.hashing import number
from mingshi.compute.jit import Floats
from mingshi.linear.problem import Problem
from mingshi.linear.rows import Features


class Twins:
    """For a problem whose features have no values, and have a weight for every tag."""

    def __init__(self, problem: Problem) -> None:
        offsets, ids, _ = problem.states
        marks = np.random.default_rng(0).integers(1, 2**63, len(offsets) - 1, np.uint64)
        signatures = np.ones(problem.state_count, np.uint64)
        np.add.at(signatures, ids, marks.repeat(np.diff(offsets)))
        self._groups, firsts = number(signatures)
        self._roots = np.sqrt(np.bincount(self._groups), dtype=np.float32)
        is_first = np.zeros(problem.state_count, np.bool_)
        is_first[firsts] = True
        kept = np.flatnonzero(is_first[ids])
        groups = self._groups[ids[kept]]
        states = Features(kept.searchsorted(offsets), groups, self._roots[groups])
        self.merged = replace(problem, states=states, state_count=len(firsts))

    def spread(self, weights: Floats) -> Floats:
        """The original features' weights, from the merged ones'."""
        shares: Floats = np.divide(weights.reshape(-1, self.merged.tags), self._roots[:, None])
        return shares[self._groups].ravel()
