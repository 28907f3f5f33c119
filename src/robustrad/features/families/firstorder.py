"""Statistics of a region's intensities."""

import math

import numpy as np
from numba import uint64

from robustrad.features.sample import Sample
from robustrad.features.texture.entropy import entropy
from robustrad.kernel import exact_kernel, inlined, kernel

_SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
STATISTICS = 21
BINNED = frozenset({"Entropy", "Uniformity"})


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    values, low, high, shift = sample.values, sample.low, sample.high, sample.setting.voxelArrayShift
    candidates, places = _candidates(values, low, high)
    candidates.sort()
    quantiles = _quantiles(candidates, places, len(values))
    # The mean's last digit gives a flat region a skewness of 1 or -1, which is PyRadiomics's value and not the IBSI's.
    mean = np.float64(low) if low == high and sample.setting.is_ibsi else np.add.reduce(values) / len(values)
    # Only two features need grey levels, of which there can be too many.
    binned = of_histogram(sample.grey.counts) if wanted & BINNED else (math.nan, math.nan)
    return _statistics(values, low, high, quantiles, mean, shift, math.prod(sample.neighbours.spacing)) + binned


@kernel
def of_histogram(counts: np.ndarray) -> tuple[float, float]:
    total = squares = 0.0
    for count in counts:
        total += count
        squares += count * count
    return entropy(counts, len(counts), total), squares / (total * total)


@exact_kernel
def of_ordered(values: np.ndarray, shift: float, voxel_volume: float) -> tuple[float, ...]:
    """The statistics of values that are in rising order."""
    places, low, above = np.empty(2 * len(_SHARES), np.int64), values[0], 0.0
    for place in range(len(places)):
        places[place] = _rank(place, len(values))
    for at in range(uint64(len(values))):
        above += values[at] - low  # Equal values then have no spread at all.
    quantiles = _quantiles(values, places, len(values))
    return _statistics(values, low, values[-1], quantiles, low + above / len(values), shift, voxel_volume)


@inlined
def _rank(place: int, count: int) -> int:
    """The rank of the value below a quantile for an even place, and of the one above it for the next."""
    return min(int((count - 1) * _SHARES[place // 2]) + place % 2, count - 1)


@exact_kernel
def _candidates(values: np.ndarray, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Picks the values near the quantiles by a histogram. Returns them, and each quantile's two places once sorted."""
    bins = min(len(values), 4096)
    scale = (bins - 1) / max(high - low, 1e-300)
    counts, wanted = np.zeros(bins, np.int64), np.zeros(bins, np.bool_)
    for at in range(uint64(len(values))):
        counts[uint64(int((values[at] - low) * scale))] += 1
    places = np.empty(2 * len(_SHARES), np.int64)
    for place in range(len(places)):
        rank = _rank(place, len(values))
        number = skipped = 0
        while rank >= counts[number]:
            rank -= counts[number]
            skipped += counts[number] * wanted[number]
            number += 1
        wanted[number], places[place] = True, skipped + rank
    candidates, found = np.empty(len(values)), uint64(0)
    for at in range(uint64(len(values))):
        if wanted[uint64(int((values[at] - low) * scale))]:
            candidates[found] = values[at]
            found += uint64(1)
    return candidates[:found], places


@exact_kernel
def _quantiles(ordered: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """Interpolates the quantiles with NumPy's rounding, since voxels equal to a percentile count as within it."""
    found = np.empty(len(_SHARES))
    for at in range(len(_SHARES)):
        low, high, part = ordered[places[2 * at]], ordered[places[2 * at + 1]], (count - 1) * _SHARES[at] % 1
        found[at] = low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)
    return found


@kernel
def _statistics(
    values: np.ndarray, low: float, high: float, quantiles: np.ndarray, mean: float, shift: float, voxel_volume: float
) -> tuple[float, ...]:
    count, tenth, ninetieth = len(values), quantiles[0], quantiles[4]
    first = second = third = fourth = energy = central = central_total = robust = from_median = 0.0
    for at in range(uint64(count)):
        value = values[at]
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
        value = values[at]
        from_median += abs(value - quantiles[2])
        robust += ((value >= tenth) & (value <= ninetieth)) * abs(value - central_mean)
    variance = second / count
    return (
        low,
        tenth,
        quantiles[2],
        ninetieth,
        high,
        high - low,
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
        fourth / count / variance**2 - 3 if variance else 0.0,
        from_median / count,
        math.sqrt(variance) / mean if mean else math.nan,
        (quantiles[3] - quantiles[1]) / (quantiles[3] + quantiles[1]) if quantiles[3] + quantiles[1] else math.nan,
    )
