"""What the IBSI's filters read: the box with a margin, continued past the image by a boundary rule."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from robustrad.features.filters.view import View
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.filters import Boundary
from robustrad.volume import Box

TOO_WIDE = "the filter is too wide for voxels of this size"
_LARGEST_MARGIN = 400**3


def axis_count(setting: ImageSettings, dimensions: int) -> int:
    """How many axes a filter works along."""
    return 2 if setting.force2D else dimensions


def filtered_axes(view: View, setting: ImageSettings) -> tuple[int, ...]:
    return tuple(axis for axis in view.axes if not (setting.force2D and len(view.axes) == 3 and axis == view.across))


def on_axes(margin: int, axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(margin if axis in axes else 0 for axis in range(3))


def widen(box: Box, margins: Sequence[int]) -> Box:
    """The box with these margins on both sides, even where they leave the image."""
    return tuple(slice(side.start - margin, side.stop + margin) for side, margin in zip(box, margins, strict=True))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def is_too_wide(box: Box, margins: Sequence[int]) -> bool:
    """Whether the margin alone would fill the memory."""
    return math.prod(shape_of(widen(box, margins))) - math.prod(shape_of(box)) > _LARGEST_MARGIN


def surroundings(array: np.ndarray, span: Box, boundary: Boundary) -> np.ndarray:
    """A copy in double precision of a widened box."""
    beyond = [axis for axis, side in enumerate(span) if side.start < 0 or side.stop > array.shape[axis]]
    if not beyond or boundary == "periodic":
        part = array[tuple(slice(None) if axis in beyond else side for axis, side in enumerate(span))]
        for axis in beyond:
            part = part.take(range(span[axis].start, span[axis].stop), axis, mode="wrap")
        return part.astype(float, order="C")
    known = array[tuple(slice(max(side.start, 0), side.stop) for side in span)]
    starts = [max(-side.start, 0) for side in span]
    block = np.empty(shape_of(span))
    block[tuple(slice(start, start + size) for start, size in zip(starts, known.shape, strict=True))] = known
    for axis in beyond[::-1]:
        continue_past_edges(block, axis, span[axis].start, array.shape[axis], boundary)
    return block


def continue_past_edges(block: np.ndarray, axis: int, start: int, size: int, boundary: Boundary) -> None:
    """Overwrite what lies outside an image of this size, in a block that begins at ``start``. Not for ``periodic``."""
    outside, sources = _outside(start, block.shape[axis], size, boundary)
    lines = block.swapaxes(0, axis)
    lines[outside] = 0 if boundary == "zero" else lines[sources]


@lru_cache(maxsize=256)
def _outside(start: int, length: int, size: int, boundary: Boundary) -> tuple[np.ndarray, np.ndarray]:
    """The places in a block that are outside the image, and the places whose values they take."""
    places = np.arange(start, start + length)
    places = places[(places < 0) | (places >= size)]
    folded = places % (2 * size)
    sources = np.minimum(folded, 2 * size - 1 - folded) if boundary == "mirror" else places.clip(0, size - 1)
    return places - start, sources - start
