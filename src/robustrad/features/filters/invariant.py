"""Wavelets that do not depend on how the lesion lies, as the IBSI defines them."""

from collections.abc import Iterator
from functools import reduce
from itertools import permutations, product

import numpy as np
import pywt

from robustrad.features.filters.view import Responses, View
from robustrad.features.filters.wavelet import require_short, wavelet_kernels
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings
from robustrad.volume import Box

_PADDING = {"mirror": "symmetric", "periodic": "wrap", "zero": "constant"}
_SIMONCELLI_MARGIN = 8

# For each filtered axis, a band's letter and the direction of its kernel: 1, -1, or 0 for the mean of both.
Orientation = tuple[tuple[str, int], ...]


def simoncelli_names(setting: ImageSettings, dimensions: int) -> list[str]:
    return [f"{ImageType.Simoncelli}-{level}" for level in setting.levels]


def pooled_names(setting: ImageSettings, dimensions: int) -> list[str]:
    axes = 2 if setting.force2D else dimensions
    require_short((len(wavelet_kernels(setting.wavelet)[0]) - 1) * (2 ** max(setting.levels) - 1) + 1, axes)
    bands = _distinct_bands(axes)
    return [_pooled_name(level, band) for level in setting.levels for band in bands]


def simoncelli(view: View, setting: ImageSettings) -> Responses:
    """The response inside the box to an isotropic band-pass filter, for each level."""
    from scipy import fft

    array, box, axes = view.array, view.box, _filtered_axes(view, setting)
    for level, name in zip(setting.levels, simoncelli_names(setting, array.ndim), strict=True):
        margins = [(0, 0)] * array.ndim
        for axis in axes:
            side, size = box[axis], array.shape[axis]
            if setting.boundary == "periodic":
                margins[axis] = (side.start, size - side.stop)
            elif size > 1:
                margin = _SIMONCELLI_MARGIN * 2 ** (level - 1)
                while fft.next_fast_len(length := side.stop - side.start + 2 * margin) != length:
                    margin += 1
                margins[axis] = (margin, margin)
        block = _surroundings(array, box, margins, setting.boundary)
        spectrum = fft.rfftn(block, axes=axes)
        spectrum *= _simoncelli_gain(block.shape, axes, level, setting.boundary == "periodic")
        response = fft.irfftn(spectrum, [block.shape[axis] for axis in axes], axes, overwrite_x=True)
        inside = tuple(slice(before, size - after) for (before, after), size in zip(margins, block.shape, strict=True))
        yield name, np.ascontiguousarray(response[inside])


def pooled_wavelet(view: View, setting: ImageSettings) -> Responses:
    """The response inside the box to each distinct undecimated band, pooled over all right-angle rotations."""
    array, box, axes = view.array, view.box, _filtered_axes(view, setting)
    for level in setting.levels:
        kernels = _kernels(setting.wavelet, level)
        reach = len(kernels["L", 1]) // 2
        margins = [(reach, reach) if axis in axes else (0, 0) for axis in range(array.ndim)]
        block = _surroundings(array, box, margins, setting.boundary)
        for band in _distinct_bands(len(axes)):
            orientations = _orientations(band, setting.pooling)
            responses = _convolve(block, axes, orientations, kernels)
            pooled = reduce(np.maximum, responses) if setting.pooling == "max" else sum(responses) / len(orientations)
            yield _pooled_name(level, band), np.ascontiguousarray(pooled)


def _distinct_bands(axes: int) -> list[str]:
    return ["L" * (axes - highs) + "H" * highs for highs in range(axes + 1)]


def _pooled_name(level: int, band: str) -> str:
    return f"{ImageType.PooledWavelet}{level if level > 1 else ''}-{band}"


def _filtered_axes(view: View, setting: ImageSettings) -> tuple[int, ...]:
    return tuple(axis for axis in view.axes if not (setting.force2D and len(view.axes) == 3 and axis == view.across))


def _surroundings(array: np.ndarray, box: Box, margins: list[tuple[int, int]], boundary: str) -> np.ndarray:
    """The box with so many voxels before and after it on each axis, continued past the image by the boundary rule."""
    # Padding the indices touches no voxel that is not needed. Index 0 stands for a zero.
    indices = [
        np.pad(np.arange(1, size + 1), margin, _PADDING[boundary])[side.start : side.stop + sum(margin)]  # type: ignore[call-overload]
        for size, side, margin in zip(array.shape, box, margins, strict=True)
    ]
    corner = [index[index > 0].min() for index in indices]
    block = array[tuple(slice(first - 1, index.max()) for first, index in zip(corner, indices, strict=True))]
    block = block.astype(float)
    for axis, (first, index) in enumerate(zip(corner, indices, strict=True)):
        block = block.take(index - first, axis, mode="clip")
        np.moveaxis(block, axis, 0)[index == 0] = 0
    return block


def _simoncelli_gain(shape: tuple[int, ...], axes: tuple[int, ...], level: int, periodic: bool) -> np.ndarray:
    """The filter on a real FFT's grid.

    The IBSI's periodic reference maps sample it at frequencies spread evenly from minus to plus Nyquist. That grid
    depends on the image's size and is not quite symmetric, so the other boundaries use the FFT's own frequencies.
    """
    bins = [
        np.arange(size // 2 + 1 if axis == axes[-1] else size if axis in axes else 1) for axis, size in enumerate(shape)
    ]
    grids = [
        np.fft.ifftshift(np.linspace(-1, 1, size))
        if periodic and axis in axes and size > 1
        else 2 * np.fft.fftfreq(size)
        for axis, size in enumerate(shape)
    ]

    def gain(sign: int) -> np.ndarray:
        squared = reduce(np.add.outer, [4**level * grid[sign * at] ** 2 for grid, at in zip(grids, bins, strict=True)])
        passed = (squared > 1 / 4) & (squared <= 4)
        result = np.zeros(squared.shape)
        result[passed] = np.cos(np.pi / 4 * np.log2(squared[passed]))
        return result

    return (gain(1) + gain(-1)) / 2 if periodic else gain(1)


def _kernels(wavelet: str, level: int) -> dict[tuple[str, int], np.ndarray]:
    """Each band's kernel of odd length, which includes the low-pass steps of the levels before."""
    bank = pywt.Wavelet(wavelet)

    def step(taps: list[float], depth: int) -> np.ndarray:
        spread = np.zeros((len(taps) // 2 * 2) * 2**depth + 1)
        spread[:: 2**depth][: len(taps)] = taps
        return spread

    kernels: dict[tuple[str, int], np.ndarray] = {}
    for letter, taps in ("L", bank.dec_lo), ("H", bank.dec_hi):
        kernel = reduce(np.convolve, [step(bank.dec_lo, depth) for depth in range(level - 1)], step(taps, level - 1))
        kernels |= {(letter, 1): kernel, (letter, -1): kernel[::-1], (letter, 0): (kernel + kernel[::-1]) / 2}
    return kernels


def _orientations(band: str, pooling: str) -> list[Orientation]:
    """The distinct forms that a band takes under rotations by right angles."""
    if pooling == "mean" and len(band) == 3:
        # Two of three letters are equal, so every set of reversals occurs, and their mean is one separable filter.
        return sorted({tuple((letter, 0) for letter in letters) for letters in permutations(band)})
    return sorted(
        {
            tuple((band[axis], sign) for axis, sign in zip(order, signs, strict=True))
            for order in permutations(range(len(band)))
            for signs in product((1, -1), repeat=len(band))
            if np.linalg.det(np.diag(signs)[list(order)]) > 0
        }
    )


def _convolve(
    block: np.ndarray,
    axes: tuple[int, ...],
    orientations: list[Orientation],
    kernels: dict[tuple[str, int], np.ndarray],
) -> Iterator[np.ndarray]:
    """Each orientation's response, without the margins. Orientations that start alike share those passes."""
    from scipy.ndimage import convolve1d

    if not axes:
        yield block
        return
    for first in dict.fromkeys(orientation[0] for orientation in orientations):
        reach = len(kernels[first]) // 2
        passed = convolve1d(block, kernels[first], axes[0])[(slice(None),) * axes[0] + (slice(reach, -reach),)]
        rest = [orientation[1:] for orientation in orientations if orientation[0] == first]
        yield from _convolve(passed, axes[1:], rest, kernels)
