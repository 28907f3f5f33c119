"""Local binary patterns: on a ring within each slice, and by spherical harmonics on a sphere."""

import math
import warnings
from functools import cache
from itertools import combinations, product

import numpy as np

from robustrad.features import spline
from robustrad.features.filters.view import Responses, View
from robustrad.features.kernel import kernel
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box

_SAMPLES_AT_ONCE = 1 << 20


def ring_patterns(view: View, setting: ImageSettings) -> Responses:
    from skimage.feature import local_binary_pattern

    across = view.across if len(view.axes) == 3 else 0
    slices, *sides = (view.box[axis] for axis in ((0, 1, 2), (1, 0, 2), (2, 1, 0))[across])
    # Slices are cut at their far edges only: scikit-image's rounding, and so its ties, depend on the index.
    rows, columns = (side.stop + math.ceil(setting.lbp2DRadius) + 1 for side in sides)
    stack = view.array.swapaxes(0, across)[slices, :rows, :columns]
    with warnings.catch_warnings(action="ignore"):
        patterns = np.array(
            [
                local_binary_pattern(plane, setting.lbp2DSamples, setting.lbp2DRadius, setting.lbp2DMethod)[*sides]
                for plane in stack
            ]
        )
        # PyRadiomics writes a volume's patterns back into the image's own type.
        patterns = patterns.astype(stack.dtype) if len(view.axes) == 3 else patterns
    yield "lbp-2D", patterns.swapaxes(0, across)


def sphere_names(setting: ImageSettings, dimensions: int) -> list[str]:
    return [f"lbp-3D-m{level + 1}" for level in range(setting.lbp3DLevels)] + ["lbp-3D-k"] if dimensions == 3 else []


def sphere_patterns(view: View, setting: ImageSettings) -> Responses:
    from scipy.ndimage import spline_filter

    points = _icosphere(setting.lbp3DIcosphereSubdivision, setting.lbp3DIcosphereRadius)
    # Positions keep their index in the whole view, since its size is what they are rounded to.
    array, box = view.around(math.ceil(setting.lbp3DIcosphereRadius) + 2 + spline.REACH)
    corner = [outer.start - inner.start for outer, inner in zip(view.box, box, strict=True)]
    known = spline_filter(array, output=np.float64, mode="mirror")
    centres = array[box]
    maps = np.empty((setting.lbp3DLevels + 1, *centres.shape))
    depth = max(_SAMPLES_AT_ONCE // (len(points) * centres[0].size), 1)
    for start in range(0, len(centres), depth):
        slab = slice(start, min(start + depth, len(centres)))
        part = (slice(view.box[0].start + slab.start, view.box[0].start + slab.stop), *view.box[1:])
        samples = _samples(known, corner, part, points, centres[slab]).reshape(len(points), -1)
        brighter = (samples >= centres[slab].ravel()).astype(np.float64)
        for level in range(setting.lbp3DLevels):
            harmonics = _harmonics(level, setting.lbp3DIcosphereSubdivision, setting.lbp3DIcosphereRadius)
            weights = np.concatenate([harmonics.real, harmonics.imag], axis=1).T @ brighter
            maps[level, slab] = _energy(weights, harmonics.T @ harmonics).reshape(centres[slab].shape)
        kurtosis = _kurtosis(samples.astype(np.float64, copy=False))
        maps[-1, slab] = kurtosis.reshape(centres[slab].shape)
    yield from zip(sphere_names(setting, 3), maps, strict=True)


def _samples(known: np.ndarray, corner: list[int], box: Box, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The image at each point of the sphere around each voxel, in the image's own type; 0 outside the image."""
    from scipy.ndimage import map_coordinates

    positions = [
        np.arange(side.start, side.stop) + points[:, axis, None] - corner[axis] for axis, side in enumerate(box)
    ]
    support = spline.support(positions, known.shape)
    passes = {(): known[support]}
    samples = np.empty((len(points), *centres.shape))
    for number, point in enumerate(points[:, ::-1].tolist()):
        # Points that share their x, or their x and y, share those passes.
        for done, axis in enumerate((2, 1, 0)):
            if (key := tuple(point[: done + 1])) not in passes:
                at = positions[axis][number]
                passes[key] = spline.sample_axis(axis, passes[key[:-1]], at, support[axis], known.shape[axis])
        samples[number] = passes.pop(tuple(point))
    if centres.dtype == np.float64:
        # A neighbour that equals its centre counts as brighter or not by SciPy's rounding alone.
        point, *voxel = ties = np.nonzero(np.abs(samples - centres) < 1e-9)
        exact = [positions[axis][point, voxel[axis]] for axis in range(3)]
        samples[ties] = map_coordinates(known, exact, prefilter=False)
    for axis, at in enumerate(positions):
        np.moveaxis(samples, axis + 1, 1)[(at < 0) | (at > known.shape[axis] - 1)] = 0
    if centres.dtype.kind == "f":
        return samples.astype(centres.dtype, copy=False)
    return np.rint(samples, out=samples).clip(np.iinfo(centres.dtype).min, np.iinfo(centres.dtype).max, out=samples)


def _energy(weights: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The real part of the root of the summed squares of a level's function on the sphere."""
    series = weights[: len(products)] + 1j * weights[len(products) :]
    total = (products @ series * series).sum(axis=0)
    return np.sqrt((np.abs(total) + total.real) / 2)


@kernel
def _kurtosis(samples: np.ndarray) -> np.ndarray:
    """Excess kurtosis of each column; NaN where it is constant."""
    count, width = samples.shape
    mean, second, fourth = np.zeros(width), np.zeros(width), np.zeros(width)
    for row in range(count):
        for at in range(width):
            mean[at] += samples[row, at]
    for at in range(width):
        mean[at] /= count
    for row in range(count):
        for at in range(width):
            square = (samples[row, at] - mean[at]) ** 2
            second[at] += square
            fourth[at] += square * square
    for at in range(width):
        varies = second[at] > count * (1e-15 * mean[at]) ** 2
        fourth[at] = count * fourth[at] / second[at] ** 2 - 3 if varies else np.nan
    return fourth


@cache
def _icosphere(subdivisions: int, radius: float) -> np.ndarray:
    """The corners of an icosahedron whose faces are split in four so many times, pushed out to the sphere."""
    long = (1 + math.sqrt(5)) / 2
    corners = np.array([np.roll([a, b, 0], turn) for a, b, turn in product((-1, 1), (-long, long), range(3))])
    corners /= np.linalg.norm(corners[0])
    faces = np.array([face for face in combinations(corners, 3) if all(a @ b > 0 for a, b in combinations(face, 2))])
    for _ in range(max(subdivisions, 1)):
        if subdivisions:
            middles = (faces + np.roll(faces, 1, axis=1)) / 2
            tips = np.stack([faces, middles, np.roll(middles, -1, axis=1)], axis=2)
            faces = np.concatenate([middles, tips.reshape(-1, 3, 3)])
        length = np.linalg.norm(faces, axis=2, keepdims=True)
        faces = faces + faces / length * (radius - length)
    return np.unique(faces.reshape(-1, 3) + 0.0, axis=0)


@cache
def _harmonics(level: int, subdivisions: int, radius: float) -> np.ndarray:
    """Each order's value at each point. PyRadiomics swaps the polar and the azimuthal angle, so this does too."""
    from scipy.special import sph_harm_y

    points = _icosphere(subdivisions, radius)
    polar, azimuth = np.arccos((points[:, 2:] / radius).clip(-1, 1)), np.arctan2(points[:, 1:2], points[:, :1])
    return sph_harm_y(level, np.arange(-level, level + 1), np.abs(azimuth), polar)
