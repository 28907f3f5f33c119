"""What a feature family is given: one image's values in a region, and the counts that families share."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from robustrad.features.binning import GreyLevels, discretise
from robustrad.features.texture.counting import neighbourhoods, pairs_and_runs
from robustrad.features.texture.lattice import Lattice, directions
from robustrad.settings.extraction import ImageSettings

_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}


class Neighbours:
    """The steps from a region's voxels to their neighbours under one setting, and the weights of the directions."""

    def __init__(
        self, lattice: Lattice, spacing: tuple[float, ...], setting: ImageSettings, across: int | None
    ) -> None:
        self.lattice, self.spacing, self.setting, self.across = lattice, spacing, setting, across
        self._neighbours, self._adjacent = (
            steps[(np.abs(steps) < lattice.mask.shape).all(axis=1)]
            for steps in (directions(setting.distances, across), directions((1,), across))
        )
        self.neighbour_steps, self.adjacent_steps = lattice.steps(self._neighbours), lattice.steps(self._adjacent)

    def combine_pairs(self, pairs: np.ndarray) -> np.ndarray:
        return self._merge(pairs, self._neighbours, lambda length: np.exp(-(length**2)))

    def combine_runs(self, runs: np.ndarray) -> np.ndarray:
        return self._merge(runs[self._with_lines], self._adjacent[self._with_lines], lambda length: length)

    @cached_property
    def _with_lines(self) -> np.ndarray | slice:
        """PyRadiomics leaves out the runs of a direction in which no line meets two voxels."""
        kept = self.lattice.has_lines(self._adjacent)
        return slice(None) if kept.all() else kept

    def _merge(self, matrices: np.ndarray, steps: np.ndarray, weigh: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        norm = self.setting.weightingNorm
        if not norm:
            return matrices
        weights = (
            weigh(np.linalg.norm(steps * self.spacing, _NORMS[norm], axis=1)) if norm in _NORMS else np.ones(len(steps))
        )
        return np.einsum("d,dij->ij", weights, matrices)[None]


class Sample:
    """One image's values in a region. What several families need is worked out once, when the first asks for it."""

    def __init__(self, name: str, values: np.ndarray, neighbours: Neighbours, setting: ImageSettings) -> None:
        self._name, self._single = name, values.dtype == np.float32
        self.values, self.neighbours, self.setting = values.astype(np.float64, copy=False), neighbours, setting
        self.low, self.high = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))

    @cached_property
    def grey(self) -> GreyLevels:
        return discretise(self.values, self.low, self.high, self._single, self.setting, self._name)

    @cached_property
    def labels(self) -> np.ndarray:
        return self.neighbours.lattice.spread(self.grey.labels.take(self.grey.of_voxels))

    @cached_property
    def adjacent(self) -> tuple[np.ndarray, np.ndarray]:
        return self.count(self.neighbours.adjacent_steps)

    def count(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The co-occurrences and the runs along each step."""
        lattice = self.neighbours.lattice
        return pairs_and_runs(self.labels, lattice.voxels, steps, len(self.grey.present), max(lattice.mask.shape))

    @cached_property
    def neighbourhoods(self) -> tuple[np.ndarray, np.ndarray]:
        lattice, steps, count = self.neighbours.lattice, self.neighbours.neighbour_steps, len(self.grey.present)
        levels = lattice.spread(self.grey.of_voxels)
        return neighbourhoods(self.labels, levels, lattice.voxels, steps, count, self.setting.gldm_a)
