"""An outcome that is an amount."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import betainc

from robustrad.errors import InputError
from robustrad.model.outcomes.continuous_intervals import ContinuousEstimates, r_squared
from robustrad.model.outcomes.losses import Loss, Squared
from robustrad.model.outcomes.protocol import Calibration, Predictions, Trial, slope_of, thirds
from robustrad.settings.model import ModelSettings
from robustrad.stats.intervals import Bootstrap, Estimate

FEWEST_PATIENTS, FEWEST_VALUES = 15, 3
COVERAGE = 0.95


@dataclass(frozen=True)
class ContinuousLink:
    """From a score to the prediction, its interval, and what one would predict without a model."""

    slope: float
    offset: float
    reach: float
    """The error that 95% of the training cases kept within, while each was set aside in an inner fold."""
    mean: float

    further_ranges: ClassVar[dict[str, int]] = {}

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        value = self.slope * scores + self.offset
        return np.concatenate([value, value - self.reach, value + self.reach, np.full_like(value, self.mean)], axis=-1)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[..., 0]

    def columns(self, outputs: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(("prediction", "prediction_low", "prediction_high", "training_mean"), outputs.T, strict=True))

    def subject(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        return np.zeros(len(predicted), int), {}

    def describe(self) -> dict[str, Any]:
        return {"interval_reach": self.reach, "training_mean": self.mean}


@dataclass(frozen=True)
class Continuous:
    truth: np.ndarray

    kind: ClassVar[str] = "continuous"
    metric: ClassVar[str] = "r2"
    chance: ClassVar[float] = 0.0
    leading_metric = staticmethod(r_squared)

    @classmethod
    def of(cls, cells: pd.DataFrame, patients: np.ndarray, settings: ModelSettings) -> Self:
        values = cells["outcome"].to_numpy(float)
        if (count := len(np.unique(patients))) < FEWEST_PATIENTS:
            raise InputError(
                f"Only {count} patient(s) have a value of '{settings.outcome}', and regression needs "
                f"{FEWEST_PATIENTS}. Add patients, or name another column with --outcome."
            )
        if (distinct := len(np.unique(values))) < FEWEST_VALUES:
            raise InputError(
                f"The column '{settings.outcome}' has only {distinct} different value(s), so it holds classes. "
                "Leave out --outcome-type, or name another column with --outcome."
            )
        return cls(values)

    @property
    def _deviation(self) -> float:
        return float(self.truth.std()) or 1.0

    @property
    def losses(self) -> list[Loss]:
        return [Squared(self.truth, self._deviation)]

    @property
    def targets(self) -> np.ndarray:
        return ((self.truth - self.truth.mean()) / self._deviation)[:, None]

    @cached_property
    def strata(self) -> np.ndarray:
        return thirds(self.truth)

    @property
    def levels(self) -> np.ndarray:
        return self.strata

    @property
    def names(self) -> tuple[str, ...]:
        return (("all",), ("low", "high"), ("low", "middle", "high"))[self.strata.max()]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, truth=self.truth[rows])

    def of_other_cases(self, cells: pd.DataFrame) -> Self:
        return replace(self, truth=cells["outcome"].to_numpy(float))

    def p_values(self, x: np.ndarray) -> np.ndarray:
        """Of Pearson's correlation."""
        spread = x.std(axis=0)
        correlation = self.targets[:, 0] @ x / len(x) / np.where(spread > 0, spread, np.inf)
        return betainc((len(x) - 2) / 2, 0.5, np.maximum(1 - correlation**2, 0))

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        """Of normal errors, with the variance that suits each setting."""
        errors = (scores[..., 0] - self.truth) / self._deviation
        return -len(self.truth) / 2 * np.log(np.mean(errors**2, axis=-1) + 1e-300)

    def fit_link(self, calibration: Calibration) -> ContinuousLink:
        trial, slope, offset = calibration.trial, 1.0, 0.0
        scores, truth = (trial.scores[0], trial.outcome.truth) if trial else (calibration.fitted(), self.truth)
        if trial and calibration.wanted:
            slope = slope_of(scores - scores.mean(), trial.outcome, truth.mean())
            offset = float(truth.mean() - slope * scores.mean())
        errors = np.sort(np.abs(slope * scores[:, 0] + offset - truth))
        rank = min(int(np.ceil(COVERAGE * (len(errors) + 1))), len(errors))  # The conformal quantile.
        return ContinuousLink(slope, offset, float(errors[rank - 1]), float(self.truth.mean()))

    def fold_metrics(self, outputs: np.ndarray, trial: Trial) -> np.ndarray:
        """Each fold's error is set against the variance of all the folds, which a small fold cannot upset."""
        cases, values = np.arange(len(self.truth)), np.column_stack([outputs[:, 0] - self.truth, self.truth])
        by_site = pd.DataFrame(values, cases).groupby(trial.site).transform("mean").to_numpy()
        errors, spread = ((values - (by_site if np.ptp(trial.site) else [0, self.truth.mean()])) ** 2).T
        return np.array([1 - errors[fold].mean() / (spread.mean() or np.inf) for fold in trial.folds])

    fold_metrics_of_scores = fold_metrics

    def measures(self, predictions: Predictions) -> dict[str, float]:
        errors = np.abs(predictions.outputs[:, 0] - predictions.truth)
        return {"r2": float(r_squared(predictions)[0]), "mae": errors.mean(), "rmse": np.mean(errors**2) ** 0.5}

    def leading_estimate(self, predictions: Predictions, bootstrap: Bootstrap) -> Estimate:
        return ContinuousEstimates(predictions, bootstrap).r_squared()

    def estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        return {name: each.as_dict() for name, each in ContinuousEstimates(predictions, bootstrap).overall().items()}

    def at_site(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """Without R², which would credit the model for knowing how this site's mean differs from the others'."""
        found = self.estimates(predictions, bootstrap)
        return {"cases": len(np.unique(predictions.case))} | {name: found[name] for name in found if name != "r2"}

    def describe(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        without = np.abs(predictions.outputs[:, -1] - predictions.truth).mean()
        return {"mean": self.truth.mean(), "sd": self.truth.std(ddof=1), "mae_without_model": without}
