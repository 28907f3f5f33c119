"""The features of the grey-level dependence matrix, which the IBSI calls NGLDM."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features

_PERCENTAGE = 14


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    dependence = sample.neighbourhoods.dependence
    sizes = np.arange(1.0, dependence.shape[1] + 1)
    return of_every_voxel(size_features(dependence[None], sample.grey.present, sizes))


def of_every_voxel(features: np.ndarray) -> np.ndarray:
    """Sets the percentage among a size matrix's features: every voxel is counted, even one without neighbours."""
    features[..., _PERCENTAGE] = 1
    return features
