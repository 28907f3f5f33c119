"""The features of the grey-level size-zone matrix."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features
from robustrad.features.texture.zones import zone_matrix


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    matrix, sizes = zone_matrix(sample.zones.labels, sample.zones.sizes, len(sample.grey.present))
    return size_features(matrix, sample.grey.present, sizes)
