"""Cubic B-spline interpolation of part of a 3D array, with the values that ITK gets from all of it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrad.features.lanes import LANES, load, store
from robustrad.features.lines import along, contiguous, weighted_sum
from robustrad.features.threads import in_threads, threads_for
from robustrad.kernel import exact_kernel, inlined
from robustrad.volume import Box, whole_box

# A voxel further away than this changes no bit of a coefficient.
REACH = 32

_POLE = math.sqrt(3.0) - 2.0
_HORIZON = 18
_CACHE_SIZED = 1 << 16


def coefficients(array: np.ndarray, box: Box | None = None) -> np.ndarray:
    """The spline's coefficients inside the box, or everywhere. The array's edges are mirrors."""
    box = box or whole_box(array.shape)

    def deconvolved(part: np.ndarray, *axes: int) -> np.ndarray:
        for axis in axes:
            part = along(axis, part, _deconvolve, box[axis].start, box[axis].stop, dtype=np.float64)
        return part

    def fill(slab: slice) -> None:
        in_planes[slab] = deconvolved(array[slab], 2, 1)

    # A few slices at a time stay in the processor's cache between the passes within them.
    in_planes, depth = np.empty((len(array), *array[box].shape[1:])), max(_CACHE_SIZED // array[0].size, 1)
    slabs = [slice(first, first + depth) for first in range(0, len(array), depth)]
    in_threads(fill, slabs, threads_for(array.size // 100))
    return deconvolved(in_planes, 0)


def support(positions: Sequence[np.ndarray], shape: tuple[int, ...]) -> Box:
    """The box of coefficients that the (z, y, x) positions draw on."""
    box = []
    for along_axis, size in zip(positions, shape, strict=True):
        first, last = math.floor(along_axis.min()) - 2, math.floor(along_axis.max()) + 4
        box.append(slice(max(min(first, size - 6), 0), min(max(last, 6), size)))
    return tuple(box)


def sample_grid(
    known: np.ndarray, positions: Sequence[np.ndarray], box: Box = (), shape: tuple[int, ...] = ()
) -> np.ndarray:
    """The values on the grid of z, y and x positions. ``known`` may cover just a ``box`` of an array of ``shape``."""
    box, shape = box or whole_box(known.shape), shape or known.shape
    sides = zip(positions, box, shape, strict=True)
    return interpolate(known, [_taps(at, side.start, side.stop, size) for at, side, size in sides])


def interpolate(array: np.ndarray, taps: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """A 3D array on another grid, from each axis's sources and weights."""
    # The axes that shrink go first, and the others then have less to do.
    for axis in sorted(range(3), key=lambda axis: len(taps[axis][0]) / array.shape[axis]):
        array = weighted_sum(axis, array, *taps[axis])
    return contiguous(array, np.float64)


def sample_points(
    known: np.ndarray, box: Box, shape: tuple[int, ...], positions: np.ndarray, planar: bool
) -> np.ndarray:
    """The values at single (z, y, x) points of a 3D or planar image, equal to ITK's in every bit."""
    z, y, x = (_taps(at, side.start, side.stop, size) for at, side, size in zip(positions, box, shape, strict=True))
    if planar:
        z[1][:] = (1, 0, 0, 0)
    return _sum_taps(np.ascontiguousarray(known), *z, *y, *x)


@inlined
def cubic_weights(part: float) -> tuple[float, float, float, float]:
    """The weights of the four coefficients around a position that lies ``part`` past the second, rounded as in ITK."""
    last = 1 / 6 * part * part * part
    first = 1 / 6 + 0.5 * part * (part - 1.0) - last
    third = part + first - 2.0 * last
    return first, 1.0 - first - third - last, third, last


@exact_kernel
def _taps(positions: np.ndarray, start: int, stop: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    sources = np.empty((len(positions), 4), np.int64)
    weights = np.empty((len(positions), 4))
    period = max(2 * size - 2, 1)
    for point in range(len(positions)):
        below = math.floor(np.float32(positions[point]))
        for tap, weight in enumerate(cubic_weights(positions[point] - below)):
            weights[point, tap] = weight
            source = below - 1 + tap
            if not 0 <= source < size:
                source = min(source % period, -source % period)
            sources[point, tap] = min(max(source, start), stop - 1) - start
    return sources, weights


@exact_kernel
def _sum_taps(
    known: np.ndarray,
    z: np.ndarray,
    of_z: np.ndarray,
    y: np.ndarray,
    of_y: np.ndarray,
    x: np.ndarray,
    of_x: np.ndarray,
) -> np.ndarray:
    values = np.empty(len(z))
    for point in range(len(z)):
        total = 0.0
        for tap in range(64):
            k, j, i = tap >> 4, tap >> 2 & 3, tap & 3
            total += of_x[point, i] * of_y[point, j] * of_z[point, k] * known[z[point, k], y[point, j], x[point, i]]
        values[point] = total
    return values


@exact_kernel
def _deconvolve(lines: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Unser's recursive filter, forwards and backwards; only start to stop is returned."""
    outer, size, inner = lines.shape
    result = np.empty((outer, stop - start, inner))
    work = np.empty((size, LANES))
    gain = (1.0 - _POLE) * (1.0 - 1.0 / _POLE)
    for block in range(outer):
        for line in range(0, inner, LANES):
            first, count = block * size * inner + line, inner - line
            value = load(lines, first, count)
            if size > 1:
                value = before = _start(lines, first, count, gain)
                for at in range(1, size):
                    store(work, (at - 1) * LANES, LANES, value)
                    value, before = gain * load(lines, first + at * inner, count) + _POLE * value, value
                value = _POLE / (_POLE * _POLE - 1.0) * (_POLE * before + value)
            for at in range(size - 1, start - 1, -1):
                if at < size - 1:
                    value = _POLE * (value - load(work, at * LANES, LANES))
                if at < stop:
                    store(result, (block * (stop - start) + at - start) * inner + line, count, value)
    return result


@exact_kernel
def _start(lines: np.ndarray, first: int, count: int, gain: float) -> Any:
    """The first value, with what the mirrored line before it contributes."""
    _, size, inner = lines.shape
    short = size <= _HORIZON
    value, direct, mirrored = gain * load(lines, first, count), _POLE, 0.0
    if short:
        mirrored = math.pow(_POLE, float(size - 1))
        value = value + mirrored * (gain * load(lines, first + (size - 1) * inner, count))
        mirrored *= mirrored * (1.0 / _POLE)
    for at in range(1, size - 1 if short else _HORIZON):
        value = value + (direct + mirrored) * (gain * load(lines, first + at * inner, count))
        direct *= _POLE
        mirrored *= 1.0 / _POLE
    return value / (1.0 - direct * direct) if short else value
