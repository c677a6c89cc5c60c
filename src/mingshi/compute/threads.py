"""Threads that live only as long as their job, so that forking and pickling stay safe."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Self, TypeVar

from mingshi.errors import SettingError

Job = TypeVar("Job")
Result = TypeVar("Result")

_MAX_SHARES = 16


def thread_count(threads: int | None) -> int:
    """The number asked for, or else every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise SettingError(f"threads is {threads!r}. Give a whole number from 1 up, or none for every core.")
    return threads


class Team:
    """The calling thread and its helpers, for jobs that are repeated many times."""

    def __init__(self, threads: int | None = None) -> None:
        self.size = thread_count(threads)
        # Sums are split by the machine's cores, not by `size`, so that the threads used cannot change them.
        self.shares = min(os.cpu_count() or 1, _MAX_SHARES)
        self._helpers = ThreadPoolExecutor(max(self.size - 1, 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._helpers.shutdown()

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        if self.size == 1 or len(jobs) < 2:
            return [work(job) for job in jobs]
        hands = [jobs[hand :: self.size] for hand in range(min(self.size, len(jobs)))]
        others = [self._helpers.submit(list, map(work, hand)) for hand in hands[1:]]
        results = [list(map(work, hands[0])), *(future.result() for future in others)]
        return [results[index % self.size][index // self.size] for index in range(len(jobs))]


def map_ahead(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int) -> Iterator[Result]:
    """Lazy, ordered `map` that keeps a few jobs running ahead of its reader.

    If `jobs` itself fails, the results of those before come first.
    """
    jobs = iter(jobs)
    if threads == 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        first, later = list(islice(jobs, 1)), _submitted(pool, work, jobs)
        running = deque(islice(later, threads - 1))
        yield from map(work, first)  # In this thread, so that a single job starts no other.
        for future in later:
            running.append(future)
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Future[Result]]:
    try:
        yield from (pool.submit(work, job) for job in jobs)
    except Exception as error:
        failure: Future[Result] = Future()
        failure.set_exception(error)
        yield failure
