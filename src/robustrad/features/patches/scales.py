"""A lesion at each voxel size and band-pass ratio."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.features import spline
from robustrad.features.region import checked_box
from robustrad.features.resampling import as_3d
from robustrad.settings.patches import PatchSettings
from robustrad.volume import Volume, bounding_box, grow

MOST_VOXELS = 60_000_000

_WAVELET, _WAVELET_TAPS = "sym8", 16
_OUTLIER = 3  # Standard deviations.
_DARKEST, _BRIGHTEST = 1, 7  # The features divide by a pattern's norm, so dark must be small but above zero.


@dataclass(frozen=True, eq=False)
class Scale:
    """The resampled lesion. ``values`` go ``rim`` voxels past the mask's grid on each axis, for the patches there."""

    values: np.ndarray
    mask: Volume
    rim: tuple[int, ...]
    window: tuple[float, ...]

    @cached_property
    def centres(self) -> np.ndarray:
        """Where the lesion's voxels are in the flattened values."""
        return np.flatnonzero(np.pad(self.mask.array, [(rim, rim) for rim in self.rim]))

    @cached_property
    def inside(self) -> np.ndarray:
        return self.values.take(self.centres)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the lesion varies by no more than the rounding of the filters."""
        return bool(np.ptp(self.inside) <= 1e-9 * max(self.values.max(), -self.values.min()))

    @cached_property
    def _limits(self) -> tuple[float, ...]:
        spread = _OUTLIER * (1 if self.is_flat else self.inside.std())
        return self.window or (self.inside.mean() - spread, self.inside.mean() + spread)

    def normalised(self, values: np.ndarray) -> np.ndarray:
        """Some of the values, on the patterns' scale."""
        low, high = self._limits
        values = values - low
        values *= (_BRIGHTEST - _DARKEST) / (high - low)
        values += _DARKEST
        return values.clip(_DARKEST, _BRIGHTEST, out=values)

    def offsets(self, size: int) -> np.ndarray:
        """Where a patch's voxels are in the flattened values, from its centre: a cube, or a square in one slice."""
        steps = np.array(self.values.strides) // self.values.itemsize
        sides = [
            np.arange(-(size // 2), size // 2 + 1) * step for step, rim in zip(steps, self.rim, strict=True) if rim
        ]
        return np.asarray(sum(np.ix_(*sides)))

    def patches(self, size: int, voxels: slice | np.ndarray) -> np.ndarray:
        """The normalised patch around each of those voxels of the lesion."""
        return self.normalised(self.values.take(np.add.outer(self.centres[voxels], self.offsets(size))))


class ScaledLesion:
    """A lesion and the tissue around it, with its axes in one anatomical order however the file stored them."""

    def __init__(self, image: Volume, mask: np.ndarray, settings: PatchSettings, fine: float) -> None:
        self._settings, self._fine = settings, fine
        if min(np.count_nonzero(np.array(mask.shape) > 1), np.count_nonzero(mask)) < 2:
            raise InputError("The region is a single voxel or the image a single line, which has no texture.")
        box = grow(checked_box(mask), margin(image.spacing, settings, fine)[::-1], mask.shape)
        self._image = _upright(image.crop(box))
        self._mask = _upright(image.with_array(mask).crop(box)).array.astype(bool)
        self._extended = np.array(self._mask.shape) > 1
        self._box = bounding_box(self._mask)

    def scales(self, voxel_size: str, ratios: Iterable[float]) -> Iterator[tuple[float, Scale]]:
        """Yields the lesion at one voxel size for each ratio, or nothing if it vanishes at that size."""
        old = np.array(self._image.spacing[::-1])
        new = np.where(self._extended, millimetres(voxel_size, old[self._extended], self._fine), old)
        rim = np.where(self._extended, max(1, max(self._settings.patch_sizes) // 2), 0)
        # The grid is centred on the lesion, so it does not depend on how much of the scan is around it.
        starts, stops = np.array([(side.start, side.stop) for side in self._box]).T
        counts = np.ceil((stops - starts) * old / new - 1e-4)
        if counts.prod() > MOST_VOXELS:
            raise InputError(
                f"At {new.min():g} mm the region has {counts.prod():,.0f} voxels; the limit for patches is "
                f"{MOST_VOXELS:,}. Choose larger voxel sizes."
            )
        positions = [
            (start + stop - 1) / 2 + (np.arange(-extra, count + extra) - (count - 1) / 2) * step
            for start, stop, count, extra, step in zip(starts, stops, counts, rim, new / old, strict=True)
        ]
        core = [along[extra : len(along) - extra] for along, extra in zip(positions, rim, strict=True)]
        mask = self._mask[np.ix_(*(np.floor(along + 0.5 + 1e-9).astype(int) for along in core))]
        if not mask.any():
            return
        origin = self._image.position(np.array([along[0] for along in core[::-1]]))
        grid = Volume(mask, tuple(new[::-1].tolist()), tuple(origin.tolist()), self._image.direction)
        plain, middle = self._sample(self._plain, positions), None
        for ratio in ratios:
            values = plain
            if ratio != 1:
                middle = self._sample(self._middle, positions) if middle is None else middle
                values = plain + (ratio - 1) * middle
            scale = Scale(values, grid, tuple(rim.tolist()), self._settings.window)
            yield ratio, _without_outliers(scale) if self._settings.drop_outliers else scale
            del scale  # Before the next takes as much memory.

    @cached_property
    def _plain(self) -> np.ndarray:
        return spline.coefficients(as_3d(self._image.array))

    @cached_property
    def _middle(self) -> np.ndarray:
        return spline.coefficients(as_3d(middle_bands(self._image.array)))

    def _sample(self, coefficients: np.ndarray, positions: list[np.ndarray]) -> np.ndarray:
        """Values on the grid; where it leaves the image, they are mirrored."""
        beyond = [
            (np.count_nonzero(along < -0.5), np.count_nonzero(along > size - 0.5))
            for along, size in zip(positions, self._mask.shape, strict=True)
        ]
        within = [along[before : len(along) - after] for along, (before, after) in zip(positions, beyond, strict=True)]
        values = spline.sample_grid(coefficients, [np.zeros(1), *within][-3:])
        values = values.reshape(list(map(len, within)))
        return np.pad(values, beyond, "symmetric") if np.any(beyond) else values


def middle_bands(array: np.ndarray) -> np.ndarray:
    """What a one-level wavelet transform holds outside its lowest and its highest band.

    The band-pass filter is linear, so ``array + (ratio - 1) * middle_bands(array)`` gives every ratio. That leaves out
    the filter's overall gain, which would move intensities out of a fixed window.
    """
    import pywt

    axes = [axis for axis, size in enumerate(array.shape) if size > 1]
    bands = pywt.dwtn(array.astype(float), _WAVELET, "symmetric", axes)
    extremes = {name: band for name, band in bands.items() if len(set(name)) == 1}
    return array - pywt.idwtn(extremes, _WAVELET, "symmetric", axes)[tuple(map(slice, array.shape))]


def millimetres(voxel_size: str, spacing: Iterable[float], fine: float) -> float:
    # Two sides of a voxel lie in the plane, whether the slices are thicker or thinner than they are.
    named = {"pixel": sorted(spacing)[1], "fine": fine, "coarse": 2 * fine}
    return named.get(voxel_size) or float(voxel_size)


def margin(spacing: tuple[float, ...], settings: PatchSettings, fine: float) -> tuple[int, ...]:
    """The (x, y, z) voxels around a lesion that its patches and the wavelet draw on.

    They are even, so that the wavelet keeps the same voxels when it halves the image, whatever the settings.
    """
    reach = (max(settings.patch_sizes) + 1) / 2 * max(millimetres(size, spacing, fine) for size in settings.every_size)
    return tuple(2 * math.ceil(reach / side / 2) + _WAVELET_TAPS for side in spacing)


def _upright(volume: Volume) -> Volume:
    if volume.array.ndim == 2 or volume.direction == (1, 0, 0, 0, 1, 0, 0, 0, 1):
        return volume
    return Volume.from_sitk(sitk.DICOMOrient(volume.to_sitk(), "LPS"))


def _without_outliers(scale: Scale) -> Scale:
    mask = scale.mask.array.copy()
    mask[mask] = scale.is_flat | (np.abs(scale.inside - scale.inside.mean()) <= _OUTLIER * scale.inside.std())
    return Scale(scale.values, scale.mask.with_array(mask), scale.rim, scale.window)
