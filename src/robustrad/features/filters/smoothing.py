"""The IBSI's mean filter, and its Laplacian of Gaussian with a kernel that is cut off."""

from functools import lru_cache, partial

import numpy as np

from robustrad.features.filters.edges import (
    TOO_WIDE,
    axis_count,
    filtered_axes,
    is_too_wide,
    on_axes,
    surroundings,
    widen,
)
from robustrad.features.filters.laplacian import laplacian_name
from robustrad.features.filters.separable import in_slabs, local_mean
from robustrad.features.filters.view import Responses, View
from robustrad.features.lines import Taps, convolve
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings


def mean_images(setting: ImageSettings, dimensions: int) -> dict[str, int]:
    return {f"{ImageType.Mean}-{size}": size // 2 for size in setting.meanSize}


def mean_margin(setting: ImageSettings, spacing: float) -> int:
    return max(setting.meanSize) // 2


def mean(view: View, setting: ImageSettings) -> Responses:
    axes = filtered_axes(view, setting)
    for name, distance in view.among(mean_images(setting, len(view.axes))):
        block = surroundings(view.array, widen(view.box, on_axes(distance, axes)), setting.boundary)
        yield name, local_mean(block, axes, distance)


def log_images(setting: ImageSettings, dimensions: int) -> dict[str, float]:
    return {laplacian_name(sigma, axis_count(setting, dimensions)): sigma for sigma in dict.fromkeys(setting.sigma)}


def log_margin(setting: ImageSettings, spacing: float) -> int:
    return _reach(max(setting.sigma) / spacing, setting.logCutoff)


def log(view: View, setting: ImageSettings) -> Responses:
    axes = filtered_axes(view, setting)
    for name, sigma in view.among(log_images(setting, len(view.axes))):
        margins = [_reach(sigma / view.spacing[axis], setting.logCutoff) * (axis in axes) for axis in range(3)]
        if is_too_wide(view.box, margins):
            yield name, TOO_WIDE
            continue
        taps = {axis: _taps(*log_scale(view.spacing, axes, axis, sigma), setting.logCutoff) for axis in axes}
        block = surroundings(view.array, widen(view.box, margins), setting.boundary)
        yield name, in_slabs(block, margins[0], partial(_laplacian, taps))


def _laplacian(taps: dict[int, list[Taps]], smooth: np.ndarray) -> np.ndarray:
    curved = None  # the sum of the second derivatives along the axes so far
    for axis, (bell, curve) in taps.items():
        term = convolve(smooth, axis, curve)
        if curved is not None:
            term += convolve(curved, axis, bell)
        curved = term
        if axis != max(taps):
            smooth = convolve(smooth, axis, bell)
    return term


def log_scale(spacing: tuple[float, ...], axes: tuple[int, ...], axis: int, sigma: float) -> tuple[float, float]:
    """The width in voxels along one axis, and in the shortest voxel side, which is the unit of all derivatives."""
    return sigma / spacing[axis], sigma / min(spacing[each] for each in axes)


def log_kernels(width: float, unit_width: float, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    """A sampled Gaussian whose sum is 1, and its second derivative."""
    reach = _reach(width, cutoff)
    squares = (np.arange(-reach, reach + 1) / width) ** 2
    bell = np.exp(-squares / 2)
    bell /= bell.sum()
    return bell, bell * (squares - 1) / unit_width**2


@lru_cache(maxsize=256)
def _taps(width: float, unit_width: float, cutoff: float) -> list[Taps]:
    return [Taps.of(kernel) for kernel in log_kernels(width, unit_width, cutoff)]


def _reach(width: float, cutoff: float) -> int:
    return int(cutoff * width + 0.5)
