"""From a scan and its mask to the corrected, resampled region that is measured."""

from dataclasses import dataclass

import numpy as np

from robustrad.errors import InputError
from robustrad.features.grid import resample_centred
from robustrad.features.intensity import correct, fill_gaps, rounded
from robustrad.features.resampling import resample, target_spacing
from robustrad.settings.extraction import PreparationSettings
from robustrad.volume import Box, Volume, bounding_box, grow, within

Room = float | tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Region:
    """A lesion with its surroundings, ready for filters.

    ``window`` is the part that filters see for this mask; without one, it follows from the mask and the settings.
    """

    image: Volume
    mask: np.ndarray
    window: Box | None = None
    notes: tuple[str, ...] = ()
    shares_window: bool = False
    """Whether other masks, such as the lesion's habitats, are measured in that window too."""


def prepare(image: Volume, mask: np.ndarray, setting: PreparationSettings, room: Room = 0.0) -> Region:
    """Corrects, resamples and crops a scan. ``room`` keeps more mm around the lesion, on all axes or by (z, y, x)."""
    box = checked_box(mask)
    if setting.minimumIslandSize:
        mask = _without_islands(mask, box, setting.minimumIslandSize)
        box = bounding_box(mask)
    image, notes = fill_gaps(image, mask)
    extra = np.zeros(mask.ndim) + room
    spacing = target_spacing(image, box, setting)
    window = None
    if spacing is None or (abs(image.spacing - spacing) <= 1e-8 + 1e-5 * spacing).all():
        seen = grow(box, setting.padDistance, mask.shape) if setting.is_ibsi else window_of(box, mask.shape, setting)
        margins = np.ceil(np.minimum(extra / image.spacing[::-1] - 1e-9, mask.shape)).astype(int)
        kept = grow(seen, tuple(margins.tolist()), mask.shape)
        image, mask = correct(image, mask, setting, kept), mask[kept]
        window = None if setting.is_ibsi else within(seen, kept)
    elif setting.is_ibsi:
        image, mask = resample_centred(image, mask, box, spacing, setting, extra + setting.padDistance * spacing[::-1])
    else:
        image, mask, window = resample(image, mask, box, spacing, setting, extra)
    if spacing is not None and not mask.any():
        raise InputError("The region vanishes at this voxel size. Choose a smaller resampledPixelSpacing.")
    return Region(rounded(image, setting), mask, window, notes)


def window_of(box: Box, shape: tuple[int, ...], setting: PreparationSettings) -> Box:
    """What filters see of an image that needs no resampling: all of it, unless PyRadiomics would crop it."""
    crops = not setting.is_ibsi and (setting.preCrop or (setting.resampledPixelSpacing and setting.interpolator))
    return grow(box, setting.padDistance if crops else max(shape), shape)


def checked_box(mask: np.ndarray) -> Box:
    if not mask.any():
        raise InputError("The mask is empty.")
    return bounding_box(mask)


def require_extent(mask: np.ndarray, setting: PreparationSettings) -> None:
    """Refuse a mask, cropped to its box, that is too small or too thin to have a texture."""
    dimensions = sum(size > 1 for size in mask.shape)
    if not dimensions:
        raise InputError("The region is a single voxel, which has no shape or texture.")
    if dimensions < setting.minimumROIDimensions:
        raise InputError(
            f"The region is a {'line' if dimensions == 1 else 'single slice'} of voxels, "
            f"and minimumROIDimensions asks for {setting.minimumROIDimensions} dimensions."
        )
    if setting.minimumROISize and (count := np.count_nonzero(mask)) <= setting.minimumROISize:
        raise InputError(
            f"The region has {count} voxels, and minimumROISize asks for more than {setting.minimumROISize}."
        )


def resegment(values: np.ndarray, mask: np.ndarray, setting: PreparationSettings) -> np.ndarray:
    """The voxels of the mask whose values lie within the range, and are then no outliers among those."""
    if setting.resegmentRange:
        mask = _within_limits(values, mask, setting.resegmentRange, setting.resegmentMode, "resegmentRange")
    if deviations := setting.resegmentOutliers:
        mask = _within_limits(values, mask, (-deviations, deviations), "sigma", "resegmentOutliers")
    return mask


def _within_limits(values: np.ndarray, mask: np.ndarray, limits: tuple[float, ...], mode: str, key: str) -> np.ndarray:
    inside = values[mask]
    offset, unit = 0.0, 1.0
    if mode == "relative":
        unit = float(inside.max())
    elif mode == "sigma":
        offset, unit = float(inside.mean()), float(inside.std())
    low, high, *_ = (*(offset + unit * limit for limit in sorted(limits)), np.inf)
    kept = mask & (values >= low) & (values <= high)
    if np.count_nonzero(kept) < 2:
        raise InputError(f"{key} leaves under two voxels: the region runs from {inside.min():g} to {inside.max():g}.")
    return kept


def _without_islands(mask: np.ndarray, box: Box, smallest: int) -> np.ndarray:
    from scipy.ndimage import label

    pieces, _ = label(mask[box])
    large = np.bincount(pieces.ravel()) >= smallest
    large[0] = False
    if not large.any():
        raise InputError(f"No piece of the mask has the {smallest} voxels that minimumIslandSize asks for.")
    kept = np.zeros(mask.shape, bool)
    kept[box] = large[pieces]
    return kept
