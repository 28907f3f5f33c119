"""The 39 features of an image of labels, each of which stands for a pattern: a vector, or one grey level."""

import numpy as np
from numba import int64, uint64

from robustrad.features.lanes import LANES, aligned_zeros, load, maximum, store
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
_PLANES_AT_ONCE = 32


def texture_features(
    lattice: Lattice, labels: np.ndarray, patterns: np.ndarray, conventional: bool = False
) -> np.ndarray:
    """The 39 features. ``labels`` gives each voxel of the lattice its row of ``patterns``, counted from 1.

    Homogeneity and complexity square the distance between patterns, but not that between conventional grey levels.
    The GLCM and NGTDM features are NaN if no two voxels touch.
    """
    present = _present(labels.astype(np.uint16, copy=False), len(patterns))
    flat = lattice.spread(labels, np.cumsum(np.append(0, present), dtype=np.uint16))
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
        voxels, lengths, components = _differences(flat, lattice.voxels, *across, patterns)
        ngtdm = _ngtdm(voxels, lengths, components, patterns, squared, distances)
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
def _present(labels: np.ndarray, count: int) -> np.ndarray:
    present = np.zeros(count + 1, np.bool_)
    for label in labels:
        present[label] = True
    return present[1:]


@kernel
def _differences(
    labels: np.ndarray, voxels: np.ndarray, to_slice: int, to_row: int, patterns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label: its voxels that have neighbours, and the summed length and absolute components of their
    pattern's difference from the neighbours' mean.

    A neighbourhood is three 3 x 3 planes, two of which the previous voxel of the row has already summed. Some voxels
    are taken at once, for a few of the components at a time, which keeps those in the processor's cache.
    """
    count, size = patterns.shape
    parts, length = (size + LANES - 1) // LANES, (count + 1) * LANES
    table, sums = aligned_zeros(parts * length, np.float64), aligned_zeros(parts * length, np.float64)
    for label in range(count):  # Label 0 is the outside, and its pattern is zero.
        for at in range(size):
            table[at // LANES * length + (label + 1) * LANES + at % LANES] = patterns[label, at]
    counted, lengths = np.zeros(count + 1), np.zeros(count + 1)
    room = _PLANES_AT_ONCE + 3
    planes, differences = np.empty((room, 9), np.int32), aligned_zeros(room * parts * LANES, np.float64)
    # The last plane of a voxel's neighbourhood holds that voxel's label and weight. Other planes have none.
    owners, members, weights = np.empty(room, np.int32), np.empty(room), np.empty((room, 2))
    number = 0
    while number < len(voxels):
        listed, summed = uint64(0), 0
        while number < len(voxels) and listed < _PLANES_AT_ONCE:
            voxel, number = int64(voxels[uint64(number)]), number + 1
            for centre in range(max(voxel - 1, summed + 1), voxel + 2):
                found = 0
                for at in range(9):
                    label = labels[uint64(centre + (at // 3 - 1) * to_slice + (at % 3 - 1) * to_row)]
                    planes[listed, at] = label * LANES
                    found += label > 0
                owners[listed], members[listed], weights[listed, 0], weights[listed, 1] = 0, found, 0.0, 0.0
                listed += uint64(1)
            summed, last = voxel + 1, listed - uint64(1)
            neighbours = members[last] + members[last - uint64(1)] + members[last - uint64(2)] - 1
            if neighbours:
                owners[last], weights[last, 0], weights[last, 1] = labels[uint64(voxel)], neighbours + 1, 1 / neighbours
        for part in range(parts):
            first, before = part * length, load(table, 0, 0)
            both = before
            for at in range(listed):
                plane = load(table, first + planes[at, 0], LANES)
                for other in range(1, 9):
                    plane = plane + load(table, first + planes[at, other], LANES)
                place = first + owners[at] * LANES
                difference = (weights[at, 0] * load(table, place, LANES) - (both + plane)) * weights[at, 1]
                both, before = before + plane, plane
                store(sums, place, LANES, load(sums, place, LANES) + maximum(difference, 0 - difference))
                store(differences, (int64(at) * parts + part) * LANES, LANES, difference)
        for at in range(listed):
            square = 0.0
            for component in range(uint64(size)):
                square += differences[at * uint64(parts * LANES) + component] ** 2
            counted[uint64(owners[at])] += 1
            if square > 1e-24:  # Less is the rounding of the sums in a flat neighbourhood.
                lengths[uint64(owners[at])] += np.sqrt(square)
    components = np.empty((count, size))
    for label in range(count):
        for at in range(size):
            components[label, at] = sums[at // LANES * length + (label + 1) * LANES + at % LANES]
    return counted[1:], lengths[1:], components
