"""Exact sums over all pairs of voxels, weighted by inverse distance, without visiting the pairs.

The weights depend only on the offset between two voxels, and not on its signs. In a basis of cosines and sines about
the box's middle they are therefore diagonal. That basis is used along y and x, which leaves pairs of slices. Cosines
see only the part of a line that is even about its middle, and sines the odd part, which halves the work on each axis.
At the sizes of lesions this is quicker than padded FFTs, and needs far less memory.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from numba import uint64

from robustrad.features.lanes import LANES, load, store
from robustrad.kernel import kernel

_LINE = 8  # The numbers in a line of the cache.
_ROWS = 12  # The frequencies along y that share one pass over the voxels.


def inverse_distance_sums(values: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The sums of w, of w * x * y and of w * x * x over the ordered pairs (x, y) of the mask's values.

    w is one over their distance. The values are a 3D array that is 0 outside the mask.
    """
    depth, height, width = mask.shape
    gains, mask, sums = _gains(mask.shape, spacing), np.ascontiguousarray(mask), np.zeros((3, LANES))
    part = np.empty(((depth + 1) // 2, (height + 1) // 2, 3 * ((width + 1) // 2)))
    down, along = _bases(height)[0], _widened(_bases(width)[0].swapaxes(1, 2))
    lines, spectra = np.empty(_ROWS * part[:, 0].size), _aligned(3 * len(part) * _padded(width))
    for odd_z, odd_y, odd_x in product(range(2), repeat=3):
        _fold(values, mask, 1 - 2 * odd_z, 1 - 2 * odd_y, 1 - 2 * odd_x, part)
        _add_sums(part, down[odd_y], along[odd_x], 1.0 - 2 * odd_z, gains, lines, spectra, sums)
    return sums.sum(axis=1)


def _gains(shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    """The weights by frequency along y, offset along z, and frequency along x."""
    depth, height, width = shape
    z, y, x = ((np.arange(size) * step) ** 2 for size, step in zip(shape, spacing, strict=True))
    distances = np.add.outer(np.add.outer(y, z), x)
    distances[0, 0, 0] = np.inf  # A voxel is no pair with itself.
    weights = np.reciprocal(np.sqrt(distances, out=distances), out=distances).reshape(height, -1)
    halfway, gains = np.empty(weights.size), _aligned(height * depth * _padded(width))
    _multiply(_bases(height)[1], weights, halfway, depth * width)
    _multiply(halfway.reshape(-1, width), _widened(_bases(width)[1].T), gains, _padded(width))
    return gains.reshape(height, depth, -1)


def _padded(width: int) -> int:
    return width + -width % _LINE


def _widened(array: np.ndarray) -> np.ndarray:
    """With zeros after each row, up to whole cache lines."""
    wide = np.zeros((*array.shape[:-1], _padded(array.shape[-1])))
    wide[..., : array.shape[-1]] = array
    return wide


def _aligned(size: int) -> np.ndarray:
    """An empty array that starts on a cache line. Lanes that straddle two take twice as long to load."""
    room = np.empty(size + _LINE)
    return room[-(room.ctypes.data // room.itemsize) % _LINE :][:size]


@lru_cache(maxsize=64)
def _bases(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frequency's cosine and sine at the first half of a line's voxels, and the matrix that takes a function of
    the offsets from 0 to size - 1 to the weights of the cosines that add up to it."""
    frequencies, offsets = (np.arange(size) + 0.5) * (np.pi / size), np.arange(size)
    angles = np.outer(frequencies, offsets[: (size + 1) // 2] - (size - 1) / 2)
    transform = np.cos(np.outer(frequencies, offsets)) * np.where(offsets, 2 / size, 1 / size)
    return np.array([np.cos(angles), np.sin(angles)]), transform


@kernel
def _fold(values: np.ndarray, mask: np.ndarray, z_sign: int, y_sign: int, x_sign: int, part: np.ndarray) -> None:
    """Adds the far half of each axis to the near one, with its sign: of the mask, the values and their squares.

    These three lie one after the other in each row of ``part``.
    """
    depth, height, width = mask.shape
    half, last = uint64(part.shape[2] // 3), uint64(width - 1)
    part.fill(0.0)
    for z in range(depth):
        for y in range(height):
            near_z, near_y = min(z, depth - 1 - z), min(y, height - 1 - y)
            sign = (z_sign if z > near_z else 1.0) * (y_sign if y > near_y else 1.0)
            for x in range(half):
                far = x_sign * sign * (x + x < last)  # A middle voxel is its own mirror image.
                first, second = values[z, y, x], values[z, y, last - x]
                part[near_z, near_y, x] += sign * mask[z, y, x] + far * mask[z, y, last - x]
                part[near_z, near_y, half + x] += sign * first + far * second
                part[near_z, near_y, half + half + x] += sign * first * first + far * second * second


@kernel
def _add_sums(
    part: np.ndarray,
    down: np.ndarray,
    along: np.ndarray,
    z_sign: float,
    gains: np.ndarray,
    lines: np.ndarray,
    spectra: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds one folded part's share of the three sums, each spread over the lanes."""
    (height, _, width), (planes, _, length) = gains.shape, part.shape
    by_row = lines.reshape(_ROWS, 3 * planes, length // 3)
    for first in range(0, height, _ROWS):
        waves = down[first : first + _ROWS]
        for z in range(planes):
            _multiply(waves, part[z], lines[z * length :], planes * length)
        for row in range(len(waves)):
            _multiply(by_row[row], along, spectra, width)
            _add_pairs_of_slices(spectra, gains[first + row], z_sign, sums)


@kernel
def _add_pairs_of_slices(spectra: np.ndarray, gains: np.ndarray, sign: float, sums: np.ndarray) -> None:
    """A folded slice meets another at their own offset, and with the parity's ``sign`` at its mirror image's."""
    depth, width = gains.shape
    weight, products, squares = load(sums, 0, LANES), load(sums, LANES, LANES), load(sums, 2 * LANES, LANES)
    for x in range(0, width, LANES):
        count = width - x
        for one in range((depth + 1) // 2):
            at = 3 * one * width + x
            mask, value = load(spectra, at, count), load(spectra, at + width, count)
            square = load(spectra, at + 2 * width, count)
            gain = 0.5 * (load(gains, x, count) + sign * load(gains, (depth - 1 - 2 * one) * width + x, count))
            masks, values, squared = gain * mask, gain * value, gain * square
            for other in range(one):
                near, far, at = (one - other) * width + x, (depth - 1 - one - other) * width + x, 3 * other * width + x
                gain = load(gains, near, count) + sign * load(gains, far, count)
                masks = masks + gain * load(spectra, at, count)
                values = values + gain * load(spectra, at + width, count)
                squared = squared + gain * load(spectra, at + 2 * width, count)
            weight, products = weight + mask * masks, products + value * values
            squares = squares + 0.5 * (mask * squared + square * masks)
    store(sums, 0, LANES, weight)
    store(sums, LANES, LANES, products)
    store(sums, 2 * LANES, LANES, squares)


@kernel
def _multiply(left: np.ndarray, right: np.ndarray, result: np.ndarray, stride: int) -> None:
    """A matrix product, into rows ``stride`` apart. BLAS's last bits would depend on the number of its threads."""
    last, (inner, width) = len(left) - 1, right.shape
    for x in range(0, width, LANES):
        count = width - x
        for a in range(0, len(left), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            first = second = third = fourth = load(right, 0, 0)
            for k in range(uint64(inner)):
                column = load(right, np.int64(k) * width + x, count)
                first, second = first + left[uint64(a), k] * column, second + left[uint64(b), k] * column
                third, fourth = third + left[uint64(c), k] * column, fourth + left[uint64(d), k] * column
            store(result, a * stride + x, count, first)
            store(result, b * stride + x, count, second)
            store(result, c * stride + x, count, third)
            store(result, d * stride + x, count, fourth)
