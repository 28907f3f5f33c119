"""The features of a matrix of grey level by size: of runs (GLRLM), zones (GLSZM) or dependence (GLDM)."""

import numpy as np
from numba import uint64

from robustrad.features.texture.entropy import entropy
from robustrad.kernel import kernel


@kernel
def size_features(counts: np.ndarray, levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean features of a stack of matrices, leaving out the empty ones."""
    stack, count, width = counts.shape
    features, used = np.zeros(17), 0
    by_size, by_level, filled = np.empty(width), np.empty(count), np.empty(count * width + 1)
    inverse = np.empty(width)
    for column in range(width):
        inverse[column] = 1 / sizes[column] ** 2
    for layer in range(uint64(stack)):
        by_size[:] = 0
        cells = 0
        total = squares = short_low = short_high = long_low = long_high = 0.0
        for label in range(uint64(count)):
            alone = short = long = 0.0
            for column in range(uint64(width)):
                cell = counts[layer, label, column]
                if cell:
                    by_size[column] += cell
                    alone += cell
                    squares += np.float64(cell) * cell
                    short += cell * inverse[column]
                    long += cell * sizes[column] ** 2
                    filled[uint64(cells)] = cell
                    cells += 1
            by_level[label], square = alone, levels[label] ** 2
            total += alone
            short_low, short_high = short_low + short / square, short_high + short * square
            long_low, long_high = long_low + long / square, long_high + long * square
        if not total:
            continue
        short, long, size_squares, mean_size, size_variance = _margin(by_size, sizes, total)
        low, high, level_squares, _, level_variance = _margin(by_level, levels, total)
        found = (
            short,
            long,
            low,
            high,
            short_low / total,
            short_high / total,
            long_low / total,
            long_high / total,
            level_squares * total,
            level_squares,
            size_squares * total,
            size_squares,
            level_variance,
            size_variance,
            1 / mean_size,
            entropy(filled, cells, total),
            squares / total**2,
        )
        for at in range(17):
            features[at] += found[at]
        used += 1
    for at in range(17):
        features[at] /= used
    return features


@kernel
def _margin(counts: np.ndarray, values: np.ndarray, total: float) -> tuple[float, float, float, float, float]:
    """The mean inverse square, the mean square, the summed squared shares, the mean and the variance."""
    inverse = square = shares = mean = variance = 0.0
    for at in range(uint64(len(counts))):
        share = counts[at] / total
        inverse += share / values[at] ** 2
        square += share * values[at] ** 2
        shares += share * share
        mean += share * values[at]
    for at in range(uint64(len(counts))):
        variance += counts[at] / total * (values[at] - mean) ** 2
    return inverse, square, shares, mean, variance
