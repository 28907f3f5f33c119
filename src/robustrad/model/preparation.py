"""From measured values to comparable ones: ranks, ComBat, imputation and scaling, learnt from training cases alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from robustrad.harmonization.fitted import FittedComBat
from robustrad.settings.harmonization import FEWEST_CASES
from robustrad.stats.normal_scores import KNOTS, interpolate, knots_of, often_tied, scores_at
from robustrad.tables.measurements import Measurements, belongs

if TYPE_CHECKING:
    from robustrad.harmonization.combat import ComBat

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Preparation:
    """Ranks come before ComBat, which assumes normal values: on heavy tails it makes the sites easier to tell apart.
    Imputation comes after it, so that no filled-in value counts as a site's own.
    """

    names: np.ndarray
    knots: np.ndarray
    """Each column's quantiles. Under z-scoring, only its least and greatest value."""
    scores: np.ndarray | None
    """The normal score at each knot, under rank scaling."""
    combats: dict[str, FittedComBat]
    """By the prefix of the columns that each serves."""
    mean: np.ndarray
    gain: np.ndarray
    """One over the standard deviation, and 0 for a column that does not vary."""

    @classmethod
    def fit(
        cls,
        training: Measurements,
        outcome: np.ndarray | None,
        combat: "ComBat | None",
        by_rank: bool,
        fewest_sites: int = 2,
    ) -> tuple["Preparation", np.ndarray]:
        """The preparation, and the training cases as it prepares them. ``combat`` is copied for each prefix."""
        knots = knots_of(training.values, KNOTS if by_rank else 2)
        scores = scores_at(knots, len(training.values)) if by_rank else None
        values = ranked(training.values, knots, scores)
        combats: dict[str, FittedComBat] = {}
        for prefix, sites in training.sites.items():
            columns = belongs(training.names, prefix)
            if combat and columns.any() and len(set(sites) - {""}) >= fewest_sites:
                suited, block = _suited(combat, sites), values[:, columns]
                if by_rank and combat.scaling == "rank":  # They are normal scores already, and need no way back.
                    block[:, often_tied(training.values[:, columns])] = 0  # A constant passes through.
                    suited.set_params(scaling="none")
                combats[prefix] = suited.fit(block, outcome, batch=sites, covariates=training.covariates)
        _harmonise(values, training, combats)
        gaps = np.isnan(values)
        mean = values.sum(axis=0, where=~gaps) / np.maximum(len(values) - gaps.sum(axis=0), 1)
        values -= mean
        values[gaps] = 0
        deviation = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
        varies = (np.ptp(knots, axis=1) > _ROUNDING * np.abs(knots[:, 0])) & (deviation > _ROUNDING * np.abs(mean))
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(training.names, knots, scores, combats, mean, gain), values * gain

    def apply(self, cases: Measurements) -> np.ndarray:
        """Prepared values of cases whose columns are ``names``. Each depends on its own case alone."""
        values = ranked(cases.values, self.knots, self.scores)
        _harmonise(values, cases, self.combats)
        return np.where(np.isnan(values), 0, (values - self.mean) * self.gain)


def _suited(combat: "ComBat", sites: np.ndarray) -> "ComBat":
    """A fold or a sequence without enough cases of the reference site pools its sites instead."""
    from sklearn.base import clone

    enough = np.count_nonzero(sites == combat.reference) >= FEWEST_CASES if combat.reference else False
    return clone(combat).set_params(reference=combat.reference if enough else None)


def _harmonise(values: np.ndarray, cases: Measurements, combats: dict[str, FittedComBat]) -> None:
    for prefix, combat in combats.items():
        columns = belongs(cases.names, prefix)
        values[:, columns] = combat.transform(
            values[:, columns], batch=cases.sites[prefix], covariates=cases.covariates
        )


def ranked(values: np.ndarray, knots: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    return values.copy() if scores is None else interpolate(values, knots, scores)
