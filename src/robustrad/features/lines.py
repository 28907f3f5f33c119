"""Filtering a 3D array along one axis, many lines at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import DTypeLike

from robustrad.features.kernel import exact_kernel


def along(
    axis: int, array: np.ndarray, work: Callable[..., np.ndarray], *arguments: Any, dtype: DTypeLike
) -> np.ndarray:
    """Apply ``work`` to the array laid out as (outer, axis, inner), so that its loops run over neighbouring lines.

    The result may be a transposed view, which the next pass then uses without a copy.
    """
    swapped = axis == 2 or (axis == 0 and array.strides[1] < array.strides[2])
    lines = np.ascontiguousarray(array.swapaxes(1, 2) if swapped else array, dtype)
    if axis == 0:
        result = work(lines.reshape(1, len(lines), -1), *arguments).reshape(-1, *lines.shape[1:])
    else:
        result = work(lines, *arguments)
    return result.swapaxes(1, 2) if swapped else result


def weighted_sum(axis: int, array: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Position i along the axis becomes the sum of ``weights[i, k] * array[sources[i, k]]``, taken in order of k."""
    return along(axis, array, _weighted_sum, sources, weights, dtype=weights.dtype)


@exact_kernel
def _weighted_sum(lines: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    outer, _, inner = lines.shape
    result = np.empty((outer, len(sources), inner), lines.dtype)
    for block in range(uint64(outer)):
        for position in range(uint64(len(sources))):
            for line in range(uint64(inner)):
                result[block, position, line] = 0
            # Wavelets and cubic splines have an even number of taps.
            for tap in range(0, sources.shape[1], 2):
                first, second = uint64(sources[position, tap]), uint64(sources[position, tap + 1])
                of_first, of_second = weights[position, tap], weights[position, tap + 1]
                for line in range(uint64(inner)):
                    total = result[block, position, line] + of_first * lines[block, first, line]
                    result[block, position, line] = total + of_second * lines[block, second, line]
    return result
