"""Extraction: a scan and its mask in, feature values out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from robustrad.errors import InputError
from robustrad.features.columns import FilterColumns, list_columns
from robustrad.features.filters.registry import FILTERS
from robustrad.features.filters.view import Responses, View
from robustrad.features.lesion import Features, Lesion, slice_axis
from robustrad.features.peaks import sphere_reach
from robustrad.features.region import Region, Room, checked_box, prepare, window_of
from robustrad.features.resampling import as_3d, target_spacing
from robustrad.settings.extraction import Parameters
from robustrad.volume import Box, Volume, bounding_box, grow, whole_box, within

__all__ = ["Extractor", "Features"]

_SHOWN = 16  # voxels around the lesion in a filtered image for viewing

# Having freed a block of this size, glibc keeps smaller ones for reuse, and every filter is spared its page faults.
np.empty(31 << 20, np.uint8)


class Extractor:
    """Computes the features that the parameters ask for, or ``only`` those columns, for 2D or 3D images."""

    def __init__(self, parameters: Parameters, only: Iterable[str] | None = None, dimensions: int = 3) -> None:
        self.parameters, self.dimensions = parameters, dimensions
        self._columns = list_columns(parameters, dimensions, None if only is None else frozenset(only))
        self.columns = self._columns.names
        self.looks_around = self._columns.has_peaks or set(parameters.imageType) != {"Original"}
        """Whether voxels outside a mask bear on its features."""
        setting = parameters.setting
        self._preparation = replace(setting, padDistance=0) if setting.is_ibsi else setting
        self._uncropped = [step for step in self._columns.filters if step.is_uncropped]

    def extract(self, image: Volume, mask: np.ndarray) -> Features:
        """The features of a Boolean mask on the image's grid. Raises InputError if nothing can be measured."""
        region = self.prepare(image, mask)
        lesion = Lesion(region, region.mask, self.parameters.setting, self._columns)
        self._fill(region, [lesion])
        if lesion.refusal:
            raise lesion.refusal
        return lesion.features()

    def prepare(self, image: Volume, mask: np.ndarray, room: Room = 0.0) -> Region:
        """Correct and resample, with ``room`` more mm around the lesion for masks that will grow or move."""
        if mask.ndim != self.dimensions:
            raise InputError(f"This image is {mask.ndim}D, but the features were chosen for {self.dimensions}D images.")
        if self._columns.has_peaks or self._uncropped:
            box = whole_box(mask.shape) if self._preparation.is_ibsi else checked_box(mask)
            resampled = target_spacing(image, box, self._preparation)
            room = tuple(self.margins(image.spacing[::-1] if resampled is None else tuple(resampled[::-1])) + room)
        return prepare(image, mask, self._preparation, room)

    def margins(self, spacing: tuple[float, ...], whole: float = np.inf) -> np.ndarray:
        """The mm around a lesion that are kept beyond ``padDistance``, by (z, y, x).

        The IBSI filters whole images, so this is as far as its filters look. One that has no end gets ``whole`` voxels.
        """
        voxels = np.zeros(len(spacing))
        for step in self._uncropped:
            voxels = np.maximum(voxels, FILTERS[step.image_type].reach(step.setting, spacing) or whole)
        return (voxels + (sphere_reach(spacing) if self._columns.has_peaks else 0)) * spacing

    def measure(self, region: Region, masks: Sequence[np.ndarray] | None = None) -> list[Features]:
        """The features of each mask on the region's grid, as if each were extracted alone; NaN for an unusable one."""
        setting = self.parameters.setting
        lesions = [Lesion(region, mask, setting, self._columns) for mask in ([region.mask] if masks is None else masks)]
        self._fill(region, lesions)
        return [lesion.features() for lesion in lesions]

    def filtered(self, region: Region) -> Iterator[tuple[str, Volume]]:
        """Each image that features are read from, around the lesion."""
        setting, box = self.parameters.setting, bounding_box(region.mask)
        window = region.window or window_of(box, region.mask.shape, setting)
        shown = tuple(
            slice(max(side.start - _SHOWN, limit.start), min(side.stop + _SHOWN, limit.stop))
            for side, limit in zip(box, window, strict=True)
        )
        part = region.image.crop(shown)
        for step in self._columns.filters:
            for name, response in filter_responses(step, region.image, window, shown):
                if not isinstance(response, str):
                    yield name, part.with_array(np.array(response, order="C").reshape(part.array.shape))

    def _fill(self, region: Region, lesions: list[Lesion]) -> None:
        for step in self._columns.filters:
            sharing = defaultdict(list)
            for lesion in lesions:
                if not lesion.refusal:
                    sides = (
                        lesion.window
                        if FILTERS[step.image_type].shareable(step.setting)
                        else lesion.window + lesion.box
                    )
                    sharing[tuple((side.start, side.stop) for side in sides)].append(lesion)
            for group in sharing.values():
                box = tuple(
                    slice(min(side.start for side in sides), max(side.stop for side in sides))
                    for sides in zip(*(lesion.box for lesion in group), strict=True)
                )
                if self._columns.has_peaks and self._preparation.is_ibsi:
                    box = grow(box, sphere_reach(region.image.spacing[::-1]), region.mask.shape)
                for name, response in filter_responses(step, region.image, group[0].window, box):
                    for lesion in group:
                        lesion.add(name, response, box, step)


def filter_responses(step: FilterColumns, image: Volume, window: Box, box: Box) -> Responses:
    lift = (slice(0, 1),) * (3 - len(box))
    window = whole_box(image.array.shape) if step.is_uncropped else window
    view = View(
        as_3d(image.array[window]),
        lift + within(box, window),
        (1.0,) * len(lift) + image.spacing[::-1],
        tuple(range(len(lift), 3)),
        slice_axis(image, step.setting),
        frozenset(step.images),
    )
    for name, response in FILTERS[step.image_type].apply(view, step.setting):
        if name in step.images:
            yield name, response
