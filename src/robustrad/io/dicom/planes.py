"""Stacks the planes of an RTSTRUCT or SEG into a volume. Neither stores its empty planes."""

from collections.abc import Sequence

import numpy as np

from robustrad.io.images.layout import check_size
from robustrad.volume import Volume

_SKIPPED = 1.5  # A gap of more thicknesses than this holds an empty plane.


def slice_gap(image: Volume, direction: np.ndarray) -> float:
    """How far a step of one voxel in the image goes, at most, along the third axis of a direction matrix."""
    return float(np.abs(np.linalg.inv(direction)[2] @ image.axes).max())


def on_lattice(depths: np.ndarray, gap: float, tolerance: float = 0.1) -> bool:
    """Whether all depths are whole multiples of the gap, to within a share of it."""
    return bool(np.abs(depths / gap - np.rint(depths / gap)).max() < tolerance)


def stacked(
    planes: Sequence[np.ndarray], depths: np.ndarray, thicknesses: np.ndarray, first: Volume, image: Volume
) -> Volume:
    """A volume in which each plane reaches halfway to its neighbours, or has its thickness where there is none.

    Args:
        planes: Boolean arrays of one shape.
        depths: Each plane's distance from the first, rising.
        thicknesses: Of the slice that each plane was drawn on.
        first: Gives the first plane's pixel size, origin and direction.
        image: Where the planes are unevenly spaced, they are sampled at its slices.
    """
    direction, gaps = np.reshape(first.direction, (3, 3)), np.diff(depths)
    joined = gaps <= _SKIPPED * np.maximum(thicknesses[:-1], thicknesses[1:])
    usual = np.median(gaps[joined] if joined.any() else thicknesses)
    step = float(depths[-1] / max(np.rint(gaps / usual).sum(), 1) or usual)
    if np.ptp([*gaps[joined], usual, step]) < 0.2 * step and on_lattice(depths, step, 0.2):
        start, sources = 0.0, np.full(round(depths[-1] / step) + 1, -1)
        _check_size(planes, len(sources))
        sources[np.rint(depths / step).astype(int)] = range(len(planes))
    else:
        below = depths - np.append(thicknesses[0], np.where(joined, gaps, thicknesses[1:])) / 2
        above = depths + np.append(np.where(joined, gaps, thicknesses[:-1]), thicknesses[-1]) / 2
        normal = np.linalg.inv(direction)[2]
        is_parallel = np.sort(np.abs(normal @ image.axes))[1] < 1e-3
        step = slice_gap(image, direction) if is_parallel else min(image.spacing) / 2
        start = below[0] - (below[0] - np.subtract(image.origin, first.origin) @ normal) % step
        _check_size(planes, count := int((above[-1] - start) / step) + 1)
        samples = start + step * np.arange(count) + 1e-6
        sources = np.searchsorted(below, samples) - 1
        sources[samples > above[sources]] = -1
    array = np.zeros((len(sources), *planes[0].shape), bool)
    for z in np.flatnonzero(sources >= 0):
        array[z] = planes[sources[z]]
    origin = first.origin + start * direction[:, 2]
    return Volume(array, (*first.spacing[:2], step), tuple(origin.tolist()), first.direction)


def _check_size(planes: Sequence[np.ndarray], count: int) -> None:
    check_size((*planes[0].shape[::-1], count), "The segmentation")
