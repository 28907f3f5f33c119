"""What a feature family is given: one image's values in a region, and the counts that families share."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustrad.features.binning import GreyLevels, discretise
from robustrad.features.neighbours import Neighbours
from robustrad.features.outline import Outline
from robustrad.features.peaks import sphere_means
from robustrad.features.texture.counting import neighbourhoods, pairs_and_runs
from robustrad.features.texture.lattice import Blocks
from robustrad.features.texture.zones import Zones, zones
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box


class Surroundings(NamedTuple):
    """What a few families need beyond the region's own values."""

    array: np.ndarray  # as much of the 3D image as the intensity peaks can see
    box: Box  # the region's, in that array
    outline: Outline  # the mask before re-segmentation
    unfiltered: bool


class Neighbourhoods(NamedTuple):
    dependence: np.ndarray  # voxels by (label, neighbours within the tolerance)
    deviation: np.ndarray  # each label's summed distance from its neighbours' mean
    connected: np.ndarray  # each label's voxels that have a neighbour


class Sample:
    """One image's values in a region. What several families need is worked out once, when the first asks for it.

    Texture is counted in ``blocks``: all of the region's, or one slice's.
    """

    surroundings: Surroundings

    def __init__(self, name: str, values: np.ndarray, neighbours: Neighbours, setting: ImageSettings) -> None:
        self._name, self._single = name, values.dtype == np.float32
        self.values, self.neighbours, self.setting = values.astype(np.float64, copy=False), neighbours, setting
        self.low, self.high = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))
        self._parts: dict[tuple[int | None, bool], list[Sample]] = {}

    @cached_property
    def blocks(self) -> Blocks:
        return self.neighbours.lattice.blocks

    @cached_property
    def grey(self) -> GreyLevels:
        return discretise(self.values, self.low, self.high, self._single, self.setting, self._name)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.neighbours.lattice.spread(self.grey.of_voxels, self.grey.labels)

    @cached_property
    def sphere_means(self) -> np.ndarray:
        array, box, *_ = self.surroundings
        return sphere_means(array, box, self.neighbours.lattice.mask, self.neighbours.spacing)

    def of_grey_levels(self) -> "Sample":
        """The region with each voxel's grey level as its value."""
        levels = Sample(self._name, self.grey.of_voxels, self.neighbours, self.setting)
        levels.grey = self.grey
        return levels

    def parts(self, neighbours: Neighbours, by_slice: bool) -> list["Sample"]:
        """The region, or each of its slices, with other neighbours. All have the whole region's grey levels."""
        key = (neighbours.across, by_slice)
        if key not in self._parts:
            pieces = neighbours.slices if by_slice else [self.blocks]
            unchanged = not by_slice and neighbours.across == self.neighbours.across
            self._parts[key] = [self] if unchanged else [self._part(neighbours, blocks) for blocks in pieces]
        parts = self._parts[key]
        return [part if part.neighbours.merged == neighbours.merged else part._recombined(neighbours) for part in parts]

    def _part(self, neighbours: Neighbours, blocks: Blocks) -> "Sample":
        part = copy(self)
        part.grey, part.labels, part._levels = self.grey, self.labels, self._levels
        part.neighbours, part.blocks = neighbours, blocks
        for counted in ("adjacent", "pairs", "neighbourhoods", "zones"):
            vars(part).pop(counted, None)
        return part

    def _recombined(self, neighbours: Neighbours) -> "Sample":
        """The same counts, for neighbours that combine their directions in another way."""
        pairs, other = self.pairs, copy(self)
        other.pairs, other.neighbours = pairs, neighbours
        return other

    @cached_property
    def adjacent(self) -> tuple[np.ndarray, np.ndarray]:
        return self._count(self.neighbours.adjacent_steps)

    @cached_property
    def pairs(self) -> np.ndarray:
        """The co-occurrences at the setting's distances, in each direction."""
        return (self.adjacent if self.setting.distances == (1,) else self._count(self.neighbours.neighbour_steps))[0]

    def _count(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The co-occurrences and the runs along each step."""
        longest = max(self.neighbours.lattice.mask.shape)
        return pairs_and_runs(self.labels, self.blocks, steps, len(self.grey.present), longest)

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods:
        steps, count = self.neighbours.neighbour_steps, len(self.grey.present)
        return Neighbourhoods(
            *neighbourhoods(self.labels, self._levels, self.blocks, steps, count, self.setting.gldm_a)
        )

    @cached_property
    def _levels(self) -> np.ndarray:
        """The flat array of grey levels. Only their differences matter, so without gaps the labels serve."""
        present = self.grey.present
        gapless = present[-1] - present[0] < len(present)
        return self.labels if gapless else self.neighbours.lattice.spread(self.grey.of_voxels)

    @cached_property
    def zones(self) -> Zones:
        return zones(self.labels, self.neighbours.lattice, self.neighbours.across, self.blocks)
