"""A mask's voxels as places in patient space, where the grids of different sequences meet."""

from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from robustrad.features.region import checked_box
from robustrad.volume import Volume


class Contour:
    """The voxels of a mask on an image's grid, numbered in C order."""

    def __init__(self, image: Volume, mask: np.ndarray) -> None:
        self._grid = image.with_array(mask).crop(checked_box(mask))
        self.points = self._grid.position(np.argwhere(self._grid.array)[:, ::-1])
        self.voxel_volume = float(np.prod(image.spacing))

    @property
    def volume(self) -> float:
        return len(self.points) * self.voxel_volume

    def numbers_at(self, points: np.ndarray) -> np.ndarray:
        """The voxel that each point lies in, and -1 for a point outside the mask."""
        return map_coordinates(self._numbers, self._indices(points), order=0, mode="grid-constant", cval=-1)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The voxel that each point lies in, or else the nearest."""
        numbers = self.numbers_at(points)
        if (outside := numbers < 0).any():
            numbers[outside] = KDTree(self.points, balanced_tree=False).query(points[outside])[1]
        return numbers

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The voxels' ``values[voxel, column]`` at points in the mask, linearly. Voxels outside it have no say."""
        indices, spread = self._indices(points), np.zeros(self._grid.array.shape)

        def at_points(of_voxels: np.ndarray) -> np.ndarray:
            spread[self._grid.array] = of_voxels
            return map_coordinates(spread, indices, order=1, mode="nearest")

        with np.errstate(invalid="ignore"):
            return np.column_stack(
                [at_points(np.where(np.isfinite(one), one, 0)) / at_points(np.isfinite(one)) for one in values.T]
            )

    @cached_property
    def _numbers(self) -> np.ndarray:
        numbers = np.full(self._grid.array.shape, -1, np.int32)
        numbers[self._grid.array] = np.arange(len(self.points))
        return numbers

    def _indices(self, points: np.ndarray) -> np.ndarray:
        """Rounded, so that a point on a voxel's centre or face stays there."""
        return self._grid.indices(points).round(6).T[::-1]
