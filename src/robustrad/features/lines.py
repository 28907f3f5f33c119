"""Filtering a 3D array along one axis, many lines at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from robustrad.features.lanes import LANES, TILE, load, store, transpose_tile
from robustrad.kernel import exact_kernel


def along(
    axis: int, array: np.ndarray, work: Callable[..., np.ndarray], *arguments: Any, dtype: DTypeLike
) -> np.ndarray:
    """Apply ``work`` to the array laid out as (outer, axis, inner), so that its loops run over neighbouring lines.

    The result may be a transposed view, which the next pass then uses without a copy.
    """
    swapped = axis == 2 or (axis == 0 and array.strides[1] < array.strides[2])
    lines = contiguous(array.swapaxes(1, 2) if swapped else array, dtype)
    if axis == 0:
        result = work(lines.reshape(1, len(lines), -1), *arguments).reshape(-1, *lines.shape[1:])
    else:
        result = work(lines, *arguments)
    return result.swapaxes(1, 2) if swapped else result


def contiguous(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """As ``np.ascontiguousarray`` for a float type, and quicker where the last two axes have to change places."""
    if array.strides[1] >= array.strides[2] or min(array.shape[1:]) < TILE:
        return np.ascontiguousarray(array, dtype)
    return _transposed(np.ascontiguousarray(array.swapaxes(1, 2), dtype))


@exact_kernel
def _transposed(array: np.ndarray) -> np.ndarray:
    depth, height, width = array.shape
    result = np.empty((depth, width, height), array.dtype)
    for plane in range(0, array.size, height * width):
        for row in range(0, height, TILE):
            for column in range(0, width, TILE):
                # The last tiles overlap their neighbours.
                y, x = min(row, height - TILE), min(column, width - TILE)
                transpose_tile(array, plane + y * width + x, width, result, plane + x * height + y, height)
    return result


def weighted_sum(axis: int, array: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Position i along the axis becomes the sum of ``weights[i, k] * array[sources[i, k]]``, taken in order of k."""
    return along(axis, array, _weighted_sum, sources, weights, dtype=weights.dtype)


@exact_kernel
def _weighted_sum(lines: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    outer, size, inner = lines.shape
    result = np.empty((outer, len(sources), inner), lines.dtype)
    for block in range(outer):
        for position in range(len(sources)):
            for line in range(0, inner, LANES):
                first, count = block * size * inner + line, inner - line
                total = weights[position, 0] * load(lines, first + sources[position, 0] * inner, count)
                for tap in range(1, sources.shape[1]):
                    total = total + weights[position, tap] * load(lines, first + sources[position, tap] * inner, count)
                store(result, (block * len(sources) + position) * inner + line, count, total)
    return result
