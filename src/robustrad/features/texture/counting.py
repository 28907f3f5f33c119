"""Counting pairs, runs and neighbourhoods. ``labels`` is a lattice's flat array of the numbers 1 to ``count``."""

import numpy as np
from numba import int16, int32, uint64

from robustrad.kernel import kernel

_STRETCH = 1024


@kernel
def pairs_and_runs(
    labels: np.ndarray, voxels: np.ndarray, steps: np.ndarray, count: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the co-occurrences as (from, to) and the runs as (label, length - 1).

    One count serves both: going backwards, a voxel either continues a run, or meets another label.
    """
    pairs = np.empty((len(steps), count, count), np.int32)
    runs = np.empty((len(steps), count, longest), np.int32)
    width = uint64(count + longest + 2)
    table = np.empty((count + 1) * (count + longest + 2), np.int32)
    lengths = np.empty(len(labels), np.uint16)
    for direction in range(len(steps)):
        table[:] = 0
        step = uint64(steps[direction])
        for number in range(len(voxels) - 1, -1, -1):
            at = uint64(voxels[uint64(number)])
            here, next_ = uint64(labels[at]), uint64(labels[at + step])
            same = uint64(0) - uint64(here == next_)
            length = (uint64(lengths[at + step]) & same) + uint64(1)
            lengths[at] = length
            table[here * width + next_ + ((uint64(count) + length - next_) & same)] += 1
        for label in range(uint64(count)):
            row = (label + uint64(1)) * width
            reaching = table[row]
            for other in range(uint64(count)):
                pairs[direction, label, other] = table[row + other + uint64(1)]
                reaching += table[row + other + uint64(1)]
            continued = 0
            for length_index in range(uint64(longest)):
                longer = table[row + uint64(count + 2) + length_index]
                runs[direction, label, length_index] = reaching - longer
                reaching = longer
                continued += longer
            pairs[direction, label, label] = continued
    return pairs, runs


@kernel
def neighbourhoods(
    labels: np.ndarray, levels: np.ndarray, voxels: np.ndarray, steps: np.ndarray, count: int, tolerance: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels by (label, neighbours within the tolerance); and for each label, its summed distance from its neighbours'
    mean, and its voxels that have any neighbour.

    ``levels`` is the flat array of grey levels, which unlike labels may have gaps.
    """
    dependence, deviation = np.zeros((count, 2 * len(steps) + 1), np.int32), np.zeros(count)
    connected = np.zeros(count)
    alike, present = np.empty(_STRETCH, np.int16), np.empty(_STRETCH, np.int16)
    totals = np.empty(_STRETCH, np.int32)
    near = int16(min(tolerance, 32767))
    number, last = uint64(0), uint64(voxels[-1])
    while number < uint64(len(voxels)):
        # A stretch of the flat array is worked on whole, padding included, since that can be vectorised.
        start = uint64(voxels[number])
        size = min(uint64(_STRETCH), last - start + uint64(1))
        for at in range(size):
            alike[at] = present[at] = totals[at] = 0
        for step in steps:
            behind, ahead = start - uint64(step), start + uint64(step)
            for at in range(size):
                here, one, other = int16(levels[start + at]), int16(levels[behind + at]), int16(levels[ahead + at])
                alike[at] += (one != 0) & (int16(max(one, here) - min(one, here)) <= near)
                alike[at] += (other != 0) & (int16(max(other, here) - min(other, here)) <= near)
                present[at] += int16(one != 0) + int16(other != 0)
                totals[at] += int32(one) + int32(other)
        while number < uint64(len(voxels)) and voxels[number] < start + size:
            voxel = uint64(voxels[number])
            at, label = voxel - start, uint64(labels[voxel]) - uint64(1)
            dependence[label, uint64(alike[at])] += 1
            deviation[label] += abs(int32(levels[voxel]) * present[at] - totals[at]) / max(present[at], 1)
            connected[label] += present[at] > 0
            number += uint64(1)
    return dependence, deviation, connected
