"""Train and score several recipes, or saved models, on the same data."""

import os
import random
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

import numpy as np

from mingshi.analysis.resampling import Interval, Tallies, intervals, p_value, tally
from mingshi.corpus.splits import split_indices
from mingshi.document import Document, check_document
from mingshi.errors import DataError, MingshiWarning, SettingError, quote, warn
from mingshi.scores import Counts, evaluate
from mingshi.tagging import Tagger, load
from mingshi.training import train
from mingshi.training.linear.crf import CrfSettings
from mingshi.training.linear.hmm import HmmSettings
from mingshi.training.settings import bundled_recipes, load_settings

BUILT_IN = "built-in"
DEFAULT_FOLDS = 5

_HALVINGS = 4  # A curve starts at a sixteenth of the data, or of the passes.
_TIMING_SECONDS = 0.2

Curve = list[tuple[float, float]]


class Split(NamedTuple):
    train: list[Document]
    dev: list[Document] | None
    test: list[Document]


class Run(NamedTuple):
    f1: float
    training_seconds: float | None
    characters_per_second: float
    file_bytes: int


@dataclass
class Result:
    """One recipe's or model's runs: each seed of the first fold, then of the next."""

    name: str
    runs: list[Run] = field(default_factory=list)
    interval: Interval = (0, 0)
    p_value: float | None = None  # Against the best result; None for the best itself.
    by_epoch: Curve = field(default_factory=list)
    by_documents: Curve = field(default_factory=list)

    @property
    def average(self) -> Run:
        columns: Iterable[Any] = zip(*self.runs, strict=True)
        return Run._make(None if column[0] is None else mean(column) for column in columns)

    @property
    def spread(self) -> float | None:
        """The standard deviation of the runs' F1."""
        return stdev(run.f1 for run in self.runs) if len(self.runs) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        runs = [run._asdict() for run in self.runs]
        return {
            "name": self.name,
            **self.average._asdict(),
            "spread": self.spread,
            **vars(self),
            "runs": runs,
        }


def is_recipe(entry: str) -> bool:
    """Anything but a model file counts as a recipe, so that a mistyped name gets the nearest one."""
    if entry.lower() in bundled_recipes() or entry.lower().endswith(".toml"):
        return True
    return not (entry == BUILT_IN or Path(entry).suffix or Path(entry).exists())


def compare(
    entries: Sequence[str | os.PathLike[str]],
    corpus: Iterable[Document],
    *,
    test: Iterable[Document] | None = None,
    dev: Iterable[Document] | None = None,
    seeds: int = 1,
    folds: int | None = None,
    curves: bool = False,
    threads: int | None = None,
    settings: dict[str, Any] | None = None,
    starting: Callable[[str], None] = lambda step: None,
) -> list[Result]:
    """Results for recipes and model files, best first. `settings` apply to every recipe.

    Without `test`, recipes are cross-validated on `corpus`, and saved models are scored on all of it.
    `curves` trains each recipe again on less data and, for a CRF, for fewer passes.
    """
    names, settings = [os.fspath(entry) for entry in entries], settings or {}
    saved = {
        name: load(None if name == BUILT_IN else name, threads=threads)
        for name in names
        if not is_recipe(name)
    }
    for name in names:
        if name not in saved:
            load_settings(name, settings)
    if len(saved) == len(names) and (settings or seeds > 1):
        raise SettingError("settings and seeds are for training, but no recipe is named. Leave them out.")
    _check_plan(names, len(saved), test is not None, seeds, folds)
    splits = _splits(corpus, dev, test, folds, only_saved=len(saved) == len(names))
    results, tallies = [], {}
    for name in names:
        result = Result(name)
        if name in saved:
            starting(name)
            tallies[name] = _measure(result, saved[name], splits[0].test, None)
            result.by_epoch = _recorded_epochs(saved[name])
        else:
            tallies[name] = _Trial(result, threads, settings, starting).run(splits, seeds, curves)
        result.interval = intervals(tallies[name], len(result.runs) // len(splits)).f1
        results.append(result)
    return _ranked(results, tallies)


def _ranked(results: list[Result], tallies: dict[str, Tallies]) -> list[Result]:
    """Put the best first, and test the others against it."""
    best, *others = results = sorted(results, key=lambda result: -result.average.f1)
    for result in others:  # Weighted, so that a saved model's one run stands against a recipe's several.
        first, second = tallies[best.name] * len(result.runs), tallies[result.name] * len(best.runs)
        result.p_value = p_value(first, second)
    return results


def _check_plan(names: list[str], saved: int, has_test: bool, seeds: int, folds: int | None) -> None:
    if not names:
        raise SettingError("there is nothing to compare. Name recipes or model files.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SettingError(f"{quote(repeated[0])} is named twice. Name each once.")
    if seeds < 1 or (folds is not None and folds < 2):
        raise SettingError("give at least 1 seed and, for cross-validation, at least 2 folds.")
    if folds and has_test:
        raise SettingError("folds take their test sets from the corpus. Give either --folds or --test.")
    if saved and not has_test and (folds or saved < len(names)):
        raise SettingError(
            "a saved model cannot be cross-validated, as it may have been trained on any fold. Give --test."
        )


def _splits(
    corpus: Iterable[Document],
    dev: Iterable[Document] | None,
    test: Iterable[Document] | None,
    folds: int | None,
    only_saved: bool,
) -> list[Split]:
    documents = [check_document(document, index) for index, document in enumerate(corpus)]
    dev = None if dev is None else list(dev)
    if test is None and not only_saved:
        return list(_cross_validation(documents, dev, folds or DEFAULT_FOLDS))
    split = Split(documents, dev, documents if test is None else list(test))
    if not any(check_document(document, index).entities for index, document in enumerate(split.test)):
        raise DataError("the test set has no entities, so there is nothing to score.")
    return [split]


def _cross_validation(documents: list[Document], dev: list[Document] | None, folds: int) -> Iterator[Split]:
    """Copies of a text share a fold, so that none is scored by a model that was trained on it."""
    if (texts := len({document.text.strip() for document in documents})) < folds:
        raise DataError(f"{texts:,} distinct texts cannot make {folds:,} folds. Give fewer, or --test.")
    for fold, held in enumerate(map(set, split_indices(documents, [1] * folds, seed=0)), 1):
        test = [documents[index] for index in sorted(held)]
        if not any(document.entities for document in test):
            warn(f"fold {fold} has no entities, so its F1 of 0 lowers every mean. Give fewer folds.")
        yield Split([document for index, document in enumerate(documents) if index not in held], dev, test)


def _measure(result: Result, tagger: Tagger, test: list[Document], training_seconds: float | None) -> Tallies:
    texts = [document.text for document in test]
    passes: list[float] = []
    tagger(texts[0][:100])
    while sum(passes) < _TIMING_SECONDS:
        started = time.perf_counter()
        predictions = list(tagger.pipe(texts))
        passes.append(time.perf_counter() - started)
    tallies = tally(test, predictions)
    f1, speed = Counts(*tallies.sum(axis=0).tolist()).f1, sum(map(len, texts)) / min(passes)
    result.runs.append(Run(f1, training_seconds, speed, len(tagger.model.to_bytes())))
    return tallies


def _recorded_epochs(tagger: Tagger) -> Curve:
    return list(enumerate(tagger.model.card.history.get("dev_f1", []), 1))


def _passes(crf: Tagger) -> int:
    """How many it made, which may not be what it was asked for. L-BFGS also records its starting loss."""
    card = crf.model.card
    return len(card.history["loss"]) - ("iterations" in card.settings)


def _f1(tagger: Tagger, gold: list[Document]) -> float:
    return evaluate(gold, tagger.pipe(gold)).f1


@dataclass
class _Trial:
    """Fills in one recipe's result."""

    result: Result
    threads: int | None
    settings: dict[str, Any]
    starting: Callable[[str], None]

    @property
    def _is_linear(self) -> bool:
        return isinstance(load_settings(self.result.name, self.settings), CrfSettings | HmmSettings)

    def run(self, splits: list[Split], seeds: int, curves: bool) -> Tallies:
        """Each test document's tally, summed over the seeds."""
        if self._is_linear:  # Loading the kernels is not training time.
            self._aside([document for document in splits[0].train if document.entities][:20], None)
        tallies = [np.zeros((len(split.test), 3), np.int64) for split in splits]
        for fold, split in enumerate(splits):
            for seed in range(seeds):
                self.starting(self.result.name + f", fold {fold + 1}" * (len(splits) > 1) + f", seed {seed}")
                started = time.perf_counter()
                tagger = self._train(split.train, split.dev, seed)
                tallies[fold] += _measure(self.result, tagger, split.test, time.perf_counter() - started)
                if curves and fold == seed == 0:
                    self.starting(f"{self.result.name}, curves")
                    self.result.by_epoch = self._by_epoch(tagger, split)
                    self.result.by_documents = self._by_documents(split)
        return np.concatenate(tallies)

    def _by_epoch(self, tagger: Tagger, split: Split) -> Curve:
        """A CRF records no F1 as it trains, but it is quick enough to train again for fewer passes."""
        card, gold = tagger.model.card, split.dev or split.test
        if not self._is_linear or "loss" not in card.history:
            return _recorded_epochs(tagger)
        setting = "epochs" if "epochs" in card.settings else "iterations"
        stops = sorted({_passes(tagger) >> halvings for halvings in range(1, _HALVINGS + 1)} - {0})
        models = (self._aside(split.train, split.dev, **{setting: stop}) for stop in stops)
        points = {_passes(model): _f1(model, gold) for model in chain(models, [tagger]) if model}
        return sorted(points.items())

    def _by_documents(self, split: Split) -> Curve:
        shuffled = random.Random(0).sample(split.train, len(split.train))
        sizes = [len(shuffled) >> halvings for halvings in range(_HALVINGS, 0, -1)]
        models = ((size, self._aside(shuffled[:size], split.dev)) for size in sizes)
        curve: Curve = [(size, _f1(model, split.test)) for size, model in models if model]
        return [*curve, (len(shuffled), self.result.runs[0].f1)]

    def _train(self, documents: list[Document], dev: list[Document] | None, seed: int, **more: Any) -> Tagger:
        settings = self.settings | more
        return train(documents, self.result.name, dev=dev, seed=seed, threads=self.threads, **settings)

    def _aside(self, documents: list[Document], dev: list[Document] | None, **more: Any) -> Tagger | None:
        """Train on part of the data, which may hold nothing to learn. The full run gives the warnings."""
        with warnings.catch_warnings(action="ignore", category=MingshiWarning), suppress(DataError):
            return self._train(documents, dev, 0, **more)
        return None
