"""Exact sums over all pairs of voxels, weighted by inverse distance, without visiting the pairs.

The weights depend only on the offset between two voxels, and not on its signs. In a basis of cosines and sines about
the box's middle they are therefore diagonal, and a sum over pairs becomes a sum over frequencies. Cosines see only the
part of a line that is symmetric about its middle, and sines the rest, which halves the work along each axis. At the
sizes of lesions, products with these bases are quicker than FFTs, and need an eighth of their memory.
"""

from functools import lru_cache
from itertools import product

import numpy as np
from numba import uint64

from robustrad.kernel import kernel

_AT_ONCE = 1 << 15  # frequencies, so that their coefficients stay in the processor's cache


def inverse_distance_sums(values: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The sums of w, of w * x * y and of w * x * x over the ordered pairs (x, y) of the mask's values.

    w is one over their distance. The values are a 3D array that is 0 outside the mask.
    """
    depth, height, width = mask.shape
    gains = _gains(mask.shape, spacing).reshape(depth, -1)
    parts = _mirror_parts(values, np.ascontiguousarray(mask))
    sums, columns = np.zeros(3), max(_AT_ONCE // depth, 256)
    for (z, y, x), part in zip(product(range(2), repeat=3), parts, strict=True):
        rows = (part.reshape(-1, part.shape[3]) @ _bases(width)[x].T).reshape(-1, part.shape[2], width)
        planes = (_bases(height)[y] @ rows).reshape(3, part.shape[1], -1)
        for start in range(0, height * width, columns):
            _add_products(_bases(depth)[z] @ planes[:, :, start : start + columns], gains, start, sums)
    return sums


@lru_cache(maxsize=64)
def _bases(size: int) -> np.ndarray:
    """The cosines and the sines of each frequency, at the first half of a line's voxels. The period is 2 * size."""
    angles = np.outer(_frequencies(size), np.arange((size + 1) // 2) - (size - 1) / 2)
    return np.array([np.cos(angles), np.sin(angles)])


def _frequencies(size: int) -> np.ndarray:
    return (np.arange(size) + 0.5) * (np.pi / size)


@lru_cache(maxsize=64)
def _cosine_transform(size: int) -> np.ndarray:
    """Takes a function of the offsets from 0 to size - 1 to the weights of the cosines that add up to it."""
    offsets = np.arange(size)
    return np.cos(np.outer(_frequencies(size), offsets)) * np.where(offsets, 2 / size, 1 / size)


def _gains(shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    z, y, x = ((np.arange(size) * step) ** 2 for size, step in zip(shape, spacing, strict=True))
    distances = np.sqrt(np.add.outer(np.add.outer(z, y), x))
    distances[0, 0, 0] = np.inf  # A voxel is no pair with itself.
    across, down, along = map(_cosine_transform, shape)
    planes = down @ (np.reciprocal(distances, out=distances).reshape(-1, shape[2]) @ along.T).reshape(shape)
    return across @ planes.reshape(shape[0], -1)


@kernel
def _mirror_parts(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The mask, the values and their squares, each as eight parts that are even or odd along z, y and x."""
    depth, height, width = mask.shape
    parts = np.zeros((8, 3, (depth + 1) // 2, (height + 1) // 2, (width + 1) // 2))
    half, line = uint64(parts.shape[4]), np.empty((3, width))
    for z in range(depth):
        for y in range(height):
            near_z, near_y = min(z, depth - 1 - z), min(y, height - 1 - y)
            for x in range(uint64(width)):
                line[0, x], line[1, x], line[2, x] = mask[z, y, x], values[z, y, x], values[z, y, x] ** 2
            if width % 2:  # The middle voxel is its own mirror image, and is taken twice below.
                for kind in range(3):
                    line[kind, width // 2] /= 2
            for odd in range(4):
                sign = 1.0 - 2.0 * ((odd // 2 * (z > near_z) + odd % 2 * (y > near_y)) % 2)
                for kind in range(3):
                    for x in range(half):
                        first, last = sign * line[kind, x], sign * line[kind, uint64(width - 1) - x]
                        parts[2 * odd, kind, near_z, near_y, x] += first + last
                        parts[2 * odd + 1, kind, near_z, near_y, x] += first - last
    return parts


@kernel
def _add_products(coefficients: np.ndarray, gains: np.ndarray, start: int, sums: np.ndarray) -> None:
    weight = products = squares = 0.0
    for row in range(uint64(coefficients.shape[1])):
        for at in range(uint64(coefficients.shape[2])):
            gain, of_mask = gains[row, uint64(start) + at], coefficients[0, row, at]
            weight += gain * of_mask * of_mask
            products += gain * coefficients[1, row, at] ** 2
            squares += gain * of_mask * coefficients[2, row, at]
    sums[0] += weight
    sums[1] += products
    sums[2] += squares
