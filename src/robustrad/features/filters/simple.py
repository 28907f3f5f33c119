"""The gradient, and the filters that map each intensity on its own, scaled by the largest one in view."""

import numpy as np

from robustrad.features.filters.view import View
from robustrad.settings.extraction import ImageSettings


def gradient(view: View, setting: ImageSettings) -> np.ndarray:
    array, box = view.around(1)
    beyond = [(1 - side.start, 1 - (size - side.stop)) for side, size in zip(box, array.shape, strict=True)]
    padded = np.pad(array.astype(np.float64), beyond, "edge")
    squares = np.zeros(array[box].shape)
    for axis in view.axes[::-1]:
        half = 0.5 * (1 / view.spacing[axis] if setting.gradientUseSpacing else 1)
        before, after = (
            padded[tuple(side if each == axis else slice(1, -1) for each in range(3))]
            for side in (slice(None, -2), slice(2, None))
        )
        squares += (half * after - half * before) ** 2
    return np.sqrt(squares).astype(np.float32)


def square(view: View, setting: ImageSettings) -> np.ndarray:
    values, largest = _values_and_largest(view)
    return (1 / np.sqrt(largest) * values) ** 2


def square_root(view: View, setting: ImageSettings) -> np.ndarray:
    values, largest = _values_and_largest(view)
    return np.copysign(np.sqrt(np.abs(values) * largest), values)


def logarithm(view: View, setting: ImageSettings) -> np.ndarray:
    values, largest = _values_and_largest(view)
    return np.copysign(np.log(np.abs(values) + 1), values) * (largest / np.log(largest + 1))


def exponential(view: View, setting: ImageSettings) -> np.ndarray:
    values, largest = _values_and_largest(view)
    return np.exp(np.log(largest) / largest * values)


def _values_and_largest(view: View) -> tuple[np.ndarray, float]:
    largest = max(float(view.array.max()), -float(view.array.min()))
    return view.array[view.box].astype(np.float64), largest or np.nan
