"""The features of a matrix of grey level by size: of runs (GLRLM), zones (GLSZM) or dependence (GLDM)."""

import numpy as np
from numba import int64, uint64

from robustrad.features.texture.cells import Cells, empty_cells
from robustrad.features.texture.entropy import entropy
from robustrad.kernel import bare_kernel, kernel

SIZE_VALUES = 17


@kernel
def size_features(counts: np.ndarray, levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean features of a stack of matrices, leaving out the empty ones."""
    stack, count, width = counts.shape
    features, used = np.zeros(SIZE_VALUES), 0
    cells, scratch = empty_cells(count * width + 1), size_scratch(count, width)
    for layer in range(stack):
        filled = list_filled(counts, layer, cells)
        if filled:
            add_size_features(cells, filled, levels, sizes, scratch, features)
            used += 1
    for at in range(SIZE_VALUES):
        features[at] /= used
    return features


@bare_kernel
def list_filled(counts: np.ndarray, layer: int, cells: Cells) -> int:
    """Lists the filled cells of one matrix of a stack, and returns their number."""
    filled = uint64(0)
    for label in range(uint64(counts.shape[1])):
        for column in range(uint64(counts.shape[2])):
            cell = counts[uint64(layer), label, column]
            if cell:
                cells.counts[filled], cells.rows[filled], cells.columns[filled] = cell, label, column
                filled += uint64(1)
    return int64(filled)


@kernel
def size_scratch(count: int, width: int) -> tuple[np.ndarray, ...]:
    """Room for the sums of a matrix with up to ``count`` levels and ``width`` sizes."""
    return np.empty(count), np.empty(width)


@bare_kernel
def add_size_features(
    cells: Cells,
    filled: int,
    levels: np.ndarray,
    sizes: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    features: np.ndarray,
) -> None:
    """Adds one matrix's features to ``features``."""
    by_level, by_size = scratch
    for at in range(uint64(len(levels))):
        by_level[at] = 0.0
    for at in range(uint64(len(sizes))):
        by_size[at] = 0.0
    total = squares = short_low = short_high = long_low = long_high = 0.0
    for at in range(uint64(filled)):
        cell, label, column = cells.counts[at], cells.rows[at], cells.columns[at]
        by_level[label] += cell
        by_size[column] += cell
        level, size = levels[label] ** 2, sizes[column] ** 2
        part = cell / (level * size)
        total += cell
        squares += cell * cell
        short_low, short_high = short_low + part, short_high + part * level * level
        long_low, long_high = long_low + part * size * size, long_high + cell * level * size
    short, long, size_squares, mean_size, size_variance = _margin(by_size, sizes, total)
    low, high, level_squares, _, level_variance = _margin(by_level, levels, total)
    values = (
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
        entropy(cells.counts, filled, total),
        squares / total**2,
    )
    for at in range(SIZE_VALUES):
        features[at] += values[at]


@bare_kernel
def _margin(counts: np.ndarray, values: np.ndarray, total: float) -> tuple[float, float, float, float, float]:
    """The mean inverse square, the mean square, the summed squared shares, the mean and the variance."""
    inverse = square = shares = mean = variance = 0.0
    for at in range(uint64(len(values))):
        share = counts[at] / total
        inverse += share / values[at] ** 2
        square += share * values[at] ** 2
        shares += share * share
        mean += share * values[at]
    for at in range(uint64(len(values))):
        variance += counts[at] / total * (values[at] - mean) ** 2
    return inverse, square, shares, mean, variance
