"""Reading a column file, beside a bare Python loop that only splits its lines into lists.

python benchmarks/reading.py [FILE or public name]
"""

import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from mingshi.corpus import read
from mingshi.corpus.public import resolve

ROUNDS = 3


def keep_lists(path: Path) -> object:
    with path.open(encoding="utf-8") as file:
        return [line.split() for line in file]


def drop_lists(path: Path) -> None:
    with path.open(encoding="utf-8") as file:
        for line in file:
            line.split()


def measure(reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """Seconds, and the megabytes by which the peak grew."""
    warnings.simplefilter("ignore")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    result = reader(path)
    seconds = time.perf_counter() - start
    del result
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds, grown / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def best(name: str, reader: Callable[[Path], object], path: Path) -> tuple[float, float]:
    """The fastest of several runs, each in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        seconds, megabytes = min(pool.map(measure, [reader] * ROUNDS, [path] * ROUNDS))
    print(f"{name:32}{seconds:7.2f} s{megabytes:7.0f} MB")
    return seconds, megabytes


def main(corpus: str = "msra") -> None:
    path = Path(resolve(corpus))
    ours = best("mingshi.read", read, path)
    kept, dropped = (
        best("loop, keeping lists", keep_lists, path),
        best("loop, dropping lists", drop_lists, path),
    )
    with tempfile.TemporaryDirectory() as folder, Path(folder, "tenfold").open("wb") as file:
        file.writelines([path.read_bytes()] * 10)
        file.flush()
        tenfold = best("mingshi.read, ten times the size", read, Path(file.name))
    print(
        f"speed: {kept[0] / ours[0]:.1f}x the loop that keeps, {dropped[0] / ours[0]:.1f}x the one that drops"
    )
    print(f"ten times the size: {tenfold[0] / ours[0]:.1f}x the time, {tenfold[1] / ours[1]:.1f}x the memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
