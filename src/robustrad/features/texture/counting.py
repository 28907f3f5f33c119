"""Counting pairs, runs and neighbourhoods. ``labels`` is a lattice's flat array of the numbers 1 to ``count``.

Each count has two steps. Whole blocks of voxels work out together which cell each belongs to, and then the region's
own voxels are counted one by one.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from robustrad.features.lanes import LANES, store, whole_numbers
from robustrad.features.texture.lattice import BLOCKS_AT_ONCE, Blocks
from robustrad.kernel import bare_kernel, inlined, kernel


@kernel
def pairs_and_runs(
    labels: np.ndarray, blocks: Blocks, steps: np.ndarray, count: int, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each step, the co-occurrences as (from, to) and the runs as (label, length - 1).

    One count serves both: going backwards, a voxel either continues a run, or meets another label.
    """
    pairs = np.empty((len(steps), count, count), np.int32)
    runs = np.empty((len(steps), count, longest), np.int32)
    width = count + longest + 2
    table, lengths = np.empty((count + 1) * width, np.int32), np.empty(len(labels), np.uint16)
    (voxels, starts, firsts, slots), cells = blocks, np.empty(BLOCKS_AT_ONCE * LANES, np.uint32)
    for direction in range(len(steps)):
        table[:] = 0
        step, last = steps[direction], 0
        for number in range(len(voxels) - 1 if step < LANES else -1, -1, -1):
            # Within a block, a length would depend on one that is not known yet.
            voxel, ahead = uint64(voxels[uint64(number)]), uint64(voxels[uint64(number)] + step)
            last = ((last if step == 1 else int64(lengths[ahead])) & -int64(labels[voxel] == labels[ahead])) + 1
            lengths[voxel] = last
        for first in range((len(starts) - 1) // BLOCKS_AT_ONCE * BLOCKS_AT_ONCE, -1, -BLOCKS_AT_ONCE):
            stop = min(first + BLOCKS_AT_ONCE, len(starts))
            for block in range(stop - 1, first - 1, -1):
                at = int64(starts[uint64(block)])
                here, following = whole_numbers(labels, at), whole_numbers(labels, at + step)
                same = here == following
                length = same * whole_numbers(lengths, at + step) + 1
                store(lengths, at, LANES, length)
                cell = here * width + following + same * (count + length - following)
                store(cells, (block - first) * LANES, LANES, cell)
            for slot in range(uint64(firsts[first]), uint64(firsts[stop])):
                table[cells[slots[slot]]] += 1
        for label in range(uint64(count)):
            row = (label + uint64(1)) * uint64(width)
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
    labels: np.ndarray, levels: np.ndarray, blocks: Blocks, steps: np.ndarray, count: int, tolerance: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels by (label, neighbours within the tolerance); and for each label, its summed distance from its neighbours'
    mean, and its voxels that have any neighbour.

    ``levels`` is the flat array of grey levels, which unlike labels may have gaps.
    """
    width, around = 2 * len(steps) + 1, np.empty(2 * len(steps), np.int64)
    for number in range(len(steps)):
        around[2 * number], around[2 * number + 1] = -steps[number], steps[number]
    # By (label, neighbours): the distances times the neighbours, which are whole numbers; or for none, the voxels.
    dependence, distances = np.zeros(count * width, np.int32), np.zeros(count * width, np.int64)
    (_, starts, firsts, slots), found = blocks, np.empty((3, BLOCKS_AT_ONCE * LANES), np.int32)
    for first in range(0, len(starts), BLOCKS_AT_ONCE):
        stop = min(first + BLOCKS_AT_ONCE, len(starts))
        for block in range(uint64(first), uint64(stop)):
            at, place = int64(starts[block]), (int64(block) - first) * LANES
            row = (whole_numbers(labels, at) - 1) * width
            alike, present, distance = compare_neighbours(levels, at, around, tolerance)
            store(found, place, LANES, row + alike)
            store(found, BLOCKS_AT_ONCE * LANES + place, LANES, row + present)
            store(found, 2 * BLOCKS_AT_ONCE * LANES + place, LANES, distance)
        for number in range(uint64(firsts[first]), uint64(firsts[stop])):
            slot = slots[number]
            dependence[uint64(found[0, slot])] += 1
            distances[uint64(found[1, slot])] += abs(found[2, slot])
    deviation, connected = np.empty(count), np.empty(count)
    for label in range(uint64(count)):
        cell, counted = label * uint64(width), 0
        for neighbours in range(uint64(width)):
            counted += dependence[cell + neighbours]
        deviation[label], connected[label] = deviation_of(distances, cell, width), counted - distances[cell]
    return dependence.reshape(count, width), deviation, connected


@inlined
def compare_neighbours(levels: np.ndarray, at: int, steps: np.ndarray, tolerance: int) -> tuple[Any, Any, Any]:
    """For a block of voxels: their neighbours within the tolerance; all their neighbours; and that many times their
    distance from the neighbours' mean, with its sign, or 1 without any. The neighbours are those steps away."""
    here, near = whole_numbers(levels, at), min(tolerance, 32767)
    lowest, highest = (near < here) * (here - near - 1), here + near + 1  # Both lie just outside.
    alike = present = total = here * 0
    for number in range(uint64(len(steps))):
        other = whole_numbers(levels, at + steps[number])
        alike = alike + (lowest < other) * (other < highest)
        present, total = present + (0 < other), total + other  # noqa: SIM300
    return alike, present, here * present - total + (present == 0)


@bare_kernel
def deviation_of(distances: np.ndarray, cell: int, width: int) -> float:
    """One label's summed distance from its neighbours' mean, from its row of ``distances``, which starts at a cell."""
    summed = 0.0
    for neighbours in range(uint64(1), uint64(width)):
        summed += distances[uint64(cell) + neighbours] / neighbours
    return summed
