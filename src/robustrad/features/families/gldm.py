"""The features of the grey-level dependence matrix."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features

OFFERED = np.delete(np.arange(16), (9, 14))  # PyRadiomics leaves out the normalised non-uniformity and the percentage.


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    dependence, _ = sample.neighbourhoods
    return size_features(dependence[None], sample.grey.present, np.arange(1.0, dependence.shape[1] + 1))[OFFERED]
