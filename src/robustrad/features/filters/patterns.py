"""Local binary patterns: on a ring within each slice, and by spherical harmonics on a sphere."""

import math
import warnings
from functools import cache

import numpy as np

from robustrad.features import spline
from robustrad.features.filters.view import Responses, View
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
        brighter = samples >= centres[slab].ravel()
        maps[0, slab] = _first_level(len(points))[brighter.sum(axis=0)].reshape(centres[slab].shape)
        for level in range(1, setting.lbp3DLevels):
            harmonics = _harmonics(level, setting.lbp3DIcosphereSubdivision, setting.lbp3DIcosphereRadius)
            maps[level, slab] = _energy(harmonics, brighter).reshape(centres[slab].shape)
        maps[-1, slab] = _kurtosis(samples).reshape(centres[slab].shape)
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


@cache
def _first_level(points: int) -> np.ndarray:
    """By the number of brighter points. These values can fall on bin edges, so they are added term by term."""
    harmonic = math.sqrt(1 / (4 * math.pi))
    series = np.append(0, np.full(points, harmonic).cumsum()) * harmonic
    return np.sqrt(sum([series**2] * points))


def _energy(harmonics: np.ndarray, brighter: np.ndarray) -> np.ndarray:
    """The real part of the root of the summed squares of a level's function on the sphere."""
    real, imaginary = np.split(np.hstack([harmonics.real, harmonics.imag]).T @ brighter.astype(np.float64), 2)
    series = real + 1j * imaginary
    total = (harmonics.T @ harmonics @ series * series).sum(axis=0)
    return np.sqrt((np.abs(total) + total.real) / 2)


def _kurtosis(samples: np.ndarray) -> np.ndarray:
    """Excess kurtosis of each column, NaN where it is constant. Overwrites the samples."""
    mean = _mean(samples)
    samples -= mean
    second = _mean(np.square(samples, out=samples))
    second[second <= (np.finfo(samples.dtype).resolution * mean) ** 2] = np.nan
    return _mean(np.square(samples, out=samples)) / second**2 - 3


def _mean(samples: np.ndarray) -> np.ndarray:
    """Of each column, added up as NumPy adds up a row: in single precision the order shows in the fifth digit."""
    whole = len(samples) // 8 * 8
    total = samples[:whole].reshape(-1, 8, samples.shape[1]).sum(axis=0)
    while len(total) > 1:
        total = total[::2] + total[1::2]
    return sum(samples[whole:], total[0]) / len(samples)


@cache
def _icosphere(subdivisions: int, radius: float) -> np.ndarray:
    """The corners of an icosahedron whose edges are halved so many times, pushed out to the sphere."""
    # The sine and cosine of arctan(1 / golden ratio), to the bit as in trimesh: points can fall on the image edge.
    short, long = 0.5257311121191336, 0.85065080835204
    rectangle = np.array([(-short, long, 0), (short, long, 0), (-short, -long, 0), (short, -long, 0)])
    points = np.concatenate([np.roll(rectangle, turn, axis=1) for turn in range(3)])
    for _ in range(max(subdivisions, 1)):
        if subdivisions:
            # Edges differ in length by under a fifth; other pairs are at least 1.6 times as far apart.
            apart = np.linalg.norm(points[:, None] - points, axis=2)
            later, earlier = np.nonzero(np.tril(apart < 1.4 * apart[apart > 0].min(), -1))
            points = np.concatenate([points, (points[later] + points[earlier]) / 2])
        length = np.linalg.norm(points, axis=1, keepdims=True)
        points = points + points / length * (radius - length)
    return points


@cache
def _harmonics(level: int, subdivisions: int, radius: float) -> np.ndarray:
    """Each order's value at each point. PyRadiomics swaps the polar and the azimuthal angle, so this does too."""
    from scipy.special import sph_harm_y

    points = _icosphere(subdivisions, radius)
    polar, azimuth = np.arccos((points[:, 2:] / radius).clip(-1, 1)), np.arctan2(points[:, 1:2], points[:, :1])
    values = sph_harm_y(level, np.arange(-level, level + 1), np.abs(azimuth), polar)
    # Cut to 46 bits, their sums are exact in any order, and equal patterns get equal values.
    return np.rint(values * 2**46) / 2**46
