"""Each family's values in the windows of one image, in the order in which its file in ``families`` returns them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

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
    """One image under a moving window. ``neighbours`` are those within the window, and ``values`` all that it sees."""

    def __init__(self, name: str, values: np.ndarray, track: Track, neighbours: Neighbours) -> None:
        self.track, self.neighbours, self.setting = track, neighbours, neighbours.setting
        self.sample = Sample(name, values, neighbours, self.setting)
        self._name, self._single = name, values.dtype == np.float32

    @cached_property
    def grey(self) -> GreyImage:
        return GreyImage.of(self.sample.grey, self.track, self.neighbours.lattice)

    def grey_in_double_precision(self) -> GreyImage:
        """PyRadiomics's first-order maps bin a copy in double precision, which moves the edges of a ``binCount``."""
        if not (self._single and self.setting.binCount):
            return self.grey
        return Windows(self._name, self.sample.values, self.track, self.neighbours).grey


def _first_order(windows: Windows, wanted: frozenset[str]) -> Measure:
    values = windows.track.spread(windows.sample.values, np.inf) if wanted - BINNED else None
    image = windows.grey_in_double_precision() if wanted & BINNED else None
    offsets, voxel_volume = windows.track.offsets, math.prod(windows.neighbours.spacing)

    def measure(corners: np.ndarray) -> np.ndarray:
        plain, binned = np.zeros((len(corners), STATISTICS)), np.zeros((len(corners), len(BINNED)))
        if values is not None:
            rows = np.empty((len(corners), len(offsets)))
            undirected.gather(values, corners, offsets, rows)
            rows.sort()
            undirected.statistics(rows, float(windows.setting.voxelArrayShift), voxel_volume, plain)
        if image is not None:
            undirected.histogram_features(image, Window.over(image), corners, binned)
        return np.hstack([plain, binned])

    return measure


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
    image, steps = windows.grey, windows.neighbours.neighbour_steps
    choices = _weights(windows.neighbours.combine_pairs, len(steps)), windows.setting.symmetricalGLCM, "MCC" in wanted
    columns = min(len(image.levels), len(image.offsets))
    return _by_kernel(directed.pair_features, image, GLCM_VALUES, steps, *choices, columns=columns)


def _runs(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, steps = windows.grey, windows.neighbours.adjacent_steps
    weights, longest = _weights(windows.neighbours.combine_runs, len(steps)), max(windows.neighbours.lattice.mask.shape)
    more = steps, weights, np.arange(1.0, longest + 1), _lines(image, steps, longest)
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
    more = windows.neighbours.neighbour_steps, windows.setting.gldm_a, False
    return _by_kernel(undirected.neighbourhood_features, windows.grey, SIZE_VALUES, *more)


def _tones(windows: Windows, wanted: frozenset[str]) -> Measure:
    return _by_kernel(undirected.neighbourhood_features, windows.grey, 5, windows.neighbours.neighbour_steps, 0, True)


MAPPED: dict[str, Callable[[Windows, frozenset[str]], Measure]] = {
    "firstorder": _first_order,
    "glcm": _pairs,
    "gldm": _dependence,
    "glrlm": _runs,
    "glszm": _zones,
    "ngtdm": _tones,
}
