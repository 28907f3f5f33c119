"""Statistics of times to an event, some of which are censored. At a tied time, events come before censorings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robustrad.kernel import exact_kernel

_WIDEST_SPREAD = 300
"""Of log hazards. Past it, sums over risk sets would underflow."""
_LARGEST_EFFECT = 15


@dataclass(frozen=True)
class KaplanMeier:
    """At each distinct time: the cases still followed, and those that end there with an event or without."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray) -> Self:
        times, place, ending = np.unique(time, return_inverse=True, return_counts=True)
        events = np.bincount(place, event, len(times))
        return cls(times, np.cumsum(ending[::-1])[::-1], events, ending - events)

    def survival(self, at: np.ndarray | float) -> np.ndarray:
        return self._product(self.events / self.at_risk, at)

    def log_log_error(self, at: float) -> float:
        """Greenwood's standard error of log(-log S). It is NaN where the curve is still at 1, or has reached 0."""
        if not 0 < (share := float(self.survival(at))) < 1:
            return np.nan
        at_risk, events = (counts[self.times <= at] for counts in (self.at_risk, self.events))
        return float(np.sum(events / at_risk / (at_risk - events)) ** 0.5 / -np.log(share))

    def followed(self, at: np.ndarray | float) -> np.ndarray:
        """The chance of not having been censored: the reverse Kaplan-Meier estimate."""
        return self._product(self.censored / np.maximum(self.at_risk - self.events, 1), at)

    def _product(self, hazard: np.ndarray, at: np.ndarray | float) -> np.ndarray:
        return np.r_[1, np.cumprod(1 - hazard)][np.searchsorted(self.times, at, "right")]


class RiskSets:
    """Cox's partial likelihood with Efron's correction for ties. Scores are log hazards, along the last axis."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.event = event.astype(bool)
        self._order = np.lexsort((~self.event, time))
        ordered = time[self._order]
        self._event_times = ordered[self.event[self._order]]
        # Each event's risk set starts with the events tied with it.
        self._starts = np.searchsorted(ordered, self._event_times)
        first, last = (np.searchsorted(self._event_times, self._event_times, side) for side in ("left", "right"))
        self._after_ties = self._starts + last - first
        self._gone = (np.arange(len(first)) - first) / (last - first)
        self._before, self._until = (np.searchsorted(self._event_times, time, side) for side in ("left", "right"))

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        hazard = _relative_hazard(scores)
        return np.log(hazard[..., self.event]).sum(axis=-1) - np.log(self._sums(hazard)).sum(axis=-1)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """Each case's expected number of events. Its event less this is the gradient: the martingale residual."""
        places = self._order, self._starts, self._after_ties, self._before, self._until
        return _expected(_relative_hazard(scores), self.event, self._gone, *places)

    def information(self, x: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The curvature of the likelihood along each row of ``x[feature, case]``."""
        hazard, x = _relative_hazard(scores), x - x.mean(axis=-1, keepdims=True)
        return x**2 @ self.expected(scores) - ((self._sums(hazard * x) / self._sums(hazard)) ** 2).sum(axis=-1)

    def baseline(self, scores: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Breslow's estimate of the survival of a case whose score is 0."""
        at_risk = self._from_each_case_on(np.exp(np.clip(scores, -_WIDEST_SPREAD, _WIDEST_SPREAD)))[self._starts]
        return np.exp(-np.r_[0, np.cumsum(1 / at_risk)][np.searchsorted(self._event_times, at, "right")])

    def _from_each_case_on(self, values: np.ndarray) -> np.ndarray:
        totals = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
        np.cumsum(values[..., self._order[::-1]], axis=-1, out=totals[..., -2::-1])
        return totals

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """The sum over each event's risk set, from which the tied events leave by equal steps."""
        totals = self._from_each_case_on(values)
        return (1 - self._gone) * totals[..., self._starts] + self._gone * totals[..., self._after_ties]


@exact_kernel
def _expected(
    hazard: np.ndarray,
    event: np.ndarray,
    gone: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    after_ties: np.ndarray,
    before: np.ndarray,
    until: np.ndarray,
) -> np.ndarray:
    """Compiled, as the solver asks for it thousands of times on a few hundred cases."""
    totals, running, expected = np.zeros(len(hazard) + 1), np.zeros((2, len(gone) + 1)), hazard.copy()
    for place in range(len(hazard) - 1, -1, -1):
        totals[place] = totals[place + 1] + hazard[order[place]]
    for k in range(len(gone)):
        share = 1 / ((1 - gone[k]) * totals[starts[k]] + gone[k] * totals[after_ties[k]])
        running[0, k + 1], running[1, k + 1] = running[0, k] + share, running[1, k] + share * gone[k]
    for i in range(len(hazard)):
        expected[i] *= running[0, until[i]] - event[i] * (running[1, until[i]] - running[1, before[i]])
    return expected


def _relative_hazard(scores: np.ndarray) -> np.ndarray:
    return np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -_WIDEST_SPREAD))


def log_hazard_ratio(x: np.ndarray, time: np.ndarray, event: np.ndarray, strata: np.ndarray) -> tuple[float, float]:
    """The coefficient of one variable in a stratified Cox model, and its standard error. NaN where it is infinite."""
    spread = x.std() or 1.0
    members = [strata == stratum for stratum in np.unique(strata[event > 0])]
    parts = [(x[rows] / spread, RiskSets(time[rows], event[rows])) for rows in members]

    def gradient(effect: float) -> float:
        return sum(values @ (sets.event - sets.expected(effect * values)) for values, sets in parts)

    if not gradient(-_LARGEST_EFFECT) > 1e-6 > -1e-6 > gradient(_LARGEST_EFFECT):
        return np.nan, np.nan
    from scipy.optimize import brentq

    effect = brentq(gradient, -_LARGEST_EFFECT, _LARGEST_EFFECT)
    information = sum(float(sets.information(values, effect * values)) for values, sets in parts)
    return effect / spread, information**-0.5 / spread


def log_rank(group: np.ndarray, time: np.ndarray, event: np.ndarray, strata: np.ndarray) -> float:
    """The chi-squared statistic, of one degree of freedom, between the cases in a group and the rest."""
    excess = variance = 0.0
    for rows in (strata == stratum for stratum in np.unique(strata)):
        curve, inside = KaplanMeier.of(time[rows], event[rows]), np.sort(time[rows & group])
        share = (len(inside) - np.searchsorted(inside, curve.times)) / curve.at_risk
        excess += event[rows & group].sum() - curve.events @ share
        ties = (curve.at_risk - curve.events) / np.maximum(curve.at_risk - 1, 1)
        variance += np.sum(curve.events * share * (1 - share) * ties)
    return excess**2 / variance if variance else np.nan
