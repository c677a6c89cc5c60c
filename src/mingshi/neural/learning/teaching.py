"""What a teacher thought of each character of a student's training text."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mingshi.chain import Tagset, Transitions
from mingshi.compute.jit import Floats

Bytes = NDArray[np.uint8]

_STEP, _RULED_OUT = 0.125, 255


def as_shortfalls(scores: Floats) -> Bytes:
    """How far each tag's score lies under its position's best, in steps. Only differences matter."""
    steps = (scores.max(axis=1, keepdims=True) - scores) / _STEP
    return np.asarray(np.rint(np.minimum(steps, _RULED_OUT)), np.uint8)


@dataclass(frozen=True)
class Teaching:
    """Tag scores and transitions, which together give the probability of every tag sequence."""

    tagset: Tagset
    shortfalls: Bytes  # [positions, tags]
    matrix: Floats  # [tags + 1, tags + 1]
    first_raw: int  # From this position on, the teacher's labels are the only ones.
    temperature: float = 1.0

    def scores_at(self, positions: NDArray[np.int64]) -> Floats:
        return self.shortfalls[positions] * np.float32(-_STEP / self.temperature)

    @cached_property
    def transitions(self) -> Transitions:
        return Transitions(self.matrix / self.temperature, self.tagset.legal)

    def for_student(self, tagset: Tagset, temperature: float) -> Self:
        """In a tag set that holds the teacher's. Gold labels may need moves that the teacher forbids."""
        own, edge = tagset.indexes_of(self.tagset), len(tagset)
        shortfalls = np.full((len(self.shortfalls), edge), _RULED_OUT, np.uint8)
        matrix = np.zeros(tagset.legal.shape, np.float32)
        shortfalls[:, own] = self.shortfalls
        matrix[np.ix_([*own, edge], [*own, edge])] = np.maximum(self.matrix, -_STEP * _RULED_OUT)
        return replace(self, tagset=tagset, shortfalls=shortfalls, matrix=matrix, temperature=temperature)
