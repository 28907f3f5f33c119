"""How hot loops are compiled.

Loops index with unsigned numbers: numba then drops its check for negative indices, and the loop can be vectorised.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

Compiler = Callable[[Callable[..., Any]], Any]

_OPTIONS = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# Keeps the written order of operations, where the last bit decides which grey level a voxel gets.
exact_kernel: Compiler = njit(**_OPTIONS)
# For a small function inside a kernel's loop, which can then still be vectorised.
inlined: Compiler = njit(forceinline=True, error_model="numpy")
# May reorder sums.
kernel: Compiler = njit(**_OPTIONS, fastmath={"reassoc", "contract", "nsz", "arcp"})
