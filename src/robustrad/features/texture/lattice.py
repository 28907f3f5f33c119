"""A region as positions in a flat, padded array, where each neighbour is a fixed step away."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product

import numpy as np
from numba import uint64

from robustrad.features.lanes import LANES
from robustrad.kernel import kernel

_UNCHANGED = np.arange(1 << 16, dtype=np.uint16)
BLOCKS_AT_ONCE = 64
Blocks = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Voxels of a lattice, and the blocks of ``LANES`` places that hold any: where each block starts, the number of its
first voxel (and one more, for the end), and each voxel's place among ``BLOCKS_AT_ONCE`` blocks laid end to end."""


class Lattice:
    """The voxels of a 3D mask, in the order of ``array[mask]``. Neighbours lie at most ``reach`` voxels away.

    ``planes`` is as in a ``Region``.
    """

    def __init__(self, mask: np.ndarray, reach: int = 1, planes: Sequence[np.ndarray] | None = None) -> None:
        self.mask, self._reach, self._planes = mask, reach, planes
        self._depths: dict[int | None, np.ndarray] = {}
        depth, height, width = mask.shape
        # The padding after one row or slice is also the padding before the next.
        # A block's neighbours may lie a little further out than a voxel's.
        margin = reach + 1 + math.ceil(LANES / ((height + reach) * (width + reach)))
        padded = np.zeros((depth + 2 * margin, height + reach, width + reach), bool)
        padded[margin:-margin, :height, :width] = mask
        self._inside = padded.ravel()
        self._strides = np.array(padded.strides)
        self.voxels = np.flatnonzero(padded).astype(np.uint32)

    @cached_property
    def blocks(self) -> Blocks:
        return blocks_of(self.voxels)

    def spread(self, numbers: np.ndarray, renumbered: np.ndarray = _UNCHANGED) -> np.ndarray:
        """The flat array with one number, from 1 up, at each voxel, and 0 elsewhere. ``renumbered`` maps them."""
        return _spread(numbers.astype(np.uint16, copy=False), renumbered, self.voxels, len(self._inside))

    def steps(self, directions: np.ndarray) -> np.ndarray:
        return directions @ self._strides

    def depths(self, outer: np.ndarray, across: int | None) -> np.ndarray:
        """The flat array of the steps through faces that lead out of ``outer``, a mask in the same box.

        With ``across``, steps stay within a slice. A lattice has one outer mask, so the result is kept.
        """
        if across not in self._depths:
            voxels = self.voxels if np.array_equal(outer, self.mask) else Lattice(outer, self._reach).voxels
            steps = np.array([step for axis, step in enumerate(self._strides) if axis != across])
            self._depths[across] = _depths(voxels, steps, len(self._inside))
        return self._depths[across]

    def has_lines(self, directions: np.ndarray) -> np.ndarray:
        """For each direction, whether any line meets two voxels, touching or not."""
        found = _any_touch(self._inside, self.voxels, self.steps(directions))
        for number in np.flatnonzero(~found):
            points, direction = np.argwhere(self.mask), directions[number]
            if self._planes:
                points = np.column_stack([kept[index] for kept, index in zip(self._planes, points.T, strict=True)])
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
def blocks_of(voxels: np.ndarray) -> Blocks:
    starts, firsts = np.empty(len(voxels), np.uint32), np.empty(len(voxels) + 1, np.uint32)
    slots, count, last = np.empty(len(voxels), np.uint16), uint64(0), uint64(1)
    firsts[0] = 0
    for number in range(uint64(len(voxels))):
        lane = uint64(voxels[number]) % uint64(LANES)
        start = uint64(voxels[number]) - lane
        count, last = count + uint64(start != last), start
        starts[count - uint64(1)], firsts[count] = start, number + uint64(1)
        slots[number] = (count - uint64(1)) % uint64(BLOCKS_AT_ONCE) * uint64(LANES) + lane
    return voxels, starts[:count], firsts, slots


@kernel
def _spread(numbers: np.ndarray, renumbered: np.ndarray, voxels: np.ndarray, size: int) -> np.ndarray:
    flat = np.zeros(size, np.uint16)
    for number in range(uint64(len(voxels))):
        flat[voxels[number]] = renumbered[numbers[number]]
    return flat


@kernel
def _depths(voxels: np.ndarray, steps: np.ndarray, size: int) -> np.ndarray:
    """City-block distances are exact after one sweep forwards and one backwards."""
    depths = np.zeros(size, np.uint16)
    first, second, third = uint64(steps[0]), uint64(steps[1]), uint64(steps[-1])
    for number in range(uint64(len(voxels))):
        at = uint64(voxels[number])
        depths[at] = min(depths[at - first], depths[at - second], depths[at - third]) + 1
    for back in range(len(voxels) - 1, -1, -1):
        at = uint64(voxels[uint64(back)])
        depths[at] = min(depths[at] - 1, min(depths[at + first], depths[at + second], depths[at + third])) + 1
    return depths


@kernel
def _any_touch(inside: np.ndarray, voxels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    found = np.zeros(len(steps), np.bool_)
    for number in range(len(steps)):
        for voxel in voxels:
            if inside[voxel + steps[number]]:
                found[number] = True
                break
    return found
