"""The 39 features of an image of labels, each of which stands for a pattern: a vector, or one grey level."""

import numpy as np
from numba import uint64

from robustrad.features.texture.counting import pairs_and_runs
from robustrad.features.texture.lattice import Lattice, directions
from robustrad.features.texture.zones import zone_matrix, zones
from robustrad.kernel import kernel

_NAMES = {
    "glcm": "Energy Contrast Correlation Homogeneity Variance SumAverage Entropy Autocorrelation",
    "glrlm": "SRE LRE GLN RLN RP LGRE HGRE SRLGE SRHGE LRLGE LRHGE GLV RLV",
    "glszm": "SZE LZE GLN ZSN ZP LGZE HGZE SZLGE SZHGE LZLGE LZHGE GLV ZSV",
    "ngtdm": "Coarseness Contrast Busyness Complexity Strength",
}
FEATURES = tuple(f"{family}_{name}" for family, names in _NAMES.items() for name in names.split())

_FLAT_COARSENESS = 1e6


def texture_features(
    lattice: Lattice, labels: np.ndarray, patterns: np.ndarray, conventional: bool = False
) -> np.ndarray:
    """The 39 features. ``labels`` gives each voxel of the lattice its row of ``patterns``, counted from 1.

    Homogeneity and complexity square the distance between patterns, but not that between conventional grey levels.
    The GLCM and NGTDM features are NaN if no two voxels touch.
    """
    present = np.bincount(labels, minlength=len(patterns) + 1)[1:] > 0
    flat = lattice.spread(np.cumsum(np.append(0, present), dtype=np.uint16)[labels])
    patterns = patterns[present].reshape(np.count_nonzero(present), -1).astype(float)
    count, steps = len(patterns), lattice.steps(directions())

    norms, centred = np.einsum("ij,ij->i", patterns, patterns), patterns - patterns.mean(axis=0).round()
    products = centred @ centred.T
    squared = np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0)
    distances = np.sqrt(squared) if conventional else squared

    pairs, runs = (
        stack.sum(axis=0) for stack in pairs_and_runs(flat, lattice.blocks, steps, count, max(lattice.mask.shape))
    )
    zone_counts, zone_sizes = zone_matrix(*zones(flat, lattice)[:2], count)
    glcm, ngtdm = [np.nan] * 8, [np.nan] * 5
    if pairs.any():
        glcm = _glcm(pairs + pairs.T, patterns, norms, squared, distances)
        across = lattice.steps(np.array([(1, 0, 0), (0, 1, 0)]))
        padded = np.vstack([np.zeros_like(patterns[0]), patterns])
        voxels, lengths, components = _differences(flat, lattice.voxels, *across, padded)
        ngtdm = _ngtdm(voxels[1:], lengths[1:], components[1:], patterns, squared, distances)
    return np.array(
        [
            *glcm,
            *_by_size(runs, np.arange(1.0, runs.shape[1] + 1), norms, squared),
            *_by_size(zone_counts[0], zone_sizes, norms, squared),
            *ngtdm,
        ]
    )


def _glcm(
    pairs: np.ndarray, patterns: np.ndarray, norms: np.ndarray, squared: np.ndarray, distances: np.ndarray
) -> list[float]:
    total, filled = pairs.sum(), np.flatnonzero(pairs)
    p, shares = pairs.take(filled) / total, pairs.sum(axis=1) / total
    contrast, variance = p @ squared.take(filled), shares @ squared @ shares / 2
    # The matrix is symmetric, so the sums of inner products follow from the contrast.
    return [
        p @ p,
        contrast,
        1 - contrast / 2 / variance if variance else 1.0,
        p @ (1 / (1 + distances.take(filled))),
        variance,
        2 * (shares @ patterns).mean(),
        p @ np.log2(1 / p),
        shares @ norms - contrast / 2,
    ]


def _by_size(counts: np.ndarray, sizes: np.ndarray, norms: np.ndarray, squared: np.ndarray) -> list[float]:
    """The features of runs or of zones, counted by label and size."""
    p = counts / counts.sum()
    by_label, by_size, short, long = p.sum(axis=1), p.sum(axis=0), p @ sizes**-2, p @ sizes**2
    mean_size, dark = by_size @ sizes, 1 / norms
    return [
        short.sum(),
        long.sum(),
        by_label @ by_label,
        by_size @ by_size,
        1 / mean_size,
        *(weights @ emphasis for weights in (by_label, short, long) for emphasis in (dark, norms)),
        by_label @ squared @ by_label / 2,
        by_size @ (sizes - mean_size) ** 2,
    ]


def _ngtdm(
    voxels: np.ndarray,
    lengths: np.ndarray,
    components: np.ndarray,
    patterns: np.ndarray,
    squared: np.ndarray,
    distances: np.ndarray,
) -> list[float]:
    if not (kept := voxels > 0).all():  # Labels that only lone voxels have.
        by_label, by_pair = (voxels, lengths, components, patterns), (squared, distances)
        return _ngtdm(*(part[kept] for part in by_label), *(part[np.ix_(kept, kept)] for part in by_pair))
    count, total, p = len(voxels), lengths.sum(), voxels / voxels.sum()
    # The sum of all distances between sorted numbers is a weighted sum of the gaps between neighbours.
    gaps = np.diff(np.sort(patterns.T * voxels), axis=1) / voxels.sum()
    imbalance = 2 * gaps @ (np.arange(1.0, count) * np.arange(count - 1, 0, -1))
    return [
        1 / (p @ lengths) if total else _FLAT_COARSENESS,
        p @ squared @ p * total / (count * (count - 1) * voxels.sum()) if count > 1 else 0.0,
        ((p @ components)[imbalance > 0] / imbalance[imbalance > 0]).mean() if imbalance.any() else 0.0,
        2 * (p * lengths) @ (distances / (p[:, None] + p)).sum(axis=1) / voxels.sum(),
        2 * p @ squared.sum(axis=1) / total if total else 0.0,
    ]


@kernel
def _differences(
    labels: np.ndarray, voxels: np.ndarray, to_slice: int, to_row: int, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label: its voxels that have neighbours, and the summed length and absolute components of their
    pattern's difference from the neighbours' mean. Row 0 of ``patterns`` is zero, and stands for the outside.

    A neighbourhood is three 3 x 3 planes, two of which the previous voxel of the row has already summed.
    """
    size = patterns.shape[1]
    counted, lengths, components = np.zeros(len(patterns)), np.zeros(len(patterns)), np.zeros(patterns.shape)
    planes, members, summed = np.zeros((3, patterns.shape[1])), np.zeros(3, np.int64), 0
    for number in range(len(voxels)):
        voxel = int(np.int64(voxels[number]))
        for centre in range(max(voxel - 1, summed + 1), voxel + 2):
            plane, found = uint64(centre) % uint64(3), 0
            for layer in range(3):
                at = centre + (layer - 1) * to_slice
                one, two, three = labels[uint64(at - to_row)], labels[uint64(at)], labels[uint64(at + to_row)]
                found += (one > 0) + (two > 0) + (three > 0)
                kept = min(layer, 1)
                for part in range(size):
                    added = patterns[one, part] + patterns[two, part] + patterns[three, part]
                    planes[plane, part] = kept * planes[plane, part] + added
            members[plane] = found
        summed, neighbours, label = voxel + 1, members[0] + members[1] + members[2] - 1, labels[uint64(voxel)]
        if neighbours:
            squares = 0.0
            for part in range(size):
                around = planes[0, part] + planes[1, part] + planes[2, part]
                difference = abs((neighbours + 1) * patterns[label, part] - around) / neighbours
                components[label, part] += difference
                squares += difference * difference
            counted[label] += 1
            if squares > 1e-24:  # Less is the rounding of the sums in a flat neighbourhood.
                lengths[label] += np.sqrt(squares)
    return counted, lengths, components
