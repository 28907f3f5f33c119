"""95% intervals for shares, such as an AUC or a sensitivity, and for their differences. The method is in the manual."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from robustrad.randomness import generator

_Z = float(ndtri(0.975))
MOST_INFLATION = 2.25
"""Near the largest factor seen in simulated cohorts of noise. It widens an interval by half."""


@dataclass(frozen=True)
class Bootstrap:
    """How often each case is drawn when patients are drawn with replacement. Row 0 of ``weights`` is the cohort."""

    patients: np.ndarray
    weights: np.ndarray
    cross_validated: bool
    """Whether the test cases of one model trained another, which resampling their predictions does not show."""

    @classmethod
    def of(cls, patients: np.ndarray, samples: int, seed: int, cross_validated: bool = False) -> Self:
        distinct, patient = np.unique(patients, return_inverse=True)
        chances = np.full(len(distinct), 1 / len(distinct))
        drawn = generator(seed, "bootstrap").multinomial(len(distinct), chances, samples)
        return cls(patient, np.vstack([np.ones(len(patients)), drawn[:, patient]]), cross_validated)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    samples: np.ndarray
    """Its values under the bootstrap's weights."""

    def as_dict(self) -> dict[str, float]:
        return {"value": float(self.value), "low": float(self.low), "high": float(self.high)}

    def minus(self, other: "Estimate | float") -> "Estimate":
        """The difference from a number, or from an estimate on the same patients by Zou and Donner's MOVER."""
        if not isinstance(other, Estimate):
            return Estimate(self.value - other, self.low - other, self.high - other, self.samples - other)
        both = np.array([self.samples, other.samples])
        both = both[:, ~np.isnan(both).any(axis=0)]
        correlation = np.corrcoef(both)[0, 1] if both.size and np.ptp(both, axis=1).min() > 1e-12 else 0.0
        ours = np.array([self.value - self.low, self.high - self.value])
        theirs = np.array([other.high - other.value, other.value - other.low])
        below, above = np.sqrt(np.maximum(ours**2 + theirs**2 - 2 * correlation * ours * theirs, 0)).tolist()
        value = self.value - other.value
        return Estimate(value, value - below, value + above, self.samples - other.samples)

    @property
    def p(self) -> float:
        """Against 0. It is read off the interval, so it is below 0.05 exactly when the interval leaves out 0."""
        reach = self.value - self.low if self.value > 0 else self.high - self.value
        return float(2 * ndtr(-_Z * abs(self.value) / np.maximum(reach, 1e-12)))


def share_estimate(
    samples: np.ndarray, trials: float, inflation: float = 1, excess: float = 1, counted: bool = False
) -> Estimate:
    """Wilson's interval, for as many independent trials as would give the bootstrap's variance.

    Args:
        samples: The share under each row of a bootstrap's weights.
        trials: The most that it can be worth. This keeps the interval open when every prediction is right.
        inflation: Multiplies the variance, for the luck of training.
        excess: The factor by which resampling is known to overstate the variance.
        counted: Whether it moves in whole cases, and so needs the continuity correction.
    """
    value = float(np.clip(samples[0], 0, 1))
    if np.isnan(value):
        return Estimate(np.nan, np.nan, np.nan, samples)
    if (variance := np.nanvar(samples) / excess) > 1e-12 and 0 < value < 1:
        trials = min(trials, value * (1 - value) / variance)
    spread, step = _Z**2 * inflation / trials, counted / (2 * trials)
    ends = np.clip([value - step, value + step], 0, 1)
    reach = np.sqrt(spread * ends * (1 - ends) + spread**2 / 4) * [-1, 1]
    low, high = np.clip((ends + spread / 2 + reach) / (1 + spread), [0, value], [value, 1]).tolist()
    return Estimate(value, low, high, samples)


def normal_estimate(value: float, error: float) -> Estimate:
    return Estimate(value, value - _Z * error, value + _Z * error, np.array([value]))


def training_inflation(scores: np.ndarray, groups: np.ndarray, folds: float) -> float:
    """How much cross-validation adds to a variance, from ``scores[case, repeat, column]``.

    Two patients meet twice, as each helps to train the model that tests the other. That about doubles the variance
    when single patients sway the model, and adds nothing when the repeats rank the cases of a group alike.
    """
    repeats = scores.shape[1]
    ranks = pd.DataFrame(scores.reshape(len(scores), -1)).groupby(groups).rank(pct=True)
    centred = (ranks - ranks.groupby(groups).transform("mean")).to_numpy().reshape(scores.shape)
    if repeats == 1 or (total := np.mean(centred**2)) < 1e-12:
        return MOST_INFLATION
    agreement = (repeats * np.mean(centred.mean(axis=1) ** 2) / total - 1) / (repeats - 1)
    return float(1 + (MOST_INFLATION - 1) * np.clip((folds - 1) * (1 - agreement), 0, 1))
