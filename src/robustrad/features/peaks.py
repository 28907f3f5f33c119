"""The mean intensity in a sphere of 1 ml around each voxel of a region."""

import math
from functools import lru_cache

import numpy as np

from robustrad.features.lanes import LANES, load, store
from robustrad.kernel import exact_kernel
from robustrad.volume import Box, grow, within

RADIUS_MM = 10 * (3 / (4 * math.pi)) ** (1 / 3)


def sphere_reach(spacing: tuple[float, ...]) -> tuple[int, ...]:
    """How many voxels the sphere reaches from its centre along each axis."""
    return tuple(int(RADIUS_MM / size) for size in spacing)


def sphere_means(array: np.ndarray, box: Box, mask: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """One mean for each voxel of the mask, which covers the box. Where the array ends, so does the sphere."""
    reach, chords = sphere_reach(spacing), _chords(spacing)
    seen = grow(box, reach, array.shape)
    whole = tuple(slice(side.start - extra, side.stop + extra) for side, extra in zip(box, reach, strict=True))
    mask = np.ascontiguousarray(mask)

    def sums(values: np.ndarray | float) -> np.ndarray:
        block = np.zeros([side.stop - side.start for side in whole])
        block[within(seen, whole)] = values
        return _sphere_sums(block, mask, chords)

    return sums(array[seen]) / ((chords[:, 3] - chords[:, 2]).sum() if seen == whole else sums(1.0))


@lru_cache(maxsize=16)
def _chords(spacing: tuple[float, ...]) -> np.ndarray:
    """The sphere's rows as z, y, first x and the x after the last, counted from the corner of its box."""
    reach = sphere_reach(spacing)
    z, y, x = ((np.arange(-far, far + 1) * size) ** 2 for far, size in zip(reach, spacing, strict=True))
    lengths = (np.add.outer(np.add.outer(z, y), x) <= RADIUS_MM**2).sum(axis=2)
    rows = np.nonzero(lengths)
    first = reach[2] - lengths[rows] // 2
    return np.column_stack([*rows, first, first + lengths[rows]])


@exact_kernel
def _sphere_sums(block: np.ndarray, mask: np.ndarray, chords: np.ndarray) -> np.ndarray:
    """A chord's sum is the difference between two running sums along its row."""
    depth, height, width = block.shape
    running = np.empty((depth, height, width + 1))
    for z in range(depth):
        for y in range(height):
            running[z, y, 0] = total = 0.0
            for x in range(np.uint64(width)):
                total += block[z, y, x]
                running[z, y, x + np.uint64(1)] = total
    ends = np.empty((len(chords), 2), np.int64)
    for chord in range(len(chords)):
        for end in range(2):
            ends[chord, end] = (chords[chord, 0] * height + chords[chord, 1]) * (width + 1) + chords[chord, 2 + end]
    sums, line, found = np.empty(mask.size), np.zeros(LANES), 0
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            x = 0
            while x < mask.shape[2]:
                if not mask[z, y, x]:
                    x += 1
                    continue
                corner, count = (z * height + y) * (width + 1) + x, min(mask.shape[2] - x, LANES)
                totals = load(line, 0, 0)
                for chord in range(len(ends)):
                    before = load(running, corner + ends[chord, 0], count)
                    totals = totals + (load(running, corner + ends[chord, 1], count) - before)
                store(line, 0, LANES, totals)
                for lane in range(count):
                    sums[found] = line[lane]
                    found += mask[z, y, x + lane]
                    if found == len(sums):
                        return sums
                x += count
    return sums[:found]
