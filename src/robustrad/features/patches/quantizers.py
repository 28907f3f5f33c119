"""The two ways in which the conventional features turn intensities into grey levels."""

import numpy as np

from robustrad.kernel import exact_kernel

QUANTIZERS = ("Equal", "Lloyd")


class Intensities:
    """A lesion's values, sorted once for every quantiser and number of levels."""

    def __init__(self, values: np.ndarray) -> None:
        # Rounding keeps equal values equal, which interpolation leaves a last bit apart.
        scaled = ((values - values.min()) / (np.ptp(values) or 1)).round(9)
        self._distinct, self._voxels, self._counts = np.unique(scaled, return_inverse=True, return_counts=True)

    def levels(self, quantizer: str, count: int) -> np.ndarray:
        """Each value's level, from 1 to ``count``."""
        if len(self._distinct) == 1:
            levels = np.zeros(1, int)
        elif quantizer == "Equal":
            levels = count * (2 * np.cumsum(self._counts) - self._counts) // (2 * len(self._voxels))
        else:
            levels = np.searchsorted(_lloyd_max(self._distinct, self._counts, count), self._distinct)
        return (levels + 1).astype(np.uint16)[self._voxels]


@exact_kernel
def _lloyd_max(values: np.ndarray, counts: np.ndarray, levels: int) -> np.ndarray:
    """The thresholds with the least squared error, for sorted values from 0 to 1. A round costs one step a level."""
    below, sums, squares = np.zeros(len(values) + 1), np.zeros(len(values) + 1), 0.0
    for at in range(len(values)):
        below[at + 1], sums[at + 1] = below[at] + counts[at], sums[at] + counts[at] * values[at]
        squares += counts[at] * values[at] ** 2
    centres, thresholds, ends = np.empty(levels), np.empty(levels - 1), np.zeros(levels + 1, np.int64)
    for level in range(levels):
        centres[level], ends[level + 1] = (level + 0.5) / levels, len(values)
    error = np.inf
    for _ in range(500):
        for level in range(1, levels):
            threshold = thresholds[level - 1] = (centres[level - 1] + centres[level]) / 2
            while ends[level] > 0 and values[ends[level] - 1] > threshold:
                ends[level] -= 1
            while ends[level] < len(values) and values[ends[level]] <= threshold:
                ends[level] += 1
        previous, error = error, squares
        for level in range(levels):
            members = below[ends[level + 1]] - below[ends[level]]
            if members:
                centres[level] = (sums[ends[level + 1]] - sums[ends[level]]) / members
                error -= members * centres[level] ** 2
        if abs(previous - error) <= 1e-7 * abs(error):
            break
    return thresholds
