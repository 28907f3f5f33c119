"""The features of the neighbourhood grey-tone difference matrix."""

import numpy as np
from numba import uint64

from robustrad.features.sample import Sample
from robustrad.kernel import kernel


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    _, deviation, connected = sample.neighbourhoods
    if not sample.setting.is_ibsi:
        return ngtdm_features(sample.grey.counts, deviation, sample.grey.present)
    # The IBSI leaves out the voxels that have no neighbour.
    kept = connected > 0
    return ngtdm_features(connected[kept], deviation[kept], sample.grey.present[kept]) if kept.any() else (np.nan,) * 5


@kernel
def ngtdm_features(counts: np.ndarray, deviation: np.ndarray, levels: np.ndarray) -> tuple[float, ...]:
    """The features, from each grey level's voxel count and summed distance from their neighbours' mean."""
    count = len(levels)
    voxels = weighted = total = contrast = imbalance = complexity = strength = 0.0
    for i in range(uint64(count)):
        of_level = counts[i] * deviation[i]
        voxels += counts[i]
        weighted += of_level
        total += deviation[i]
        for j in range(i):
            gap, both = levels[i] - levels[j], counts[i] + counts[j]
            contrast += 2 * counts[i] * counts[j] * gap * gap
            imbalance += 2 * abs(levels[i] * counts[i] - levels[j] * counts[j])
            complexity += 2 * gap * (of_level + counts[j] * deviation[j]) / both
            strength += 2 * both * gap * gap
    return (
        voxels / weighted if weighted else 1e6,
        contrast * total / voxels**3 / (count * (count - 1)) if count > 1 else 0.0,
        weighted / imbalance if imbalance else 0.0,
        complexity / voxels,
        strength / voxels / total if total else 0.0,
    )
