"""Each family's values in the windows of one image, in the order in which its file in ``families`` returns them."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from robustrad.errors import InputError
from robustrad.features.families import gldm
from robustrad.features.families.firstorder import BINNED, STATISTICS
from robustrad.features.families.glcm import GLCM_VALUES, glcm_scratch
from robustrad.features.maps import directed, neighbourhoods, undirected
from robustrad.features.maps.tally import Tally
from robustrad.features.maps.window import GreyImage, Present, Strip, Track, strip_lattice
from robustrad.features.neighbours import Neighbours
from robustrad.features.sample import Sample
from robustrad.features.texture.lattice import Lattice
from robustrad.features.texture.sizes import SIZE_VALUES, size_scratch
from robustrad.features.texture.zones import zone_links

_SORTED_AT_ONCE = 1 << 16  # values, which then stay in the processor's cache

# From the corners of some windows to a row of values for each. Several threads call it at once.
Measure = Callable[[np.ndarray], np.ndarray]


class Windows:
    """One image under a moving window. ``sample`` has all values that the window sees on its track."""

    def __init__(self, name: str, sample: Sample, track: Track, neighbours: Neighbours) -> None:
        self._name, self.sample, self.track, self.neighbours = name, sample, track, neighbours
        self.setting = sample.setting

    @cached_property
    def lattice(self) -> Lattice:
        """That of a strip, whose axes are x, z and y."""
        return strip_lattice(self.track.shape, max(self.setting.distances))

    @cached_property
    def grey(self) -> GreyImage:
        return GreyImage.of(self.sample.grey, self.track, self.lattice)

    def grey_in_double_precision(self) -> GreyImage:
        """PyRadiomics's first-order maps bin a copy in double precision, which moves the edges of a ``binCount``."""
        if not self.setting.binCount:
            return self.grey
        copy = Sample(self._name, self.sample.values, self.neighbours, self.setting)
        return GreyImage.of(copy.grey, self.track, self.lattice)

    def neighbour_directions(self) -> np.ndarray:
        if (nearest := min(self.setting.distances)) >= max(self.neighbours.lattice.mask.shape):
            raise InputError(f"No two voxels of a window are {nearest} apart. Raise kernelRadius, or lower distances.")
        return self.neighbours.neighbour_directions

    def steps(self, directions: np.ndarray) -> np.ndarray:
        return self.lattice.steps(directions[:, [2, 0, 1]])


def _statistics(windows: Windows, values: np.ndarray) -> Measure:
    flat, offsets = windows.track.spread(values, np.inf), windows.track.offsets
    shift, voxel_volume = float(windows.setting.voxelArrayShift), math.prod(windows.neighbours.spacing)

    def measure(corners: np.ndarray) -> np.ndarray:
        found, size = np.empty((len(corners), STATISTICS)), max(_SORTED_AT_ONCE // len(offsets), 1)
        for start in range(0, len(corners), size):
            some = corners[start : start + size]
            rows = np.empty((len(some), len(offsets)))
            undirected.gather(flat, some, offsets, rows)
            rows.sort()
            undirected.statistics(rows, shift, voxel_volume, found[start:])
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


def _by_kernel(kernel: Callable[..., None], image: GreyImage, width: int, more: Callable[[], tuple] = tuple) -> Measure:
    """``more`` gives the kernel's further arguments, anew for each call since it may write to them."""

    def measure(corners: np.ndarray) -> np.ndarray:
        found = np.zeros((len(corners), width))
        kernel(image, Strip.over(image), Present.on(image), corners, *more(), found)
        return found

    return measure


def _averaged(measure: Measure) -> Measure:
    """Divides the sums by the last column, which counts their terms."""

    def mean(corners: np.ndarray) -> np.ndarray:
        sums = measure(corners)
        with np.errstate(invalid="ignore"):
            return sums[:, :-1] / sums[:, -1:]

    return mean


def _directions(
    windows: Windows, directions: np.ndarray, combine: Callable[[np.ndarray], np.ndarray]
) -> directed.Directions:
    """Those that count within a window, in the matrices that ``combine`` makes of them."""
    matrices = combine(np.eye(len(directions))[:, None])[:, 0]
    layers, kept = np.nonzero(matrices)
    weights = matrices[layers, kept]
    return directed.Directions(
        windows.steps(directions[kept]),
        directions[kept, 2].copy(),
        weights.astype(np.int32) if (weights == 1).all() else weights,
        np.searchsorted(layers, np.arange(len(matrices) + 1)),
    )


def _pairs(windows: Windows, wanted: frozenset[str]) -> Measure:
    directions = _directions(windows, windows.neighbour_directions(), windows.neighbours.combine_pairs)
    # Taking a fraction out of a count would leave its rounding behind, so such windows do not slide.
    image = windows.grey if directions.weights.dtype.kind == "i" else windows.grey._replace(windows=1)
    choices, count = (directions, windows.setting.symmetricalGLCM, "MCC" in wanted), image.most_levels()

    def more() -> tuple:
        scratch = glcm_scratch(min(count, len(windows.track.offsets)), int(image.levels[-1]))
        tally = Tally.of(image, count, directions.weights.dtype)
        return *choices, tally, np.empty(image.lattice_size, np.uint32), scratch

    return _averaged(_by_kernel(directed.pair_features, image, GLCM_VALUES + 1, more))


def _runs(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, adjacent, longest = windows.grey, windows.neighbours.adjacent_directions, max(windows.track.shape)
    forwards = np.where(adjacent[:, 2:] < 0, -adjacent, adjacent)
    directions = _directions(windows, forwards, windows.neighbours.combine_runs)
    directions = directions._replace(weights=directions.weights.astype(float))
    lines = _lines(image, directions.steps[: 0 if windows.setting.is_ibsi else None], longest)
    fixed = directions, lines, np.arange(1.0, longest + 1)

    def more() -> tuple:
        return *fixed, directed.RunRoom.of(image, directions, longest), size_scratch(image.most_levels(), longest)

    return _averaged(_by_kernel(directed.run_features, image, SIZE_VALUES + 1, more))


def _lines(image: GreyImage, steps: np.ndarray, longest: int) -> directed.Lines:
    """Numbers each line by the place at which it enters the window."""
    places = np.add.outer(np.arange(image.width) * image.face, image.places).ravel()
    inside = np.zeros(image.lattice_size, bool)
    inside[places] = True
    entries = np.tile(places, (len(steps), 1))
    for _ in range(longest):
        entries -= steps[:, None] * inside[entries - steps[:, None]]
    numbers = np.zeros((len(steps), places[-1] + 1), np.uint32)
    numbers[:, places] = entries
    return directed.Lines(numbers, np.count_nonzero(entries == places, axis=1))


def _zones(windows: Windows, wanted: frozenset[str]) -> Measure:
    across = windows.neighbours.across
    links = zone_links(windows.lattice, None if across is None else (across + 1) % 3)
    return _by_kernel(undirected.zone_features, windows.grey, SIZE_VALUES, lambda: links)


def _sections(windows: Windows) -> neighbourhoods.Sections:
    directions = windows.neighbour_directions()
    around = np.concatenate([directions, -directions])
    return neighbourhoods.Sections.of(windows.steps(around), around[:, 2], windows.grey.width)


def _dependence(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, sections = windows.grey, _sections(windows)

    def more() -> tuple:
        tally = Tally.of(image, sections.most_neighbours)
        return sections, windows.setting.gldm_a, tally, neighbourhoods.dependence_room(image, sections)

    by_size = _by_kernel(neighbourhoods.dependence_features, image, SIZE_VALUES, more)
    return lambda corners: gldm.of_every_voxel(by_size(corners))


def _tones(windows: Windows, wanted: frozenset[str]) -> Measure:
    image, sections = windows.grey, _sections(windows)

    def more() -> tuple:
        return sections, windows.setting.is_ibsi, neighbourhoods.tone_room(image, sections)

    return _by_kernel(neighbourhoods.tone_features, image, 5, more)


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
