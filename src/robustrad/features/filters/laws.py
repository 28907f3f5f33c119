"""Laws's texture filters, with the IBSI's pooling over rotations and its energy."""

import math
from collections import defaultdict
from functools import cache, partial

import numpy as np

from robustrad.errors import InputError
from robustrad.features.filters.edges import (
    axis_count,
    continue_past_edges,
    filtered_axes,
    on_axes,
    surroundings,
    widen,
)
from robustrad.features.filters.separable import in_slabs, local_mean, pool, rotations, separable
from robustrad.features.filters.view import Responses, View
from robustrad.features.lines import Taps, convolve
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.filters import LAWS_KERNELS

_REACH = 2


def laws_images(setting: ImageSettings, dimensions: int) -> dict[str, tuple[str, int | None]]:
    """Each image's kernels, and the distance of its energy if it has one."""
    count = axis_count(setting, dimensions)
    example = "L5E5E5"[: 2 * count]
    pooled = "" if setting.lawsPooling == "none" else f"-{setting.lawsPooling}"
    images: dict[str, tuple[str, int | None]] = {}
    for kernels in setting.lawsKernels or (example,):
        if len(kernels) != 2 * count:
            raise InputError(
                f"Laws works in {count}D here, so it takes {count} kernels, such as {example}, and not {kernels}. "
                "Change lawsKernels or force2D."
            )
        if not _forms(kernels, setting.lawsPooling):
            raise InputError(f"The mean of {kernels} over its rotations is 0 everywhere. Set lawsPooling to max.")
        name = f"{ImageType.Laws}-{kernels}{pooled}"
        energies = {f"{name}-energy{distance}": (kernels, distance) for distance in setting.lawsDistance}
        images |= energies if setting.lawsEnergy else {name: (kernels, None)}
    return images


def laws_margin(setting: ImageSettings, spacing: float) -> int:
    return _REACH + max(setting.lawsDistance) * setting.lawsEnergy


def laws(view: View, setting: ImageSettings) -> Responses:
    axes, boundary = filtered_axes(view, setting), setting.boundary
    for name, (kernels, distance) in view.among(laws_images(setting, len(view.axes))):
        span = widen(view.box, on_axes(distance or 0, axes))
        block = surroundings(view.array, widen(span, on_axes(_REACH, axes)), boundary)
        response = in_slabs(block, _REACH * (0 in axes), partial(_pooled, axes, kernels, setting.lawsPooling))
        if distance is not None:
            # The energy is a second filter, so the boundary rule continues the response, and not the scan.
            for axis in axes if boundary != "periodic" else ():
                continue_past_edges(response, axis, span[axis].start, view.array.shape[axis], boundary)
            response = local_mean(np.abs(response, out=response), axes, distance)
        # Scaling last keeps a response of whole numbers exact, so that 0 is 0.
        response /= math.sqrt(math.prod(sum(tap**2 for tap in LAWS_KERNELS[kernel]) for kernel in _split(kernels)))
        yield name, response


def _pooled(axes: tuple[int, ...], kernels: str, pooling: str, block: np.ndarray) -> np.ndarray:
    forms = _forms(kernels, pooling)
    responses = separable(block, axes, forms, lambda part, axis, kernel: convolve(part, axis, _taps(kernel)))
    return pool((_signed(response, forms[form]) for form, response in responses), pooling)


def _signed(response: np.ndarray, signs: set[int]) -> np.ndarray:
    """The largest of the response times each sign."""
    return response if signs == {1} else (np.negative if signs == {-1} else np.abs)(response, out=response)


@cache
def _forms(kernels: str, pooling: str) -> dict[tuple[str, ...], set[int]]:
    """The kernels by (z, y, x) in each order that is pooled, with the signs that reversing them gives."""
    upright = _split(kernels)[::-1]
    if pooling == "none":
        return {upright: {1}}
    forms = defaultdict(set)
    for turned in rotations(upright):
        sign = math.prod(direction for kernel, direction in turned if _taps(kernel).parity < 0)
        forms[tuple(kernel for kernel, _ in turned)].add(sign)
    # Where both signs occur they are equally frequent, and cancel in a mean.
    return {form: signs for form, signs in forms.items() if pooling == "max" or len(signs) == 1}


def _split(kernels: str) -> tuple[str, ...]:
    return tuple(kernels[at : at + 2] for at in range(0, len(kernels), 2))


@cache
def _taps(kernel: str) -> Taps:
    return Taps.of(np.pad(LAWS_KERNELS[kernel], _REACH - len(LAWS_KERNELS[kernel]) // 2))
