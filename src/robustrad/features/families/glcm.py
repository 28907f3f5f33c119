"""The features of the grey-level co-occurrence matrix."""

import math

import numpy as np
from numba import uint64

from robustrad.features.sample import Sample
from robustrad.features.texture.cells import Cells, empty_cells
from robustrad.features.texture.entropy import entropy
from robustrad.features.texture.mcc import maximal_correlation, mcc_room
from robustrad.kernel import bare_kernel, kernel

GLCM_VALUES, MCC = 24, 23


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    setting, neighbours = sample.setting, sample.neighbours
    pairs = neighbours.combine_pairs(sample.pairs)
    # With None, numba does not even compile MCC, which the IBSI lacks.
    return glcm_features(
        pairs, sample.grey.present, setting.symmetricalGLCM, None if setting.is_ibsi else "MCC" in wanted
    )


@kernel
def glcm_features(pairs: np.ndarray, levels: np.ndarray, symmetric: bool, mcc: bool | None) -> np.ndarray:
    """The mean features of a stack of one-way matrices, leaving out the empty ones."""
    count, highest = len(levels), int(levels[-1])
    features, used = np.zeros(GLCM_VALUES), 0
    cells, scratch = empty_cells(count * count + 1), glcm_scratch(count, highest)
    partners = np.empty(count + 1, np.uint32)
    for layer in range(uint64(len(pairs))):
        # Most cells are empty; the others are listed without a branch.
        filled = uint64(0)
        for i in range(uint64(count)):
            found = uint64(0)
            for j in range(uint64(count)):
                partners[found] = j
                found += uint64(pairs[layer, i, j] > 0)
            for at in range(found):
                j = uint64(partners[at])
                mirrored = (symmetric & (i != j)) * pairs[layer, j, i]
                cells.counts[filled], cells.rows[filled], cells.columns[filled] = pairs[layer, i, j] + mirrored, i, j
                filled += uint64((i < j) | (mirrored == 0))
        if filled:
            add_glcm_features(cells, np.int64(filled), levels, highest, symmetric, mcc, scratch, features)
            used += 1
    for at in range(GLCM_VALUES):
        features[at] /= used
    return features


@kernel
def glcm_scratch(count: int, highest: int) -> tuple[np.ndarray, ...]:
    """Room for the sums of a matrix with up to ``count`` levels."""
    return np.empty(count), np.empty(count), np.empty(2 * highest), np.empty(highest), np.empty(mcc_room(count))


@bare_kernel
def add_glcm_features(
    cells: Cells,
    filled: int,
    levels: np.ndarray,
    highest: int,
    symmetric: bool,
    mcc: bool | None,
    scratch: tuple[np.ndarray, ...],
    features: np.ndarray,
) -> None:
    """Adds one matrix's features to ``features``. ``highest`` is the highest level of the whole region.

    A symmetric matrix is listed folded: a cell and its mirror image are one entry, with the pairs of both.
    """
    count, lowest = len(levels), int(levels[0])
    span = int(levels[count - 1]) - lowest + 1
    rows, columns, sums, differences = scratch[0][:count], scratch[1][:count], scratch[2], scratch[3]
    for at in range(uint64(count)):
        rows[at] = columns[at] = 0.0
    for at in range(uint64(span)):
        differences[at] = sums[at] = sums[at + uint64(span)] = 0.0
    total = products = squares = largest = 0.0
    mirrored = 0.5 if symmetric else 1.0
    for at in range(uint64(filled)):
        cell, i, j = cells.counts[at], cells.rows[at], cells.columns[at]
        row_level, column_level = levels[i], levels[j]
        rows[i] += cell
        columns[j] += cell
        sums[uint64(int(row_level + column_level) - 2 * lowest)] += cell
        differences[uint64(int(abs(row_level - column_level)))] += cell
        unfolded = cell * (mirrored + (i == j) * (1 - mirrored))
        total += cell
        products += cell * row_level * column_level
        squares += cell * unfolded
        largest = max(largest, unfolded)
    joint, margin_total = entropy(cells.counts, filled, total), total
    if symmetric:
        joint += (total - differences[0]) / total  # One more bit tells a cell from its mirror image.
        margin_total = 2 * total
        for at in range(uint64(count)):
            rows[at] = columns[at] = rows[at] + columns[at]
    row_mean, row_variance, row_entropy = _margin(rows, levels, margin_total)
    column_mean, column_variance, column_entropy = (
        (row_mean, row_variance, row_entropy) if symmetric else _margin(columns, levels, margin_total)
    )
    tendency = shade = prominence = 0.0
    for both in range(2 * span):
        share, away = sums[uint64(both)] / total, both + 2 * lowest - row_mean - column_mean
        tendency += share * away**2
        shade += share * away**3
        prominence += share * away**4
    gap_mean = contrast = gap_variance = id_ = idn = idm = idmn = inverse = 0.0
    for gap in range(span):
        share = differences[uint64(gap)] / total
        gap_mean += share * gap
        contrast += share * gap * gap
        id_ += share / (1 + gap)
        idn += share / (1 + gap / highest)
        idm += share / (1 + gap * gap)
        idmn += share / (1 + (gap / highest) ** 2)
        inverse += share * (gap > 0) / max(gap * gap, 1)
    for gap in range(span):
        gap_variance += differences[uint64(gap)] / total * (gap - gap_mean) ** 2
    information = row_entropy + column_entropy - joint
    if information < 1e-13:
        information = 0.0
    spread = math.sqrt(row_variance * column_variance)
    coefficient = np.nan
    if mcc is not None:
        coefficient = (
            maximal_correlation(cells, filled, rows, columns, margin_total, symmetric, scratch[4]) if mcc else np.nan
        )
    values = (
        row_mean,
        row_variance,
        products / total,
        (tendency - contrast + (row_mean - column_mean) ** 2) / 4 / spread if spread > 1e-12 else 1.0,
        squares / total**2,
        largest / total,
        row_mean + column_mean,
        tendency,
        shade,
        prominence,
        entropy(sums, 2 * span, total),
        gap_mean,
        gap_variance,
        contrast,
        id_,
        idn,
        idm,
        idmn,
        inverse,
        entropy(differences, span, total),
        joint,
        -information / max(row_entropy, column_entropy) if information else 0.0,
        math.sqrt(-math.expm1(-2 * information)),
        coefficient,
    )
    for at in range(GLCM_VALUES):
        features[at] += values[at]


@bare_kernel
def _margin(counts: np.ndarray, levels: np.ndarray, total: float) -> tuple[float, float, float]:
    """The mean, the variance and the entropy."""
    mean = variance = 0.0
    for at in range(uint64(len(counts))):
        mean += counts[at] * levels[at]
    mean /= total
    for at in range(uint64(len(counts))):
        variance += counts[at] * (levels[at] - mean) ** 2
    return mean, variance / total, entropy(counts, len(counts), total)
