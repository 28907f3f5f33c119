"""Empirical Bayes: one site's shift and spread in each feature, steadied by those of its other features."""

import numpy as np

from robustrad.settings.harmonization import Shrinkage

_FEWEST_FEATURES = 3
_NEGLIGIBLE = 1e-20  # A variance of standardised values that is only rounding.
_PAIRS_AT_ONCE = 1 << 16

Estimates = tuple[np.ndarray, np.ndarray]


def shrink(
    count: np.ndarray, mean: np.ndarray, squares: np.ndarray, shrinkage: Shrinkage, mean_only: bool
) -> Estimates:
    """Each feature's shift and variance, from the count, mean and centred sum of squares of its standardised values."""
    variance = np.ones_like(mean) if mean_only else squares / (count - 1)
    variance[variance < _NEGLIGIBLE] = 1  # No factor can give a spread to equal values.
    if shrinkage == "none" or len(mean) < _FEWEST_FEATURES:
        return mean, variance
    if shrinkage == "nonparametric":
        return _weigh_other_features(count, mean, squares, variance)
    prior_mean, prior_variance = mean.mean(), mean.var(ddof=1)
    if prior_variance < _NEGLIGIBLE:
        return mean, variance
    if mean_only:
        return (prior_variance * mean + prior_mean) / (prior_variance + 1), variance
    return _posterior_modes(count, mean, squares, variance)


def _posterior_modes(count: np.ndarray, mean: np.ndarray, squares: np.ndarray, variance: np.ndarray) -> Estimates:
    """Parametric shrinkage: a normal prior on the shifts and an inverse gamma on the variances, fitted by moments."""
    typical, scatter = variance.mean(), variance.var(ddof=1)
    if scatter < _NEGLIGIBLE:
        return mean, variance
    shape, scale = 2 + typical**2 / scatter, typical + typical**3 / scatter
    prior_mean, trust = mean.mean(), count * mean.var(ddof=1)
    shift = mean
    for _ in range(1000):
        previous = np.stack([shift, variance])
        shift = (trust * mean + variance * prior_mean) / (trust + variance)
        variance = (scale + (squares + count * (mean - shift) ** 2) / 2) / (count / 2 + shape - 1)
        if np.abs(previous - (shift, variance)).max() < 1e-8:
            break
    return shift, variance


def _weigh_other_features(count: np.ndarray, mean: np.ndarray, squares: np.ndarray, variance: np.ndarray) -> Estimates:
    """Averages of the other features' estimates, weighted by how likely each makes this feature's values.

    The likelihood needs only the moments, so the cost does not grow with the cases.
    """
    estimates = np.column_stack([mean, variance])
    averages = np.empty_like(estimates)
    log_variance, precision = np.log(variance), 1 / variance
    step = max(1, _PAIRS_AT_ONCE // len(mean))
    for start in range(0, len(mean), step):
        rows = slice(start, start + step)
        deviance = ((mean[rows, None] - mean) ** 2 + (squares / count)[rows, None]) * precision + log_variance
        np.fill_diagonal(deviance[:, rows], np.inf)
        weights = np.exp((deviance.min(axis=1, keepdims=True) - deviance) * (count[rows, None] / 2))
        averages[rows] = weights @ estimates / weights.sum(axis=1, keepdims=True)
    return averages[:, 0], averages[:, 1]
