"""The feature families of one image in one region."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustrad.features.binning import GreyLevels, discretise
from robustrad.features.first_order import HISTOGRAM_NAMES, INTENSITY_NAMES, histogram_features, intensity_features
from robustrad.features.texture.counting import neighbourhoods, pairs_and_runs
from robustrad.features.texture.glcm import GLCM_NAMES, glcm_features
from robustrad.features.texture.lattice import Lattice, directions
from robustrad.features.texture.ngtdm import NGTDM_NAMES, ngtdm_features
from robustrad.features.texture.sizes import DEPENDENCE_NAMES, RUN_NAMES, ZONE_NAMES, size_features
from robustrad.features.texture.zones import zone_matrix, zones
from robustrad.settings.extraction import ImageSettings

_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}


class Layout:
    """What all images of a region share under one setting: the steps to neighbours, and how directions are combined."""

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

    def __init__(self, name: str, values: np.ndarray, layout: Layout, setting: ImageSettings, mcc: bool) -> None:
        self._name, self._layout, self._setting, self._mcc = name, layout, setting, mcc
        self._single = values.dtype == np.float32
        self._values = values.astype(np.float64, copy=False)
        self.low, self.high = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))

    def intensity(self) -> Sequence[float]:
        return intensity_features(
            self._values, self.low, self.high, self._setting.voxelArrayShift, math.prod(self._layout.spacing)
        )

    def histogram(self) -> Sequence[float]:
        return histogram_features(self.grey.counts)

    def glcm(self) -> Sequence[float]:
        pairs, _ = self._adjacent if self._setting.distances == (1,) else self._count(self._layout.neighbour_steps)
        return glcm_features(
            self._layout.combine_pairs(pairs), self.grey.present, self._setting.symmetricalGLCM, self._mcc
        )

    def glrlm(self) -> Sequence[float]:
        _, runs = self._adjacent
        return size_features(self._layout.combine_runs(runs), self.grey.present, np.arange(1.0, runs.shape[2] + 1))

    def glszm(self) -> Sequence[float]:
        found = zones(self._labels, self._layout.lattice, self._layout.across)
        matrix, sizes = zone_matrix(*found, len(self.grey.present))
        return size_features(matrix, self.grey.present, sizes)

    def gldm(self) -> Sequence[float]:
        dependence, _ = self._neighbourhoods
        return size_features(dependence[None], self.grey.present, np.arange(1.0, dependence.shape[1] + 1))

    def ngtdm(self) -> Sequence[float]:
        return ngtdm_features(self.grey.counts, self._neighbourhoods[1], self.grey.present)

    @cached_property
    def grey(self) -> GreyLevels:
        return discretise(self._values, self.low, self.high, self._single, self._setting, self._name)

    @cached_property
    def _labels(self) -> np.ndarray:
        return self._layout.lattice.spread(self.grey.labels.take(self.grey.of_voxels))

    @cached_property
    def _adjacent(self) -> tuple[np.ndarray, np.ndarray]:
        return self._count(self._layout.adjacent_steps)

    def _count(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lattice = self._layout.lattice
        return pairs_and_runs(self._labels, lattice.voxels, steps, len(self.grey.present), max(lattice.mask.shape))

    @cached_property
    def _neighbourhoods(self) -> tuple[np.ndarray, np.ndarray]:
        lattice, steps, count = self._layout.lattice, self._layout.neighbour_steps, len(self.grey.present)
        levels = lattice.spread(self.grey.of_voxels)
        return neighbourhoods(self._labels, levels, lattice.voxels, steps, count, self._setting.gldm_a)


class Group(NamedTuple):
    """Features that are computed together."""

    family: str
    names: tuple[str, ...]
    compute: Callable[[Sample], Sequence[float]]
    binned: bool = True


GROUPS = (
    Group("firstorder", INTENSITY_NAMES, Sample.intensity, binned=False),
    Group("firstorder", HISTOGRAM_NAMES, Sample.histogram),
    Group("glcm", GLCM_NAMES, Sample.glcm),
    Group("glrlm", RUN_NAMES, Sample.glrlm),
    Group("glszm", ZONE_NAMES, Sample.glszm),
    Group("gldm", DEPENDENCE_NAMES, Sample.gldm),
    Group("ngtdm", NGTDM_NAMES, Sample.ngtdm),
)
