"""Filters that are defined by their spectrum: Simoncelli's isotropic wavelet, and the Riesz transform of it or of LoG.

Their kernels never end. They take in the whole image, except that Simoncelli may be content with the box and a margin.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import combinations_with_replacement, groupby
from typing import NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.features.filters.edges import (
    TOO_WIDE,
    axis_count,
    continue_past_edges,
    filtered_axes,
    is_too_wide,
    shape_of,
    surroundings,
    widen,
)
from robustrad.features.filters.smoothing import log_kernels, log_scale
from robustrad.features.filters.view import Responses, View
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.filters import Boundary
from robustrad.volume import Box, grow, within

_SIMONCELLI_MARGIN = 8
_LOG_WIDTHS = 6  # of margin; the Riesz transform gives LoG a tail past its cut-off
# A margin grows until the transform has a quick length: by at most this, for blocks of up to 441 voxels a side.
_GROWTH = 18
_VOXELS_AT_ONCE = 1 << 16
_MOST_VOXELS = 400_000_000


class Base(NamedTuple):
    """An isotropic filter: Simoncelli at a level, or else LoG with a width in mm."""

    level: int = 0
    sigma: float = 0.0

    def margin(self, setting: ImageSettings, spacing: float) -> int:
        if self.level:
            return _SIMONCELLI_MARGIN << (self.level - 1)
        return math.ceil(max(_LOG_WIDTHS, setting.logCutoff) * self.sigma / spacing)


# Each image's isotropic filter, and the axes of its Riesz transform, such as 'xz'.
Images = dict[str, tuple[Base, str]]


def simoncelli_images(setting: ImageSettings, dimensions: int) -> Images:
    return {f"{ImageType.Simoncelli}-{level}": (Base(level), "") for level in setting.levels}


def riesz_images(setting: ImageSettings, dimensions: int) -> Images:
    letters = "xyz"[: axis_count(setting, dimensions)]
    orders: list[str] = []
    for order in setting.rieszOrders:
        if "z" in order and "z" not in letters:
            raise InputError(f"Riesz works in 2D here, along x and y, so rieszOrders cannot hold '{order}'.")
        orders += map(
            "".join, combinations_with_replacement(letters, int(order)) if order.isdigit() else [sorted(order)]
        )
    bases = _riesz_bases(setting)
    return {f"{ImageType.Riesz}-{order}-{name}": (base, order) for name, base in bases.items() for order in orders}


def simoncelli_margin(setting: ImageSettings, spacing: float) -> int | None:
    return None if follows_references(setting) else Base(max(setting.levels)).margin(setting, spacing) + _GROWTH


def simoncelli(view: View, setting: ImageSettings) -> Responses:
    return _filtered(view, setting, simoncelli_images(setting, len(view.axes)), follows_references(setting))


def riesz(view: View, setting: ImageSettings) -> Responses:
    return _filtered(view, setting, riesz_images(setting, len(view.axes)), whole=True)


def follows_references(setting: ImageSettings) -> bool:
    """Whether Simoncelli takes in the whole image, on the frequency grid of the IBSI's references."""
    return setting.boundary == "periodic" or setting.is_ibsi


def _riesz_bases(setting: ImageSettings) -> dict[str, Base]:
    bases = {
        "Simoncelli": {f"{ImageType.Simoncelli}-{level}": Base(level) for level in setting.levels},
        "LoG": {f"{ImageType.LoG}-{sigma:g}-mm".replace(".", "-"): Base(0, sigma) for sigma in setting.sigma},
    }
    return {name: base for kind in setting.rieszOf for name, base in bases[kind].items()}


def _filtered(view: View, setting: ImageSettings, images: Images, whole: bool) -> Responses:
    axes = filtered_axes(view, setting)
    for base, group in groupby(view.among(images), lambda image: image[1][0]):
        orders = {name: order for name, (_, order) in group}
        margins = [
            base.margin(setting, view.spacing[axis]) * (axis in axes and view.array.shape[axis] > 1)
            for axis in range(3)
        ]
        if base.sigma and is_too_wide(view.box, margins):
            yield from dict.fromkeys(orders, TOO_WIDE).items()
            continue
        span = _around_image(view, axes, margins, setting) if whole else _around_box(view.box, margins)
        if math.prod(shape_of(span)) > _MOST_VOXELS:
            yield from dict.fromkeys(orders, "the image is too large to transform at this voxel size").items()
        else:
            yield from _transformed(view, setting, base, span, orders)


def _around_box(box: Box, margins: list[int]) -> Box:
    """The box with at least these margins, at a size that is quick to transform."""
    from scipy.fft import next_fast_len

    for axis, size in enumerate(shape_of(box)):
        while margins[axis] and next_fast_len(length := size + 2 * margins[axis]) != length:
            margins[axis] += 1
    return widen(box, margins)


def _around_image(view: View, axes: tuple[int, ...], margins: list[int], setting: ImageSettings) -> Box:
    """Likewise for the whole image along the filtered axes. A periodic one needs no margin."""
    from scipy.fft import next_fast_len

    span = list(view.box)
    for axis in axes:
        size, extra = view.array.shape[axis], 0
        if margins[axis] and setting.boundary != "periodic":
            extra = next_fast_len(size + 2 * margins[axis], real=axis == axes[-1]) - size
        span[axis] = slice(-(extra // 2), size + extra - extra // 2)
    return tuple(span)


def _transformed(
    view: View, setting: ImageSettings, base: Base, span: Box, orders: dict[str, str]
) -> Iterator[tuple[str, np.ndarray]]:
    from scipy import fft

    axes, shape, box = filtered_axes(view, setting), shape_of(span), within(view.box, span)
    if base.level:
        gain = _simoncelli_gain(shape, axes, base.level, view.array.shape if follows_references(setting) else None)
    else:
        gain = _log_gain(shape, axes, view.spacing, base.sigma, setting.logCutoff)
    spectrum = _spectrum(view.array, span, axes, gain.shape[axes[-1]], setting.boundary)
    spectrum *= gain
    # Simoncelli works in voxels, and LoG in mm.
    spacing = (1.0,) * 3 if base.level else view.spacing
    frequencies = {axis: np.fft.fftfreq(shape[axis], spacing[axis])[: gain.shape[axis]] for axis in axes}
    for number, (name, order) in enumerate(orders.items(), 1):
        part = spectrum if number == len(orders) else spectrum.copy()
        if order:
            _divide_by_norm(part, frequencies, len(order))
        # Each inverse transform is cut to the box before the next.
        for axis, letter in zip(axes, "zyx"[-len(axes) :], strict=True):
            if letter in order:
                part *= _along(axis, _derivative(frequencies[axis], shape[axis], order.count(letter)))
            inverse = fft.irfft if axis == axes[-1] else fft.ifft
            part = _part(inverse(part, shape[axis], axis, norm="forward", overwrite_x=True), axis, box[axis])
        yield name, part * (math.sqrt(math.factorial(len(order))) / math.prod(shape[axis] for axis in axes))


def _spectrum(array: np.ndarray, span: Box, axes: tuple[int, ...], kept: int, boundary: Boundary) -> np.ndarray:
    """The real FFT of the continued image, with the first ``kept`` frequencies of the last axis.

    An axis is continued only when its turn comes, so that the margins' copies are not transformed again.
    """
    from scipy import fft

    *others, last = axes
    known = list(grow(span, 0, array.shape))
    filled = list(within(tuple(known), span))
    known[last], filled[last] = span[last], slice(None)
    spectrum = np.empty([kept if axis == last else size for axis, size in enumerate(shape_of(span))], complex)
    count = max(_VOXELS_AT_ONCE // math.prod(shape_of(span)[1:]), 1)
    for first in range(known[0].start, known[0].stop, count):
        slab = surroundings(array, (slice(first, min(first + count, known[0].stop)), *known[1:]), boundary)
        spectrum[*filled][first - known[0].start :][:count] = _part(fft.rfft(slab, axis=last), last, slice(kept))
    for axis in others:
        filled[axis] = slice(None)
        part = spectrum[*filled]
        continue_past_edges(part, axis, span[axis].start, array.shape[axis], boundary)
        part[...] = fft.fft(part, axis=axis, overwrite_x=True)
    return spectrum


def _divide_by_norm(spectrum: np.ndarray, frequencies: dict[int, np.ndarray], power: int) -> None:
    """Divide by a power of each frequency's length, slice by slice, so that no large array is made."""
    within_slice = reduce(np.add, [_along(axis, each**2)[0] for axis, each in frequencies.items() if axis])
    for plane, across in zip(spectrum, frequencies.get(0, np.zeros(len(spectrum))), strict=True):
        squared = within_slice + across**2
        squared[0, 0] = squared[0, 0] or np.inf
        plane *= 1 / squared ** (power / 2)


def _derivative(frequencies: np.ndarray, length: int, power: int) -> np.ndarray:
    """One axis's factor of the Riesz transform."""
    gain = (-1j * frequencies) ** power / math.sqrt(math.factorial(power))
    if power % 2 and length % 2 == 0:
        gain[length // 2 : length // 2 + 1] = 0  # Nyquist's frequency has no sign.
    return gain


def _part(array: np.ndarray, axis: int, side: slice) -> np.ndarray:
    return array[(slice(None),) * axis + (side,)]


def _along(axis: int, values: np.ndarray) -> np.ndarray:
    return values.reshape([-1 if each == axis else 1 for each in range(3)])


def _frequencies(length: int, image_size: int | None) -> np.ndarray:
    """Where Simoncelli's filter is sampled for an FFT of this length, as shares of Nyquist's frequency.

    The IBSI's references spread an image's frequencies evenly from minus to plus Nyquist, which stretches the filter
    by the image's size, and shifts it if that is even. Without a size, these are the FFT's own frequencies.
    """
    exact = 2 * np.fft.fftfreq(length)
    if image_size is None or image_size == 1:
        return exact
    return (np.rint(exact * length) * image_size / length + (image_size % 2 == 0)) / (image_size - 1)


@lru_cache(maxsize=1)
def _simoncelli_gain(
    shape: tuple[int, ...], axes: tuple[int, ...], level: int, image_shape: tuple[int, ...] | None
) -> np.ndarray:
    """The filter on a real FFT's grid, up to the last frequency that it passes."""
    squares = [
        4**level * _frequencies(shape[axis], image_shape[axis] if image_shape else None) ** 2
        if axis in axes
        else np.zeros(1)
        for axis in range(3)
    ]
    bins = [np.arange(len(square)) for square in squares]
    half, last = bins[axes[-1]][: shape[axes[-1]] // 2 + 1], squares[axes[-1]]
    bins[axes[-1]] = half[: max(np.count_nonzero(np.minimum(last[half], last[-half]) <= 4), 1)]

    def gain(sign: int) -> np.ndarray:
        # Most frequencies occur twice along an axis, and are worked out once.
        distinct = [np.unique(square[sign * at], return_inverse=True) for square, at in zip(squares, bins, strict=True)]
        squared = reduce(np.add.outer, [values for values, _ in distinct])
        passed = (squared > 1 / 4) & (squared <= 4)
        result = np.zeros(squared.shape)
        result[passed] = np.cos(np.pi / 4 * np.log2(squared[passed]))
        for axis in (2, 1, 0):
            result = result.take(distinct[axis][1], axis)
        return result

    return (gain(1) + gain(-1)) / 2 if image_shape else gain(1)


def _log_gain(
    shape: tuple[int, ...], axes: tuple[int, ...], spacing: tuple[float, ...], sigma: float, cutoff: float
) -> np.ndarray:
    """The spectrum of the IBSI's LoG kernel, on a real FFT's grid."""
    smooth, curved = np.ones(1), np.zeros(1)
    for axis in axes:
        size = shape[axis]
        kernels = np.array(log_kernels(*log_scale(spacing, axes, axis, sigma), cutoff))
        reach, bins = kernels.shape[1] // 2, np.arange(size // 2 + 1 if axis == axes[-1] else size)
        bell, curve = kernels @ np.cos(2 * np.pi / size * np.outer(np.arange(-reach, reach + 1), bins))
        curved = curved * _along(axis, bell) + smooth * _along(axis, curve)
        if axis != axes[-1]:
            smooth = smooth * _along(axis, bell)
    return curved
