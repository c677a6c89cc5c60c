"""What the benchmarks share: the corpora's splits, and a stopwatch."""

import time
import warnings
from collections.abc import Callable
from typing import TypeVar

import mingshi
from mingshi import Document
from mingshi.corpus import default_dev

Result = TypeVar("Result")


def splits(name: str) -> tuple[list[Document], list[Document] | None, list[Document]]:
    """Train, dev if there is one, and test. CLUENER and People's Daily are tested on their dev files."""
    warnings.simplefilter("ignore", mingshi.MingshiWarning)
    dev, test = default_dev(name), "dev" if name in ("cluener", "peoples-daily") else "test"
    return mingshi.read(name), mingshi.read(dev) if dev else None, mingshi.read(f"{name}:{test}")


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        result = None  # The last result must not weigh on the garbage collector.
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result
