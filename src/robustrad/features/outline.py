"""A mask's marching-cubes surface and the spread of its voxels, each worked out when first asked for."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numba import uint64

from robustrad.features.diameters import diameters
from robustrad.kernel import kernel

# The (z, y, x) corner that each bit of a cube's code stands for.
_CORNERS = np.array([(0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 0, 0), (1, 0, 1), (1, 1, 1), (1, 1, 0)])


class Outline:
    """A 3D mask that is cropped to its box. Lengths are in mm, and vectors are (z, y, x).

    PyRadiomics takes half of the cubes to be the others turned inside out, which leaves holes where voxels touch at an
    edge. The IBSI asks for a ``closed`` surface, and gets Lewiner's. ``planes`` is as in a ``Region``.
    """

    def __init__(
        self,
        mask: np.ndarray,
        spacing: tuple[float, ...],
        closed: bool = False,
        planes: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.mask, self.spacing, self._closed = mask, np.array(spacing), closed
        self.planes = planes or [np.arange(size) for size in mask.shape]

    @cached_property
    def _padded(self) -> np.ndarray:
        padded = np.zeros([size + 2 for size in self.mask.shape], np.uint8)
        padded[1:-1, 1:-1, 1:-1] = self.mask
        return padded

    @cached_property
    def _places(self) -> list[np.ndarray]:
        """For each axis, where the padded mask's planes lie."""
        return [np.concatenate([[0], kept + 1, kept[-1:] + 2]) for kept in self.planes]

    @cached_property
    def _surveyed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _survey(self._padded, *(places.astype(float) for places in self._places))

    @property
    def cube_counts(self) -> np.ndarray:
        """How many cubes of eight voxels have each code."""
        return self._surveyed[0][:, 0]

    @property
    def voxels(self) -> float:
        return float(self._surveyed[1][0, 0])

    @property
    def centre(self) -> np.ndarray:
        """The voxels' mean position, from the box's first voxel."""
        return (self._surveyed[1][0, 1:] / self.voxels - 1) * self.spacing

    @property
    def covariance(self) -> np.ndarray:
        return self._surveyed[2] * self.spacing * self.spacing[:, None]

    @cached_property
    def volume(self) -> float:
        cubes, (normals, cones) = self._surveyed[0], _surface_by_code(self._closed)
        # The divergence theorem: each triangle adds the cone that it forms with the origin.
        return (cubes[:, 0] @ cones + (cubes[:, 1:] * normals.sum(axis=1)).sum()) * self.spacing.prod() / 6

    @cached_property
    def area(self) -> float:
        faces = self.spacing.prod() / self.spacing
        return self.cube_counts @ np.sqrt(_surface_by_code(self._closed)[0] ** 2 @ faces**2).sum(axis=1) / 2

    @cached_property
    def extremes(self) -> tuple[list[float], np.ndarray]:
        """The largest distances across z, y and x and in space, and the vertices that may be corners of the hull."""
        return diameters(self._padded, self._places, self.spacing)


def axis_lengths(covariance: np.ndarray) -> np.ndarray:
    return 4 * np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0))


@cache
def _surface_by_code(closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """For a unit cube of each code, its triangles' outward normals of twice their area, and six times their cones."""
    from skimage.measure import marching_cubes

    triangles = np.zeros((256, 12 if closed else 5, 3, 3))
    cube = np.zeros((2, 2, 2), np.float32)
    for code in range(1, 255 if closed else 128):
        cube[tuple(_CORNERS.T)] = code >> np.arange(8) & 1
        points, faces, _, _ = marching_cubes(cube, 0.5, method="lewiner" if closed else "lorensen")
        triangles[code, : len(faces)] = points[faces[:, ::-1]]
        if not closed:
            triangles[255 - code, : len(faces)] = points[faces]
    first, second, third = np.moveaxis(triangles, 2, 0)
    normals = np.cross(second - first, third - first)
    return normals, (first * normals).sum(axis=(1, 2))


@kernel
def _survey(
    padded: np.ndarray, z_at: np.ndarray, y_at: np.ndarray, x_at: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts the cubes of each code and sums their (z, y, x). Also gives the voxels' moments and covariance."""
    cubes, moments = np.zeros((256, 4)), np.zeros((4, 4))
    codes, one = np.empty(padded.shape[2], np.uint8), uint64(1)
    for z in range(uint64(padded.shape[0] - 1)):
        for y in range(uint64(padded.shape[1] - 1)):
            count = total = squares = 0.0
            for x in range(uint64(padded.shape[2] - 1)):
                near = padded[z, y, x] + 2 * padded[z, y, x + one]
                near += 4 * padded[z, y + one, x + one] + 8 * padded[z, y + one, x]
                far = padded[z + one, y, x] + 2 * padded[z + one, y, x + one]
                far += 4 * padded[z + one, y + one, x + one] + 8 * padded[z + one, y + one, x]
                codes[x] = near + 16 * far
                inside = np.float64(padded[z, y, x])
                count, total, squares = count + inside, total + inside * x_at[x], squares + inside * x_at[x] * x_at[x]
            for x in range(uint64(padded.shape[2] - 1)):
                if 0 < codes[x] < 255:
                    for column, part in enumerate((1.0, z_at[z], y_at[y], x_at[x])):
                        cubes[codes[x], column] += part
            row = (1.0, z_at[z], y_at[y])
            for i in range(3):
                for j in range(3):
                    moments[i, j] += count * row[i] * row[j]
                moments[i, 3] = moments[3, i] = moments[i, 3] + total * row[i]
            moments[3, 3] += squares
    count, covariance = moments[0, 0], np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            covariance[i, j] = (moments[i + 1, j + 1] * count - moments[0, i + 1] * moments[0, j + 1]) / count**2
    return cubes, moments, covariance
