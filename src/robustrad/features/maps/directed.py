"""Co-occurrences and runs in each window, which have a matrix for each direction."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from robustrad.features.families.glcm import MCC, add_glcm_features
from robustrad.features.lanes import LANES, store, whole_numbers
from robustrad.features.maps.tally import Tally, clear, count_in, count_out, list_cells
from robustrad.features.maps.window import GreyImage, Present, Strip, blocks_in, lay, moved
from robustrad.features.texture.cells import Cells, empty_cells
from robustrad.features.texture.sizes import add_size_features
from robustrad.kernel import bare_kernel, inlined


class Directions(NamedTuple):
    steps: np.ndarray  # in a strip
    crossed: np.ndarray  # the faces that each step goes forwards
    weights: np.ndarray
    layers: np.ndarray  # where the directions of each matrix that features are read from start, and the last end


@bare_kernel
def pair_features(
    image: GreyImage,
    strip: Strip,
    present: Present,
    corners: np.ndarray,
    directions: Directions,
    symmetric: bool,
    mcc: bool,
    tally: Tally,
    keys: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    found: np.ndarray,
) -> None:
    """Adds up the features of each window's filled matrices in ``found``, whose last column counts them."""
    highest, done = int(image.levels[-1]), 0
    while done < len(corners):
        windows, _ = lay(strip, present, image, corners[done:])
        for layer in range(len(directions.layers) - 1):
            filled, first, last = 0, directions.layers[layer], directions.layers[layer + 1]
            for window in range(windows):
                for leaving in (False, True):
                    for direction in range(uint64(first), uint64(last)):
                        step, crossed = directions.steps[direction], directions.crossed[direction]
                        if abs(crossed) >= image.width:
                            continue
                        faces = moved(strip.starts, window, max(-crossed, 0), image.width - max(crossed, 0))
                        low, high = faces[2:] if leaving else faces[:2]
                        if not leaving or last - first > 1:  # A lone direction's keys are still there.
                            _key_pairs(image, strip.labels, low, high, step, symmetric, tally.shift, keys)
                        voxels = strip.voxels[strip.firsts[uint64(low)] : strip.firsts[uint64(high)]]
                        if leaving:
                            count_out(tally, keys, voxels, directions.weights[direction])
                        else:
                            filled = count_in(tally, filled, keys, voxels, directions.weights[direction])
                filled = list_cells(tally, filled, present.ranks[window], present.ranks[window])
                if filled:
                    levels, features = present.levels[window, : present.found[window]], found[done + window]
                    add_glcm_features(tally.cells, filled, levels, highest, symmetric, mcc, scratch, features)
                    found[done + window, -1] += 1
                    if mcc and len(levels) == 1 < len(image.levels):
                        features[MCC] = 0.0  # The placeholder 1 is for an image with one level, not for such a window.
            clear(tally, filled)
        done += windows


@inlined
def _key_pairs(
    image: GreyImage, labels: np.ndarray, low: int, high: int, step: int, symmetric: bool, shift: int, keys: np.ndarray
) -> None:
    """The cell of the pair that starts at each place of those faces. A symmetric matrix is folded."""
    for at in blocks_in(image, low, high):
        row, column = whole_numbers(labels, at), whole_numbers(labels, at + step)
        swap = (column < row) * int64(symmetric) * (row - column)
        store(keys, at, LANES, (0 < column) * ((row - swap) * (1 << int64(shift)) + column + swap))  # noqa: SIM300


class Lines(NamedTuple):
    """The lines of each direction within a window. Without any, every direction counts."""

    numbers: np.ndarray  # at each place of a strip's first window
    counts: np.ndarray


class RunRoom(NamedTuple):
    """What one thread counts runs in. The first two have a row for each direction of a matrix."""

    reaching: np.ndarray  # by label and length
    keys: np.ndarray  # into that, for each place of the strip as it enters, and as it leaves
    cells: Cells
    merged: np.ndarray  # all zero between windows
    met: np.ndarray  # the last visit to each line

    @classmethod
    def of(cls, image: GreyImage, directions: Directions, longest: int) -> "RunRoom":
        rows, together = image.most_levels() + 1, int(np.diff(directions.layers).max(initial=0))
        return cls(
            np.empty((together, rows * (longest + 2)), np.int32),
            np.empty((together, 2, image.lattice_size), np.uint32),
            empty_cells(together * rows * longest + 1),
            np.zeros((rows, longest)),
            np.zeros(image.lattice_size, np.int64),
        )


@bare_kernel
def run_features(
    image: GreyImage,
    strip: Strip,
    present: Present,
    corners: np.ndarray,
    directions: Directions,
    lines: Lines,
    sizes: np.ndarray,
    room: RunRoom,
    scratch: tuple[np.ndarray, ...],
    found: np.ndarray,
) -> None:
    """As ``pair_features``. No step may go backwards through the faces.

    What is counted is the runs that reach each length: a voxel that enters a window makes its run reach one more, and
    a voxel that leaves takes the last from its run.
    """
    (reaching, keys, cells, merged, met), columns = room, len(sizes) + 2
    done = visit = 0
    while done < len(corners):
        windows, count = lay(strip, present, image, corners[done:])
        for layer in range(len(directions.layers) - 1):
            first, last = directions.layers[layer], directions.layers[layer + 1]
            for direction in range(first, last):
                faces, step = strip.starts[windows - 1] + image.width, directions.steps[direction]
                longest = image.width if directions.crossed[direction] else len(sizes)
                _key_runs(image, strip.labels, faces, step, longest, columns, keys[direction - first])
                for at in range(uint64((count + 1) * columns)):
                    reaching[uint64(direction - first), at] = 0
            for window in range(windows):
                filled, labels = 0, present.labels[window, : present.found[window]]
                for direction in range(first, last):
                    table = reaching[uint64(direction - first)]
                    _slide_runs(strip, window, image.width, keys[uint64(direction - first)], table)
                    visit += 1
                    if not len(lines.counts) or _has_line(image, strip, window, lines, direction, met, visit):
                        filled = _list_runs(table, columns, labels, directions.weights[direction], cells, filled)
                if filled:
                    filled = _merge(cells, filled, merged) if last - first > 1 else filled
                    levels = present.levels[window, : present.found[window]]
                    add_size_features(cells, filled, levels, sizes, scratch, found[done + window])
                    found[done + window, -1] += 1
        done += windows


@inlined
def _key_runs(
    image: GreyImage, labels: np.ndarray, faces: int, step: int, longest: int, columns: int, keys: np.ndarray
) -> None:
    """The cells of the run that ends at each place, and of the one that starts there. Both are cut at ``longest``."""
    for at in blocks_in(image, 0, faces):
        here = whole_numbers(labels, at)
        behind = ahead = here * 0 + 1
        for away in range(longest - 1, 0, -1):
            behind = (here == whole_numbers(labels, at - away * step)) * behind + 1
            ahead = (here == whole_numbers(labels, at + away * step)) * ahead + 1
        store(keys, at, LANES, here * columns + behind)
        store(keys, len(labels) + at, LANES, here * columns + ahead)


@inlined
def _slide_runs(strip: Strip, window: int, width: int, keys: np.ndarray, table: np.ndarray) -> None:
    enter, end, leave, start = moved(strip.starts, window, 0, width)
    for number in range(uint64(strip.firsts[uint64(enter)]), uint64(strip.firsts[uint64(end)])):
        table[keys[0, strip.voxels[number]]] += 1
    for number in range(uint64(strip.firsts[uint64(leave)]), uint64(strip.firsts[uint64(start)])):
        table[keys[1, strip.voxels[number]]] -= 1


@inlined
def _has_line(
    image: GreyImage, strip: Strip, window: int, lines: Lines, direction: int, met: np.ndarray, visit: int
) -> bool:
    """Whether any line of the direction meets two voxels."""
    start = strip.starts[uint64(window)]
    begin, end = strip.firsts[uint64(start)], strip.firsts[uint64(start + image.width)]
    if end - begin > lines.counts[uint64(direction)]:
        return True
    for number in range(uint64(begin), uint64(end)):
        line = lines.numbers[uint64(direction), uint64(strip.voxels[number] - start * image.face)]
        if met[line] == visit:
            return True
        met[line] = visit
    return False


@inlined
def _list_runs(table: np.ndarray, columns: int, labels: np.ndarray, weight: float, cells: Cells, filled: int) -> int:
    found = uint64(filled)
    for row in range(uint64(len(labels))):
        column, shortest = uint64(0), uint64(labels[row] * columns + 1)
        reaching = table[shortest]
        while reaching:
            longer = table[shortest + column + uint64(1)]
            cells.counts[found], cells.rows[found], cells.columns[found] = weight * (reaching - longer), row, column
            found += uint64(reaching != longer)
            column, reaching = column + uint64(1), longer
    return int64(found)


@bare_kernel
def _merge(cells: Cells, filled: int, merged: np.ndarray) -> int:
    """Adds up the cells that are listed more than once."""
    found = uint64(0)
    for at in range(uint64(filled)):
        merged[cells.rows[at], cells.columns[at]] += cells.counts[at]
    for at in range(uint64(filled)):
        row, column = cells.rows[at], cells.columns[at]
        cells.counts[found], cells.rows[found], cells.columns[found] = merged[row, column], row, column
        found += uint64(merged[row, column] != 0)
        merged[row, column] = 0
    return int64(found)
