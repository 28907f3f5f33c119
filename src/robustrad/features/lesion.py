"""One mask's feature values, filled in image by image."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from robustrad.errors import InputError
from robustrad.features.columns import Columns, FamilyColumns, FilterColumns
from robustrad.features.neighbours import Neighbours
from robustrad.features.outline import Outline
from robustrad.features.region import Region, checked_box, require_extent, resegment, window_of
from robustrad.features.resampling import as_3d
from robustrad.features.sample import Sample, Surroundings
from robustrad.features.texture.lattice import Lattice
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.ibsi import Aggregation
from robustrad.volume import Box, Volume, bounding_box, outside, within

_NORMALS = {"sagittal": 0, "coronal": 1, "axial": 2}
_GRID_ROUNDING, _FILTER_ROUNDING = 1e-9, 1e-5  # Some filters work in single precision.


@dataclass(frozen=True, eq=False)
class Features:
    """Values in the order of the columns. A value is NaN where it is undefined, and a note then says why."""

    values: np.ndarray
    notes: tuple[str, ...] = ()
    levels: dict[str, int] = field(default_factory=dict)  # the grey levels that each image spans
    columns: tuple[str, ...] = ()

    @classmethod
    def unmeasured(cls, columns: tuple[str, ...], reason: object) -> Self:
        return cls(np.full(len(columns), np.nan), (str(reason),), {}, columns)


def slice_axis(image: Volume, setting: ImageSettings) -> int:
    """The axis across the slices that force2D works in, of the image as a 3D array."""
    plane, dimensions = setting.force2Ddimension, image.array.ndim
    if dimensions == 2 and (setting.is_ibsi or not isinstance(plane, int)):
        return 0
    if isinstance(plane, int):
        return (plane + 3 - dimensions) % 3
    if plane == "acquisition":
        # Pixels are square in the plane of acquisition, and its slices may be thicker or thinner than they are.
        x, y, z = np.log(image.spacing)
        return int(np.abs([x - y, x - z, y - z]).round(3).argmin())
    return 2 - int(np.argmax(np.abs(np.reshape(image.direction, (3, 3))[_NORMALS[plane]])))


class Lesion:
    """Collects one mask's features. Several threads may add images at once, in any order."""

    def __init__(self, region: Region, mask: np.ndarray, setting: ImageSettings, columns: Columns) -> None:
        self._unusable: InputError | None = None
        self._refusals: dict[str, InputError] = {}
        self._region, self._setting, self._columns = region, setting, columns
        self._values = np.full(len(columns.names), np.nan)
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._levels: dict[str, int] = {}
        self._by_setting: dict[tuple, Neighbours] = {}
        self._places: tuple[Box, np.ndarray] | None = None
        self._spacing = (1.0,) * (3 - mask.ndim) + region.image.spacing[::-1]
        try:
            self._outline(mask, setting)
        except InputError as error:
            self._unusable = error

    @property
    def refusal(self) -> InputError | None:
        """Why the mask cannot be measured, or else the first of its images that cannot."""
        return self._unusable or next((self._refusals[name] for name in self._in_order(self._refusals)), None)

    def _in_order(self, names: Container[str]) -> list[str]:
        """Those of the shape families and images that are among the names, in the order of their columns."""
        every = (*self._columns.shapes, *(name for step in self._columns.filters for name in step.images))
        return [name for name in every if name in names] if names else []

    def add(self, name: str, response: np.ndarray | str, box: Box, step: FilterColumns) -> None:
        """Measure one filtered image, which covers the box, or note why there is none."""
        if self._refusals and self._in_order({name, *self._refusals})[0] != name:
            return
        if isinstance(response, str):
            self._remarks[name].append(f"No values, since {response}")
            return
        sample = Sample(name, response.take(self._places_in(box)), self._neighbours(step.setting), step.setting)
        if self._setting.is_ibsi and self._varies_by_rounding(sample):
            level = sample.low if abs(sample.low) > _FILTER_ROUNDING * self._magnitude else 0.0
            sample = Sample(name, np.full(len(sample.values), level), sample.neighbours, step.setting)
        families = list(step.images[name].values())
        if not math.isfinite(sample.high - sample.low):
            self._remarks[name].append("No values, since the filter is undefined where the scan is flat")
            return
        # The window may hide part of the unfiltered image that the peaks need.
        unfiltered = step.image_type is ImageType.Original
        seen, inside = (self._region.image.array, self.box) if unfiltered else (response, within(self.box, box))
        sample.surroundings = Surroundings(seen, inside, self._drawn, unfiltered)
        try:
            values = np.concatenate([self._measure(sample, family)[family.places] for family in families])
        except InputError as error:
            self._refusals[name] = error
            return
        self._values[families[0].columns.start : families[-1].columns.stop] = values
        if math.isnan(np.add.reduce(values)):
            self._explain_gaps(name, families)
        if "grey" in vars(sample):  # Some family asked for grey levels.
            self._levels[name] = int(sample.grey.present[-1] - sample.grey.present[0]) + 1
            if self._levels[name] == 1:
                self._remarks[name].append("One grey level, so texture values are placeholders")

    def _varies_by_rounding(self, sample: Sample) -> bool:
        """Whether a flat region has only the noise of interpolation or of a filter, which bins would make a texture."""
        if not 0 < sample.high - sample.low <= _FILTER_ROUNDING * self._magnitude:
            return False
        return bool(np.ptp(self._region.image.array[self.box][self.measured]) <= _GRID_ROUNDING * self._magnitude)

    @cached_property
    def _magnitude(self) -> float:
        """The size of the first voxel's intensity, which in a flat region is that of all."""
        first = np.unravel_index(self.measured.argmax(), self.measured.shape)
        return abs(float(self._region.image.array[self.box][first]))

    def features(self) -> Features:
        if self.refusal:
            return Features.unmeasured(self._columns.names, self.refusal)
        named = defaultdict(list)
        for name in self._in_order(self._remarks):
            for remark in self._remarks[name]:
                named[remark].append(name)
        notes = tuple(f"{remark}: {', '.join(names)}." for remark, names in named.items())
        levels = {name: self._levels[name] for name in self._in_order(self._levels)}
        return Features(self._values, self._region.notes + notes, levels, self._columns.names)

    def _measure(self, sample: Sample, family: FamilyColumns) -> np.ndarray:
        """A family's values, with its matrices combined as its aggregation says."""
        if not (how := family.aggregation):
            return np.asarray(family.compute(sample, family.wanted))
        parts = sample.parts(self._neighbours(sample.setting, how), how.by_slice)
        if len(parts) == 1:
            return np.asarray(family.compute(parts[0], family.wanted))
        values = np.array([family.compute(part, family.wanted) for part in parts])
        # Every matrix counts once, and a thin slice may lack pairs in some directions or in all.
        weights = np.isfinite(values[:, 0]).astype(float)
        if family.name == "glcm" and not how.merged:
            weights *= [np.count_nonzero(part.pairs.any(axis=(1, 2))) for part in parts]
        return weights[weights > 0] @ values[weights > 0] / weights.sum() if weights.any() else values[0]

    def _explain_gaps(self, name: str, families: Iterable[FamilyColumns]) -> None:
        causes = (each.family.undefined for each in families if np.isnan(self._values[each.columns]).any())
        for cause in dict.fromkeys(causes):
            self._remarks[name].append(f"Some values are undefined, since {cause}")

    def _outline(self, mask: np.ndarray, setting: ImageSettings) -> None:
        region, drawn = self._region, checked_box(mask)
        given = region.window if mask is region.mask or region.shares_window else None
        self.window = given or window_of(drawn, mask.shape, setting)
        self.box, shaped = drawn, mask[drawn]
        require_extent(shaped, setting)
        measured = resegment(region.image.array[drawn], shaped, setting)
        if measured is not shaped:
            inner = bounding_box(measured)
            require_extent(measured[inner], setting)
            # PyRadiomics cuts the drawn shape to the box of what remains.
            if setting.resegmentShape or not setting.is_ibsi:
                self.box = outside(inner, drawn)
                measured, shaped = measured[inner], (measured if setting.resegmentShape else shaped)[inner]
        reach = max((max(step.setting.distances) for step in self._columns.filters), default=1)
        planes = None
        if region.planes:
            kept = [numbers[side] - numbers[side.start] for numbers, side in zip(region.planes, self.box, strict=True)]
            planes = [np.zeros(1, int)] * (3 - mask.ndim) + kept
        self.measured, self._lattice = measured, Lattice(as_3d(measured), reach, planes)
        self._drawn = Outline(as_3d(shaped), self._spacing, setting.is_ibsi, planes)

    def add_shape(self) -> None:
        for name, family in self._columns.shapes.items():
            outline, mask, spacing = self._drawn, self._drawn.mask, self._spacing
            if family.family.outline == 2:
                across = slice_axis(self._region.image, self._setting) if len(self.box) == 3 else 0
                if mask.shape[across] > 1:
                    self._remarks[name].append("No values for a region of several slices; leave out of featureClass")
                    continue
                order = [across, *(axis for axis in range(3) if axis != across)]
                planes = [outline.planes[axis] for axis in order]
                outline = Outline(mask.transpose(order), tuple(spacing[axis] for axis in order), planes=planes)
            self._values[family.columns] = values = np.take(family.compute(outline, family.wanted), family.places)
            if math.isnan(np.add.reduce(values)):
                self._explain_gaps(name, [family])

    def _places_in(self, box: Box) -> np.ndarray:
        """The lesion's voxels as flat indices into the box."""
        if not (known := self._places) or known[0] != box:
            mask = np.zeros([side.stop - side.start for side in box], bool)
            mask[within(self.box, box)] = self._lattice.mask
            self._places = known = box, np.flatnonzero(mask)
        return known[1]

    def _neighbours(self, setting: ImageSettings, how: Aggregation | None = None) -> Neighbours:
        in_slices, merged = (how.in_slices, how.merged) if how else (setting.force2D, False)
        key = (setting.distances, setting.weightingNorm, in_slices, setting.force2Ddimension, merged)
        if key not in self._by_setting:
            across = slice_axis(self._region.image, setting) if in_slices else None
            self._by_setting[key] = Neighbours(self._lattice, self._spacing, setting, across, merged)
        return self._by_setting[key]
