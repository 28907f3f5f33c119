"""Filtering a 3D array along one axis, many lines at a time."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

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


class Taps(NamedTuple):
    """A kernel of odd length, without its zeros."""

    reach: int
    offsets: np.ndarray
    weights: np.ndarray
    parity: float  # 1 or -1 if each tap after the first also stands for its mirror image, with that sign; else 0

    @classmethod
    def of(cls, kernel: ArrayLike) -> Self:
        """The taps in the order in which SciPy's ``convolve1d`` adds them up, so that the last bit is the same."""
        weights = np.array(kernel, float)[::-1]
        reach, rounding = len(weights) // 2, np.finfo(float).eps
        parities = (sign for sign in (1, -1) if (abs(weights - sign * weights[::-1])[:reach] <= rounding).all())
        parity = next(parities, 0)
        first = reach if parity else 2 * reach
        offsets = np.append(first, np.flatnonzero(weights[:first]))
        return cls(reach, offsets, weights[offsets], float(parity))


def convolve(array: np.ndarray, axis: int, taps: Taps) -> np.ndarray:
    """Convolve along one axis, which loses the kernel's reach at both ends."""
    before, after = array.shape[:axis], array.shape[axis + 1 :]
    lines = np.ascontiguousarray(array, float).reshape(math.prod(before), array.shape[axis], -1)
    return _convolve(lines, *taps).reshape(*before, -1, *after)


@exact_kernel
def _convolve(lines: np.ndarray, reach: int, offsets: np.ndarray, weights: np.ndarray, parity: float) -> np.ndarray:
    outer, size, inner = lines.shape
    result = np.empty((outer, size - 2 * reach, inner))
    run = (size - 2 * reach) * inner
    for block in range(outer):
        for at in range(0, run, LANES):
            first, count = block * size * inner + at, run - at
            total = weights[0] * load(lines, first + offsets[0] * inner, count)
            for tap in range(1, len(offsets)):
                values = load(lines, first + offsets[tap] * inner, count)
                if parity:
                    values = values + parity * load(lines, first + (2 * reach - offsets[tap]) * inner, count)
                total = total + weights[tap] * values
            store(result, block * run + at, count, total)
    return result
