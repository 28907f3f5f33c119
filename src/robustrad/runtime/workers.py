"""One way to spread work over this machine's cores or a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import threadpool_limits

from robustrad.errors import InputError
from robustrad.runtime.progress import announce
from robustrad.runtime.tasks import Failure, attempt

if TYPE_CHECKING:
    from robustrad.runtime.pools import ClusterPool, LocalPool

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_SECONDS = 0.2
MOST_JOBS = 1024
DIED = Failure(
    "The worker process died twice on this, the second time with no other work running, most likely for lack of "
    "memory. Use larger voxels, fewer grey levels or a machine with more memory.",
    may_pass=True,
)
_mishaps: ContextVar[list[Failure] | None] = ContextVar("mishaps", default=None)


@contextmanager
def noting_mishaps() -> Iterator[list[Failure]]:
    """Yields a list that gathers, from all the work within the block, the failures that may pass."""
    token = _mishaps.set(mishaps := list[Failure]())
    try:
        yield mishaps
    finally:
        _mishaps.reset(token)


@dataclass(frozen=True)
class Workers:
    """Runs work in ``jobs`` processes (by default one a core; 1 means this process), or on a Dask cluster."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and not 1 <= self.jobs <= MOST_JOBS:
            raise InputError(
                f"The number of jobs cannot be {self.jobs}. Give 1 or more, up to {MOST_JOBS}, or leave it out."
            )

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], description: str
    ) -> list[Result | Failure]:
        """The function's result for each item, in order. An error or a dead worker gives a Failure in its place."""
        finished = dict(self.stream(function, list(items), description))
        return [finished[index] for index in range(len(finished))]

    def map_or_raise(self, function: Callable[[Item], Result], items: Iterable[Item], description: str) -> list[Result]:
        """Like ``map``, but raises at the first item that fails."""
        finished = {}
        for index, result in self.stream(function, list(items), description):
            if isinstance(result, Failure):
                raise result.as_error()
            finished[index] = result
        return [finished[index] for index in range(len(finished))]

    def stream(
        self, function: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Yields each item's position and result as soon as it finishes."""
        if not items:
            return
        announce(description, 0, len(items))
        here = self.jobs == 1 and self.scheduler is None
        for done, finished in enumerate(_here(function, items) if here else self._spread(function, items), start=1):
            announce(description, done, len(items))
            if (mishaps := _mishaps.get()) is not None:
                mishaps += _passing_failures(finished)
            yield finished

    def _spread(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        import cloudpickle

        from robustrad.runtime.pools import ClusterPool, LocalPool

        pickled = cloudpickle.dumps(function)
        with closing(ClusterPool(pickled, self.scheduler) if self.scheduler else LocalPool(pickled, self.jobs)) as pool:
            lost = yield from _in_batches(pool, items)
            # Alone, an item has all the memory, and a second death is its own fault.
            for index in lost:
                try:
                    (result,), _ = pool.result(pool.submit([items[index]]))
                except pool.death:
                    result = DIED
                yield index, result


def _passing_failures(result: object) -> list[Failure]:
    """A part of a result may have failed, as one ring of a lesion can."""
    if isinstance(result, list | tuple):
        return [failure for part in result for failure in _passing_failures(part)]
    return [result] if isinstance(result, Failure) and result.may_pass else []


def _in_batches(pool: "LocalPool | ClusterPool", items: Sequence[Any]) -> Generator[tuple[int, Any], None, list[int]]:
    """Yields what finishes, and returns the positions of the items whose worker died."""
    running: dict[Any, range] = {}
    ended: SimpleQueue = SimpleQueue()
    lost: list[int] = []
    sent, size = 0, 1
    while sent < len(items) or running:
        capacity = pool.capacity()
        while len(running) < capacity and sent < len(items):
            batch = range(sent, sent + max(1, min(size, (len(items) - sent) // (2 * capacity))))
            future = pool.submit([items[index] for index in batch])
            running[future], sent = batch, batch.stop
            future.add_done_callback(ended.put)
        future = ended.get()
        batch = running.pop(future)
        try:
            results, seconds = pool.result(future)
        except pool.death:
            lost += batch
            continue
        # Quick items travel together; batches grow slowly, in case the first items were not typical.
        size = min(2 * size, max(1, int(BATCH_SECONDS * len(batch) / max(seconds, 1e-6))))
        yield from zip(batch, results, strict=True)
    return lost


def _here(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    with threadpool_limits(1):
        for index, item in enumerate(items):
            yield index, attempt(function, item)
