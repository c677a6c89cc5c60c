"""Time every recipe and feature, through each interface, on one sentence, a usual input and ten times that.

    python benchmarks/everything.py --text FILE_OR_FOLDER [--recipe NAME...] [--feature NAME...] ...

`crf` and the built-in model do every job, and the other recipes a few each. Inputs are cut to suit a model's
speed, except for `crf` and for the built-in model's tagging in the library. `--all` times every combination
that the filters let through. `bert` and `albert` run only when named.
Networks train for one epoch. Each row runs in a process of its own, so it needs Linux or macOS.
"""

import argparse
import inspect
import multiprocessing
import os
import resource
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from everything_inputs import SHAPES, Inputs
from everything_jobs import BUILT_IN, WITH_A_MODEL, WITHOUT, Bench, is_network
from measure import timed

import mingshi
from mingshi.tagging import model as models
from mingshi.training.settings import DEFAULT_RECIPE, bundled_recipes

JOBS = WITH_A_MODEL | WITHOUT
NO_MODEL = "none"
ONLY_WHEN_NAMED = {"albert", "bert"}
SIZELESS = {"save", "load"}
HEADER = (
    *("Recipe", "Feature", "Interface", "Shape", "One sentence", "Usual characters", "Usual", "Ten times"),
    *("Growth", "Million characters a second", "Cores", "Peak MB, usual", "Ten times"),
)


class Row(NamedTuple):
    recipe: str
    feature: str
    interface: str
    shape: str

    @property
    def is_possible(self) -> bool:
        if (self.recipe == NO_MODEL) != ((self.feature, self.interface) in WITHOUT):
            return False
        if self.feature in SIZELESS and self.shape != "lines":
            return False
        if self.recipe == "crf-org" and self.shape == "50 labels":  # It has one.
            return False
        return self.recipe != BUILT_IN or (self.feature != "train" and self.shape != "50 labels")

    @property
    def is_in_short_run(self) -> bool:
        plain, in_library = self.shape == "lines", self.interface == "library"
        if self.recipe == NO_MODEL:
            return plain or self.feature in ("read", "check") or (in_library and self.feature == "report")
        if self.recipe == DEFAULT_RECIPE:
            return plain or self.feature == "tag" or (in_library and self.feature in ("train", "rules"))
        if self.recipe == BUILT_IN:
            return plain or (in_library and self.feature == "tag")
        if self.feature == "tag":
            return plain or (in_library and self.shape != "50 labels")
        return plain and in_library and self.feature in ("train", "save", "load", "scores")


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """Work in a new process, so that this one stays small and never forks with PyTorch loaded."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(work, *arguments).result()


def peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def measure(row: Row, model: Path, folders: list[Path]) -> list[tuple[float, float, float]]:
    """For each input: seconds, cores kept busy, and peak memory. A server's work shows only in seconds."""
    job, results = JOBS[row.feature, row.interface], []
    with ExitStack() as stack:
        bench = Bench(row.recipe, model, stack)
        for folder in folders:
            bench.folder = folder
            work = partial(job, *(getattr(bench, name) for name in inspect.signature(job).parameters))
            if not results:
                work()  # Imports and kernels.
            before = os.times()
            seconds = timed(work)[0]
            cores = (sum(os.times()[:4]) - sum(before[:4])) / seconds
            if seconds < 0.2:
                seconds = min(seconds, timed(work, 2)[0])
            who = resource.RUSAGE_CHILDREN if row.interface == "command" else resource.RUSAGE_SELF
            results.append((seconds, cores, peak_megabytes(who)))
    return results


def training_size(recipe: str, shape: str) -> int:
    """The usual number of characters."""
    return 4_000 if shape == "50 labels" or is_network(recipe) else 20_000


def train_model(recipe: str, folder: Path, path: Path) -> float:
    """Save a model to tag with, and return its characters a second."""
    bench = Bench(recipe, path, ExitStack())
    bench.folder = folder
    if recipe == BUILT_IN:
        shutil.copy(models.BUILT_IN, path)
    else:
        mingshi.train(bench.gold, recipe, **bench.settings).save(path)
    texts = bench.texts
    return sum(map(len, texts)) / timed(lambda: list(bench.tagger.pipe(texts)), 2)[0]


class Run:
    def __init__(self, source: Path, root: Path, seconds: float) -> None:
        self._root, self._seconds, inputs = root, seconds, Inputs(source, root)
        self._folder, self._model = cache(partial(apart, inputs.make)), cache(self._make_model)
        apart(inputs.make_labellers)

    def _make_model(self, recipe: str, shape: str) -> tuple[Path, float]:
        path = self._root / f"{recipe}-{shape}.mingshi"
        size = 10 * training_size(DEFAULT_RECIPE if recipe == BUILT_IN else recipe, shape)
        return path, apart(train_model, recipe, self._folder(shape, size, True), path)

    def _plan(self, row: Row) -> tuple[Path, int]:
        """The model, and the usual number of characters."""
        size = SHAPES[row.shape]
        if row.feature == "train":
            return Path(), training_size(row.recipe, row.shape)
        if row.recipe == NO_MODEL:
            return Path(), size
        path, speed = self._model(row.recipe, row.shape if row.shape == "50 labels" else "lines")
        in_full = row.recipe == DEFAULT_RECIPE or row[:3] == (BUILT_IN, "tag", "library")
        while not in_full and 10 * size > speed * self._seconds:
            size //= 2
        return path, size

    def cells(self, row: Row) -> list[str]:
        model, size = self._plan(row)
        sizes = [0] if row.feature in SIZELESS else [0, size, 10 * size]
        labelled = row.recipe == NO_MODEL or row.feature == "train"
        folders = [self._folder(row.shape, each, labelled) for each in sizes]
        try:
            one, *more = apart(measure, row, model, folders)
        except mingshi.MingshiError as error:
            return [f"Refused: {error}"]
        if not more:
            return [duration(one[0])]
        (usual, _, usual_peak), (tenfold, cores, peak) = more
        times = [duration(one[0]), f"{size:,}", duration(usual), duration(tenfold)]
        rates = [f"{tenfold / usual:.1f}×", f"{10 * size / tenfold / 1e6:.3g}"]
        return (
            times + rates + ([f"{cores:.1f}", f"{usual_peak:.0f}", f"{peak:.0f}"] * (row.interface != "http"))
        )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1e3:.2g} ms"


def rows(recipes: list[str], filters: dict[str, list[str]], every: bool) -> Iterator[Row]:
    usual = [recipe for recipe in recipes if recipe not in ONLY_WHEN_NAMED]
    for recipe, job, shape in product(filters.get("recipe", usual), JOBS, SHAPES):
        row = Row(recipe, *job, shape)
        chosen = all(getattr(row, name) in values for name, values in filters.items())
        if row.is_possible and chosen and (every or row.is_in_short_run):
            yield row


def main() -> None:
    recipes = [NO_MODEL, BUILT_IN, *bundled_recipes()]
    features, interfaces = (list(dict.fromkeys(names)) for names in zip(*JOBS, strict=True))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--text", type=Path, required=True, help="UTF-8 text, or a folder of .txt files.")
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="For tagging an input that is cut to suit."
    )
    parser.add_argument(
        "--all", action="store_true", help="Leave out no combination. Unfiltered, it takes hours."
    )
    for name, choices in zip(Row._fields, (recipes, features, interfaces, SHAPES), strict=True):
        parser.add_argument(f"--{name}", nargs="+", choices=choices)
    given = parser.parse_args()
    filters = {name: values for name in Row._fields if (values := getattr(given, name))}
    warnings.simplefilter("ignore", mingshi.MingshiWarning)
    started = time.perf_counter()
    with TemporaryDirectory() as root:
        run = Run(given.text, Path(root), given.seconds)
        print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|", flush=True)
        for row in rows(recipes, filters, given.all):
            print(f"| {' | '.join([*row, *run.cells(row)])} |", flush=True)
    print(f"\nAll of it took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
