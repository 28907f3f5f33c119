"""Statistics of a region's grey levels, and the slope of their histogram."""

import numpy as np

from robustrad.features.families import firstorder
from robustrad.features.sample import Sample
from robustrad.kernel import exact_kernel


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    grey = sample.grey
    return *firstorder.compute(sample.of_grey_levels(), wanted), *mode_and_slopes(grey.counts, grey.present)


@exact_kernel
def mode_and_slopes(counts: np.ndarray, levels: np.ndarray) -> tuple[float, ...]:
    """The commonest level, or of several the one nearest the mean; the steepest rise and fall, each with its level."""
    highest, most, voxels, total = int(levels[-1]), 0.0, 0.0, 0.0
    histogram = np.zeros(highest + 1)  # Empty bins count, from the first.
    for at in range(len(levels)):
        histogram[int(levels[at])] = counts[at]
        most, voxels, total = max(most, counts[at]), voxels + counts[at], total + counts[at] * levels[at]
    mode, rise, rise_level, fall, fall_level = np.inf, -np.inf, 0.0, np.inf, 0.0
    for level in range(1, highest + 1):
        if histogram[level] == most and abs(level - total / voxels) < abs(mode - total / voxels):
            mode = level
        below, above = max(level - 1, 1), min(level + 1, highest)
        slope = (histogram[above] - histogram[below]) / max(above - below, 1)
        if slope > rise:
            rise, rise_level = slope, level
        if slope < fall:
            fall, fall_level = slope, level
    return mode, rise, rise_level, fall, fall_level
