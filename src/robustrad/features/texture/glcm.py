"""The features of the grey-level co-occurrence matrix."""

import math

import numpy as np
from numba import uint64

from robustrad.features.kernel import kernel
from robustrad.features.texture.entropy import entropy
from robustrad.features.texture.mcc import maximal_correlation

GLCM_NAMES = (
    *("JointAverage", "SumSquares", "Autocorrelation", "Correlation", "JointEnergy", "MaximumProbability"),
    *("SumAverage", "ClusterTendency", "ClusterShade", "ClusterProminence", "SumEntropy"),
    *("DifferenceAverage", "DifferenceVariance", "Contrast", "Id", "Idn", "Idm", "Idmn", "InverseVariance"),
    *("DifferenceEntropy", "JointEntropy", "Imc1", "Imc2", "MCC"),
)


@kernel
def glcm_features(pairs: np.ndarray, mixes: np.ndarray, levels: np.ndarray, symmetric: bool, mcc: bool) -> np.ndarray:
    """The mean features of some matrices. Each row of ``mixes`` makes one, as a weighted sum of the stack of pairs."""
    count, highest = len(levels), int(levels[-1])
    features, used = np.zeros(24), 0
    matrix, rows, columns = np.empty((count, count)), np.empty(count), np.empty(count)
    filled, partners = np.empty(count * count + 1), np.empty(count + 1, np.uint64)
    sums, differences = np.empty(2 * highest + 1), np.empty(highest)
    for mix in range(len(mixes)):
        _mix(pairs, mixes[mix], symmetric, matrix)
        rows[:] = columns[:] = sums[:] = differences[:] = 0
        cells = uint64(0)
        total = products = squares = largest = 0.0
        for i in range(uint64(count)):
            # Most cells are empty; the others are picked out without a branch.
            found = uint64(0)
            for j in range(uint64(count)):
                filled[cells + found], partners[found] = matrix[i, j], j
                found += uint64(matrix[i, j] > 0)
            row = 0.0
            for at in range(found):
                cell, j = filled[cells + at], partners[at]
                row += cell
                columns[j] += cell
                sums[uint64(int(levels[i] + levels[j]))] += cell
                differences[uint64(int(abs(levels[i] - levels[j])))] += cell
                products += cell * levels[i] * levels[j]
                squares += cell * cell
                largest = max(largest, cell)
            rows[i] = row
            total += row
            cells += found
        if not total:
            continue
        row_mean, row_variance = _mean_and_variance(rows, levels, total)
        column_mean, column_variance = _mean_and_variance(columns, levels, total)
        tendency = shade = prominence = 0.0
        for both in range(2 * highest + 1):
            share, away = sums[uint64(both)] / total, both - row_mean - column_mean
            tendency += share * away**2
            shade += share * away**3
            prominence += share * away**4
        gap_mean = contrast = gap_variance = id_ = idn = idm = idmn = inverse = 0.0
        for gap in range(highest):
            share = differences[uint64(gap)] / total
            gap_mean += share * gap
            contrast += share * gap * gap
            id_ += share / (1 + gap)
            idn += share / (1 + gap / highest)
            idm += share / (1 + gap * gap)
            idmn += share / (1 + (gap / highest) ** 2)
            inverse += share * (gap > 0) / max(gap * gap, 1)
        for gap in range(highest):
            gap_variance += differences[uint64(gap)] / total * (gap - gap_mean) ** 2
        joint = entropy(filled, np.int64(cells), total)
        row_entropy, column_entropy = entropy(rows, count, total), entropy(columns, count, total)
        information = row_entropy + column_entropy - joint
        if information < 1e-13:
            information = 0.0
        spread = math.sqrt(row_variance * column_variance)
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
            entropy(sums, 2 * highest + 1, total),
            gap_mean,
            gap_variance,
            contrast,
            id_,
            idn,
            idm,
            idmn,
            inverse,
            entropy(differences, highest, total),
            joint,
            -information / max(row_entropy, column_entropy) if information else 0.0,
            math.sqrt(-math.expm1(-2 * information)),
            maximal_correlation(matrix, rows, columns, total) if mcc else np.nan,
        )
        for at in range(24):
            features[at] += values[at]
        used += 1
    for at in range(24):
        features[at] /= used
    return features


@kernel
def _mix(pairs: np.ndarray, weights: np.ndarray, symmetric: bool, matrix: np.ndarray) -> None:
    count = uint64(len(matrix))
    matrix[:] = 0
    for layer in range(uint64(len(weights))):
        weight = weights[layer]
        if weight:
            for i in range(count):
                for j in range(count):
                    matrix[i, j] += weight * (pairs[layer, i, j] + symmetric * pairs[layer, j, i])


@kernel
def _mean_and_variance(counts: np.ndarray, levels: np.ndarray, total: float) -> tuple[float, float]:
    mean = variance = 0.0
    for at in range(uint64(len(counts))):
        mean += counts[at] * levels[at]
    mean /= total
    for at in range(uint64(len(counts))):
        variance += counts[at] * (levels[at] - mean) ** 2
    return mean, variance / total
