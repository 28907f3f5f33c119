"""Statistics and zones in each window, by the kernels that whole lesions use."""

import numpy as np
from numba import uint64

from robustrad.features.families.firstorder import of_histogram, of_ordered
from robustrad.features.families.histogram import mode_and_slopes
from robustrad.features.maps.window import GreyImage, Present, Strip, lay, moved
from robustrad.features.texture.cells import empty_cells
from robustrad.features.texture.lattice import blocks_of
from robustrad.features.texture.sizes import add_size_features, list_filled, size_scratch
from robustrad.features.texture.zones import find_zones, zone_matrix
from robustrad.kernel import bare_kernel, inlined, kernel


@inlined
def store_row(values: tuple[float, ...] | np.ndarray, found: np.ndarray, number: int) -> None:
    """Copies the values into one row of ``found``."""
    for at in range(len(values)):
        found[number, at] = values[at]


@bare_kernel
def gather(values: np.ndarray, corners: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> None:
    for number in range(uint64(len(corners))):
        for at in range(uint64(len(offsets))):
            rows[number, at] = values[uint64(corners[number] + offsets[at])]


@kernel
def statistics(ordered: np.ndarray, shift: float, voxel_volume: float, found: np.ndarray) -> None:
    """``ordered`` has each window's values in rising order, with infinity for the voxels that it does not see."""
    for number in range(len(ordered)):
        size = 0
        for at in range(uint64(ordered.shape[1])):
            size += ordered[number, at] < np.inf
        store_row(of_ordered(ordered[number, :size], shift, voxel_volume), found, number)


@kernel
def entropy_features(image: GreyImage, strip: Strip, present: Present, corners: np.ndarray, found: np.ndarray) -> None:
    done = 0
    while done < len(corners):
        windows, _ = lay(strip, present, image, corners[done:])
        for window, count in enumerate(present.found[:windows]):
            store_row(of_histogram(present.counts[window, :count]), found, done + window)
        done += windows


@kernel
def slope_features(image: GreyImage, strip: Strip, present: Present, corners: np.ndarray, found: np.ndarray) -> None:
    done = 0
    while done < len(corners):
        windows, _ = lay(strip, present, image, corners[done:])
        for window, count in enumerate(present.found[:windows]):
            store_row(
                mode_and_slopes(present.counts[window, :count], present.levels[window, :count]), found, done + window
            )
        done += windows


@kernel
def zone_features(
    image: GreyImage,
    strip: Strip,
    present: Present,
    corners: np.ndarray,
    steps: np.ndarray,
    representatives: np.ndarray,
    found: np.ndarray,
) -> None:
    most = len(image.offsets) * image.width
    cells, scratch = empty_cells(most), size_scratch(most, most)
    done = 0
    while done < len(corners):
        windows, _ = lay(strip, present, image, corners[done:])
        for window, count in enumerate(present.found[:windows]):
            _, end, leave, start = moved(strip.starts, window, 0, image.width)
            for voxel in strip.voxels[strip.firsts[leave] : strip.firsts[start]]:
                strip.labels[voxel] = 0  # Zones are found by looking back.
            blocks = blocks_of(strip.voxels[strip.firsts[start] : strip.firsts[end]])
            labels, sizes, _, _ = find_zones(strip.labels, blocks, steps, representatives)
            for zone in range(len(labels)):
                labels[zone] = present.ranks[window, labels[zone]] + 1
            matrix, distinct = zone_matrix(labels, sizes, count)
            filled = list_filled(matrix, 0, cells)
            add_size_features(cells, filled, present.levels[window, :count], distinct, scratch, found[done + window])
        done += windows
