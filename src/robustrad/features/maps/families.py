"""Each family's values in the windows of one image, in the order in which its file in ``families`` returns them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from robustrad.errors import InputError
from robustrad.features.families import gldm
from robustrad.features.families.firstorder import BINNED, STATISTICS
from robustrad.features.families.glcm import GLCM_VALUES
from robustrad.features.maps import directed, undirected
from robustrad.features.maps.window import GreyImage, Track, Window
from robustrad.features.neighbours import Neighbours
from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import SIZE_VALUES
from robustrad.features.texture.zones import zone_links

# From the corners of some windows to a row of values for each. Several threads call it at once.
Measure = Callable[[np.ndarray], np.ndarray]


class Windows:
    """One image under a moving window. ``sample`` has all values that the window sees on its track."""

    def __init__(self, name: str, sample: Sample, track: Track, neighbours: Neighbours) -> None:
        self._name, self.sample, self.track, self.neighbours = name, sample, track, neighbours
        self.setting = sample.setting

    @cached_property
    def grey(self) -> GreyImage:
        return GreyImage.of(self.sample.grey, self.track, self.neighbours.lattice)

    def grey_in_double_precision(self) -> GreyImage:
        """PyRadiomics's first-order maps bin a copy in double precision, which moves the edges of a ``binCount``."""
        if not self.setting.binCount:
            return self.grey
        copy = Sample(self._name, self.sample.values, self.neighbours, self.setting)
        return GreyImage.of(copy.grey, self.track, self.neighbours.lattice)

    def neighbour_steps(self) -> np.ndarray:
        if (nearest := min(self.setting.distances)) >= max(self.neighbours.lattice.mask.shape):
            raise InputError(f"No two voxels of a window are {nearest} apart. Raise kernelRadius, or lower distances.")
        return self.neighbours.neighbour_steps


def _statistics(windows: Windows, values: np.ndarray) -> Measure:
    flat, offsets = windows.track.spread(values, np.inf), windows.track.offsets
    shift, voxel_volume = float(windows.setting.voxelArrayShift), math.prod(windows.neighbours.spacing)

    def measure(corners: np.ndarray) -> np.ndarray:
        rows, found = np.empty((len(corners), len(offsets))), np.empty((len(corners), STATISTICS))
        undirected.gather(flat, corners, offsets, rows)
        rows.sort()
        undirected.statistics(rows, shift, voxel_volume, found)
        return found

    return measure


def _unwanted(width: int) -> Measure:
    return lambda corners: np.zeros((len(corners), width))


def _side_by_side(*measures: Measure) -> Measure:
    return lambda corners: np.hstack([measure(corners) for measure in measures])


def _first_order(windows: Windows, wanted: frozenset[str]) -> Measure:
    plain = _statistics(windows, windows.sample.values) if wanted - BINNED else _unwanted(STATISTICS)
    if not wanted & BINNED:  # There may be too many grey levels.
        return plain
    return _side_by_side(plain, _by_kernel(undirected.entropy_features, windows.grey_in_double_precision(), 2))


def _histogram(windows: Windows, wanted: frozenset[str]) -> Measure:
    return _side_by_side(
        _statistics(windows, windows.sample.grey.of_voxels.astype(float)),
        _by_kernel(undirected.entropy_features, windows.grey, 2),
        _by_kernel(undirected.slope_features, windows.grey, 5),
    )


def _by_kernel(kernel: Callable[..., None], image: GreyImage, width: int, *more: object, columns: int = 0) -> Measure:
    """``columns`` is the width of the matrix, for a kernel that needs a tally."""

    def measure(corners: np.ndarray) -> np.ndarray:
        window, found = Window.over(image), np.zeros((len(corners), width))
        kernel(image, window, corners, *([directed.Tally.of(window, columns)] if columns else []), *more, found)
        return found

    return measure


def _weights(combine: Callable[[np.ndarray], np.ndarray], directions: int) -> np.ndarray:
    """The weight of each direction in each of the matrices that ``combine`` makes."""
    return np.ascontiguousarray(combine(np.eye(directions)[:, None])[:, 0])


def _pairs(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, steps = windows.grey, windows.neighbour_steps()
    choices = _weights(windows.neighbours.combine_pairs, len(steps)), windows.setting.symmetricalGLCM, "MCC" in wanted
    columns = min(len(image.levels), len(image.offsets))
    return _by_kernel(directed.pair_features, image, GLCM_VALUES, steps, *choices, columns=columns)


def _runs(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, steps = windows.grey, windows.neighbours.adjacent_steps
    weights, longest = _weights(windows.neighbours.combine_runs, len(steps)), max(windows.neighbours.lattice.mask.shape)
    lines = np.empty((0, 0), np.uint32) if windows.setting.is_ibsi else _lines(image, steps, longest)
    more = steps, weights, np.arange(1.0, longest + 1), lines
    return _by_kernel(directed.run_features, image, SIZE_VALUES, *more, columns=longest)


def _lines(image: GreyImage, steps: np.ndarray, longest: int) -> np.ndarray:
    """For each step, the place at which the line through each place enters the window."""
    inside = np.zeros(image.lattice_size, bool)
    inside[image.places] = True
    entries = np.tile(image.places.astype(np.int64), (len(steps), 1))
    for _ in range(longest):
        entries -= steps[:, None] * inside[entries - steps[:, None]]
    lines = np.zeros((len(steps), image.lattice_size), np.uint32)
    lines[:, image.places] = entries
    return lines


def _zones(windows: Windows, wanted: frozenset[str]) -> Measure:
    links = zone_links(windows.neighbours.lattice, windows.neighbours.across)
    return _by_kernel(undirected.zone_features, windows.grey, SIZE_VALUES, *links)


def _dependence(windows: Windows, wanted: frozenset[str]) -> Measure:
    more = windows.neighbour_steps(), windows.setting.gldm_a, False, False
    by_size = _by_kernel(undirected.neighbourhood_features, windows.grey, SIZE_VALUES, *more)
    return lambda corners: gldm.of_every_voxel(by_size(corners))


def _tones(windows: Windows, wanted: frozenset[str]) -> Measure:
    more = windows.neighbour_steps(), 0, True, windows.setting.is_ibsi
    return _by_kernel(undirected.neighbourhood_features, windows.grey, 5, *more)


MAPPED: dict[str, Callable[[Windows, frozenset[str]], Measure]] = {
    "firstorder": _first_order,
    "histogram": _histogram,
    "glcm": _pairs,
    "gldm": _dependence,
    "glrlm": _runs,
    "glszm": _zones,
    "ngtdm": _tones,
    "ngldm": _dependence,
}
