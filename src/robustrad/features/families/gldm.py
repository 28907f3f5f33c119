"""The features of the grey-level dependence matrix, which the IBSI calls NGLDM."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features

_PERCENTAGE = 14


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    dependence = sample.neighbourhoods.dependence
    features = size_features(dependence[None], sample.grey.present, np.arange(1.0, dependence.shape[1] + 1))
    features[_PERCENTAGE] = 1  # Every voxel is counted, even one without neighbours.
    return features
