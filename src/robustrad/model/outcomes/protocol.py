"""What the validation loop, the model file and the commands ask of a kind of outcome."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from robustrad.stats.intervals import Bootstrap, Estimate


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


@dataclass(frozen=True)
class Trial:
    """A recipe's ``scores[setting, case, column]`` for the test cases of the inner ``folds``."""

    scores: np.ndarray
    outcome: "Outcome"
    folds: list[np.ndarray]
    site: np.ndarray
    clinical_scores: np.ndarray | None = None


class Link(Protocol):
    """Turns a predictor's scores into outputs, and those into a prediction. It is stored in the model file."""

    def __call__(self, scores: np.ndarray) -> np.ndarray: ...

    def predict(self, outputs: np.ndarray) -> np.ndarray: ...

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
        """What a learner fits, as ``[case, column]``."""

    @property
    def strata(self) -> np.ndarray:
        """Each case's position in ``names``: the groups that folds balance and resampling evens out."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def take(self, rows: np.ndarray) -> Self: ...

    def of_other_cases(self, cells: pd.Series) -> Self:
        """An external table's outcomes, coded as these are."""

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        """For each setting of ``scores[setting, case, column]``."""

    def fit_link(self, seen: np.ndarray, threshold: str, trial: Trial | None, calibrate: bool) -> Link:
        """The link for a predictor of these training cases. ``trial`` holds its one setting.

        ``seen`` is the weight that each stratum had in the fit, after any resampling.
        """

    def fold_metrics(self, outputs: np.ndarray, trial: Trial) -> np.ndarray:
        """The leading metric in each fold of a trial of these cases."""

    def fold_metrics_of_scores(self, scores: np.ndarray, trial: Trial) -> np.ndarray:
        """The same, before there is a link."""

    def leading_metric(self, predictions: Predictions) -> np.ndarray:
        """Its value alone, in an array of one."""

    def leading_estimate(self, predictions: Predictions, bootstrap: Bootstrap) -> Estimate: ...

    def estimates(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """Every metric with its interval, as in metrics.json."""

    def describe(self, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
        """Its other entries in metrics.json."""
