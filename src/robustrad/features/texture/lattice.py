"""A region as positions in a flat, padded array, where each neighbour is a fixed step away."""

from functools import cache
from itertools import product

import numpy as np
from numba import uint64

from robustrad.kernel import kernel


class Lattice:
    """The voxels of a 3D mask, in the order of ``array[mask]``. Neighbours lie at most ``reach`` voxels away."""

    def __init__(self, mask: np.ndarray, reach: int = 1) -> None:
        self.mask = mask
        depth, height, width = mask.shape
        # The padding after one row or slice is also the padding before the next.
        padded = np.zeros((depth + 2 * reach + 2, height + reach, width + reach), bool)
        padded[reach + 1 : -reach - 1, :height, :width] = mask
        self._inside = padded.ravel()
        self._strides = np.array(padded.strides)
        self.voxels = np.flatnonzero(padded).astype(np.uint32)

    def spread(self, numbers: np.ndarray) -> np.ndarray:
        """The flat array with one number, from 1 up, at each voxel, and 0 elsewhere."""
        return _spread(numbers.astype(np.uint16, copy=False), self.voxels, len(self._inside))

    def steps(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self._strides

    def has_lines(self, directions: np.ndarray) -> np.ndarray:
        """For each direction, whether any line meets two voxels, touching or not."""
        found = _any_touch(self._inside, self.voxels, self.steps(directions))
        for number in np.flatnonzero(~found):
            points, direction = np.argwhere(self.mask), directions[number]
            feet = points - points[:, np.flatnonzero(direction)[:1]] * direction
            found[number] = len(set(map(tuple, feet.tolist()))) < len(points)
        return found


@cache
def directions(distances: tuple[int, ...] = (1,), across: int | None = None) -> np.ndarray:
    """The (z, y, x) steps to neighbours at these chessboard distances, one of each opposite pair.

    With ``across``, only those that stay within a slice across that axis.
    """
    span = range(-max(distances), max(distances) + 1)
    return np.array(
        [
            step
            for step in product(span, repeat=3)
            if step > (0, 0, 0) and max(map(abs, step)) in distances and (across is None or not step[across])
        ]
    )


@kernel
def _spread(numbers: np.ndarray, voxels: np.ndarray, size: int) -> np.ndarray:
    flat = np.zeros(size, np.uint16)
    for number in range(uint64(len(voxels))):
        flat[voxels[number]] = numbers[number]
    return flat


@kernel
def _any_touch(inside: np.ndarray, voxels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = np.zeros(len(steps), np.bool_)
    for number in range(len(steps)):
        for voxel in voxels:
            if inside[voxel + steps[number]]:
                found[number] = True
                break
    return found
