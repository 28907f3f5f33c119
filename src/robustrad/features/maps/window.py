"""The window that moves over an image, and the strip of the image along which it slides.

A strip is a small lattice whose first axis is x. Its slices are called faces, and a window is a range of them.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from robustrad.features.binning import GreyLevels
from robustrad.features.lanes import LANES
from robustrad.features.texture.lattice import Lattice
from robustrad.kernel import bare_kernel, inlined

_MOST_WINDOWS = 48  # on one strip
_FEW_LEVELS = 256  # With more, strips are short, since a matrix has room for all levels of its strip.


class Track:
    """The voxels that a window visits, as places in a flat array with room for the window on every side.

    ``seen`` marks the voxels that count within a window, and ``visited`` those that it is centred on.
    """

    def __init__(self, seen: np.ndarray, visited: np.ndarray, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._seen = np.pad(seen, [(size // 2, size // 2) for size in shape])
        self.corners = np.flatnonzero(np.pad(visited, [(0, size - 1) for size in shape]))
        self.offsets = np.asarray(np.ravel_multi_index(tuple(np.indices(shape).reshape(3, -1)), self._seen.shape))

    def spread(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        """The flat array with a value at each voxel that is seen."""
        flat = np.full(self._seen.size, elsewhere, values.dtype)
        flat[self._seen.ravel()] = values
        return flat


def strip_lattice(shape: tuple[int, ...], reach: int) -> Lattice:
    """The longest strip for windows of that shape, between empty faces into which runs can be followed."""
    depth, height, width = shape
    faces, margin = _MOST_WINDOWS + width - 1, 2 * max(shape)
    mask = np.zeros((faces + 2 * margin, depth, height), bool)
    mask[margin:-margin] = True
    return Lattice(mask, reach)


class GreyImage(NamedTuple):
    """A binned image, which all threads read."""

    labels: np.ndarray  # a track's flat array, with 0 where nothing is seen
    levels: np.ndarray  # the grey level of each label from 1
    offsets: np.ndarray  # of the voxels of a window's first face, from its corner
    places: np.ndarray  # of the same voxels in a strip
    face: int  # the step from one face of a strip to the next
    width: int  # the faces of a window
    windows: int  # the most on one strip
    lattice_size: int

    @classmethod
    def of(cls, grey: GreyLevels, track: Track, lattice: Lattice) -> "GreyImage":
        width = track.shape[2]
        offsets = track.offsets[::width].copy()
        return cls(
            track.spread(grey.labels.take(grey.of_voxels), 0),
            grey.present,
            offsets,
            lattice.voxels[: len(offsets)],
            int(lattice.steps(np.array([1, 0, 0]))),
            width,
            _MOST_WINDOWS if len(grey.present) <= _FEW_LEVELS else width,
            len(lattice.spread(lattice.voxels)),
        )

    def most_levels(self) -> int:
        """On one strip."""
        return min(len(self.levels), len(self.offsets) * (self.windows + self.width - 1))


class Strip(NamedTuple):
    """What one thread's strip holds. Its labels number only the levels within it, which keeps matrices small."""

    labels: np.ndarray
    voxels: np.ndarray
    firsts: np.ndarray  # the number of each face's first voxel
    starts: np.ndarray  # each window's first face
    levels: np.ndarray  # of each label
    renumbered: np.ndarray  # from the image's labels
    histogram: np.ndarray  # all zero between strips

    @classmethod
    def over(cls, image: GreyImage) -> "Strip":
        faces = image.windows + image.width - 1
        return cls(
            np.zeros(image.lattice_size, np.uint16),
            np.empty(faces * len(image.offsets), np.uint32),
            np.zeros(faces + 1, np.int64),
            np.empty(image.windows, np.int64),
            np.empty(image.most_levels() + 2),
            np.zeros(len(image.levels) + 1, np.uint16),
            np.zeros(len(image.levels) + 1, np.int32),
        )


class Present(NamedTuple):
    """The levels within each window of a strip, in rising order."""

    found: np.ndarray  # how many
    labels: np.ndarray  # the strip's
    levels: np.ndarray
    counts: np.ndarray  # of voxels
    ranks: np.ndarray  # the place among them of each of the strip's labels

    @classmethod
    def on(cls, image: GreyImage) -> "Present":
        shape = image.windows, image.most_levels() + 1
        return cls(np.empty(image.windows, np.int64), *(np.empty(shape, kind) for kind in ("u4", "f8", "f8", "u4")))


@bare_kernel
def lay(strip: Strip, present: Present, image: GreyImage, corners: np.ndarray) -> tuple[int, int]:
    """Fills the strip for the first of the corners and those just after it. Returns its windows and its levels."""
    windows, strip.starts[0] = 1, 0
    while windows < len(corners) and corners[windows] - corners[0] < image.windows:
        if corners[windows] - corners[windows - 1] > image.width:
            break
        strip.starts[windows] = corners[windows] - corners[0]
        windows += 1
    size = count = highest = uint64(0)
    below = uint64(len(image.levels))
    for face in range(strip.starts[windows - 1] + image.width):
        source, target = uint64(corners[0] + face), uint64(face * image.face)
        for at in range(uint64(len(image.offsets))):
            label, place = uint64(image.labels[source + uint64(image.offsets[at])]), target + image.places[at]
            strip.labels[place], strip.voxels[size], strip.histogram[label] = label, place, 1
            size += uint64(label != 0)
            below, highest = min(below, label - uint64(1)), max(highest, label)  # 0 wraps round, so is never lowest
        strip.firsts[face + 1] = size
    for index in range(below, highest):
        label = index + uint64(1)
        strip.levels[count + uint64(1)] = image.levels[index]
        count += uint64(strip.histogram[label])
        strip.renumbered[label], strip.histogram[label] = count, 0
    for number in range(size):
        strip.labels[strip.voxels[number]] = strip.renumbered[strip.labels[strip.voxels[number]]]
    _list_present(strip, present, windows, count, image.width)
    return windows, int64(count)


@bare_kernel
def _list_present(strip: Strip, present: Present, windows: int, count: int, width: int) -> None:
    begin = end = uint64(0)
    for window in range(uint64(windows)):
        left, entered = uint64(strip.firsts[strip.starts[window]]), uint64(strip.firsts[strip.starts[window] + width])
        for number in range(end, entered):
            strip.histogram[strip.labels[strip.voxels[number]]] += 1
        for number in range(begin, left):
            strip.histogram[strip.labels[strip.voxels[number]]] -= 1
        begin, end, found = left, entered, uint64(0)
        for label in range(uint64(1), count + uint64(1)):
            present.labels[window, found], present.levels[window, found] = label, strip.levels[label]
            present.counts[window, found], present.ranks[window, label] = strip.histogram[label], found
            found += uint64(strip.histogram[label] != 0)
        present.found[window] = found
    for label in range(count + uint64(1)):
        strip.histogram[label] = 0


@inlined
def blocks_in(image: GreyImage, low: int, high: int) -> range:
    """Where the blocks of ``LANES`` places start that cover those faces of a strip."""
    return range(image.places[0] + low * image.face, image.places[0] + high * image.face, LANES)


@inlined
def moved(starts: np.ndarray, window: int, low: int, high: int) -> tuple[int, int, int, int]:
    """The range of faces that has just entered a window's faces ``low`` to ``high``, and the range that has left."""
    start = starts[uint64(window)]
    before = starts[uint64(window - 1)] if window else start
    return before + high if window else low, start + high, before + low, start + low
