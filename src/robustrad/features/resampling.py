"""Resampling a region to another voxel size, on PyRadiomics's grid and with ITK's rounding.

A new voxel often lies exactly between two old ones, or gets a value that is exactly whole before it is cut to an
integer. The last bit then decides, so positions and those values are worked out in the order that ITK uses.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustrad.errors import InputError
from robustrad.features import spline
from robustrad.features.intensity import correct
from robustrad.kernel import exact_kernel
from robustrad.settings.extraction import PreparationSettings
from robustrad.volume import Box, Volume, grow, overlap, whole_box, within

MOST_VOXELS = 300_000_000

_TIE = 1e-6


@dataclass(frozen=True)
class _Grid:
    """Where the new voxels lie among the old ones: voxel x of a row is at ``starts + fractions[x] * spans``."""

    starts: np.ndarray
    spans: np.ndarray
    fractions: np.ndarray

    def at(self, z: np.ndarray | int, y: np.ndarray | int, x: np.ndarray | int) -> np.ndarray:
        """(z, y, x) positions in the old voxels."""
        return np.ascontiguousarray((self.starts[z, y] + self.fractions[x, None] * self.spans[z, y]).T[::-1])

    @property
    def axes(self) -> list[np.ndarray]:
        depth, height, _ = self.starts.shape
        z, y, x = np.arange(depth), np.arange(height), np.arange(len(self.fractions))
        return [self.at(z, 0, 0)[0], self.at(0, y, 0)[1], self.at(0, 0, x)[2]]


def target_spacing(image: Volume, box: Box, setting: PreparationSettings) -> np.ndarray | None:
    """The (x, y, z) voxel size to resample to, or None without resampling.

    An axis keeps its size where the mask's box is one voxel thick; under the IBSI's convention, where the image is.
    """
    if setting.resampledPixelSpacing is None or setting.interpolator is None:
        return None
    if len(setting.resampledPixelSpacing) < len(box):
        raise InputError(
            "resampledPixelSpacing has two sizes, but the image is 3D. Give three, with 0 to keep an axis."
        )
    box = whole_box(image.array.shape) if setting.is_ibsi else box
    return np.array(
        [
            wanted if wanted and side.stop - side.start > 1 else native
            for wanted, native, side in zip(setting.resampledPixelSpacing, image.spacing, box[::-1], strict=False)
        ]
    )


def resample(
    image: Volume,
    mask: np.ndarray,
    box: Box,
    spacing: np.ndarray,
    setting: PreparationSettings,
    room: np.ndarray,
    part: Box | None = None,
) -> tuple[Volume, np.ndarray, Box]:
    """The corrected image and the mask around the mask's box, and the window of them that filters see.

    ``room`` is the (z, y, x) distance in mm that is kept beyond the window. With ``part``, a box of the scan, only
    the voxels that cover it are made.
    """
    old = np.array(image.spacing)
    ratio = old / spacing
    sides = np.array([(side.start, side.stop) for side in box[::-1]]).T - 0.5
    size = np.ceil(mask.shape[::-1] * ratio)
    low = np.maximum(np.floor(sides[0] * ratio - setting.padDistance), 0)
    high = np.minimum(np.ceil(sides[1] * ratio + setting.padDistance) + 1, size)
    extra = np.ceil(room[::-1] / spacing)
    first, stop = np.maximum(low - extra, 0) - low, np.minimum(high + extra, size) - low
    if part:
        start, end = np.array([(side.start, side.stop) for side in part[::-1]]).T * ratio
        first, stop = np.maximum(first, np.floor(start) - low), np.minimum(stop, np.ceil(end) - low)
    require_few_voxels((stop - first).prod())
    origin = (image.axes * (0.5 * (spacing - old) / old + low / ratio)).cumsum(axis=1)[:, -1] + image.origin
    window = Volume(mask, tuple(spacing.tolist()), tuple(origin.tolist()), image.direction)
    grid = _locate(image, window, first, stop, high[0] - low[0])
    new_mask, outside = _nearest(np.ascontiguousarray(as_3d(mask)), grid.starts, grid.spans, grid.fractions)
    shape = new_mask.shape[-mask.ndim :]
    new = Volume(new_mask.reshape(shape), window.spacing, tuple(window.position(first).tolist()), image.direction)
    if setting.interpolator == "sitkBSpline":
        values = _interpolate(image, mask, setting, grid)
        values[outside] = 0
    else:
        import SimpleITK as sitk

        method = getattr(sitk, str(setting.interpolator))
        scan = correct(image, mask, setting).to_sitk()
        values = sitk.GetArrayFromImage(
            sitk.Resample(scan, new.to_sitk(), sitk.Transform(mask.ndim, sitk.sitkIdentity), method)
        )
    inner = tuple(slice(int(start), int(end)) for start, end in zip(-first, high - low - first, strict=True))
    return new.with_array(values.reshape(shape)), new.array, overlap(inner[::-1], whole_box(shape))


def require_few_voxels(count: float) -> None:
    if count > MOST_VOXELS:
        raise InputError(
            f"The region would have {count:,.0f} voxels after resampling; the limit is "
            f"{MOST_VOXELS:,}. Choose a larger resampledPixelSpacing."
        )


def as_3d(array: np.ndarray) -> np.ndarray:
    """A 2D array as a single slice."""
    return array if array.ndim == 3 else array[None]


@lru_cache
def _inverse_axes(spacing: tuple[float, ...], direction: tuple[float, ...]) -> np.ndarray:
    """The index offset of a step of 1 mm along each axis of patient space, as ITK inverts the matrix."""
    matrix = np.reshape(direction, (len(spacing), -1))
    if np.array_equal(np.abs(matrix), np.eye(len(spacing))):
        return matrix / spacing  # ITK's result, to the last bit.
    import SimpleITK as sitk

    probe = sitk.Image([1] * len(spacing), sitk.sitkUInt8)
    probe.SetSpacing(spacing)
    probe.SetDirection(direction)
    return np.array([probe.TransformPhysicalPointToContinuousIndex(unit) for unit in np.eye(len(spacing)).tolist()])


def _locate(image: Volume, window: Volume, first: np.ndarray, stop: np.ndarray, width: float) -> _Grid:
    dimensions = len(first)
    steps = window.axes.T
    # Both ends of every row, as (end, z, y, coordinate).
    points = (window.origin + steps[0] * [[0.0], [width]])[:, None, None]
    points = points + steps[1] * np.arange(first[1], stop[1])[:, None]
    if dimensions == 3:
        points = points + steps[2] * np.arange(first[2], stop[2])[:, None, None]
    points -= image.origin
    ends = np.zeros((*points.shape[:3], 3))
    for axis, column in enumerate(_inverse_axes(image.spacing, image.direction)):
        ends[..., :dimensions] += points[..., axis, None] * column
    return _Grid(ends[0], ends[1] - ends[0], np.arange(first[0], stop[0]) / width)


@exact_kernel
def _nearest(
    mask: np.ndarray, starts: np.ndarray, spans: np.ndarray, fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mask on the grid, and which of the grid's voxels lie outside the image."""
    shape = (starts.shape[0], starts.shape[1], len(fractions))
    result, outside = np.empty(shape, np.bool_), np.empty(shape, np.bool_)
    for z in range(shape[0]):
        for y in range(shape[1]):
            for x in range(shape[2]):
                i = np.uint64(math.floor(starts[z, y, 0] + fractions[x] * spans[z, y, 0] + 0.5))
                j = np.uint64(math.floor(starts[z, y, 1] + fractions[x] * spans[z, y, 1] + 0.5))
                k = np.uint64(math.floor(starts[z, y, 2] + fractions[x] * spans[z, y, 2] + 0.5))
                inside = k < np.uint64(mask.shape[0]) and j < np.uint64(mask.shape[1]) and i < np.uint64(mask.shape[2])
                result[z, y, x] = inside and mask[k, j, i]
                outside[z, y, x] = not inside
    return result, outside


def _interpolate(image: Volume, mask: np.ndarray, setting: PreparationSettings, grid: _Grid) -> np.ndarray:
    shape, positions = as_3d(mask).shape, grid.axes
    box = spline.support(positions, shape)
    reach = grow(box, spline.REACH, shape)
    part = correct(image, mask, setting, reach[-mask.ndim :]).array
    known = spline.coefficients(as_3d(part), within(box, reach))
    values = spline.sample_grid(known, positions, box, shape)
    if len(ties := _near_whole(values.ravel())):
        points = grid.at(*np.unravel_index(ties, values.shape))
        values.ravel()[ties] = spline.sample_points(known, box, shape, points, planar=mask.ndim == 2)
    if part.dtype.kind != "f":
        values.clip(np.iinfo(part.dtype).min, np.iinfo(part.dtype).max, out=values)
    return values.astype(part.dtype, copy=False)


@exact_kernel
def _near_whole(values: np.ndarray) -> np.ndarray:
    found, count = np.empty(len(values), np.int64), 0
    for at in range(len(values)):
        if abs(values[at] - np.rint(values[at])) < _TIE:
            found[count] = at
            count += 1
    return found[:count]
