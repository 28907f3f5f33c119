"""One mask's feature values, filled in image by image."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from robustrad.errors import InputError
from robustrad.features.columns import Columns, FilterColumns
from robustrad.features.region import Region, checked_box, require_extent, resegment, window_of
from robustrad.features.resampling import as_3d
from robustrad.features.sample import Neighbours, Sample
from robustrad.features.texture.lattice import Lattice
from robustrad.settings.catalogue import FAMILIES
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box, Volume, bounding_box, within

_NORMALS = {"sagittal": 0, "coronal": 1, "axial": 2}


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
    if isinstance(plane, int):
        return (plane + 3 - dimensions) % 3
    if dimensions == 2:
        return 0
    if plane == "acquisition":
        # Pixels are square in the plane of acquisition, and its slices may be thicker or thinner than they are.
        x, y, z = np.log(image.spacing)
        return int(np.abs([x - y, x - z, y - z]).round(3).argmin())
    return 2 - int(np.argmax(np.abs(np.reshape(image.direction, (3, 3))[_NORMALS[plane]])))


class Lesion:
    """Collects one mask's features. Once the mask proves unusable, ``refusal`` is set and nothing more is computed."""

    def __init__(self, region: Region, mask: np.ndarray, setting: ImageSettings, columns: Columns) -> None:
        self.refusal: InputError | None = None
        self._region, self._columns = region, columns
        self._values = np.full(len(columns.names), np.nan)
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._levels: dict[str, int] = {}
        self._by_setting: dict[tuple, Neighbours] = {}
        self._places: tuple[Box, np.ndarray] | None = None
        self._spacing = (1.0,) * (3 - mask.ndim) + region.image.spacing[::-1]
        try:
            self._outline(mask, setting)
        except InputError as error:
            self.refusal = error

    def add(self, name: str, response: np.ndarray | str, box: Box, step: FilterColumns) -> None:
        """Measure one filtered image, which covers the box, or note why there is none."""
        if self.refusal:
            return
        if isinstance(response, str):
            self._remarks[f"No values, since {response}"].append(name)
            return
        sample = Sample(name, response.take(self._places_in(box)), self._neighbours(step.setting), step.setting)
        families = list(step.images[name].values())
        if not math.isfinite(sample.high - sample.low):
            self._remarks["No values, since the filter is undefined where the scan is flat"].append(name)
            return
        try:
            values = np.concatenate([np.asarray(each.compute(sample, each.wanted))[each.places] for each in families])
        except InputError as error:
            self.refusal = error
            return
        self._values[families[0].columns.start : families[-1].columns.stop] = values
        if math.isnan(np.add.reduce(values)):
            self._remarks["Some values are undefined, since too few voxels are neighbours"].append(name)
        if "grey" in vars(sample):  # Some family asked for grey levels.
            self._levels[name] = int(sample.grey.present[-1] - sample.grey.present[0]) + 1
            if self._levels[name] == 1:
                self._remarks["One grey level, so texture values are placeholders"].append(name)

    def features(self) -> Features:
        if self.refusal:
            return Features.unmeasured(self._columns.names, self.refusal)
        notes = tuple(f"{remark}: {', '.join(names)}." for remark, names in self._remarks.items())
        return Features(self._values, self._region.notes + notes, self._levels, self._columns.names)

    def _outline(self, mask: np.ndarray, setting: ImageSettings) -> None:
        region, drawn = self._region, checked_box(mask)
        self.window = (mask is region.mask and region.window) or window_of(drawn, mask.shape, setting)
        self.box, shaped = drawn, mask[drawn]
        require_extent(shaped, setting)
        measured = shaped
        if setting.resegmentRange:
            measured = resegment(region.image.array[drawn], shaped, setting.resegmentRange, setting.resegmentMode)
            inner = bounding_box(measured)
            self.box = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(drawn, inner, strict=True))
            # PyRadiomics cuts the drawn shape to the box of what remains.
            measured, shaped = measured[inner], (measured if setting.resegmentShape else shaped)[inner]
            require_extent(measured, setting)
        reach = max((max(step.setting.distances) for step in self._columns.filters), default=1)
        self.measured, self._lattice = measured, Lattice(as_3d(measured), reach)
        self._add_shape(as_3d(shaped), setting)

    def _add_shape(self, mask: np.ndarray, setting: ImageSettings) -> None:
        for name, family in self._columns.shapes.items():
            outline, spacing = mask, self._spacing
            if FAMILIES[name].outline == 2:
                across = slice_axis(self._region.image, setting) if len(self.box) == 3 else 0
                if mask.shape[across] > 1:
                    self._remarks["No values for a region of several slices; leave out of featureClass"].append(name)
                    continue
                outline, spacing = mask.squeeze(across), spacing[:across] + spacing[across + 1 :]
            self._values[family.columns] = np.take(family.compute(outline, spacing, family.wanted), family.places)

    def _places_in(self, box: Box) -> np.ndarray:
        """The lesion's voxels as flat indices into the box."""
        if not self._places or self._places[0] != box:
            mask = np.zeros([side.stop - side.start for side in box], bool)
            mask[within(self.box, box)] = self._lattice.mask
            self._places = box, np.flatnonzero(mask)
        return self._places[1]

    def _neighbours(self, setting: ImageSettings) -> Neighbours:
        key = (setting.distances, setting.weightingNorm, setting.force2D, setting.force2Ddimension)
        if key not in self._by_setting:
            across = slice_axis(self._region.image, setting) if setting.force2D else None
            self._by_setting[key] = Neighbours(self._lattice, self._spacing, setting, across)
        return self._by_setting[key]
