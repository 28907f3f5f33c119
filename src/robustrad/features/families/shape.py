"""Shape features, from the marching-cubes surface of a mask and from its voxels' spread."""

import math
from functools import cache

import numpy as np
from numba import uint64

from robustrad.features.diameters import diameters
from robustrad.kernel import kernel

# The (z, y, x) corner that each bit of a cube's code stands for.
_CORNERS = np.array([(0, 0, 0), (0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 0, 0), (1, 0, 1), (1, 1, 1), (1, 1, 0)])


def compute(mask: np.ndarray, spacing: tuple[float, ...], wanted: frozenset[str]) -> tuple[float, ...]:
    """The features of a 3D mask that is cropped to its box. The spacing is (z, y, x)."""
    padded, sizes = with_border(mask), np.array(spacing)
    cubes, count, covariance = survey(padded)
    normals, cones = _surface_by_code()
    # The divergence theorem: each triangle adds the cone that it forms with the origin.
    volume = (cubes[:, 0] @ cones + (cubes[:, 1:] * normals.sum(axis=1)).sum()) * sizes.prod() / 6
    area = cubes[:, 0] @ np.sqrt(normals**2 @ (sizes.prod() / sizes) ** 2).sum(axis=1) / 2
    least, minor, major = axis_lengths(covariance * sizes * sizes[:, None])
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    bulk = volume, count * sizes.prod(), area, area / volume
    roundness = sphericity, 1 / sphericity, volume / math.sqrt(math.pi * area**3), sphericity**3
    widths = diameters(padded, sizes) if any("Diameter" in name for name in wanted) else [math.nan] * 4
    return *bulk, *roundness, *widths, major, minor, least, minor / major, least / major


def with_border(mask: np.ndarray) -> np.ndarray:
    padded = np.zeros([size + 2 for size in mask.shape], np.uint8)
    padded[1:-1, 1:-1, 1:-1] = mask
    return padded


def axis_lengths(covariance: np.ndarray) -> np.ndarray:
    return 4 * np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0))


@cache
def _surface_by_code() -> tuple[np.ndarray, np.ndarray]:
    """For a unit cube of each code, its triangles' outward normals of twice their area, and six times their cones.

    Like PyRadiomics, it takes the upper half of the codes to be the lower half turned inside out.
    """
    from skimage.measure import marching_cubes

    triangles = np.zeros((256, 5, 3, 3))
    cube = np.zeros((2, 2, 2), np.float32)
    for code in range(1, 128):
        cube[tuple(_CORNERS.T)] = code >> np.arange(8) & 1
        points, faces, _, _ = marching_cubes(cube, 0.5, method="lorensen")
        triangles[code, : len(faces)] = points[faces[:, ::-1]]
        triangles[255 - code, : len(faces)] = points[faces]
    first, second, third = np.moveaxis(triangles, 2, 0)
    normals = np.cross(second - first, third - first)
    return normals, (first * normals).sum(axis=(1, 2))


@kernel
def survey(padded: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Counts the cubes of each code and sums their (z, y, x). Also gives the voxels' number and covariance."""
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
                count, total, squares = count + inside, total + inside * x, squares + inside * x * x
            for x in range(uint64(padded.shape[2] - 1)):
                if 0 < codes[x] < 255:
                    for column, part in enumerate((one, z, y, x)):
                        cubes[codes[x], column] += part
            row = (1.0, np.float64(z), np.float64(y))
            for i in range(3):
                for j in range(3):
                    moments[i, j] += count * row[i] * row[j]
                moments[i, 3] = moments[3, i] = moments[i, 3] + total * row[i]
            moments[3, 3] += squares
    count, covariance = moments[0, 0], np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            covariance[i, j] = (moments[i + 1, j + 1] * count - moments[0, i + 1] * moments[0, j + 1]) / count**2
    return cubes, count, covariance
