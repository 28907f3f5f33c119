"""The Laplacian of Gaussian, by Deriche's recursive filters with Farnebäck and Westin's constants, as in ITK.

Like ITK, it rounds to single precision after each pass.
"""

import math
from functools import lru_cache

import numpy as np
from numba import uint64

from robustrad.features.filters.view import Responses, View
from robustrad.features.lanes import LANES, load, store
from robustrad.features.lines import along, contiguous
from robustrad.kernel import exact_kernel
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box, grow, within

# The response has fallen below double precision this many sigmas away.
_REACH = 26


def laplacian_names(setting: ImageSettings, dimensions: int) -> list[str]:
    return [laplacian_name(sigma) for sigma in dict.fromkeys(setting.sigma)]


def laplacian_margin(setting: ImageSettings, spacing: float) -> int:
    return _margin(max(setting.sigma), spacing)


def laplacian(view: View, setting: ImageSettings) -> Responses:
    sigmas = [sigma for sigma in dict.fromkeys(setting.sigma) if laplacian_name(sigma) in view.wanted]
    array, box = view.around(_margins(max(sigmas), view))
    array = array.astype(np.result_type(array.dtype, np.float32), order="C", copy=False)
    # Passes along x need y to be the fastest axis; all widths share that copy.
    turned = contiguous(array.swapaxes(1, 2), array.dtype).swapaxes(1, 2)
    for sigma in sigmas:
        if any(view.array.shape[axis] < max(4, math.ceil(sigma / view.spacing[axis]) + 1) for axis in view.axes):
            yield laplacian_name(sigma), "the image is too thin for this width"
        else:
            near = grow(box, _margins(sigma, view), array.shape)
            yield laplacian_name(sigma), _laplacian(array[near], turned[near], within(box, near), view, float(sigma))


def _margins(sigma: float, view: View) -> tuple[int, ...]:
    return tuple(_margin(sigma, spacing) for spacing in view.spacing)


def _margin(sigma: float, spacing: float) -> int:
    return math.ceil(_REACH * sigma / spacing) + 4


def laplacian_name(sigma: float, dimensions: int = 3) -> str:
    return f"{ImageType.LoG}-{str(sigma).replace('.', '-')}-mm-{dimensions}D"


def _laplacian(array: np.ndarray, turned: np.ndarray, box: Box, view: View, sigma: float) -> np.ndarray:
    total = np.zeros(array[box].shape, np.float32)
    for curved in view.axes[::-1]:
        part = array if curved == 1 else turned
        for axis in (curved, *(axis for axis in view.axes[::-1] if axis != curved)):
            weights = _weights(sigma, view.spacing[axis], axis == curved)
            part = along(axis, part, _recurse, weights, box[axis].start, box[axis].stop, dtype=part.dtype)
        _accumulate(total, contiguous(part, np.float32), 1 / (view.spacing[curved] * view.spacing[curved]))
    return total


@exact_kernel
def _accumulate(total: np.ndarray, part: np.ndarray, scale: float) -> None:
    flat_total, flat_part = total.reshape(total.size), part.reshape(part.size)
    for at in range(uint64(total.size)):
        flat_total[at] = flat_total[at] + flat_part[at] * scale


@lru_cache(maxsize=1024)
def _weights(sigma: float, spacing: float, second_derivative: bool) -> np.ndarray:
    """The recursion's weights, forwards and backwards: four of inputs, four of outputs, four for use at the edge."""
    width = sigma / spacing
    sin1, cos1, exp1 = math.sin(0.6681 / width), math.cos(0.6681 / width), math.exp(-1.3932 / width)
    sin2, cos2, exp2 = math.sin(2.0787 / width), math.cos(2.0787 / width), math.exp(-1.3732 / width)

    def numerator(a1: float, b1: float, a2: float, b2: float) -> list[float]:
        return [
            a1 + a2,
            exp2 * (b2 * sin2 - (a2 + 2 * a1) * cos2) + exp1 * (b1 * sin1 - (a1 + 2 * a2) * cos1),
            ((a1 + a2) * cos2 * cos1 - (b1 * cos2 * sin1 + b2 * cos1 * sin2)) * (2 * exp1 * exp2)
            + (a2 * exp1 * exp1 + a1 * exp2 * exp2),
            exp2 * exp1 * exp1 * (b2 * sin2 - a2 * cos2) + exp1 * exp2 * exp2 * (b1 * sin1 - a1 * cos1),
        ]

    def moments(terms: list[float]) -> np.ndarray:
        return (np.arange(len(terms)) ** np.arange(3)[:, None] * terms).cumsum(axis=1)[:, -1]

    feedback = [
        -2 * (exp2 * cos2 + exp1 * cos1),
        4 * cos2 * cos1 * exp1 * exp2 + (exp1 * exp1 + exp2 * exp2),
        -2 * cos1 * exp1 * exp2 * exp2 - 2 * cos2 * exp2 * exp1 * exp1,
        exp1 * exp1 * exp2 * exp2,
    ]
    d0, d1, d2 = moments([1.0, *feedback])
    bell = numerator(1.3530, 1.8151, -0.3531, 0.0902)
    if second_derivative:
        curve = numerator(-1.3563, 5.2318, 0.3446, -2.2355)
        # So much of the bell makes the response to a constant zero.
        share = -(2 * moments(curve)[0] - d0 * curve[0]) / (2 * moments(bell)[0] - d0 * bell[0])
        n0, n1, n2 = moments(curve) + share * moments(bell)
        gain = (n2 * d0 * d0 - d2 * n0 * d0 - 2 * n1 * d1 * d0 + 2 * d1 * d1 * n0) / (d0 * d0 * d0)
        forward = (curve + share * np.array(bell)) * (sigma * sigma / gain)
    else:
        forward = np.array(bell) * (1 / (2 * moments(bell)[0] / d0 - bell[0]))
    backward = np.append(forward[1:], 0) - forward[0] * np.array(feedback)
    return np.array([[run, feedback, feedback * run.cumsum()[-1:] / d0] for run in (forward, backward)])


@exact_kernel
def _recurse(lines: np.ndarray, weights: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The sum of a forward and a backward run, from start to stop. Beyond its ends a line keeps its last value."""
    outer, size, inner = lines.shape
    result = np.empty((outer, stop - start, inner), np.float32)
    inputs, runs = np.empty((size, LANES)), np.empty((2, size, LANES))
    for block in range(outer):
        for line in range(0, inner, LANES):
            first, count = block * size * inner + line, inner - line
            # Fetched in a loop of their own, far-apart voxels arrive from memory together.
            for at in range(size):
                store(inputs, at * LANES, LANES, load(lines, first + at * inner, count))
            for run in range(2):
                n1, n2, n3, n4 = weights[run, 0, 0], weights[run, 0, 1], weights[run, 0, 2], weights[run, 0, 3]
                at, step = (size - 1, -1) if run else (0, 1)
                x1 = x2 = x3 = x4 = y1 = y2 = y3 = y4 = load(inputs, at * LANES, LANES)
                d1 = d2 = d3 = d4 = 0.0
                for done in range(size - start if run else stop):
                    if done < 5:
                        d1, d2 = weights[run, 1 + (done < 1), 0], weights[run, 1 + (done < 2), 1]
                        d3, d4 = weights[run, 1 + (done < 3), 2], weights[run, 1 + (done < 4), 3]
                    # Only the forward run takes in the voxel itself.
                    x1, x2, x3, x4 = load(inputs, min(at + run, size - 1) * LANES, LANES), x1, x2, x3
                    fed = (x1 * n1 + x2 * n2 + x3 * n3 + x4 * n4) - (y1 * d1 + y2 * d2 + y3 * d3 + y4 * d4)
                    y1, y2, y3, y4 = fed, y1, y2, y3
                    store(runs, (run * size + at) * LANES, LANES, fed)
                    at += step
            for at in range(start, stop):
                both = load(runs, at * LANES, LANES) + load(runs, (size + at) * LANES, LANES)
                store(result, (block * (stop - start) + at - start) * inner + line, count, both)
    return result
