"""95% intervals from resampling whole patients."""

import numpy as np

from robustrad.randomness import generator


def bootstrap_weights(patients: np.ndarray, samples: int, seed: int) -> np.ndarray:
    """How often each case is drawn when patients are drawn with replacement. The first row is the cohort itself."""
    distinct, patient = np.unique(patients, return_inverse=True)
    drawn = generator(seed, "bootstrap").multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), samples)
    return np.vstack([np.ones(len(patients)), drawn[:, patient]])


def estimate(samples: np.ndarray) -> dict[str, float]:
    """The value and its 95% percentile interval, from a metric under ``bootstrap_weights``."""
    defined = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"value": float(samples[0]), "low": float(low), "high": float(high)}
