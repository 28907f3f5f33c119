"""PyRadiomics's undecimated wavelet transform, computed only where the region needs it."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product

import numpy as np

from robustrad.errors import InputError, suggestion
from robustrad.features.filters.view import Responses, View
from robustrad.features.lines import weighted_sum
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings

_LONGEST_SPAN = 400
Taps = dict[str, tuple[np.ndarray, np.ndarray]]


def wavelet_names(setting: ImageSettings, dimensions: int) -> list[str]:
    length = len(wavelet_kernels(setting.wavelet)[0])
    require_short(
        length * (setting.start_level + max(setting.levels)), 3 if dimensions == 3 and not setting.force2D else 2
    )
    if not isinstance(setting.level, int):
        raise InputError("Wavelet takes one number as its level; it gives all levels up to that.")
    # As in PyRadiomics, force2D takes an axis away from a 2D image too.
    count = dimensions - (setting.force2D and (dimensions == 3 or setting.force2Ddimension in (0, 1)))
    smooth, *details = map("".join, product("LH", repeat=count))
    images = [*product(range(1, setting.level + 1), details), (setting.level, smooth)]
    bands = chosen_bands(setting, count) or [smooth, *details]
    return [_name(level, band) for level, band in images if band in bands]


def chosen_bands(setting: ImageSettings, axes: int) -> tuple[str, ...]:
    if wrong := [band for band in setting.bands if len(band) != axes]:
        raise InputError(f"The wavelet works in {axes}D here, so bands cannot hold {wrong[0]}. Change it or force2D.")
    return setting.bands


def band_name(image_type: ImageType, level: int, band: str) -> str:
    return f"{image_type}{level if level != 1 else ''}-{band}"


def unwrapped_reach(setting: ImageSettings) -> int:
    """The voxels that are read past the box, where that does not take the filter around the image's edge."""
    return (setting.start_level + max(setting.levels)) * (len(wavelet_kernels(setting.wavelet)[0]) // 2)


def require_short(span: int, axes: int) -> None:
    """Refuses a filter that spans so many voxels that its margin alone would fill the memory."""
    if axes == 3 and span > _LONGEST_SPAN:
        raise InputError(
            f"At this level the wavelet spans {span:,} voxels; the limit in 3D is {_LONGEST_SPAN}. "
            "Choose a shorter wavelet, or a lower level or start_level."
        )


def wavelet(view: View, setting: ImageSettings) -> Responses:
    axes = [axis for axis in view.axes[::-1] if not (setting.force2D and axis == view.across)]
    passes = setting.start_level + max(setting.levels)
    length = len(wavelet_kernels(setting.wavelet)[0])
    array = view.array
    for axis in range(3):
        side, size = view.box[axis], array.shape[axis]
        if axis in axes:
            # Lines wrap around, after an odd line has gained a copy of its first voxel.
            needed = np.arange(side.start - passes * (length // 2 - 1), side.stop + passes * (length // 2))
            wraps = needed[0] < 0 or needed[-1] >= size
            taken = needed % (size + size % 2) % size if wraps else slice(needed[0], needed[-1] + 1)
        array = array[(slice(None),) * axis + (taken if axis in axes else side,)]
    dtype = "float32" if array.dtype == np.float32 else "float64"
    for level in range(1 - setting.start_level, max(setting.levels) + 1):
        left = max(setting.levels) - level
        before, after = left * (length // 2 - 1), left * (length // 2)
        taps = {
            axis: _taps(
                setting.wavelet,
                dtype,
                view.box[axis].start - before,
                view.box[axis].stop + after,
                view.array.shape[axis],
            )
            for axis in axes
        }
        inner = tuple(slice(before, -after or None) if axis in axes else slice(None) for axis in range(3))
        smooth = "L" * len(axes)
        bands = {band for band in map("".join, product("LH", repeat=len(axes))) if _name(level, band) in view.wanted}
        for band, response in _bands(array, axes, taps, bands | {smooth} if left else bands):
            if band == smooth and left:
                array = response
            else:
                yield _name(level, band), response[inner]


def _bands(
    array: np.ndarray, axes: list[int], taps: dict[int, Taps], wanted: set[str], band: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    """Filters each wanted band, depth first, so that bands share their first passes and few arrays are alive."""
    if len(band) == len(axes):
        yield band, array
        return
    axis = axes[len(band)]
    for letter in "LH":
        if any(name.startswith(band + letter) for name in wanted):
            yield from _bands(weighted_sum(axis, array, *taps[axis][letter]), axes, taps, wanted, band + letter)


def _name(level: int, band: str) -> str:
    return band_name(ImageType.Wavelet, level, band)


@cache
def wavelet_kernels(name: str, dtype: str = "float64") -> tuple[np.ndarray, np.ndarray]:
    """The low and high kernels, read off an impulse: PyWavelets's single-precision ones are not the published ones."""
    import pywt

    if name not in (known := pywt.wavelist(kind="discrete")):
        raise InputError(f"Unknown wavelet '{name}'. {suggestion(name, known)}")
    length = pywt.Wavelet(name).dec_len
    return pywt.swt(np.eye(length, dtype=dtype)[length // 2], name, level=1)[0]


@lru_cache(maxsize=1024)
def _taps(name: str, dtype: str, start: int, stop: int, size: int) -> Taps:
    """The taps of each position, in the order in which PyWavelets adds them up.

    The order decides the sign of a response that is zero but for rounding, and with it the grey level.
    """
    low, high = wavelet_kernels(name, dtype)
    period, tap = size + size % 2, np.arange(len(low))
    past_end = np.maximum(np.arange(start, stop) % period + len(low) // 2 - period + 1, 0)[:, None]
    order = np.where(tap < past_end, past_end - 1 - tap, tap)
    sources = np.arange(stop - start)[:, None] + len(low) - 1 - order
    return {"L": (sources, low[order]), "H": (sources, high[order])}
