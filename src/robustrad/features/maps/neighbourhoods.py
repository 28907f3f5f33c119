"""Dependence and grey-tone differences in each window.

A voxel near either end of a window has fewer neighbours. A window is therefore divided into sections, each a range of
faces with the same neighbours, and a voxel is counted anew when it passes from one section into the next.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from robustrad.features.families.ngtdm import ngtdm_features
from robustrad.features.lanes import LANES, store, whole_numbers
from robustrad.features.maps.tally import Tally, clear, count_in, count_out, list_cells
from robustrad.features.maps.undirected import store_row
from robustrad.features.maps.window import GreyImage, Present, Strip, blocks_in, lay, moved
from robustrad.features.texture.counting import compare_neighbours, deviation_of
from robustrad.features.texture.sizes import add_size_features, size_scratch
from robustrad.kernel import bare_kernel, inlined

_UNDEFINED = (np.nan,) * 5


class Sections(NamedTuple):
    faces: np.ndarray  # where each starts within a window, and the last ends
    steps: np.ndarray  # to the neighbours of each, end to end
    bounds: np.ndarray  # where each one's steps start, and the last's end
    most_neighbours: int

    @classmethod
    def of(cls, steps: np.ndarray, crossed: np.ndarray, width: int) -> "Sections":
        """From the steps to all neighbours, and the faces that each goes forwards."""
        reached = np.add.outer(np.arange(width), crossed)
        within = (reached >= 0) & (reached < width)
        starts = np.flatnonzero(np.append(True, np.diff(within, axis=0).any(axis=1)))
        section, step = np.nonzero(within[starts])
        bounds = np.searchsorted(section, np.arange(len(starts) + 1))
        return cls(np.append(starts, width), steps[step], bounds, len(steps))


@inlined
def _spread_levels(image: GreyImage, strip: Strip, faces: int, grey: np.ndarray) -> None:
    for at in range(uint64(image.places[0]), uint64(image.places[0] + faces * image.face)):
        grey[at] = 0
    for number in range(uint64(strip.firsts[faces])):
        grey[strip.voxels[number]] = int(strip.levels[strip.labels[strip.voxels[number]]])


def dependence_room(image: GreyImage, sections: Sections) -> tuple:
    """The arrays that one thread's ``dependence_features`` works in."""
    width, size = sections.most_neighbours + 1, image.lattice_size
    grey, keys = np.zeros(size, np.uint16), np.empty((len(sections.faces), size), np.uint32)
    sizes, columns = np.arange(1.0, width + 1), np.arange(width, dtype=np.uint32)
    return grey, keys, sizes, columns, size_scratch(image.most_levels(), width)


@bare_kernel
def dependence_features(
    image: GreyImage,
    strip: Strip,
    present: Present,
    corners: np.ndarray,
    sections: Sections,
    tolerance: int,
    tally: Tally,
    room: tuple,
    found: np.ndarray,
) -> None:
    count, (grey, keys, sizes, columns, scratch) = len(sections.faces) - 1, room
    done = 0
    while done < len(corners):
        windows, _ = lay(strip, present, image, corners[done:])
        last, filled = strip.starts[windows - 1], 0
        _spread_levels(image, strip, last + image.width, grey)
        for section in range(count):
            steps = sections.steps[sections.bounds[section] : sections.bounds[section + 1]]
            for at in blocks_in(image, sections.faces[section], last + sections.faces[section + 1]):
                alike, _, _ = compare_neighbours(grey, at, steps, tolerance)
                store(keys[section], at, LANES, whole_numbers(strip.labels, at) * (1 << tally.shift) + alike)
        for window in range(windows):
            for section in range(count):
                enter, end, _, _ = moved(strip.starts, window, sections.faces[section], sections.faces[section + 1])
                filled = count_in(
                    tally, filled, keys[section], strip.voxels[strip.firsts[enter] : strip.firsts[end]], 1
                )
            for section in range(count):
                _, _, leave, start = moved(strip.starts, window, sections.faces[section], sections.faces[section + 1])
                count_out(tally, keys[section], strip.voxels[strip.firsts[leave] : strip.firsts[start]], 1)
            filled = list_cells(tally, filled, present.ranks[window], columns)
            levels = present.levels[window, : present.found[window]]
            add_size_features(tally.cells, filled, levels, sizes, scratch, found[done + window])
        clear(tally, filled)
        done += windows


def tone_room(image: GreyImage, sections: Sections) -> tuple:
    """The arrays that one thread's ``tone_features`` works in."""
    rows, size = image.most_levels() + 1, image.lattice_size
    grey, of_voxels = np.zeros(size, np.uint16), np.empty((len(sections.faces), 2, size), np.int32)
    return grey, of_voxels, np.empty(rows * (sections.most_neighbours + 1), np.int64), np.empty(rows)


@bare_kernel
def tone_features(
    image: GreyImage,
    strip: Strip,
    present: Present,
    corners: np.ndarray,
    sections: Sections,
    connected_only: bool,
    room: tuple,
    found: np.ndarray,
) -> None:
    """``connected_only`` leaves out the voxels without a neighbour."""
    count, width = len(sections.faces) - 1, sections.most_neighbours + 1
    grey, of_voxels, distances, deviation = room
    done = 0
    while done < len(corners):
        windows, labels = lay(strip, present, image, corners[done:])
        last = strip.starts[windows - 1]
        _spread_levels(image, strip, last + image.width, grey)
        for at in range(uint64((labels + 1) * width)):
            distances[at] = 0
        for section in range(count):
            steps = sections.steps[sections.bounds[section] : sections.bounds[section + 1]]
            for at in blocks_in(image, sections.faces[section], last + sections.faces[section + 1]):
                _, neighbours, distance = compare_neighbours(grey, at, steps, 0)
                store(of_voxels[section, 0], at, LANES, whole_numbers(strip.labels, at) * width + neighbours)
                store(of_voxels[section, 1], at, LANES, distance)
        for window in range(windows):
            for section in range(count):
                enter, end, leave, start = moved(
                    strip.starts, window, sections.faces[section], sections.faces[section + 1]
                )
                for low, high, sign in ((enter, end, 1), (leave, start, -1)):
                    for number in range(uint64(strip.firsts[low]), uint64(strip.firsts[high])):
                        voxel = strip.voxels[number]
                        distances[uint64(of_voxels[section, 0, voxel])] += sign * abs(of_voxels[section, 1, voxel])
            counts, levels, kept = present.counts[window], present.levels[window], 0
            for rank in range(present.found[window]):
                cell = present.labels[window, rank] * width
                counts[kept], levels[kept] = counts[rank] - connected_only * distances[cell], levels[rank]
                deviation[kept] = deviation_of(distances, cell, width)
                kept += counts[kept] > 0
            tones = ngtdm_features(counts[:kept], deviation[:kept], levels[:kept])
            store_row(tones if kept else _UNDEFINED, found, done + window)
        done += windows
