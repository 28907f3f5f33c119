"""Extraction: a scan and its mask in, feature values out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from robustrad.errors import InputError
from robustrad.features.columns import FilterColumns, list_columns
from robustrad.features.filters.registry import FILTERS
from robustrad.features.filters.view import Responses, View
from robustrad.features.lesion import Features, Lesion, slice_axis
from robustrad.features.peaks import sphere_reach
from robustrad.features.pieces import PiecedRegion, in_pieces
from robustrad.features.region import Drawing, Region, Room, window_of
from robustrad.features.resampling import as_3d
from robustrad.features.threads import in_threads, threads_for
from robustrad.settings.extraction import Parameters
from robustrad.volume import Box, Volume, bounding_box, grow, overlap, whole_box, within

__all__ = ["Extractor", "Features"]

Item = TypeVar("Item")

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
        drawing, room = self._drawing(image, mask, 0.0)
        region = in_pieces(drawing, self._columns, room) or drawing.prepared(room)
        (lesion,) = self._measured(region, [region.mask])
        if lesion.refusal:
            raise lesion.refusal
        return lesion.features()

    def prepare(self, image: Volume, mask: np.ndarray, room: Room = 0.0) -> Region:
        """Correct and resample, with ``room`` more mm around the lesion for masks that will grow or move."""
        drawing, room = self._drawing(image, mask, room)
        return drawing.prepared(room)

    def _drawing(self, image: Volume, mask: np.ndarray, room: Room) -> tuple[Drawing, Room]:
        """The checked case, and the room with what the filters and peaks need added."""
        if mask.ndim != self.dimensions:
            raise InputError(f"This image is {mask.ndim}D, but the features were chosen for {self.dimensions}D images.")
        drawing = Drawing.of(image, mask, self._preparation)
        if self._columns.has_peaks or self._uncropped:
            spacing = image.spacing if drawing.new_spacing is None else tuple(drawing.new_spacing)
            room = tuple(self.margins(spacing[::-1]) + room)
        return drawing, room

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
        return [lesion.features() for lesion in self._measured(region, [region.mask] if masks is None else masks)]

    def filtered(self, region: Region) -> Iterator[tuple[str, Volume]]:
        """Each image that features are read from, around the lesion."""
        setting, box = self.parameters.setting, bounding_box(region.mask)
        window = region.window or window_of(box, region.mask.shape, setting)
        shown = overlap(grow(box, _SHOWN, region.mask.shape), window)
        part = region.image.crop(shown)
        for step in self._columns.filters:
            for name, response in filter_responses(step, region.image, window, shown):
                if not isinstance(response, str):
                    yield name, part.with_array(np.array(response, order="C").reshape(part.array.shape))

    def _measured(self, region: Region, masks: Sequence[np.ndarray]) -> list[Lesion]:
        threads = threads_for(int(np.count_nonzero(region.mask)))
        start = partial(Lesion, region, setting=self.parameters.setting, columns=self._columns)
        lesions = in_threads(start, masks, threads)
        usable = [lesion for lesion in lesions if not lesion.refusal]
        # Filters that would leave threads idle are run again for each part of the lesions.
        images = sum(len(step.images) for step in self._columns.filters)
        tasks = [
            (part, lesions_of_part, self._box_of(group, region))
            for step in self._columns.filters
            for group in _sharing(step, usable)
            for part in _divided(step, threads)
            for lesions_of_part in _dealt(group, max(threads // images, 1))
        ]
        tasks.sort(key=lambda task: -len(task[0].images) * (threads > 1))
        work: list[Callable[[], None]] = [
            *(partial(_fill, region, *task) for task in tasks),
            *(lesion.add_shape for lesion in usable),
        ]
        in_threads(lambda task: task(), work, threads)
        return lesions

    def _box_of(self, group: Sequence[Lesion], region: Region) -> Box:
        """Where the lesions need a filter's response."""
        sides = zip(*(lesion.box for lesion in group), strict=True)
        box = tuple(slice(min(side.start for side in each), max(side.stop for side in each)) for each in sides)
        if self._columns.has_peaks and self._preparation.is_ibsi:
            return grow(box, sphere_reach(region.image.spacing[::-1]), region.mask.shape)
        return box


def _sharing(step: FilterColumns, lesions: Sequence[Lesion]) -> Iterable[list[Lesion]]:
    """The groups of lesions that one response of the filter serves."""
    groups, shareable = defaultdict(list), FILTERS[step.image_type].shareable(step.setting)
    for lesion in lesions:
        sides = lesion.window if shareable else lesion.window + lesion.box
        groups[tuple((side.start, side.stop) for side in sides)].append(lesion)
    return groups.values()


def _divided(step: FilterColumns, parts: int) -> list[FilterColumns]:
    """The filter's images in so many parts. Images whose names start alike share passes, and so stay together."""
    if parts == 1:
        return [step]
    return [
        step._replace(images={name: step.images[name] for name in names})
        for names in _dealt(sorted(step.images), parts)
    ]


def _dealt(items: list[Item], parts: int) -> list[list[Item]]:
    size = -(-len(items) // parts)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _fill(region: Region, step: FilterColumns, lesions: Sequence[Lesion], box: Box) -> None:
    if isinstance(region, PiecedRegion):
        of_pieces = [filter_responses(step, one.region.image, one.window, one.box) for one in region.pieces]
        responses = region.joined(of_pieces, box)
    else:
        responses = filter_responses(step, region.image, lesions[0].window, box)
    for name, response in responses:
        for lesion in lesions:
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
