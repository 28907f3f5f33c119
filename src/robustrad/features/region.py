"""From a scan and its mask to the corrected, resampled region that is measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from robustrad.errors import InputError
from robustrad.features.grid import resample_centred
from robustrad.features.intensity import correct, fill_gaps, rounded
from robustrad.features.resampling import resample, target_spacing
from robustrad.settings.extraction import PreparationSettings
from robustrad.volume import Box, Volume, bounding_box, grow, outside, overlap, within

FAR_MM = 30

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
    planes: tuple[np.ndarray, ...] | None = None
    """Where empty planes were left out: for each axis, the numbers of those that were kept."""


def prepare(image: Volume, mask: np.ndarray, setting: PreparationSettings, room: Room = 0.0) -> Region:
    """Corrects, resamples and crops a scan. ``room`` keeps more mm around the lesion, on all axes or by (z, y, x)."""
    return Drawing.of(image, mask, setting).prepared(room)


@dataclass(frozen=True, eq=False)
class Drawing:
    """A scan and its mask, checked and ready to be put on the grid where they are measured."""

    image: Volume
    mask: np.ndarray
    setting: PreparationSettings
    box: Box
    pieces: list[Box]
    """The boxes of the mask's parts that lie far apart."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, image: Volume, mask: np.ndarray, setting: PreparationSettings) -> Self:
        box = checked_box(mask)
        if setting.minimumIslandSize:
            mask = _without_islands(mask, box, setting.minimumIslandSize)
            box = bounding_box(mask)
        image, notes = fill_gaps(image, mask)
        pieces = _far_apart(mask, box, image.spacing[::-1])
        if len(pieces) > 1:
            smallest = min(np.count_nonzero(mask[piece]) for piece in pieces)
            notes += (
                f"The mask has {len(pieces)} parts that lie over {FAR_MM} mm apart, and are measured as one region. "
                f"The smallest has {smallest:,} {'voxel' if smallest == 1 else 'voxels'}; minimumIslandSize removes "
                "specks.",
            )
        return cls(image, mask, setting, box, pieces, notes)

    @cached_property
    def new_spacing(self) -> np.ndarray | None:
        """The (x, y, z) voxel size after resampling, or None if the scan keeps its grid."""
        spacing = target_spacing(self.image, self.box, self.setting)
        return (
            None if spacing is None or (abs(self.image.spacing - spacing) <= 1e-8 + 1e-5 * spacing).all() else spacing
        )

    def prepared(self, room: Room = 0.0, part: Box | None = None) -> Region:
        """The region, or on PyRadiomics's grid only as much of it as covers a ``part`` of the scan."""
        image, mask, setting, box, spacing = self.image, self.mask, self.setting, self.box, self.new_spacing
        extra, window = np.zeros(mask.ndim) + room, None
        if spacing is None:
            seen = (
                grow(box, setting.padDistance, mask.shape) if setting.is_ibsi else window_of(box, mask.shape, setting)
            )
            margins = np.ceil(np.minimum(extra / image.spacing[::-1] - 1e-9, mask.shape)).astype(int)
            kept = grow(seen, tuple(margins.tolist()), mask.shape)
            kept = overlap(kept, part or kept)
            image, mask = correct(image, mask, setting, kept), mask[kept]
            window = None if setting.is_ibsi else within(overlap(seen, kept), kept)
        elif setting.is_ibsi:
            extra += setting.padDistance * spacing[::-1]
            image, mask = resample_centred(image, mask, box, spacing, setting, extra)
        else:
            image, mask, window = resample(image, mask, box, spacing, setting, extra, part)
        if spacing is not None and not part and not mask.any():
            raise InputError("The region vanishes at this voxel size. Choose a smaller resampledPixelSpacing.")
        return Region(rounded(image, setting), mask, window, self.notes)


def _far_apart(mask: np.ndarray, box: Box, spacing: tuple[float, ...]) -> list[Box]:
    """The boxes that remain when the mask is cut wherever it leaves a wide gap along an axis."""
    for axis, (side, size) in enumerate(zip(box, spacing, strict=True)):
        if (side.stop - side.start - 2) * size <= FAR_MM:
            continue
        inside = mask[box]
        for _ in range(axis):
            inside = np.logical_or.reduce(inside)
        filled = np.flatnonzero(inside.any(axis=tuple(range(1, inside.ndim)))) + side.start
        if len(cuts := np.flatnonzero((np.diff(filled) - 1) * size > FAR_MM) + 1):
            slabs = [
                (*box[:axis], slice(int(run[0]), int(run[-1]) + 1), *box[axis + 1 :]) for run in np.split(filled, cuts)
            ]
            return [
                piece for slab in slabs for piece in _far_apart(mask, outside(bounding_box(mask[slab]), slab), spacing)
            ]
    return [box]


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
