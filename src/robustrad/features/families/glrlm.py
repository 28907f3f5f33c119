"""The features of the grey-level run-length matrix."""

import numpy as np

from robustrad.features.sample import Sample
from robustrad.features.texture.sizes import size_features


def compute(sample: Sample, wanted: frozenset[str]) -> np.ndarray:
    _, runs = sample.adjacent
    return size_features(sample.neighbours.combine_runs(runs), sample.grey.present, np.arange(1.0, runs.shape[2] + 1))
