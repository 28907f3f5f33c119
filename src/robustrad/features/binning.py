"""From intensities to grey levels."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from robustrad.errors import InputError
from robustrad.kernel import exact_kernel
from robustrad.settings.extraction import ImageSettings

HIGHEST_LEVEL = 32_000
MOST_LEVELS = 4096


@dataclass(frozen=True, eq=False)
class GreyLevels:
    of_voxels: np.ndarray
    present: np.ndarray  # the levels that occur, in rising order
    counts: np.ndarray  # the voxels of each of those
    labels: np.ndarray  # each level's place among those, from 1


def discretise(
    values: np.ndarray, low: float, high: float, single: bool, setting: ImageSettings, name: str
) -> GreyLevels:
    """The grey levels of values from low to high. ``single`` says that the image stores them in single precision."""
    if setting.binMinimum is not None:
        low, high = setting.binMinimum, max(high, setting.binMinimum)
    needed = setting.binCount or (high - low) / setting.binWidth + 1
    if needed > HIGHEST_LEVEL:
        raise _too_many(needed, HIGHEST_LEVEL, name)
    if setting.binCount and setting.is_ibsi:
        # Dividing last puts a value that lies exactly on an edge into the upper bin.
        edges = low + ((high - low) or 1.0) * np.arange(setting.binCount + 1) / setting.binCount
    elif setting.binCount:
        edges = np.linspace(*((low, high) if low < high else (low - 0.5, high + 0.5)), setting.binCount + 1)
        edges = edges.astype(np.float32).astype(np.float64) if single else edges
    else:
        start = low if setting.binMinimum is not None or setting.is_ibsi else low - low % setting.binWidth
        edges = np.arange(start, high + 2 * setting.binWidth, setting.binWidth)
    levels = GreyLevels(*_digitise(values, edges))
    if len(levels.present) > MOST_LEVELS:
        raise _too_many(len(levels.present), MOST_LEVELS, name)
    return levels


def _too_many(count: float, limit: int, name: str) -> InputError:
    return InputError(
        f"The {name} image would have {count:,.0f} grey levels; the limit is {limit:,}. "
        "Raise binWidth, or set binCount to 64 or so."
    )


@exact_kernel
def _digitise(values: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    bins = len(edges) - 1
    start, scale = edges[0], bins / (edges[-1] - edges[0])
    edges[0], edges[-1] = -np.inf, np.inf
    of_voxels, histogram = np.empty(len(values), np.uint16), np.zeros(bins + 1, np.int64)
    for at in range(uint64(len(values))):
        # A guess from the width, which rounding can put on the wrong side of an edge.
        level = uint64(int(min(max((values[at] - start) * scale, 0.0), bins - 1.0)))
        while values[at] < edges[level]:
            level -= uint64(1)
        level += uint64(1)
        while values[at] >= edges[level]:
            level += uint64(1)
        of_voxels[at] = level
        histogram[level] += 1
    present, counts, labels, found = np.empty(bins), np.empty(bins), np.zeros(bins + 1, np.uint16), 0
    for each in range(1, bins + 1):
        if histogram[each]:
            present[found], counts[found] = each, histogram[each]
            found += 1
            labels[each] = found
    return of_voxels, present[:found], counts[:found], labels
