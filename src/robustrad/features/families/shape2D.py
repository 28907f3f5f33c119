"""Shape features of a single slice, from its marching-squares outline."""

import math

import numpy as np

from robustrad.features.diameters import diameters
from robustrad.features.families.shape import axis_lengths, survey, with_border


def compute(mask: np.ndarray, spacing: tuple[float, ...], wanted: frozenset[str]) -> tuple[float, ...]:
    """The features of a 2D mask that is cropped to its box. The spacing is (y, x)."""
    padded, (height, width) = with_border(mask[None]), spacing
    cubes, count, covariance = survey(padded)
    squares = cubes[:16, 0]
    one, three = squares[[1, 2, 4, 8]].sum(), squares[[7, 11, 13, 14]].sum()
    level, upright, opposite = squares[[3, 12]].sum(), squares[[6, 9]].sum(), squares[[5, 10]].sum()
    area = (squares[15] + (one + 2 * opposite + 7 * three) / 8 + (level + upright) / 2) * height * width
    perimeter = (one + 2 * opposite + three) * math.hypot(height, width) / 2 + level * width + upright * height
    minor, major = axis_lengths(covariance[1:, 1:] * np.outer(spacing, spacing))
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    by_area = area, count * height * width, perimeter, perimeter / area, sphericity, 1 / sphericity
    return *by_area, diameters(padded, np.array([1.0, *spacing]))[0], major, minor, minor / major
