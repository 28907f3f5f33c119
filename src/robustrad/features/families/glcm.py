"""The features of the grey-level co-occurrence matrix."""

import math

import numpy as np
from numba import uint64

from robustrad.features.sample import Sample
from robustrad.features.texture.entropy import entropy
from robustrad.features.texture.mcc import maximal_correlation
from robustrad.kernel import kernel


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    setting, neighbours = sample.setting, sample.neighbours
    pairs, _ = sample.adjacent if setting.distances == (1,) else sample.count(neighbours.neighbour_steps)
    return glcm_features(neighbours.combine_pairs(pairs), sample.grey.present, setting.symmetricalGLCM, "MCC" in wanted)


@kernel
def glcm_features(pairs: np.ndarray, levels: np.ndarray, symmetric: bool, mcc: bool) -> np.ndarray:
    """The mean features of a stack of one-way matrices, leaving out the empty ones."""
    count, highest = len(levels), int(levels[-1])
    features, used = np.zeros(24), 0
    rows, columns, partners = np.empty(count), np.empty(count), np.empty(count + 1, np.uint32)
    filled, places = np.empty(count * count + 1), np.empty((2, count * count + 1), np.uint32)
    sums, differences = np.empty(2 * highest + 1), np.empty(highest)
    for layer in range(uint64(len(pairs))):
        # Most cells are empty; the others are listed without a branch.
        cells = uint64(0)
        for i in range(uint64(count)):
            found = uint64(0)
            for j in range(uint64(count)):
                partners[found] = j
                found += uint64(pairs[layer, i, j] > 0)
            for at in range(found):
                j = uint64(partners[at])
                mirrored = symmetric * pairs[layer, j, i]
                filled[cells] = filled[cells + uint64(1)] = pairs[layer, i, j] + mirrored
                places[0, cells] = places[1, cells + uint64(1)] = i
                places[1, cells] = places[0, cells + uint64(1)] = j
                cells += uint64(1 + (symmetric & (mirrored == 0)))
        rows[:] = columns[:] = sums[:] = differences[:] = 0
        total = products = squares = largest = 0.0
        for at in range(cells):
            cell, i, j = filled[at], uint64(places[0, at]), uint64(places[1, at])
            rows[i] += cell
            columns[j] += cell
            sums[uint64(int(levels[i] + levels[j]))] += cell
            differences[uint64(int(abs(levels[i] - levels[j])))] += cell
            total += cell
            products += cell * levels[i] * levels[j]
            squares += cell * cell
            largest = max(largest, cell)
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
            maximal_correlation(filled[:cells], places, rows, columns, total, symmetric) if mcc else np.nan,
        )
        for at in range(24):
            features[at] += values[at]
        used += 1
    for at in range(24):
        features[at] /= used
    return features


@kernel
def _mean_and_variance(counts: np.ndarray, levels: np.ndarray, total: float) -> tuple[float, float]:
    mean = variance = 0.0
    for at in range(uint64(len(counts))):
        mean += counts[at] * levels[at]
    mean /= total
    for at in range(uint64(len(counts))):
        variance += counts[at] * (levels[at] - mean) ** 2
    return mean, variance / total
