"""The Laplacian of Gaussian, by Deriche's recursive filters with Farnebäck and Westin's constants, as in ITK.

Like ITK, it rounds to single precision after each pass.
"""

import math
from functools import lru_cache

import numpy as np
from numba import uint64

from robustrad.features.filters.view import Responses, View
from robustrad.features.kernel import exact_kernel
from robustrad.features.lines import along
from robustrad.settings.extraction import ImageSettings

# The response has fallen below double precision this many sigmas away.
_REACH = 26
_LINES = 64


def laplacian_names(setting: ImageSettings, dimensions: int) -> list[str]:
    return [_name(sigma) for sigma in dict.fromkeys(setting.sigma)]


def laplacian(view: View, setting: ImageSettings) -> Responses:
    for sigma in dict.fromkeys(setting.sigma):
        if _name(sigma) not in view.wanted:
            continue
        if any(view.array.shape[axis] < max(4, math.ceil(sigma / view.spacing[axis]) + 1) for axis in view.axes):
            yield _name(sigma), "the image is too thin for this width"
        else:
            yield _name(sigma), _laplacian(view, float(sigma))


def _name(sigma: float) -> str:
    return f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D"


def _laplacian(view: View, sigma: float) -> np.ndarray:
    array, box = view.around(tuple(math.ceil(_REACH * sigma / spacing) + 4 for spacing in view.spacing))
    total = np.zeros(array[box].shape, np.float32)
    for curved in view.axes[::-1]:
        part = array
        for axis in (curved, *(axis for axis in view.axes[::-1] if axis != curved)):
            weights = _weights(sigma, view.spacing[axis], axis == curved)
            dtype = np.result_type(part.dtype, np.float32)
            part = along(axis, part, _recurse, weights, box[axis].start, box[axis].stop, dtype=dtype)
        _accumulate(total, np.ascontiguousarray(part), 1 / (view.spacing[curved] * view.spacing[curved]))
    return total


@exact_kernel
def _accumulate(total: np.ndarray, part: np.ndarray, scale: float) -> None:
    flat_total, flat_part = total.reshape(total.size), part.reshape(part.size)
    for at in range(uint64(total.size)):
        flat_total[at] = flat_total[at] + flat_part[at] * scale


@lru_cache(maxsize=1024)
def _weights(sigma: float, spacing: float, second_derivative: bool) -> np.ndarray:
    """For the forward and the backward run: four weights of inputs, of outputs, and of the edge in their place."""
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
    inputs, runs = np.empty((size + 8, _LINES)), np.empty((2, size + 8, _LINES))
    for block in range(outer):
        for offset in range(0, inner, _LINES):
            first, count = uint64(offset), uint64(min(inner - offset, _LINES))
            for at in range(size + 8):
                source = min(max(at - 4, 0), size - 1)
                for line in range(count):
                    inputs[at, line] = lines[block, source, first + line]
            _run(inputs, runs[0], weights[0], 4, stop + 4, 1, count)
            _run(inputs, runs[1], weights[1], size + 3, start + 3, -1, count)
            for at in range(start, stop):
                for line in range(count):
                    result[block, at - start, first + line] = runs[0, at + 4, line] + runs[1, at + 4, line]
    return result


@exact_kernel
def _run(
    inputs: np.ndarray, outputs: np.ndarray, weights: np.ndarray, first: int, stop: int, step: int, count: int
) -> None:
    for back in range(1, 5):
        for line in range(count):
            outputs[first - back * step, line] = inputs[first, line]
    n1, n2, n3, n4 = weights[0, 0], weights[0, 1], weights[0, 2], weights[0, 3]
    for at in range(first, stop, step):
        done = (at - first) * step
        d1, d2 = weights[1 + (done < 1), 0], weights[1 + (done < 2), 1]
        d3, d4 = weights[1 + (done < 3), 2], weights[1 + (done < 4), 3]
        # Only the forward run takes in the voxel itself.
        near = at + (step < 0)
        x1, x2, x3, x4 = uint64(near), uint64(near - step), uint64(near - 2 * step), uint64(near - 3 * step)
        y1, y2, y3, y4 = uint64(at - step), uint64(at - 2 * step), uint64(at - 3 * step), uint64(at - 4 * step)
        for line in range(count):
            fed = inputs[x1, line] * n1 + inputs[x2, line] * n2 + inputs[x3, line] * n3 + inputs[x4, line] * n4
            fed -= outputs[y1, line] * d1 + outputs[y2, line] * d2 + outputs[y3, line] * d3 + outputs[y4, line] * d4
            outputs[uint64(at), line] = fed
