"""The modulus of the IBSI's Gabor filter, which works in planes."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from robustrad.features.filters.edges import TOO_WIDE, shape_of, surroundings, widen
from robustrad.features.filters.separable import pool
from robustrad.features.filters.view import Responses, View
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings

# The kernel and its spectrum are both Gaussians, and both end where they fall below single precision.
_WIDTHS = 6
_FLOOR = math.exp(-(_WIDTHS**2) / 2)
_VOXELS_AT_ONCE = 1 << 16
_MOST_TAPS = 16_000_000


class Waves(NamedTuple):
    """The kernels that one image pools."""

    sigma: float
    wavelength: float
    gamma: float
    angles: tuple[float, ...]


class Band(NamedTuple):
    """The frequencies that a kernel passes, and its gain there."""

    rows: np.ndarray
    columns: np.ndarray
    gain: np.ndarray


def gabor_images(setting: ImageSettings, dimensions: int) -> dict[str, Waves]:
    endings: dict[str, tuple[float, ...]] = {setting.gaborPooling: tuple(dict.fromkeys(setting.gaborAngles))}
    if setting.gaborPooling == "none":
        endings = {f"theta-{angle:g}": (angle,) for angle in setting.gaborAngles}
    return {
        f"{ImageType.Gabor}-sigma-{sigma:g}-lambda-{wavelength:g}-gamma-{gamma:g}-{ending}".replace(".", "-"): Waves(
            sigma, wavelength, gamma, angles
        )
        for sigma, wavelength, gamma in product(setting.gaborSigma, setting.gaborWavelength, setting.gaborGamma)
        for ending, angles in endings.items()
    }


def gabor_margin(setting: ImageSettings, spacing: float) -> int:
    return _reach(max(setting.gaborSigma), min(setting.gaborGamma), spacing)


def gabor(view: View, setting: ImageSettings) -> Responses:
    normals: tuple[int, ...] = (view.across,) if len(view.axes) == 3 else (0,)
    if len(view.axes) == 3 and setting.gaborThreePlanes and setting.gaborPooling != "none" and not setting.force2D:
        normals = view.axes
    for name, waves in view.among(gabor_images(setting, len(view.axes))):
        if any(_taps(view, normal, waves) > _MOST_TAPS for normal in normals):
            yield name, TOO_WIDE
        else:
            yield name, pool((_in_slices(view, normal, waves, setting) for normal in normals), "mean")


def _reach(sigma: float, gamma: float, spacing: float) -> int:
    return math.ceil(_WIDTHS * sigma / min(gamma, 1) / spacing)


def _margins(view: View, normal: int, waves: Waves) -> list[int]:
    return [_reach(waves.sigma, waves.gamma, view.spacing[axis]) * (axis != normal) for axis in range(3)]


def _taps(view: View, normal: int, waves: Waves) -> int:
    return len(waves.angles) * math.prod(2 * margin + 1 for margin in _margins(view, normal, waves))


def _in_slices(view: View, normal: int, waves: Waves, setting: ImageSettings) -> np.ndarray:
    """The modulus, pooled over the angles, in the slices across one axis."""
    from scipy import fft

    order = (normal, *(axis for axis in range(3) if axis != normal))
    array, box = view.array.transpose(order), tuple(view.box[axis] for axis in order)
    margins = [_margins(view, normal, waves)[axis] for axis in order]
    slices, *plane = widen(box, margins)
    size = [fft.next_fast_len(side.stop - side.start) for side in plane]
    kernels = _kernels(waves, view.spacing[order[1]], view.spacing[order[2]])
    bands = [_band(fft.fft2(kernel, size)) for kernel in kernels]
    # The kernel begins at its corner, which shifts the response by another margin.
    kept = [slice(2 * margin, side.stop - side.start) for side, margin in zip(plane, margins[1:], strict=True)]

    def moduli(spectrum: np.ndarray) -> Iterator[np.ndarray]:
        for band in bands:
            # Transforming only the band moves it to other frequencies, which changes the phase and not the modulus.
            part = spectrum.take(band.rows, 1).take(band.columns, 2)
            part *= band.gain
            part = fft.ifft(part, size[0], 1, overwrite_x=True)[:, kept[0]]
            yield np.abs(fft.ifft(part, size[1], 2, overwrite_x=True)[:, :, kept[1]])

    response = np.empty(shape_of(view.box))
    count = max(_VOXELS_AT_ONCE // math.prod(size), 1)
    for first in range(slices.start, slices.stop, count):
        block = surroundings(array, (slice(first, min(first + count, slices.stop)), *plane), setting.boundary)
        pooled = pool(moduli(fft.fft2(block, size)), setting.gaborPooling)
        response.transpose(order)[first - slices.start :][:count] = pooled
    return response


@lru_cache(maxsize=4)
def _kernels(waves: Waves, row_spacing: float, column_spacing: float) -> list[np.ndarray]:
    rows, columns = (_reach(waves.sigma, waves.gamma, spacing) for spacing in (row_spacing, column_spacing))
    y, x = np.arange(-rows, rows + 1)[:, None] * row_spacing, np.arange(-columns, columns + 1) * column_spacing
    kernels = []
    for angle in np.radians(waves.angles):
        along, across = x * np.cos(angle) + y * np.sin(angle), x * np.sin(angle) - y * np.cos(angle)
        envelope = -(along**2 + (waves.gamma * across) ** 2) / (2 * waves.sigma**2)
        kernels.append(np.exp(envelope + 2j * np.pi * along / waves.wavelength))
    return kernels


def _band(gain: np.ndarray) -> Band:
    """The rows and columns around the spectrum's peak, which may wrap around its ends."""
    height = np.abs(gain)
    runs = []
    for profile in height.max(axis=1), height.max(axis=0):
        size, peak = len(profile), profile.argmax()
        away = (np.flatnonzero(profile > _FLOOR * profile[peak]) - peak + size // 2) % size - size // 2
        runs.append((peak + np.arange(away.min(), away.max() + 1)) % size)
    return Band(runs[0], runs[1], gain.take(runs[0], 0).take(runs[1], 1))
