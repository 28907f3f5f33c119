"""The IBSI's undecimated wavelets, whose kernels widen with each level: upright, or pooled over right angles."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial, reduce
from itertools import permutations, product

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
from robustrad.features.filters.separable import in_slabs, pool, rotations, separable
from robustrad.features.filters.view import Responses, View
from robustrad.features.filters.wavelet import band_name, chosen_bands, require_short, wavelet_kernels
from robustrad.features.lines import Taps, convolve
from robustrad.settings.catalogue import ImageType
from robustrad.settings.extraction import ImageSettings

# A band's letter on one axis, and the direction of its kernel: 1, -1, or 0 for the mean of both.
Step = tuple[str, int]
Form = tuple[Step, ...]


def upright_images(setting: ImageSettings, dimensions: int) -> dict[str, tuple[int, str]]:
    """Each image's level and band."""
    count = _checked_axes(setting, dimensions)
    if setting.start_level:
        raise InputError("The IBSI's Wavelet has no start_level. List the levels that you want, such as 'level: [2]'.")
    levels = range(1, setting.level + 1) if isinstance(setting.level, int) else setting.level
    bands = chosen_bands(setting, count) or _all_bands(count)
    return {band_name(ImageType.Wavelet, level, band): (level, band) for level in levels for band in bands}


def pooled_images(setting: ImageSettings, dimensions: int) -> dict[str, tuple[int, str]]:
    """Each image's level, and its band's letters in the order of the array's axes."""
    count = _checked_axes(setting, dimensions)
    bands = chosen_bands(setting, count)
    if count == 2 and setting.is_ibsi:
        # In a plane, LH and HL are mirror images, which no rotation turns into each other.
        letters = {band: band[::-1] for band in bands or _all_bands(count)}
    else:
        letters = {
            pooled: pooled for pooled in ("".join(sorted(band, reverse=True)) for band in bands or _all_bands(count))
        }
    return {
        band_name(ImageType.PooledWavelet, level, band): (level, letters[band])
        for level, band in product(setting.levels, letters)
    }


def wavelet_margin(setting: ImageSettings, spacing: float) -> int:
    return _reach(setting.wavelet, max(setting.levels))


def upright_wavelet(view: View, setting: ImageSettings) -> Responses:
    by_level: dict[int, dict[Form, str]] = {}
    for name, (level, band) in view.among(upright_images(setting, len(view.axes))):
        by_level.setdefault(level, {})[tuple((letter, 1) for letter in band[::-1])] = name
    for level, names in by_level.items():
        transform = _Level(view, setting, level)
        if len(names) == 1:
            ((form, name),) = names.items()
            yield name, transform.pooled([form])
        else:
            yield from ((names[form], response) for form, response in transform.each(names, transform.block))


def pooled_wavelet(view: View, setting: ImageSettings) -> Responses:
    transform = lru_cache(1)(partial(_Level, view, setting))
    for name, (level, band) in view.among(pooled_images(setting, len(view.axes))):
        yield name, transform(level).pooled(_orientations(band, setting.pooling))


def _checked_axes(setting: ImageSettings, dimensions: int) -> int:
    count = axis_count(setting, dimensions)
    require_short((len(wavelet_kernels(setting.wavelet)[0]) - 1) * (2 ** max(setting.levels) - 1) + 1, count)
    return count


def _all_bands(count: int) -> tuple[str, ...]:
    return tuple(map("".join, product("LH", repeat=count)))


def _reach(wavelet: str, level: int) -> int:
    return len(wavelet_kernels(wavelet)[0]) // 2 * (2**level - 1)


class _Level:
    """The responses inside the box at one level."""

    def __init__(self, view: View, setting: ImageSettings, level: int) -> None:
        self._setting, self._level, self._shape = setting, level, view.array.shape
        self._axes = filtered_axes(view, setting)
        self._margins = on_axes(_reach(setting.wavelet, level), self._axes)
        self._span = widen(view.box, self._margins)
        self.block = surroundings(view.array, self._span, setting.boundary)

    def each(self, forms: Iterable[Form], block: np.ndarray) -> Iterator[tuple[Form, np.ndarray]]:
        return separable(block, self._axes, forms, self._take_step)

    def pooled(self, forms: list[Form]) -> np.ndarray:
        def work(block: np.ndarray) -> np.ndarray:
            return pool((response for _, response in self.each(forms, block)), self._setting.pooling)

        return work(self.block) if self._restarts(0) else in_slabs(self.block, self._margins[0], work)

    def _restarts(self, axis: int) -> bool:
        """The IBSI applies the boundary rule again at each level. Away from the edge, one kernel does the same."""
        reaches_edge = self._span[axis].start < 0 or self._span[axis].stop > self._shape[axis]
        return self._level > 1 and reaches_edge and self._setting.is_ibsi and self._setting.boundary != "periodic"

    def _take_step(self, part: np.ndarray, axis: int, step: Step) -> np.ndarray:
        if not self._restarts(axis):
            return convolve(part, axis, _taps(self._setting.wavelet, step, 1, self._level))
        letter, direction = step
        return pool(map(partial(self._by_levels, part, axis, letter), [direction] if direction else [1, -1]), "mean")

    def _by_levels(self, part: np.ndarray, axis: int, letter: str, direction: int) -> np.ndarray:
        wavelet, start = self._setting.wavelet, self._span[axis].start
        for level in range(1, self._level):
            taps = _taps(wavelet, ("L", direction), level, level)
            part, start = convolve(part, axis, taps), start + taps.reach
            continue_past_edges(part, axis, start, self._shape[axis], self._setting.boundary)
        return convolve(part, axis, _taps(wavelet, (letter, direction), self._level, self._level))


@cache
def _taps(wavelet: str, step: Step, first: int, last: int) -> Taps:
    """The levels from first to last as one kernel. All but the last are low."""
    import pywt

    bank, (letter, direction) = pywt.Wavelet(wavelet), step

    def spread(taps: list[float], level: int) -> np.ndarray:
        kernel = np.zeros(len(taps) * 2 ** (level - 1) + 1)
        kernel[: -1 : 2 ** (level - 1)] = taps
        return kernel

    kernel = spread(bank.dec_lo if letter == "L" else bank.dec_hi, last)
    kernel = reduce(np.convolve, [spread(bank.dec_lo, level) for level in range(first, last)], kernel)
    return Taps.of(kernel[::direction] if direction else (kernel + kernel[::-1]) / 2)


@cache
def _orientations(band: str, pooling: str) -> list[Form]:
    """The distinct forms that a band takes under rotations by right angles."""
    if pooling == "mean" and len(band) == 3:
        # Two of three letters are equal, so every set of reversals occurs, and their mean is one separable filter.
        return sorted({tuple((letter, 0) for letter in letters) for letters in permutations(band)})
    return sorted(set(rotations(tuple(band))))
