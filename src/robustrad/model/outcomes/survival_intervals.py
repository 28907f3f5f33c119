"""The metrics of a survival model, each with its interval."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from robustrad.model.outcomes.metrics import mean_over_cases, share
from robustrad.model.outcomes.protocol import Predictions
from robustrad.stats.concordance import concordance, worth_of_pairs
from robustrad.stats.intervals import Bootstrap, Estimate, normal_estimate, share_estimate
from robustrad.stats.ordered_times import ordered_pairs
from robustrad.stats.survival import KaplanMeier, log_hazard_ratio, log_rank


def c_index(predictions: Predictions) -> np.ndarray:
    """Harrell's C, from pairs of one site that the same model ranked."""
    return share(*_pairs(predictions, np.ones((1, predictions.case.max() + 1)), predictions.truth[:, 1]))


def _pairs(predictions: Predictions, weights: np.ndarray, lead: np.ndarray) -> np.ndarray:
    """The sum of ``ordered_pairs`` over the folds, for ``weights[sample, case]``."""
    counts = np.zeros((2, len(weights)))
    for fold in predictions.folds:
        risk, time = predictions.outputs[fold, 0], predictions.truth[fold, 0]
        counts += ordered_pairs(risk, time, lead[fold], weights[:, predictions.case[fold]], predictions.site[fold])
    return counts


def one_for_each_patient(predictions: Predictions, patients: np.ndarray) -> Predictions:
    """Each patient's case of highest risk, from the first model that tested it: the first repeat."""
    patient = patients[predictions.case]
    order = np.lexsort((-predictions.outputs[:, 0], predictions.split))
    return predictions.take(order[np.unique(patient[order], return_index=True)[1]])


@dataclass(frozen=True)
class SurvivalEstimates:
    predictions: Predictions
    bootstrap: Bootstrap

    def harrell(self) -> Estimate:
        return self._concordance(self.predictions.truth[:, 1])

    def uno(self, horizon: float) -> Estimate:
        """Over the events before the horizon, each weighted by the inverse square of the chance of being followed."""
        time, event = self.predictions.truth.T
        return self._concordance(event * (time < horizon) * self._inverse_followed(time) ** 2)

    def at(self, horizon: float, column: int) -> dict[str, Any]:
        """The metrics at one horizon, whose predicted survival is that column of the outputs."""
        predictions, weights = self.predictions, self.bootstrap.weights
        (time, event), survival = predictions.truth.T, predictions.outputs[:, column]
        failed, survived = (time <= horizon) & (event > 0), time > horizon
        weight = (failed | survived) * self._inverse_followed(np.minimum(time, horizon))
        weight, observed = (weight, self._curve.survival(horizon)) if survived.any() else (weight * np.nan, np.nan)
        brier = mean_over_cases(predictions, weight * (survived - survival) ** 2, weights)
        return {
            "auc": self._auc(failed, survived, weight).as_dict(),
            "brier": share_estimate(brier, self._patients(survival >= 0) ** 2, self._inflation).as_dict(),
            "brier_without_model": float(observed * (1 - observed)),
            "predicted_survival": float(survival.mean()),
            "observed_survival": float(observed),
        } | self._among_patients(horizon, column)

    def _among_patients(self, horizon: float, column: int) -> dict[str, dict[str, float]]:
        """The share that failed against the share expected to; and the risk groups' predictive values."""
        patients = self._by_patient
        expected, high = 1 - patients.outputs[:, column].mean(), patients.predicted > 0

        def failed(truth: np.ndarray) -> np.ndarray:
            return 1 - self._surviving(truth, horizon)[[0, 2, 1]]

        found = {
            "observed_over_expected": share(failed(patients.truth), np.array(expected)),
            "ppv": failed(patients.truth[high]),
            "npv": self._surviving(patients.truth[~high], horizon),
        }
        return {name: dict(zip(("value", "low", "high"), ends.tolist(), strict=True)) for name, ends in found.items()}

    def _surviving(self, truth: np.ndarray, horizon: float) -> np.ndarray:
        """Kaplan and Meier's estimate and the ends of its interval. All are NaN past the last censored case."""
        if not len(truth):
            return np.full(3, np.nan)
        curve = KaplanMeier.of(*truth.T)
        if (value := float(curve.survival(horizon))) > 0 and curve.times[-1] < horizon:
            return np.full(3, np.nan)
        reach = normal_estimate(0, curve.log_log_error(horizon) * self._inflation**0.5).high
        return np.array([value, *(value ** np.exp([reach, -reach]) if 0 < value < 1 else [np.nan] * 2)])

    def calibration_slope(self) -> Estimate:
        """The coefficient of the risk in a Cox model of the test cases. Below 1, the risks are too far apart."""
        patients = self._by_patient
        time, event = patients.truth.T
        slope, error = log_hazard_ratio(patients.outputs[:, 0], time, event, patients.blocks)
        return normal_estimate(slope, error * self._inflation**0.5)

    def risk_groups(self) -> dict[str, Any]:
        """The high-risk patients against the low-risk ones, within sites."""
        patients = self._by_patient
        high, (time, event) = patients.predicted > 0, patients.truth.T
        effect, error = log_hazard_ratio(high * 1.0, time, event, patients.site)
        ratio = normal_estimate(effect, error * self._inflation**0.5).as_dict()
        statistic = log_rank(high, time, event, patients.site)
        return {
            "patients": {"low": int(np.sum(~high)), "high": int(high.sum())},
            "hazard_ratio": {end: float(np.exp(value)) for end, value in ratio.items()},
            "log_rank_chi2": float(statistic),
            "log_rank_p": float(chdtrc(1, statistic)),
            "log_rank_p_widened": float(chdtrc(1, statistic / self._inflation)),
        }

    def _concordance(self, lead: np.ndarray) -> Estimate:
        """An event is worth up to three independent trials, and in tiny test sets a pair is worth one."""
        ordered, pairs = _pairs(self.predictions, self.bootstrap.weights, lead)
        trials = min(3 * self._patients(lead > 0), pairs[0] * np.sum(lead > 0) / (lead.sum() or 1))
        return share_estimate(share(ordered, pairs), trials, self._inflation)

    def _auc(self, failed: np.ndarray, survived: np.ndarray, weight: np.ndarray) -> Estimate:
        """The cumulative/dynamic AUC: cases that failed by the horizon against those followed past it."""
        if not (failed.any() and survived.any()):
            return share_estimate(np.array([np.nan]), 0)
        known, counts = failed | survived, np.zeros((2, len(self.bootstrap.weights)))
        predictions, failed, weight = self.predictions.take(known), failed[known], weight[known]
        for fold in predictions.folds:
            drawn = self.bootstrap.weights[:, predictions.case[fold]] * weight[fold]
            counts += concordance(predictions.outputs[fold, 0], failed[fold], drawn, predictions.site[fold])
        trials, excess = worth_of_pairs(failed, predictions.blocks, self.bootstrap.patients[predictions.case])
        return share_estimate(share(*counts), trials, self._inflation, excess)

    def _patients(self, entries: np.ndarray) -> int:
        return len(np.unique(self.bootstrap.patients[self.predictions.case[entries]]))

    def _inverse_followed(self, time: np.ndarray) -> np.ndarray:
        followed = self._curve.followed(time)
        return 1 / np.where(followed > 0, followed, np.inf)

    @cached_property
    def _curve(self) -> KaplanMeier:
        return KaplanMeier.of(*self.predictions.truth[np.unique(self.predictions.case, return_index=True)[1]].T)

    @cached_property
    def _by_patient(self) -> Predictions:
        return one_for_each_patient(self.predictions, self.bootstrap.patients)

    @cached_property
    def _inflation(self) -> float:
        predictions = self.predictions
        return predictions.inflation(self.bootstrap, predictions.outputs[:, :1], predictions.site)
