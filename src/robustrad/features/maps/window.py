"""The window that moves over an image: a small lattice of its own, filled anew at each voxel."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from robustrad.features.binning import GreyLevels
from robustrad.features.texture.lattice import Lattice
from robustrad.kernel import bare_kernel


class Track:
    """The voxels that a window visits, as places in a flat array with room for the window on every side.

    ``seen`` marks the voxels that count within a window, and ``visited`` those that it is centred on.
    """

    def __init__(self, seen: np.ndarray, visited: np.ndarray, shape: tuple[int, ...]) -> None:
        self._seen = np.pad(seen, [(size // 2, size // 2) for size in shape])
        self.corners = np.flatnonzero(np.pad(visited, [(0, size - 1) for size in shape]))
        self.offsets = np.asarray(np.ravel_multi_index(tuple(np.indices(shape).reshape(3, -1)), self._seen.shape))

    def spread(self, values: np.ndarray, elsewhere: float) -> np.ndarray:
        """The flat array with a value at each voxel that is seen."""
        flat = np.full(self._seen.size, elsewhere, values.dtype)
        flat[self._seen.ravel()] = values
        return flat


class GreyImage(NamedTuple):
    """A binned image, which all threads read."""

    labels: np.ndarray  # a track's flat array, with 0 where nothing is seen
    levels: np.ndarray  # the grey level of each label from 1
    offsets: np.ndarray  # of a window's voxels from its corner
    places: np.ndarray  # of the same voxels in the window's lattice
    lattice_size: int

    @classmethod
    def of(cls, grey: GreyLevels, track: Track, lattice: Lattice) -> "GreyImage":
        labels = track.spread(grey.labels.take(grey.of_voxels), 0)
        return cls(labels, grey.present, track.offsets, lattice.voxels, len(lattice.spread(lattice.voxels)))


class Window(NamedTuple):
    """What one thread's window holds. Its labels number only the levels within it, which keeps matrices small."""

    labels: np.ndarray
    voxels: np.ndarray
    levels: np.ndarray
    counts: np.ndarray  # the voxels of each of those levels
    histogram: np.ndarray  # by the image's labels; all zero between windows
    renumbered: np.ndarray

    @classmethod
    def over(cls, image: GreyImage) -> "Window":
        room = min(len(image.levels), len(image.offsets)) + 1
        return cls(
            np.zeros(image.lattice_size, np.uint16),
            np.empty(len(image.offsets), np.uint32),
            np.empty(room),
            np.empty(room),
            np.zeros(len(image.levels) + 1, np.int32),
            np.zeros(len(image.levels) + 1, np.uint16),
        )


@bare_kernel
def move(window: Window, image: GreyImage, corner: int) -> tuple[int, int]:
    """Fills the window from the image. Returns how many voxels and how many levels it then has."""
    size = count = highest = uint64(0)
    below = uint64(len(image.levels))
    for at in range(uint64(len(image.offsets))):
        label = uint64(image.labels[uint64(corner + image.offsets[at])])
        window.histogram[label] += 1
        window.voxels[size] = image.places[at]
        size += uint64(label != 0)
        below, highest = min(below, label - uint64(1)), max(highest, label)  # 0 wraps round, and is never the lowest
    for index in range(below, highest):
        label = index + uint64(1)
        window.levels[count], window.counts[count] = image.levels[index], window.histogram[label]
        count += uint64(window.histogram[label] != 0)
        window.renumbered[label], window.histogram[label] = count, 0
    window.histogram[0] = 0
    for at in range(uint64(len(image.offsets))):
        window.labels[image.places[at]] = window.renumbered[image.labels[uint64(corner + image.offsets[at])]]
    return int64(size), int64(count)
