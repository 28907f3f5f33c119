"""The metrics of a regression, each with its interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from robustrad.model.outcomes.metrics import mean_over_cases, share
from robustrad.model.outcomes.protocol import Predictions
from robustrad.stats.intervals import Bootstrap, Estimate, share_estimate

_TRAINING_LUCK = 2**0.5
"""The SD of what one needless coefficient adds to the squared error, as a share of it, times the patients."""


def r_squared(predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
    """One less the squared error, as a share of the training mean's. With several sites, both lose each site's mean."""
    errors = predictions.outputs[:, [0, -1]].T - predictions.truth
    if np.ptp(predictions.site):
        errors = np.array([_within_sites(each, predictions.site) for each in errors])
    ours, plain = (mean_over_cases(predictions, each**2, weights) for each in errors)
    return 1 - ours / np.where(plain > 1e-12 * predictions.truth.var(), plain, np.nan)


def _within_sites(values: np.ndarray, site: np.ndarray) -> np.ndarray:
    return values - (np.bincount(site, values) / np.maximum(np.bincount(site), 1))[site]


@dataclass(frozen=True)
class ContinuousEstimates:
    predictions: Predictions
    bootstrap: Bootstrap

    def r_squared(self) -> Estimate:
        samples = r_squared(self.predictions, self.bootstrap.weights)
        left = self._positive(1 - samples if self._patients > 1 else samples * np.nan)  # One patient has no R².
        return Estimate(1 - left.value, 1 - left.high, 1 - left.low, 1 - left.samples)

    def overall(self) -> dict[str, Estimate]:
        (value, low, high, mean), truth = self.predictions.outputs.T, self.predictions.truth
        inside = self._mean((low <= truth) & (truth <= high))
        return {
            "r2": self.r_squared(),
            "mae": self._positive(self._mean(np.abs(value - truth))),
            "rmse": self._positive(self._mean((value - truth) ** 2) ** 0.5),
            "calibration_slope": self._slope(value - mean, truth - mean),
            "interval_coverage": share_estimate(inside, self._patients),
        }

    def _slope(self, predicted: np.ndarray, observed: np.ndarray) -> Estimate:
        x, y = (
            _within_sites(values, self.predictions.site) / (observed.std() or 1) for values in (predicted, observed)
        )
        samples = share(self._mean(x * y) - self._mean(x) * self._mean(y), self._mean(x * x) - self._mean(x) ** 2)
        reach = self._reach(samples)
        return Estimate(float(samples[0]), samples[0] - reach, samples[0] + reach, samples)

    def _positive(self, samples: np.ndarray) -> Estimate:
        """An interval that is symmetric on the log scale, as suits a mean of errors."""
        factor = np.exp(self._reach(np.log(np.maximum(samples, 1e-300))))
        return Estimate(float(samples[0]), samples[0] / factor, samples[0] * factor, samples)

    def _reach(self, samples: np.ndarray) -> float:
        if np.isnan(samples[0]) or self._patients < 2:
            return np.nan
        # A model that is nearly constant has errors that hardly vary, but another cohort might have added a feature.
        luck = _TRAINING_LUCK / self._patients * self.bootstrap.cross_validated
        error = np.hypot(np.nanstd(samples) * self._inflation**0.5, luck)
        return float(stdtrit(self._patients - 1, 0.975) * error)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return mean_over_cases(self.predictions, values, self.bootstrap.weights)

    @cached_property
    def _patients(self) -> int:
        return len(np.unique(self.bootstrap.patients[self.predictions.case]))

    @cached_property
    def _inflation(self) -> float:
        predictions = self.predictions
        return predictions.inflation(self.bootstrap, predictions.outputs[:, :1], predictions.site)
