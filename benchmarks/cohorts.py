"""Simulated feature tables whose truth is known, for the benchmarks of intervals and of sites."""

import numpy as np
import pandas as pd
from scipy.special import softmax

FEATURES, FACTORS = 40, 6
SHARES = {2: (0.6, 0.4), 3: (0.4, 0.35, 0.25)}


def patients(random: np.random.Generator, truth: np.ndarray, signal: float) -> pd.DataFrame:
    """Correlated, skewed features from a few hidden factors. Each class but the first shifts one factor by ``signal``.

    The volume follows the first factor loosely, so that the baseline has some of the signal.
    """
    loadings = softmax(3 * np.random.default_rng(0).normal(size=(FACTORS, FEATURES)), axis=0)
    hidden = random.normal(size=(len(truth), FACTORS)) + signal * np.eye(FACTORS + 1)[truth, 1:]
    values = np.exp(0.5 * (hidden @ loadings + random.normal(0, 0.7, (len(truth), FEATURES))))
    table = pd.DataFrame(values).add_prefix("original_glcm_F")
    table["original_shape_MeshVolume"] = np.exp(7 + hidden[:, 0] + random.normal(0, 1.5, len(truth)))
    return table.assign(patient=[f"{number:05}" for number in range(len(truth))], outcome=truth)


def classes_in_proportion(cases: int, classes: int) -> np.ndarray:
    return np.searchsorted(np.cumsum(SHARES[classes]) * cases, np.arange(cases) + 0.5)


def at_sites(random: np.random.Generator, table: pd.DataFrame, sites: np.ndarray) -> pd.DataFrame:
    """Each site multiplies each texture feature by a factor of its own."""
    features = [name for name in table if "_glcm_" in name]
    factors = np.exp(random.normal(0, 0.4, (sites.max() + 1, len(features))))
    return table.assign(**table[features] * factors[sites], site=[f"site {site}" for site in sites])


def linked_sites(random: np.random.Generator, truth: np.ndarray, sites: int) -> np.ndarray:
    """Four in five positive cases are at the odd sites, and four in five negative ones at the even sites."""
    return 2 * random.integers(sites // 2, size=len(truth)) + (truth ^ (random.random(len(truth)) < 0.2))
