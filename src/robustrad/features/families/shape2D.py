"""Shape features of a single slice, from its marching-squares outline."""

import math

from robustrad.features.outline import Outline, axis_lengths


def compute(outline: Outline, wanted: frozenset[str]) -> tuple[float, ...]:
    """The features of an outline that is one slice deep."""
    (_, height, width), squares = outline.spacing, outline.cube_counts
    one, three = squares[[1, 2, 4, 8]].sum(), squares[[7, 11, 13, 14]].sum()
    level, upright, opposite = squares[[3, 12]].sum(), squares[[6, 9]].sum(), squares[[5, 10]].sum()
    area = (squares[15] + (one + 2 * opposite + 7 * three) / 8 + (level + upright) / 2) * height * width
    perimeter = (one + 2 * opposite + three) * math.hypot(height, width) / 2 + level * width + upright * height
    minor, major = axis_lengths(outline.covariance[1:, 1:])
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    by_area = area, outline.voxels * height * width, perimeter, perimeter / area, sphericity, 1 / sphericity
    return *by_area, outline.extremes[0][0], major, minor, minor / major
