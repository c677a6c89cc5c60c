"""sklearn-crfsuite's estimator, on our trainer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from operator import eq
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mingshi.chain import Transitions, Trellis
from mingshi.compat.attributes import BadInput, Position, encode, index_names
from mingshi.compute.threads import Team
from mingshi.corpus.table import Column
from mingshi.errors import needs_extra, quote
from mingshi.linear.likelihood import inner_moves
from mingshi.linear.objective import Objective
from mingshi.linear.problem import Problem, SparseWeights
from mingshi.linear.rows import sum_rows
from mingshi.linear.trainer import fit

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError

Sentence = Sequence[Position]

_OF_OTHER_ALGORITHMS = (
    *("calibration_eta", "calibration_rate", "calibration_samples", "calibration_candidates"),
    *("calibration_max_trials", "pa_type", "c", "error_sensitive", "averaging", "variance", "gamma"),
)


@dataclass(eq=False, repr=False)
class CRF(BaseEstimator):  # type: ignore[misc]
    """A linear-chain CRF trained by L-BFGS. A parameter left as None has CRFsuite's default."""

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: int | None = None
    epsilon: float | None = None
    period: int | None = None
    delta: float | None = None
    linesearch: str | None = None
    max_linesearch: int | None = None
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    verbose: bool = False
    model_filename: str | None = None
    keep_tempfiles: bool = False
    trainer_cls: Any = None

    def fit(
        self,
        X: Iterable[Sentence],
        y: Iterable[Sequence[str]],
        X_dev: Iterable[Sentence] | None = None,
        y_dev: Iterable[Sequence[str]] | None = None,
    ) -> Self:
        self._check_parameters()
        if (X_dev is None) != (y_dev is None):
            raise BadInput("give both X_dev and y_dev, or neither.")
        ids: dict[str, int] = {}
        (offsets, features), sequences = encode(X, {None: ids}, learn=True), list(y)
        _check_lengths(np.diff(offsets).tolist(), sequences)
        gold = Column.of(chain.from_iterable(sequences))
        problem = Problem(
            tags=len(gold.values), offsets=offsets, gold=gold.ids, states=features, state_count=len(ids)
        )
        with Team() as team:
            weights, self.objective_ = fit(
                Objective(self._select_weights(problem), team),
                team,
                c1=float(self.c1 or 0),
                c2=float(1 if self.c2 is None else self.c2),
                iterations=self.max_iterations or 2**31,
                tolerance=1e-5 if self.delta is None else self.delta,
                period=10 if self.period is None else self.period,
                memory=self.num_memories or 6,
            )
        owners, tags, values = (part[weights.states.values != 0] for part in weights.states)
        used, numbers = np.unique(owners, return_inverse=True)
        names = list(ids)
        self.classes_, self._index = gold.values, index_names(names[old] for old in used.tolist())
        self._states = SparseWeights(numbers.astype(np.uint32), tags, values)
        self._transitions = weights.transitions
        self._table = self._states.table(len(used), len(gold.values))
        if self.verbose:
            print(*(f"Iter {k:<4} loss={value:.2f}" for k, value in enumerate(self.objective_)), sep="\n")
            if X_dev is not None and y_dev is not None:
                print(f"Dev accuracy: {self.score(X_dev, y_dev):.4f}")
        return self

    def _check_parameters(self) -> None:
        if (self.algorithm or "lbfgs").lower() != "lbfgs":
            raise BadInput(f'the algorithm {quote(str(self.algorithm))} is not available. Use "lbfgs".')
        for name in (*_OF_OTHER_ALGORITHMS, "model_filename", "trainer_cls"):
            if getattr(self, name) is not None:
                raise BadInput(
                    f"the parameter {name} is not available. Train by L-BFGS, and save with pickle or joblib."
                )
        for name in ("c1", "c2", "max_iterations", "num_memories", "period", "delta"):
            value = getattr(self, name) or 0
            if isinstance(value, str) or not 0 <= value < np.inf:
                raise BadInput(f"the parameter {name} is {getattr(self, name)}. Give a number from 0 up.")

    def _select_weights(self, problem: Problem) -> Problem:
        """As in CRFsuite, a weight exists if its feature's values under its tag add up to `min_freq`."""
        tags, least, (offsets, ids, values) = problem.tags, self.min_freq or 0, problem.states
        moves = np.pad(inner_moves(problem)[:-1, :-1], (0, 1))
        weighted = (moves >= least) & ((moves > 0) | bool(self.all_possible_transitions))
        weighted[-1] = weighted[:, -1] = False
        every_tag = bool(self.all_possible_states) and least <= 0
        problem = replace(problem, weighted=weighted, all_tags_from=0 if every_tag else np.inf)
        if least <= 0 and (values is None or values.min(initial=0) >= 0):
            return problem
        pairs, places = np.unique(
            ids * np.int64(tags) + problem.gold.repeat(np.diff(offsets)), return_inverse=True
        )
        return replace(problem, excluded=pairs[np.bincount(places, values) < least])

    def _trellis(self, X: Iterable[Sentence]) -> tuple[Trellis, list[tuple[int, int]]]:
        if not hasattr(self, "classes_"):
            raise NotFittedError("this CRF has not been fitted. Call fit first.")
        offsets, features = encode(X, self._index, learn=False)
        trellis = Trellis(sum_rows(features, self._table), offsets, Transitions(self._transitions))
        return trellis, list(pairwise(offsets.tolist()))

    def _predict(self, X: Iterable[Sentence]) -> list[list[str]]:
        trellis, bounds = self._trellis(X)
        tags = np.array(self.classes_, object)[trellis.viterbi()].tolist()
        return [tags[start:end] for start, end in bounds]

    def _marginals(self, X: Iterable[Sentence]) -> list[list[dict[str, float]]]:
        trellis, bounds = self._trellis(X)
        rows = [
            dict(zip(self.classes_, row, strict=True))
            for row in trellis.posterior().marginals[:, : len(self.classes_)].clip(0, 1).tolist()
        ]
        return [rows[start:end] for start, end in bounds]

    def predict(self, X: Iterable[Sentence]) -> NDArray[np.object_]:
        return np.array(self._predict(X), object)

    def predict_single(self, xseq: Sentence) -> list[str]:
        return self._predict([xseq])[0]

    def predict_marginals(self, X: Iterable[Sentence]) -> NDArray[np.object_]:
        return np.array(self._marginals(X), object)

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        return self._marginals([xseq])[0]

    def score(self, X: Iterable[Sentence], y: Iterable[Sequence[str]]) -> float:
        """The share of positions with the right tag."""
        predicted, gold = self._predict(X), list(y)
        _check_lengths(list(map(len, predicted)), gold)
        return float(np.mean(list(map(eq, chain.from_iterable(predicted), chain.from_iterable(gold)))))

    @property
    def attributes_(self) -> list[str]:
        return list(self._index[None])

    @property
    def num_attributes_(self) -> int:
        return len(self._index[None])

    @property
    def state_features_(self) -> dict[tuple[str, str], float]:
        names, rows = self.attributes_, zip(*(part.tolist() for part in self._states), strict=True)
        return {(names[feature], self.classes_[tag]): value for feature, tag, value in rows}

    @property
    def transition_features_(self) -> dict[tuple[str, str], float]:
        moves = np.argwhere(self._transitions).tolist()
        return {(self.classes_[i], self.classes_[j]): float(self._transitions[i, j]) for i, j in moves}


def _check_lengths(lengths: list[int], sequences: list[Sequence[str]]) -> None:
    if len(lengths) != len(sequences) or not any(lengths):
        raise BadInput(
            f"X has {len(lengths):,} sentences of {sum(lengths):,} positions, "
            f"and y has {len(sequences):,}. Give both the same, non-empty sentences."
        )
    for index, (length, tags) in enumerate(zip(lengths, sequences, strict=True)):
        if length != len(tags):
            raise BadInput(f"sentence {index} has {length} positions in X and {len(tags)} tags in y.")
