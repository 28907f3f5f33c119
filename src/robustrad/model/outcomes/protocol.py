"""What the validation loop, the model file and the commands ask of a kind of outcome."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from robustrad.model.outcomes.losses import Loss
from robustrad.stats.intervals import Bootstrap, Estimate, training_inflation

FEWEST_IN_STRATUM = 10
SLOPES = np.geomspace(0.05, 20, 53)
"""The factors among which calibration chooses. None is negative, so that no case changes its rank."""


@dataclass(frozen=True)
class Predictions:
    """One entry for each time that a case was tested, with the number of the split whose model predicted it."""

    case: np.ndarray
    split: np.ndarray
    truth: np.ndarray
    outputs: np.ndarray
    """What the link gave, as ``[entry, column]``. For classes these are the probabilities."""
    predicted: np.ndarray
    site: np.ndarray
    """Cases are compared only with those that have the same number here, so that knowing the site cannot help."""

    def take(self, entries: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[entries] for field in fields(self)))

    @property
    def folds(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.split == split) for split in np.unique(self.split)]

    @property
    def blocks(self) -> np.ndarray:
        """A number for each site in each split."""
        return np.unique(self.split * (self.site.max() + 1) + self.site, return_inverse=True)[1]

    def pooled(self) -> Self:
        """The same predictions, with cases of different sites compared too."""
        return replace(self, site=np.zeros_like(self.site))

    def inflation(self, bootstrap: Bootstrap, scores: np.ndarray, groups: np.ndarray) -> float:
        """What cross-validation adds to a variance, from each entry's scores and the group that it is ranked in."""
        if not bootstrap.cross_validated:
            return 1.0
        order, cases = np.argsort(self.case, kind="stable"), len(np.unique(self.case))
        repeats = len(order) // cases
        by_case = scores[order].reshape(cases, repeats, -1)
        return training_inflation(by_case, groups[order][::repeats], max(2, (self.split.max() + 1) / repeats))


@dataclass(frozen=True)
class Trial:
    """A recipe's ``scores[setting, case, column]`` for the test cases of the inner ``folds``."""

    scores: np.ndarray
    outcome: "Outcome"
    folds: list[np.ndarray]
    site: np.ndarray
    clinical_scores: np.ndarray | None = None
    volume_scores: np.ndarray | None = None
    """Of the volume alone, where it shares its model with clinical columns."""


@dataclass(frozen=True)
class Calibration:
    """What a link is fitted from."""

    seen: np.ndarray
    """The weight that each stratum had in the fit, after any resampling."""
    threshold: str
    trial: Trial | None
    """It holds the predictor's one setting."""
    wanted: bool
    """Whether the predictor's scores need rescaling."""
    fitted: Callable[[], np.ndarray]
    """Gives the predictor's scores for its own training cases."""


class Link(Protocol):
    """Turns a predictor's scores into outputs, and those into a prediction. It is stored in the model file."""

    @property
    def slope(self) -> float:
        """What a score is multiplied by, to give log odds, a log hazard or an amount."""

    def __call__(self, scores: np.ndarray) -> np.ndarray: ...

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        """Each case's class or group, as a whole number; or else its amount."""

    @property
    def further_ranges(self) -> dict[str, int]:
        """The outputs besides the subject that get a range over contours, by name."""

    def columns(self, outputs: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a table of predictions."""

    def subject(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """For each case, the output that its ranges and drivers refer to; and columns that say so."""

    def describe(self) -> dict[str, Any]:
        """Its entries under ``model`` in metrics.json."""


class Outcome(Protocol):
    """The outcomes of some cases."""

    kind: ClassVar[str]
    metric: ClassVar[str]
    """The name of the metric that leads the report and chooses among recipes. Higher is better."""
    chance: ClassVar[float]

    @property
    def truth(self) -> np.ndarray:
        """A row for each case, in the form that the metrics read."""

    @property
    def targets(self) -> np.ndarray:
        """The outcome as plain numbers of about unit size, ``[case, column]``, for methods that know no loss."""

    @property
    def losses(self) -> list[Loss]:
        """One for each column of scores."""

    @property
    def strata(self) -> np.ndarray:
        """Each case's position in ``names``: the groups that folds balance and resampling evens out."""

    @property
    def levels(self) -> np.ndarray:
        """Groups of cases with like outcomes, whose differences ComBat must not take for the site's."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def take(self, rows: np.ndarray) -> Self: ...

    def of_other_cases(self, cells: pd.DataFrame) -> Self:
        """An external table's outcomes, coded as these are."""

    def p_values(self, x: np.ndarray) -> np.ndarray:
        """For each column of ``x`` alone, against the outcome."""

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        """For each setting of ``scores[setting, case, column]``."""

    def fit_link(self, calibration: Calibration) -> Link:
        """The link for a predictor of these training cases."""

    def fold_metrics(self, outputs: np.ndarray, trial: Trial) -> np.ndarray:
        """The leading metric in each fold of a trial of these cases."""

    def fold_metrics_of_scores(self, scores: np.ndarray, trial: Trial) -> np.ndarray:
        """The same, before there is a link."""

    def leading_metric(self, predictions: Predictions) -> np.ndarray:
        """Its value alone, in an array of one."""

    def measures(self, predictions: Predictions) -> dict[str, float]:
        """The metrics by which recipes are compared, without intervals."""

    def leading_estimate(self, predictions: Predictions, bootstrap: Bootstrap) -> Estimate: ...

    def estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """Every metric with its interval, as in metrics.json."""

    def at_site(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """The counts and the metrics of one site's predictions."""

    def describe(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """Its other entries in metrics.json."""


def slope_of(scores: np.ndarray, outcome: Outcome, offset: float = 0.0) -> float:
    """The factor that makes scores of unseen cases likely: a mean over ``SLOPES``, with a prior around 1."""
    evidence = outcome.log_likelihood(SLOPES[:, None, None] * scores + offset) - np.log(SLOPES) ** 2 / 2
    return float(softmax(evidence) @ SLOPES)


def thirds(values: np.ndarray) -> np.ndarray:
    """0, 1 or 2 for each value's third. All are 0 where ties or few cases would leave a group small."""
    groups = np.unique(np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values), return_inverse=True)[1]
    return groups * (np.bincount(groups).min() >= FEWEST_IN_STRATUM)
