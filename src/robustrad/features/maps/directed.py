"""Co-occurrences and runs in each window. They have a matrix for each direction, so only filled cells are listed.

``weights`` has a row for each matrix, with the weight of each direction in it.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from robustrad.features.families.glcm import MCC, add_glcm_features, glcm_scratch
from robustrad.features.maps.window import GreyImage, Window, move
from robustrad.features.texture.cells import Cells, empty_cells
from robustrad.features.texture.sizes import add_size_features, size_scratch
from robustrad.kernel import bare_kernel, kernel


class Tally(NamedTuple):
    """A matrix that is being counted. A cell's key is its row, moved up by ``shift`` bits, and its column."""

    table: np.ndarray
    keys: np.ndarray  # those of the filled cells, and then those that wait to be counted
    shift: np.uint64
    cells: Cells

    @classmethod
    def of(cls, window: Window, columns: int) -> "Tally":
        rows, shift = len(window.levels), columns.bit_length()
        keys = np.empty(rows * columns + len(window.voxels) + 1, np.uint32)
        return cls(np.zeros(rows << shift), keys, np.uint64(shift), empty_cells(rows * columns + 1))


@bare_kernel
def _count(tally: Tally, filled: int, end: int, weight: float) -> int:
    """Counts the waiting keys. Returns how many cells are then filled."""
    found = uint64(filled)
    for at in range(uint64(filled), uint64(end)):
        key = tally.keys[at]
        before = tally.table[key]
        tally.table[key], tally.keys[found] = before + weight, key
        found += uint64(before == 0)
    return int64(found)


@bare_kernel
def _list_cells(tally: Tally, filled: int) -> None:
    """Moves the counts into the list of cells, which leaves the table empty."""
    for at in range(uint64(filled)):
        key = uint64(tally.keys[at])
        tally.cells.counts[at], tally.table[key] = tally.table[key], 0.0
        tally.cells.rows[at] = key >> tally.shift
        tally.cells.columns[at] = key & ((uint64(1) << tally.shift) - uint64(1))


@kernel
def pair_features(
    image: GreyImage,
    window: Window,
    corners: np.ndarray,
    tally: Tally,
    steps: np.ndarray,
    weights: np.ndarray,
    symmetric: bool,
    mcc: bool,
    found: np.ndarray,
) -> None:
    highest = int(image.levels[-1])
    scratch = glcm_scratch(len(window.levels), highest)
    for number in range(len(corners)):
        size, count = move(window, image, corners[number])
        features, levels, used = found[number], window.levels[:count], 0
        for layer in range(len(weights)):
            filled = 0
            for direction in range(len(steps)):
                if weights[layer, direction]:
                    end = _list_pairs(window, size, steps[direction], symmetric, tally, filled)
                    filled = _count(tally, filled, end, weights[layer, direction])
            if filled:
                _list_cells(tally, filled)
                add_glcm_features(tally.cells, filled, levels, highest, symmetric, mcc, scratch, features)
                used += 1
        if mcc and count == 1 < len(image.levels):
            features[MCC] = 0.0  # The placeholder 1 is for an image with one level, not for a window with one.
        for at in range(len(features)):
            features[at] /= used


@bare_kernel
def _list_pairs(window: Window, size: int, step: int, symmetric: bool, tally: Tally, start: int) -> int:
    end = uint64(start)
    for number in range(uint64(size)):
        at = uint64(window.voxels[number])
        row, column = uint64(window.labels[at]) - uint64(1), uint64(window.labels[at + uint64(step)]) - uint64(1)
        paired = uint64(column < uint64(65536))
        if symmetric:
            row, column = min(row, column), max(row, column)
        tally.keys[end] = row << tally.shift | column
        end += paired
    return int64(end)


@kernel
def run_features(
    image: GreyImage,
    window: Window,
    corners: np.ndarray,
    tally: Tally,
    steps: np.ndarray,
    weights: np.ndarray,
    sizes: np.ndarray,
    lines: np.ndarray,
    found: np.ndarray,
) -> None:
    """``lines`` numbers the lines of each direction at each place of the lattice; without it, all directions count."""
    scratch, lengths = size_scratch(len(window.levels), len(sizes)), np.zeros(len(window.labels), np.uint16)
    met, visit = np.zeros(len(window.labels), np.int64), 0
    for number in range(len(corners)):
        size, count = move(window, image, corners[number])
        features, levels, used = found[number], window.levels[:count], 0
        for layer in range(len(weights)):
            filled = 0
            for direction in range(len(steps)):
                visit += 1
                if weights[layer, direction] and (
                    not len(lines) or _has_line(window, size, lines, direction, met, visit)
                ):
                    end = _list_runs(window, size, steps[direction], lengths, tally, filled)
                    filled = _count(tally, filled, end, weights[layer, direction])
            if filled:
                _list_cells(tally, filled)
                add_size_features(tally.cells, filled, levels, sizes, scratch, features)
                used += 1
        for at in range(len(features)):
            features[at] /= used


@bare_kernel
def _has_line(window: Window, size: int, lines: np.ndarray, direction: int, met: np.ndarray, visit: int) -> bool:
    """Whether any line of the direction meets two voxels. ``met`` holds the last visit to each line."""
    for number in range(uint64(size)):
        line = lines[uint64(direction), window.voxels[number]]
        if met[line] == visit:
            return True
        met[line] = visit
    return False


@bare_kernel
def _list_runs(window: Window, size: int, step: int, lengths: np.ndarray, tally: Tally, start: int) -> int:
    end = uint64(start)
    for number in range(uint64(size)):
        at = uint64(window.voxels[number])
        here, behind = window.labels[at], at - uint64(step)
        before = (uint64(lengths[behind]) + uint64(1)) & (uint64(0) - uint64(window.labels[behind] == here))
        lengths[at] = before
        tally.keys[end] = (uint64(here) - uint64(1)) << tally.shift | before
        end += uint64(window.labels[at + uint64(step)] != here)
    return int64(end)
