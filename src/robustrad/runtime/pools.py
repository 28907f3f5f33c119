"""The two places where batches run: this machine's processes, and a Dask cluster."""

import gc
import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from typing import Any
from uuid import uuid4

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from robustrad.errors import InputError
from robustrad.runtime.progress import announce
from robustrad.runtime.tasks import ONE_THREAD, collect_seldom, run_batch

IDLE_SECONDS = 60
CONNECT_SECONDS = 10

# Started processes outlive a map, because loading the libraries takes longer than many a step.
_spare: list[ProcessPoolExecutor] = []


class LocalPool:
    """Runs batches in local processes. Each has a separate executor, since a process that dies breaks its executor.

    Loky's processes never import the caller's script, so it needs no ``__main__`` guard on any platform.
    """

    death: type[Exception] = BrokenProcessPool

    def __init__(self, pickled: bytes, jobs: int | None) -> None:
        self._function = uuid4().hex, pickled
        self._jobs = min(jobs or cpu_count(), 4 * cpu_count())  # More would only take memory.
        self._busy: dict[Future, ProcessPoolExecutor] = {}

    def capacity(self) -> int:
        return self._jobs

    def submit(self, items: Sequence[Any]) -> Future:
        while True:
            process = _spare.pop() if _spare else _new_process()
            try:
                future = process.submit(_run_from, os.getcwd(), *self._function, items)  # noqa: PTH109
            except BrokenProcessPool:  # It died while idle.
                continue
            self._busy[future] = process
            return future

    def result(self, future: Future) -> tuple[list[Any], float]:
        result = future.result()
        _spare.append(self._busy.pop(future))
        return result

    def close(self) -> None:
        for future, process in self._busy.items():
            while not (future.running() or future.done()):  # Loky trips over a task that it has yet to hand on.
                time.sleep(0.001)
            process.shutdown(kill_workers=True)


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1, timeout=IDLE_SECONDS, env=ONE_THREAD, initializer=_start_worker, initargs=(os.getpid(),)
    )


def _run_from(folder: str, *batch: Any) -> tuple[list[Any], float]:
    os.chdir(folder)
    finished = run_batch(*batch)
    _freeze_libraries()
    return finished


@cache
def _freeze_libraries() -> None:
    """Hides what the first batch imported from the garbage collector, which loky runs every second."""
    gc.freeze()


def _start_worker(parent: int) -> None:
    """Sets a worker up to end when its parent is killed. On Windows the idle limit ends it instead."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    collect_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


class ClusterPool:
    """Runs batches on a Dask cluster, whose scheduler gives a lost worker's batches to the others."""

    def __init__(self, pickled: bytes, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError("A scheduler needs Dask. Install robustrad with its extra 'cluster'.") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at '{address}' ({error}). Give the address that 'dask scheduler' prints."
            ) from None
        if not self._client.nthreads():
            announce("The scheduler has no workers yet. Waiting for them.")
        self.death: type[Exception] = KilledWorker
        # A task, where scattered data would be lost with the worker that held it.
        self._function = uuid4().hex, self._client.submit(bytes, pickled, pure=False)

    def capacity(self) -> int:
        """How many batches to have under way: two for each current thread, to hide the network's delay."""
        return 2 * max(sum(self._client.nthreads().values()), 1)

    def submit(self, items: Sequence[Any]) -> Any:
        return self._client.submit(run_batch, *self._function, _Opaque(items), pure=False)

    def result(self, future: Any) -> tuple[list[Any], float]:
        return future.result()

    def close(self) -> None:
        self._client.close()


class _Opaque(list):
    """A list that Dask passes on as it is, where it would search a plain one for tasks and keys."""
