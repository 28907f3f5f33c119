"""Which voxels of a region are neighbours, under one setting."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from robustrad.features.texture.lattice import Blocks, Lattice, blocks_of, directions
from robustrad.settings.extraction import ImageSettings

_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": math.inf}


class Neighbours:
    """The steps from a region's voxels to their neighbours, and how the directions' matrices are combined.

    With ``across``, neighbours lie within the slices across that axis. ``merged`` adds up the directions.
    """

    def __init__(
        self,
        lattice: Lattice,
        spacing: tuple[float, ...],
        setting: ImageSettings,
        across: int | None,
        merged: bool = False,
    ) -> None:
        self.lattice, self.spacing, self.setting, self.across, self.merged = lattice, spacing, setting, across, merged
        # PyRadiomics leaves out the directions in which the region is too thin; the IBSI counts runs of one there.
        self.neighbour_directions, self.adjacent_directions = (
            steps if setting.is_ibsi else steps[(np.abs(steps) < lattice.mask.shape).all(axis=1)]
            for steps in (directions(setting.distances, across), directions((1,), across))
        )
        self.neighbour_steps = lattice.steps(self.neighbour_directions)
        self.adjacent_steps = lattice.steps(self.adjacent_directions)

    def combine_pairs(self, pairs: np.ndarray) -> np.ndarray:
        return self._merge(pairs, self.neighbour_directions, lambda length: np.exp(-(length**2)))

    def combine_runs(self, runs: np.ndarray) -> np.ndarray:
        return self._merge(runs[self._with_lines], self.adjacent_directions[self._with_lines], lambda length: length)

    @cached_property
    def slices(self) -> list[Blocks]:
        """The lattice's voxels, for each slice that has any."""
        numbers = np.nonzero(self.lattice.mask)[self.across or 0]
        in_order = self.lattice.voxels[np.argsort(numbers, kind="stable")]
        return [blocks_of(voxels) for voxels in np.split(in_order, np.bincount(numbers).cumsum()) if len(voxels)]

    @cached_property
    def _with_lines(self) -> np.ndarray | slice:
        """PyRadiomics leaves out the runs of a direction in which no line meets two voxels."""
        if self.setting.is_ibsi or (kept := self.lattice.has_lines(self.adjacent_directions)).all():
            return slice(None)
        return kept

    def _merge(self, matrices: np.ndarray, steps: np.ndarray, weigh: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        norm = self.setting.weightingNorm
        if not norm:
            return matrices.sum(axis=0, dtype=matrices.dtype, keepdims=True) if self.merged else matrices
        weights = (
            weigh(np.linalg.norm(steps * self.spacing, _NORMS[norm], axis=1)) if norm in _NORMS else np.ones(len(steps))
        )
        return np.einsum("d,dij->ij", weights, matrices)[None]
