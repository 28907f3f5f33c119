"""Statistics, zones and neighbourhoods in each window, by the kernels that whole lesions use."""

import numpy as np
from numba import uint64

from robustrad.features.families.firstorder import of_histogram, of_ordered
from robustrad.features.families.histogram import mode_and_slopes
from robustrad.features.families.ngtdm import ngtdm_features
from robustrad.features.maps.window import GreyImage, Window, move
from robustrad.features.texture.counting import neighbourhoods
from robustrad.features.texture.lattice import blocks_of
from robustrad.features.texture.sizes import size_features
from robustrad.features.texture.zones import find_zones, zone_matrix
from robustrad.kernel import bare_kernel, inlined, kernel

_UNDEFINED = (np.nan,) * 5


@inlined
def _store(values: tuple[float, ...] | np.ndarray, found: np.ndarray, number: int) -> None:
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
        _store(of_ordered(ordered[number, :size], shift, voxel_volume), found, number)


@kernel
def entropy_features(image: GreyImage, window: Window, corners: np.ndarray, found: np.ndarray) -> None:
    for number in range(len(corners)):
        _, count = move(window, image, corners[number])
        _store(of_histogram(window.counts[:count]), found, number)


@kernel
def slope_features(image: GreyImage, window: Window, corners: np.ndarray, found: np.ndarray) -> None:
    for number in range(len(corners)):
        _, count = move(window, image, corners[number])
        _store(mode_and_slopes(window.counts[:count], window.levels[:count]), found, number)


@kernel
def zone_features(
    image: GreyImage,
    window: Window,
    corners: np.ndarray,
    steps: np.ndarray,
    representatives: np.ndarray,
    found: np.ndarray,
) -> None:
    for number in range(len(corners)):
        size, count = move(window, image, corners[number])
        labels, sizes, _, _ = find_zones(window.labels, blocks_of(window.voxels[:size]), steps, representatives)
        matrix, distinct = zone_matrix(labels, sizes, count)
        _store(size_features(matrix, window.levels[:count], distinct), found, number)


@kernel
def neighbourhood_features(
    image: GreyImage,
    window: Window,
    corners: np.ndarray,
    steps: np.ndarray,
    tolerance: int,
    tones: bool,
    connected_only: bool,
    found: np.ndarray,
) -> None:
    """The features of the grey-tone differences if ``tones`` is set, and otherwise those of dependence.

    ``connected_only`` leaves the voxels without a neighbour out of the differences.
    """
    grey, sizes = np.zeros(len(window.labels), np.uint16), np.empty(2 * len(steps) + 1)
    for at in range(len(sizes)):
        sizes[at] = at + 1
    for number in range(len(corners)):
        size, count = move(window, image, corners[number])
        for place in image.places:
            label = uint64(window.labels[place])
            grey[place] = uint64(int(window.levels[max(label, uint64(1)) - uint64(1)])) * uint64(label != 0)
        voxels = window.voxels[:size]
        dependence, deviation, connected = neighbourhoods(
            window.labels, grey, blocks_of(voxels), steps, count, tolerance
        )
        if tones:
            counts, kept = connected if connected_only else window.counts, 0
            for at in range(count):
                counts[kept], deviation[kept], window.levels[kept] = counts[at], deviation[at], window.levels[at]
                kept += counts[kept] > 0
            tone_values = ngtdm_features(counts[:kept], deviation[:kept], window.levels[:kept])
            _store(tone_values if kept else _UNDEFINED, found, number)
        else:
            matrix = dependence.reshape(1, count, len(sizes))
            _store(size_features(matrix, window.levels[:count], sizes), found, number)
