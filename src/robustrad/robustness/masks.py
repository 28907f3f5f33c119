"""Erosion, dilation and translation of a mask whose first axis runs through its slices."""

import numpy as np

from robustrad.kernel import exact_kernel
from robustrad.volume import bounding_box, grow


def resize(mask: np.ndarray, change: float, random: np.random.Generator) -> np.ndarray:
    """Each slice eroded or dilated to exactly ``1 + change`` times its area, as far as the image has room."""
    box = bounding_box(mask)
    areas = np.count_nonzero(mask[box], axis=(1, 2))
    # 1.15 is not exact in binary, and half a pixel must still round up.
    targets = np.maximum(np.floor(areas * (1 + change) + 0.5 + 1e-9).astype(int), areas > 0)
    box = grow(box, (0, *[dilation_reach(areas.max(), change, min(mask.shape[1:]))] * 2), mask.shape)
    result = np.zeros(mask.shape, bool)
    flips = targets - areas
    result[box] = _flip_nearest(np.ascontiguousarray(mask[box]), flips, random.random(np.abs(flips).sum()))
    return result


def dilation_reach(area: float, change: float, narrowest: float) -> int:
    """The most pixels by which a slice can grow in one direction.

    A step gains the fewest pixels when the lesion fills a corner, or the whole width of a narrow image.
    """
    return int(max(change, 0) * area / min(np.sqrt(2 * area), narrowest)) + 2


def translate(mask: np.ndarray, axis: int, share: float) -> np.ndarray:
    """The mask moved by a signed share of its extent, one voxel at least. Voxels that leave the image are lost."""
    box = list(bounding_box(mask))
    start, stop = box[axis].start, box[axis].stop
    step = int(np.sign(share)) * max(int(abs(share) * (stop - start) + 0.5 + 1e-9), 1)
    first, end = (min(max(edge + step, 0), mask.shape[axis]) for edge in (start, stop))
    result = np.zeros(mask.shape, bool)
    if first < end:
        target = box.copy()
        box[axis], target[axis] = slice(first - step, end - step), slice(first, end)
        result[tuple(target)] = mask[tuple(box)]
    return result


@exact_kernel
def _flip_nearest(mask: np.ndarray, flips: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Add or remove so many pixels in each slice: whole rings of the 4-neighbour cross, then part of the next."""
    slices, height, width = mask.shape
    result = mask.copy()
    far = height + width + 1
    steps = np.empty((height + 2, width + 2), np.int32)
    ring_sizes, ring = np.empty(far + 1, np.int64), np.empty(height * width, np.int64)
    drawn = 0
    for z in range(slices):
        if flips[z] == 0:
            continue
        adding, wanted = flips[z] > 0, abs(flips[z])
        # A pixel's city-block distance to the other class is the number of the step that would flip it.
        steps.fill(far if adding else 0)
        for y in range(height):
            for x in range(width):
                nearest = min(steps[y, x + 1] + 1, steps[y + 1, x] + 1, far)
                steps[y + 1, x + 1] = 0 if mask[z, y, x] == adding else nearest
        ring_sizes.fill(0)
        for y in range(height, 0, -1):
            for x in range(width, 0, -1):
                steps[y, x] = min(steps[y, x], steps[y + 1, x] + 1, steps[y, x + 1] + 1)
                ring_sizes[steps[y, x]] += 1
        last = 1
        while last < far and ring_sizes[last] <= wanted:
            wanted -= ring_sizes[last]
            last += 1
        size = 0
        for y in range(height):
            for x in range(width):
                if steps[y + 1, x + 1] < last:
                    result[z, y, x] = adding
                elif steps[y + 1, x + 1] == last:
                    ring[size] = y * width + x
                    size += 1
        for _ in range(min(wanted, size)):
            pick = int(uniforms[drawn] * size)
            result[z, ring[pick] // width, ring[pick] % width] = adding
            size -= 1
            ring[pick] = ring[size]
            drawn += 1
    return result
