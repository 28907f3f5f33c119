"""An outcome that is the time to an event, which may be censored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from robustrad.errors import InputError
from robustrad.model.outcomes.losses import Cox, Loss
from robustrad.model.outcomes.protocol import FEWEST_IN_STRATUM, Calibration, Predictions, Trial, slope_of, thirds
from robustrad.model.outcomes.survival_intervals import SurvivalEstimates, c_index
from robustrad.settings.model import ModelSettings
from robustrad.stats.intervals import Bootstrap, Estimate
from robustrad.stats.ordered_times import ordered_pairs
from robustrad.stats.survival import KaplanMeier, RiskSets

FEWEST_EVENTS = 10
_FEWEST_AT_HORIZON = 3
_CURVE_STEPS = 40
GROUPS = ("low", "high")


def horizon_name(horizon: float) -> str:
    return f"{horizon:.10g}"


@dataclass(frozen=True)
class SurvivalLink:
    """From a score to the risk, which is a log hazard ratio, and to the survival at each horizon."""

    slope: float
    horizons: list[float]
    baseline: np.ndarray
    """The survival at each horizon for a risk of 0."""
    cutoff: float
    """The training cases' median risk. Above it lies the high-risk group."""
    curve: np.ndarray | None = None
    """A row of evenly spaced times, with the horizons, and a row of the survival then for a risk of 0."""

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        risk = self.slope * scores
        return np.concatenate([risk, self.baseline ** np.exp(np.minimum(risk, 700))], axis=-1)

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs[..., 0] > self.cutoff).astype(int)

    @property
    def further_ranges(self) -> dict[str, int]:
        return {f"survival_{horizon_name(horizon)}": column for column, horizon in enumerate(self.horizons, 1)}

    def columns(self, outputs: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        survival = {name: outputs[:, column] for name, column in self.further_ranges.items()}
        return {"risk": outputs[:, 0], "risk_group": np.array(GROUPS)[predicted]} | survival

    def subject(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        return np.zeros(len(predicted), int), {"threshold": np.full(len(predicted), self.cutoff)}

    def describe(self) -> dict[str, Any]:
        baseline = dict(zip(map(horizon_name, self.horizons), self.baseline.tolist(), strict=True))
        return {"risk_cutoff": self.cutoff, "baseline_survival": baseline}


@dataclass(frozen=True)
class Survival:
    truth: np.ndarray
    """Each case's time, and 1 if it ended in the event or 0 if it was censored."""
    horizons: tuple[float, ...]

    kind: ClassVar[str] = "survival"
    metric: ClassVar[str] = "c_index"
    chance: ClassVar[float] = 0.5
    leading_metric = staticmethod(c_index)

    @classmethod
    def of(cls, cells: pd.DataFrame, patients: np.ndarray, settings: ModelSettings) -> Self:
        """Refuses too few events, and a horizon outside the follow-up."""
        time, event = (truth := cells[["time", "event"]].to_numpy(float)).T
        if (events := len(np.unique(patients[event > 0]))) < FEWEST_EVENTS:
            raise InputError(
                f"Only {events} of {len(np.unique(patients))} patients had the event '{settings.event}', and a "
                f"survival model needs {FEWEST_EVENTS}. Check its coding (--positive), or add patients or follow-up."
            )
        if not np.ptp(time):
            raise InputError(f"Every case has the time {time[0]:g}. Name the column of follow-up times with --time.")

        def is_followed(horizon: float) -> bool:
            return min(event[time <= horizon].sum(), np.sum(time > horizon)) >= _FEWEST_AT_HORIZON

        if unfit := [horizon for horizon in settings.horizons if not is_followed(horizon)]:
            raise InputError(
                f"The horizon {unfit[0]:g} needs {_FEWEST_AT_HORIZON} events up to it and as many cases followed past "
                f"it. Times run from {time.min():g} to {time.max():g}, and half of the events happened by "
                f"{np.median(time[event > 0]):g}. Give --horizons in the same unit."
            )
        quartiles = [float(f"{at:.2g}") for at in np.quantile(time[event > 0], [0.25, 0.5, 0.75])]
        horizons = settings.horizons or list(filter(is_followed, quartiles)) or [float(time[event > 0].min())]
        return cls(truth, tuple(sorted(set(horizons))))

    @cached_property
    def _risk_sets(self) -> RiskSets:
        return RiskSets(*self.truth.T)

    @property
    def losses(self) -> list[Loss]:
        return [Cox(self._risk_sets)]

    @property
    def targets(self) -> np.ndarray:
        """Martingale residuals: how many more events a case had than its follow-up would suggest."""
        return (self.truth[:, 1] - self._risk_sets.expected(np.zeros(len(self.truth))))[:, None]

    @property
    def names(self) -> tuple[str, ...]:
        """A handful of censored cases are no stratum, as they would limit the number of folds."""
        events = self.truth[:, 1].sum()
        return ("censored", "event") if events and len(self.truth) - events >= FEWEST_IN_STRATUM else ("all",)

    @property
    def strata(self) -> np.ndarray:
        return self.truth[:, 1].astype(int) * (len(self.names) - 1)

    @property
    def levels(self) -> np.ndarray:
        return thirds(self.targets[:, 0])

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, truth=self.truth[rows])

    def of_other_cases(self, cells: pd.DataFrame) -> Self:
        return replace(self, truth=cells[["time", "event"]].to_numpy(float))

    def p_values(self, x: np.ndarray) -> np.ndarray:
        """Of the score test in a Cox model of each column alone."""
        information = self._risk_sets.information(x.T, np.zeros(len(x)))
        return chdtrc(1, (self.targets[:, 0] @ x) ** 2 / np.where(information > 1e-12, information, np.inf))

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        return self._risk_sets.log_likelihood(scores[..., 0])

    def fit_link(self, calibration: Calibration) -> SurvivalLink:
        """A learner that needs calibration overfits its training cases, so their inner scores stand in for them."""
        trial, slope = calibration.trial, 1.0
        if trial and calibration.wanted:
            slope, scores, truth = slope_of(trial.scores[0], trial.outcome), trial.scores[0], trial.outcome.truth
        else:
            scores, truth = calibration.fitted(), self.truth
        risk = slope * scores[:, 0]
        # Round times, so that no patient's own time is kept. The last tenth of the follow-up rests on too few.
        end = max(float(f"{np.quantile(truth[:, 0], 0.9):.2g}"), self.horizons[-1])
        times = np.union1d(np.linspace(0, end, _CURVE_STEPS + 1), self.horizons)
        curve = np.array([times, RiskSets(*truth.T).baseline(risk, times)])
        baseline = curve[1, np.searchsorted(times, self.horizons)]
        return SurvivalLink(slope, list(self.horizons), baseline, float(np.median(risk)), curve)

    def fold_metrics(self, outputs: np.ndarray, trial: Trial) -> np.ndarray:
        time, event = self.truth.T
        counts = [
            ordered_pairs(outputs[fold, 0], time[fold], event[fold], np.ones((1, len(fold))), trial.site[fold])[:, 0]
            for fold in trial.folds
        ]
        return np.array([ordered / pairs if pairs else 0.5 for ordered, pairs in counts])

    fold_metrics_of_scores = fold_metrics

    def measures(self, predictions: Predictions) -> dict[str, float]:
        return {self.metric: float(c_index(predictions)[0])}

    def leading_estimate(self, predictions: Predictions, bootstrap: Bootstrap) -> Estimate:
        return SurvivalEstimates(predictions, bootstrap).harrell()

    def estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        found = SurvivalEstimates(predictions, bootstrap)
        return {
            "c_index": found.harrell().as_dict(),
            "uno_c": found.uno(self.horizons[-1]).as_dict(),
            "calibration_slope": found.calibration_slope().as_dict(),
            "horizons": {horizon_name(at): found.at(at, column) for column, at in enumerate(self.horizons, 1)},
            "risk_groups": found.risk_groups(),
        }

    def at_site(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        event = self.truth[np.unique(predictions.case), 1]
        found = self.leading_estimate(predictions, bootstrap).as_dict()
        return {"cases": len(event), "events": int(event.sum()), self.metric: found}

    def describe(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        curve = KaplanMeier.of(*self.truth.T)
        medians = {"median_survival": curve.survival(curve.times), "median_follow_up": curve.followed(curve.times)}
        found = {name: float(np.r_[curve.times[share <= 0.5], np.nan][0]) for name, share in medians.items()}
        return {"events": int(curve.events.sum()), **found}
