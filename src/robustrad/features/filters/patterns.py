"""Local binary patterns: on a ring within each slice, and by spherical harmonics on a sphere."""

import math
from functools import cache

import numpy as np
from numba import int32, uint64

from robustrad.features import spline
from robustrad.features.filters.view import Responses, View
from robustrad.features.lanes import LANES, load, store
from robustrad.kernel import exact_kernel, kernel
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box, grow

_SAMPLES_AT_ONCE = 1 << 19
_COLUMNS_AT_ONCE = 256
_TIE = 1e-9
_METHODS = ("ror", "uniform", "var", "default")
_ROTATED, _UNIFORM, _VARIANCE = range(3)


def ring_patterns(view: View, setting: ImageSettings) -> np.ndarray:
    """The values of scikit-image's ``local_binary_pattern`` on each whole slice, to the last bit."""
    across = view.across if len(view.axes) == 3 else 0
    slices, *sides = (view.box[axis] for axis in ((0, 1, 2), (1, 0, 2), (2, 1, 0))[across])
    stack, reach = view.array.swapaxes(0, across)[slices], math.ceil(setting.lbp2DRadius)
    rows, columns = seen = grow(tuple(sides), reach, stack.shape[1:])
    corner = tuple(part.start - side.start + reach for part, side in zip(seen, sides, strict=True))
    # Its rounding, and so its ties, depend on a pixel's index in the slice.
    indices = [np.arange(side.start, side.stop, dtype=float) for side in sides]
    patterns = np.empty((len(stack), *map(len, indices)), stack.dtype if len(view.axes) == 3 else float)
    ring, method = _ring(setting.lbp2DSamples, setting.lbp2DRadius), _METHODS.index(setting.lbp2DMethod)
    depth = max(_SAMPLES_AT_ONCE // patterns[0].size, 1)
    for start in range(0, len(stack), depth):
        slab = stack[start : start + depth, rows, columns].astype(float, order="C")
        with np.errstate(invalid="ignore"):  # PyRadiomics writes a volume's patterns back into the image's own type.
            patterns[start : start + depth] = _on_rings(slab, corner, reach, ring, *indices, method)
    return patterns.swapaxes(0, across)


@cache
def _ring(samples: int, radius: float) -> np.ndarray:
    """Each neighbour's offset in rows and in columns."""
    angles = 2 * np.pi * np.arange(samples) / samples
    return np.column_stack([-radius * np.sin(angles), radius * np.cos(angles)]).round(5)


@exact_kernel
def _on_rings(
    slab: np.ndarray,
    corner: tuple[int, int],
    reach: int,
    ring: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    method: int,
) -> np.ndarray:
    """The patterns at those rows and columns. Each slice of ``slab`` starts at ``corner`` of their surroundings."""
    height, width, size = len(rows), len(columns), uint64(len(rows) * len(columns))
    around, patterns = np.zeros((height + 2 * reach, width + 2 * reach)), np.empty((len(slab), height * width))
    centres, samples, parts = np.empty(size), np.empty(size), np.empty(width)
    sums, squares = np.empty(size), np.empty(size)
    codes, changes, before = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    for z in range(len(slab)):
        for y in range(slab.shape[1]):
            for x in range(uint64(slab.shape[2])):
                around[uint64(corner[0] + y), uint64(corner[1]) + x] = slab[z, y, x]
        for y in range(height):
            for x in range(uint64(width)):
                centres[uint64(y * width) + x] = around[uint64(y + reach), uint64(reach) + x]
        for at in range(size):
            sums[at] = squares[at] = codes[at] = changes[at] = 0
        for point in range(len(ring)):
            _interpolate(around, reach, ring[point, 0], ring[point, 1], rows, columns, parts, samples)
            if method == _VARIANCE:
                for at in range(size):
                    sums[at] += samples[at]
                    squares[at] += samples[at] * samples[at]
            else:
                # A code is a signed 32-bit number, which has no room for further neighbours.
                weight = int32(1 if method == _UNIFORM else 1 << point if point < 32 else 0)
                for at in range(size):
                    brighter = int32(samples[at] - centres[at] >= 0)
                    codes[at] += brighter * weight
                    changes[at] += (brighter != before[at]) & (point > 0)
                    before[at] = brighter
        if method == _VARIANCE:
            for at in range(size):
                variance = (squares[at] - sums[at] * sums[at] / len(ring)) / len(ring)
                patterns[z, at] = variance if variance else np.nan
            continue
        if method == _ROTATED:
            _turn_to_least(codes, len(ring), before)
        for at in range(size):
            patterns[z, at] = len(ring) + 1 if (method == _UNIFORM) & (changes[at] > 2) else codes[at]
    return patterns.reshape(len(slab), height, width)


@exact_kernel
def _interpolate(
    around: np.ndarray,
    reach: int,
    down: float,
    right: float,
    rows: np.ndarray,
    columns: np.ndarray,
    parts: np.ndarray,
    samples: np.ndarray,
) -> None:
    """Each pixel's neighbour at one offset, between the four pixels around it. ``parts`` is room for one row."""
    width, stride = len(columns), around.shape[1]
    below, beside = (math.ceil(down) - math.floor(down)) * stride, math.ceil(right) - math.floor(right)
    for x in range(uint64(width)):
        parts[x] = (columns[x] + right) - np.floor(columns[x] + right)
    for y in range(len(rows)):
        lower = (rows[y] + down) - np.floor(rows[y] + down)
        first = (y + reach + math.floor(down)) * stride + reach + math.floor(right)
        for column in range(0, width, LANES):
            at, count = first + column, width - column
            part = load(parts, column, count)
            top = (1 - part) * load(around, at, count) + part * load(around, at + beside, count)
            bottom = (1 - part) * load(around, at + below, count) + part * load(around, at + below + beside, count)
            store(samples, y * width + column, count, (1 - lower) * top + lower * bottom)


@exact_kernel
def _turn_to_least(codes: np.ndarray, bits: int, turned: np.ndarray) -> None:
    """Replaces each code by the least of its rotations."""
    for at in range(uint64(len(codes))):
        turned[at] = codes[at]
    for _ in range(bits - 1):
        for at in range(uint64(len(codes))):
            turned[at] = turned[at] >> 1 | (turned[at] & 1) << (bits - 1) % 32
            codes[at] = min(codes[at], turned[at])


def sphere_names(setting: ImageSettings, dimensions: int) -> list[str]:
    maps = [*(f"m{level + 1}" for level in range(setting.lbp3DLevels)), "k"]
    return [f"{ImageType.LBP3D}-{name}" for name in maps] if dimensions == 3 else []


def sphere_patterns(view: View, setting: ImageSettings) -> Responses:
    from scipy.ndimage import spline_filter

    points = _icosphere(setting.lbp3DIcosphereSubdivision, setting.lbp3DIcosphereRadius)
    reach = math.ceil(setting.lbp3DIcosphereRadius) + 2
    # Positions keep their index in the whole view, since its size is what they are rounded to.
    array, box = view.around(reach + spline.REACH)
    corner = [outer.start - inner.start for outer, inner in zip(view.box, box, strict=True)]
    known = spline_filter(array, output=np.float64, mode="mirror")
    padded = np.pad(known, reach, "reflect")[tuple(slice(side.start, side.stop + 2 * reach) for side in box)].copy()
    centres = array[box]
    maps = np.empty((setting.lbp3DLevels + 1, *centres.shape))
    depth = max(_SAMPLES_AT_ONCE // (len(points) * centres[0].size), 1)
    for start in range(0, len(centres), depth):
        slab = slice(start, min(start + depth, len(centres)))
        part = (slice(view.box[0].start + slab.start, view.box[0].start + slab.stop), *view.box[1:])
        around = padded[slab.start : slab.stop + 2 * reach]
        samples = _samples(known, around, corner, part, points, centres[slab]).reshape(len(points), -1)
        brighter = samples >= centres[slab].ravel()
        maps[0, slab] = _first_level(len(points))[brighter.sum(axis=0, dtype=np.uint16)].reshape(centres[slab].shape)
        for level in range(1, setting.lbp3DLevels):
            harmonics = _harmonics(level, setting.lbp3DIcosphereSubdivision, setting.lbp3DIcosphereRadius)
            maps[level, slab] = _energy(harmonics, harmonics.T @ harmonics, brighter).reshape(centres[slab].shape)
        maps[-1, slab] = _kurtosis(samples).reshape(centres[slab].shape)
    yield from zip(sphere_names(setting, 3), maps, strict=True)


def _samples(
    known: np.ndarray, around: np.ndarray, corner: list[int], box: Box, points: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """The image at each point of the sphere around each voxel, in the image's own type; 0 outside the image."""
    from scipy.ndimage import map_coordinates

    positions = [
        np.arange(side.start, side.stop) + points[:, axis, None] - corner[axis] for axis, side in enumerate(box)
    ]
    order = np.lexsort(points.T[::-1])
    samples, tied = _shifted(around, points, order, np.ascontiguousarray(centres, np.float64))
    if centres.dtype == np.float64 and tied:
        # A neighbour that equals its centre counts as brighter or not by SciPy's rounding alone.
        point, *voxel = ties = np.nonzero(np.abs(samples - centres) < _TIE)
        exact = [positions[axis][point, voxel[axis]] for axis in range(3)]
        samples[ties] = map_coordinates(known, exact, prefilter=False)
    for axis, at in enumerate(positions):
        np.moveaxis(samples, axis + 1, 1)[(at < 0) | (at > known.shape[axis] - 1)] = 0
    if centres.dtype.kind == "f":
        return samples.astype(centres.dtype, copy=False)
    return np.rint(samples, out=samples).clip(np.iinfo(centres.dtype).min, np.iinfo(centres.dtype).max, out=samples)


@kernel
def _shifted(around: np.ndarray, points: np.ndarray, order: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, int]:
    """The spline at each offset from each centre, and how many of these values tie with their centre.

    ``around`` holds the coefficients with an equal margin on all sides. In this order of the points, those that share
    their z, or their z and y, share those passes.
    """
    depth, height, width = centres.shape
    reach, row, area = (len(around) - depth) // 2, around.shape[2], around.shape[1] * around.shape[2]
    samples, ties = np.empty((len(points), depth, height, width)), 0
    plane, rows, line = np.empty(area), np.empty(height * row), np.empty(height * row)
    for z in range(depth):
        last_z = last_y = np.inf
        for point in order:
            dz, dy, dx = points[point, 0], points[point, 1], points[point, 2]
            if dz != last_z:
                _shift(around.reshape(-1), z + reach, dz, area, plane, area)
            if dz != last_z or dy != last_y:
                _shift(plane, reach, dy, row, rows, height * row)
            _shift(rows, reach, dx, 1, line, height * row - 2 * reach)
            last_z, last_y = dz, dy
            for y in range(height):
                for x in range(uint64(width)):
                    value = line[uint64(y * row) + x]
                    samples[point, z, y, x] = value
                    ties += abs(value - centres[z, y, x]) < _TIE
    return samples, ties


@kernel
def _shift(source: np.ndarray, start: int, offset: float, stride: int, target: np.ndarray, count: int) -> None:
    w0, w1, w2, w3 = spline.cubic_weights(offset - math.floor(offset))
    step, first = uint64(stride), uint64((start + math.floor(offset) - 1) * stride)
    second, third, fourth = first + step, first + step + step, first + step + step + step
    for at in range(uint64(count)):
        target[at] = (
            w0 * source[first + at] + w1 * source[second + at] + w2 * source[third + at] + w3 * source[fourth + at]
        )


@cache
def _first_level(points: int) -> np.ndarray:
    """The first map's value for each number of brighter points, added term by term since it can be a bin edge."""
    harmonic = math.sqrt(1 / (4 * math.pi))
    series = np.append(0, np.full(points, harmonic).cumsum()) * harmonic
    return np.sqrt(sum([series**2] * points))


@exact_kernel
def _energy(harmonics: np.ndarray, products: np.ndarray, brighter: np.ndarray) -> np.ndarray:
    """The real part of the root of the summed squares of a level's function on the sphere."""
    points, orders = harmonics.shape
    result = np.empty(brighter.shape[1])
    real, imaginary = np.empty((orders, _COLUMNS_AT_ONCE)), np.empty((orders, _COLUMNS_AT_ONCE))
    totals = np.empty((2, _COLUMNS_AT_ONCE))
    for offset in range(0, len(result), _COLUMNS_AT_ONCE):
        first, count = uint64(offset), uint64(min(len(result) - offset, _COLUMNS_AT_ONCE))
        real.fill(0.0)
        imaginary.fill(0.0)
        totals.fill(0.0)
        for point in range(points):
            for order in range(orders):
                value = harmonics[point, order]
                for at in range(count):
                    real[order, at] += value.real * brighter[point, first + at]
                    imaginary[order, at] += value.imag * brighter[point, first + at]
        for one in range(orders):
            for other in range(orders):
                product = products[one, other]
                for at in range(count):
                    term = (
                        product
                        * complex(real[one, at], imaginary[one, at])
                        * complex(real[other, at], imaginary[other, at])
                    )
                    totals[0, at] += term.real
                    totals[1, at] += term.imag
        for at in range(count):
            result[first + at] = math.sqrt((math.sqrt(totals[0, at] ** 2 + totals[1, at] ** 2) + totals[0, at]) / 2)
    return result


def _kurtosis(samples: np.ndarray) -> np.ndarray:
    """Excess kurtosis of each column, NaN where it is constant."""
    mean, second, fourth = _moments(samples)
    second[second <= (np.finfo(samples.dtype).resolution * mean) ** 2] = np.nan
    return fourth / second**2 - 3


@exact_kernel
def _moments(samples: np.ndarray) -> np.ndarray:
    """Each column's mean, and its second and fourth moment about it.

    They are added up as NumPy adds up a row, in eight parts: in single precision the order shows in the fifth digit.
    """
    points, columns = samples.shape
    result, parts = np.zeros((3, columns), samples.dtype), np.empty((8, _COLUMNS_AT_ONCE), samples.dtype)
    for offset in range(0, columns, _COLUMNS_AT_ONCE):
        first, count = uint64(offset), uint64(min(columns - offset, _COLUMNS_AT_ONCE))
        for moment in range(3):
            parts.fill(0)
            for point in range(points):
                part = point % 8 if point < points // 8 * 8 else 0
                for at in range(count):
                    value = samples[point, first + at] - result[0, first + at]
                    square = value * value
                    parts[part, at] += value if moment == 0 else square if moment == 1 else square * square
                if point + 1 == points // 8 * 8:
                    for at in range(count):
                        left = (parts[0, at] + parts[1, at]) + (parts[2, at] + parts[3, at])
                        parts[0, at] = left + ((parts[4, at] + parts[5, at]) + (parts[6, at] + parts[7, at]))
            for at in range(count):
                result[moment, first + at] = parts[0, at] / points
    return result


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
