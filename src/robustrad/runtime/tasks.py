"""What a worker does with the items that it is sent."""

import atexit
import gc
import os
import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from robustrad.errors import InputError

# Workers already fill the cores, and sums come out the same only with the same number of threads.
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)

_loaded: tuple[str, Callable[[Any], Any]] | None = None


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of an item that could not be done. ``trace`` is empty if the input was at fault."""

    reason: str
    trace: str = ""
    may_pass: bool = False
    """Whether the cause may lie outside the input, as a lack of memory does, so that another try could succeed."""

    def as_error(self) -> Exception:
        return RuntimeError(f"{self.reason}\n{self.trace}") if self.trace else InputError(self.reason)


def collect_seldom() -> None:
    """Makes garbage collection rare, as it takes a quarter of a short command. Never for a user's process."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    gc.enable()
    atexit.register(gc.freeze)


def attempt(function: Callable[[Any], Any], item: Any) -> Any:
    try:
        return function(item)
    except InputError as error:
        cause = error.__cause__ or error.__context__
        may_pass = isinstance(cause, MemoryError | OSError) and not isinstance(cause, FileNotFoundError)
        return Failure(str(error), may_pass=may_pass)
    except MemoryError:
        return Failure("Out of memory. Use fewer jobs, larger voxels or fewer grey levels.", may_pass=True)
    except Exception as error:
        return Failure(f"Unexpected {type(error).__name__}: {error}", traceback.format_exc(), may_pass=True)
    finally:
        gc.collect(0)  # Collections are rare, and a reference cycle may hold a whole scan.


def run_batch(token: str, pickled: bytes, items: Sequence[Any]) -> tuple[list[Any], float]:
    """Runs a pickled function on each item, and returns the results and the time taken. ``token`` names it."""
    global _loaded
    loaded = _loaded
    if loaded is None or loaded[0] != token:
        os.environ.update(ONE_THREAD)
        _loaded = loaded = token, pickle.loads(pickled)
        threadpool_limits(1)
    start = time.perf_counter()
    return [attempt(loaded[1], item) for item in items], time.perf_counter() - start
