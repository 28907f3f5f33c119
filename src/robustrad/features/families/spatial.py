"""The IBSI's morphological features that use intensities: where the bright voxels lie, and how they cluster."""

import math

import numpy as np

from robustrad.features.pair_sums import inverse_distance_sums
from robustrad.features.sample import Sample


def compute(sample: Sample, wanted: frozenset[str]) -> tuple[float, ...]:
    values, mask, outline = sample.values, sample.neighbours.lattice.mask, sample.surroundings.outline
    total = float(np.add.reduce(values))
    mean = total / len(values)
    dense = np.zeros(mask.shape)
    dense[mask] = values
    of_rows = dense.sum(axis=2)
    profiles = of_rows.sum(axis=1), of_rows.sum(axis=0), dense.reshape(-1, mask.shape[2]).sum(axis=0)
    moment = np.array([profile @ np.arange(len(profile)) for profile in profiles]) * outline.spacing
    shift = float(np.linalg.norm(moment / total - outline.centre)) if total else math.nan

    moran = geary = math.nan
    if sample.low < sample.high and wanted & {"MoransI", "GearysC"}:
        np.subtract(dense, mean, out=dense, where=mask)
        weight, products, squares = inverse_distance_sums(dense, mask, outline.spacing)
        variation = weight * float(np.vdot(dense, dense))
        moran, geary = len(values) * products / variation, (len(values) - 1) * (squares - products) / variation
    return shift, mean * outline.volume, moran, geary
