"""How hot loops are compiled.

Loops index with unsigned numbers: numba then drops its check for negative indices, and the loop can be vectorised.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Compiler = Callable[[Callable[..., Any]], Any]


class _QuickCache(FunctionCache):
    """Numba's cache, except that loading a kernel does not first import the whole compiler and SciPy's BLAS.

    Compiled code needs only the runtime. A kernel that is not found is compiled, which imports the rest.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles on first use, and keeps the result on disk for other processes."""
    compiled = njit(function, nogil=True, **options)
    try:
        compiled._cache = _QuickCache(function)
    except RuntimeError:  # Both the installation and the home folder are read-only, as in a cluster's container.
        numba.config.CACHE_DIR = folder = _private_folder()
        if folder:
            compiled._cache = _QuickCache(function)
    return compiled


@cache
def _private_folder() -> str:
    """A temporary folder that all of this user's processes find, or none. Numba runs its content, so it is private."""
    with suppress(OSError):
        user = os.getuid() if os.name == "posix" else 0  # On Windows each user has a temporary folder.
        folder = Path(tempfile.gettempdir(), f"robustrad-compiled-{user}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if os.name != "posix" or (found.st_uid == user and not found.st_mode & 0o077):
            return str(folder)
    return ""


# Keeps the written order of operations, where the last bit decides which grey level a voxel gets.
exact_kernel: Compiler = partial(cached, error_model="numpy", no_cfunc_wrapper=True)
# For a small function inside a kernel's loop, which can then still be vectorised.
inlined: Compiler = njit(forceinline=True, error_model="numpy")
# May reorder sums. It is inlined in other kernels: as a call it would exist in several copies, each with its own order,
# and the one that runs would depend on what the process had compiled or loaded before.
kernel: Compiler = partial(exact_kernel, fastmath={"reassoc", "contract", "nsz", "arcp"}, forceinline=True)  # type: ignore[call-arg]
# For what runs millions of times: it counts no references to arrays, so it can neither make nor return one.
bare_kernel: Compiler = partial(kernel, _nrt=False)  # type: ignore[call-arg]
