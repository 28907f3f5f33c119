"""Statistics of a region's intensities."""

import math

import numpy as np
from numba import uint64

from robustrad.features.kernel import exact_kernel, kernel
from robustrad.features.texture.entropy import entropy

INTENSITY_NAMES = (
    *("Minimum", "10Percentile", "Median", "90Percentile", "Maximum", "Range", "InterquartileRange"),
    *("Mean", "Variance", "StandardDeviation", "Skewness", "Kurtosis"),
    *("MeanAbsoluteDeviation", "RobustMeanAbsoluteDeviation", "Energy", "TotalEnergy", "RootMeanSquared"),
)
HISTOGRAM_NAMES = ("Entropy", "Uniformity")


def intensity_features(values: np.ndarray, shift: float, voxel_volume: float) -> tuple[float, ...]:
    ordered = np.sort(values)
    return _statistics(ordered, _quantiles(ordered), np.add.reduce(values) / len(values), shift, voxel_volume)


@kernel
def histogram_features(counts: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for count in counts:
        total += count
        squares += count * count
    return entropy(counts, len(counts), total), squares / (total * total)


@exact_kernel
def _quantiles(ordered: np.ndarray) -> np.ndarray:
    """Rounded like NumPy's, since voxels equal to a percentile count as within it."""
    found = np.empty(5)
    for at, share in enumerate((0.1, 0.25, 0.5, 0.75, 0.9)):
        position = (len(ordered) - 1) * share
        below = int(position)
        low, high, part = ordered[below], ordered[min(below + 1, len(ordered) - 1)], position - below
        found[at] = low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)
    return found


@kernel
def _statistics(
    ordered: np.ndarray, quantiles: np.ndarray, mean: float, shift: float, voxel_volume: float
) -> tuple[float, ...]:
    count, tenth, ninetieth = len(ordered), quantiles[0], quantiles[4]
    first = second = third = fourth = energy = central = central_total = robust = 0.0
    for at in range(uint64(count)):
        value = ordered[at]
        away = value - mean
        first += abs(away)
        second += away**2
        third += away**3
        fourth += away**4
        energy += (value + shift) ** 2
        inside = (value >= tenth) & (value <= ninetieth)
        central += inside
        central_total += inside * (value - tenth)
    central_mean = tenth + central_total / central
    for at in range(uint64(count)):
        value = ordered[at]
        robust += ((value >= tenth) & (value <= ninetieth)) * abs(value - central_mean)
    variance = second / count
    return (
        ordered[0],
        tenth,
        quantiles[2],
        ninetieth,
        ordered[-1],
        ordered[-1] - ordered[0],
        quantiles[3] - quantiles[1],
        mean,
        variance,
        math.sqrt(variance),
        third / count / variance**1.5 if variance else 0.0,
        fourth / count / variance**2 if variance else 0.0,
        first / count,
        robust / central,
        energy,
        energy * voxel_volume,
        math.sqrt(energy / count),
    )
