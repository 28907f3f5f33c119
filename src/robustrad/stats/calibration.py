"""How predicted probabilities compare with what happened, under each row of a bootstrap's weights."""

import numpy as np
from scipy.special import expit, logit

_STEPS, _EDGE, _TOLERANCE = 50, 1e-9, 1e-8


def logistic_slope(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The slope of a logistic regression on the predicted log odds.

    It is infinite where those separate the classes, and NaN where they do not vary or one class is absent.
    """
    odds = logit(np.clip(probability, _EDGE, 1 - _EDGE))
    (low, high), (other_low, other_high) = (
        [
            reduce(np.where((weights > 0) & side, odds, empty), axis=1)
            for reduce, empty in ((np.min, np.inf), (np.max, -np.inf))
        ]
        for side in (present, ~present)
    )
    slopes = np.where(low >= other_high, np.inf, -np.inf)
    slopes[np.isinf(low) | np.isinf(other_low) | (np.maximum(high, other_high) == np.minimum(low, other_low))] = np.nan
    if (overlap := (low < other_high) & (other_low < high)).any():
        weights, design = weights[overlap], np.array([np.ones(len(odds)), (odds - odds.mean()) / odds.std()])
        fitted = np.zeros((len(weights), 2))
        for _ in range(_STEPS):
            chance = expit(fitted @ design)
            curvature = (weights * chance * (1 - chance)) @ (design[:, None] * design).reshape(4, -1).T
            gradient = (weights * (present - chance)) @ design.T
            step = np.linalg.solve(curvature.reshape(-1, 2, 2) + 1e-12 * np.eye(2), gradient[..., None])[..., 0]
            fitted += step
            if np.abs(step).max() < _TOLERANCE:
                break
        slopes[overlap] = fitted[:, 1] / odds.std()
    return slopes


def logistic_intercept(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The intercept of a logistic regression with the predicted log odds as its offset. NaN if a class is absent."""
    odds, total = logit(np.clip(probability, _EDGE, 1 - _EDGE)), weights @ present
    defined = (total > 0) & (total < weights.sum(axis=1))
    fitted = np.zeros(len(weights))
    for _ in range(_STEPS):
        chance = expit(fitted[:, None] + odds)
        expected = weights * chance
        step = defined * (total - expected.sum(axis=1)) / ((expected * (1 - chance)).sum(axis=1) + 1e-12)
        fitted += np.clip(step, -2, 2)
        if np.abs(step).max() < _TOLERANCE:
            break
    return np.where(defined, fitted, np.nan)


def percentile_interval(samples: np.ndarray) -> dict[str, float]:
    """The value under the cohort's own weights, and the middle 95% of the resamples. An infinite one is NaN."""
    if not np.isfinite(samples[0]):
        return dict.fromkeys(("value", "low", "high"), np.nan)
    low, high = np.nanquantile(samples, [0.025, 0.975], method="nearest").tolist()
    return {"value": float(samples[0]), "low": low, "high": high}
