"""What the validation loop, the model file and the commands ask of a kind of outcome."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Predictions:
    """One entry for each time that a case was tested, with the number of the split whose model predicted it."""

    case: np.ndarray
    split: np.ndarray
    truth: np.ndarray
    outputs: np.ndarray
    """What the link gave, as ``[entry, column]``. For classes these are the probabilities."""
    predicted: np.ndarray

    def take(self, entries: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[entries] for field in fields(self)))

    @property
    def folds(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.split == split) for split in np.unique(self.split)]


@dataclass(frozen=True)
class Trial:
    """A recipe's ``scores[setting, case, column]`` for the test cases of the inner ``folds``."""

    scores: np.ndarray
    outcome: "Outcome"
    folds: list[np.ndarray]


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

    def fit_link(self, weights: np.ndarray, threshold: str, trial: Trial | None, calibrate: bool) -> Link:
        """The link for a predictor that was fitted to these cases and weights. ``trial`` holds its one setting."""

    def fold_metrics(self, outputs: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
        """The leading metric in each fold."""

    def fold_metrics_of_scores(self, scores: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
        """The same, before there is a link."""

    def leading_metric(self, predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
        """For each row of ``weights[sample, case]``."""

    def metrics(self, predictions: Predictions, weights: np.ndarray | None = None) -> dict[str, np.ndarray]: ...

    def describe(self, predictions: Predictions) -> dict[str, Any]:
        """Its other entries in metrics.json."""
