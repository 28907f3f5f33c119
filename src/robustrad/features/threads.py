"""Threads for a case that has the machine to itself. Kernels release Python's lock. No value depends on them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST = 4  # Each holds a filter's arrays, and more would gain little.
_WORTH_IT = 10_000  # voxels; below that, the threads mostly wait for each other's Python
_allowed = ContextVar("threads", default=1)


def cores(jobs: int | None) -> int:
    """The cores to use: ``jobs``, or all that this process may run on."""
    available: int = numba.config.NUMBA_NUM_THREADS
    return min(jobs or available, 4 * available)


@contextmanager
def using_threads(jobs: int | None) -> Iterator[None]:
    """Lets the extractions within it share their work among ``jobs`` threads."""
    token = _allowed.set(min(cores(jobs), _MOST))
    try:
        yield
    finally:
        _allowed.reset(token)


def threads_for(voxels: int) -> int:
    """How many threads should share the work on a region of this size. Within such a thread, one."""
    return _allowed.get() if voxels >= _WORTH_IT else 1


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """The result for each item, in order."""
    if min(threads, len(items)) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
