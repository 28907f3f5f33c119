"""Resampling on the IBSI's grid, which shares its centre with the image. The mask is interpolated too."""

import math

import numpy as np

from robustrad.features import spline
from robustrad.features.intensity import correct
from robustrad.features.resampling import as_3d, require_few_voxels
from robustrad.settings.extraction import PreparationSettings
from robustrad.volume import Box, Volume, grow

_ROUNDING = 1e-6  # Headers store voxel sizes with seven digits.
_SINC_REACH = 6
# Past its edge the image keeps its last value. A spline has forgotten where that ends after so many voxels.
_CONTINUED = 12


def resample_centred(
    image: Volume, mask: np.ndarray, box: Box, spacing: np.ndarray, setting: PreparationSettings, room: np.ndarray
) -> tuple[Volume, np.ndarray]:
    """The corrected image and the mask, as far as ``room`` mm along (z, y, x) around the mask's box."""
    positions, near_mask = [], []
    for side, size, old, new, extra in zip(box, mask.shape, image.spacing[::-1], spacing[::-1], room, strict=True):
        step = new / old
        count = math.ceil(size / step * (1 - _ROUNDING))
        first = ((size - 1) - step * (count - 1)) / 2
        # Half a voxel past the mask's box, the interpolated mask falls below a half.
        start = math.ceil((side.start - 0.5 - first) / step - _ROUNDING)
        stop = math.floor((side.stop - 0.5 - first) / step + _ROUNDING) + 1
        start, stop = min(max(start, 0), count - 1), min(max(stop, start + 1, 1), count)
        margin = math.ceil(min(extra / new - _ROUNDING, count))
        kept = range(max(start - margin, 0), min(stop + margin, count))
        positions.append((first, step, kept))
        near_mask.append(slice(start - kept.start, stop - kept.start))
    require_few_voxels(math.prod(len(kept) for _, _, kept in positions))
    axes = [first + step * np.array(kept) for first, step, kept in positions]

    new_mask = np.zeros([len(axis) for axis in axes], bool)
    around = grow(box, 1, mask.shape)
    shares = _linear(mask[around], around, [axis[side] for axis, side in zip(axes, near_mask, strict=True)])
    new_mask[tuple(near_mask)] = shares >= 0.5 - _ROUNDING / 2
    origin = image.position(np.array([axis[0] for axis in axes[::-1]]))
    new = Volume(new_mask, tuple(spacing.tolist()), tuple(origin.tolist()), image.direction)

    reach = {"sitkLinear": 0, "sitkBSpline": spline.REACH}.get(str(setting.interpolator), _SINC_REACH)
    under = tuple(slice(max(math.floor(axis[0]), 0), max(math.floor(axis[-1]), 0) + 2) for axis in axes)
    source = grow(under, reach, mask.shape)
    part = correct(image, mask, setting, source)
    if setting.interpolator == "sitkLinear":
        values = _linear(part.array, source, axes)
    elif setting.interpolator == "sitkBSpline":
        values = _cubic(part.array, source, axes, mask.shape)
    else:
        import SimpleITK as sitk

        method, identity = getattr(sitk, str(setting.interpolator)), sitk.Transform(mask.ndim, sitk.sitkIdentity)
        resampled = sitk.Resample(part.to_sitk(), new.to_sitk(), identity, method, useNearestNeighborExtrapolator=True)
        values = sitk.GetArrayFromImage(resampled)
    return new.with_array(values), new_mask


def _linear(array: np.ndarray, box: Box, axes: list[np.ndarray]) -> np.ndarray:
    """Interpolates an array that covers a box of the image, at positions in the image."""
    taps = []
    for at in [np.zeros(1)] * (3 - array.ndim) + [
        (axis - side.start).clip(0, size - 1) for axis, side, size in zip(axes, box, array.shape, strict=True)
    ]:
        sources, weights = np.empty((len(at), 2), np.int64), np.empty((len(at), 2))
        sources[:, 0], sources[:, 1] = at, np.ceil(at)
        weights[:, 1] = at - sources[:, 0]
        weights[:, 0] = 1 - weights[:, 1]
        taps.append((sources, weights))
    return spline.interpolate(as_3d(array), taps).reshape([len(axis) for axis in axes])


def _cubic(array: np.ndarray, box: Box, axes: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    pads = [
        (_CONTINUED * (side.start == 0), _CONTINUED * (side.stop == size))
        for side, size in zip(box, shape, strict=True)
    ]
    padded = as_3d(np.pad(array, pads, "edge") if np.any(pads) else array)
    corners = [side.start - before for side, (before, _) in zip(box, pads, strict=True)]
    positions = [np.zeros(1)] * (3 - array.ndim) + [axis - corner for axis, corner in zip(axes, corners, strict=True)]
    needed = spline.support(positions, padded.shape)
    values = spline.sample_grid(spline.coefficients(padded, needed), positions, needed, padded.shape)
    return values.reshape([len(axis) for axis in axes])
