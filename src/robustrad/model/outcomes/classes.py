"""An outcome of two or more classes."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_expit, softmax

from robustrad.errors import InputError, suggestion
from robustrad.model.outcomes.metrics import auc, fold_aucs, measures
from robustrad.model.outcomes.protocol import Predictions, Trial
from robustrad.settings.model import ModelSettings
from robustrad.stats.folds import patients_by_stratum
from robustrad.wording import listing, name_key

FEWEST_PATIENTS, MOST_CLASSES = 3, 20
_NEGATIVE = re.compile(
    r"0|-1?|false|n|no|neg|negative|absent|benign|controls?|normal|healthy|low|alive|(no|not)[ _-].*|non.+"
)
_SLOPES = np.geomspace(0.05, 20, 53)


@dataclass(frozen=True)
class ClassLink:
    """From log odds to probabilities, and to the class whose probability is the greatest multiple of its cut-off."""

    names: list[str]
    slope: float
    cutoffs: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(log_probabilities(self.slope * scores))

    def predict(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs / self.cutoffs).argmax(axis=-1)

    def columns(self, outputs: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
        probabilities = {f"probability_{name}": column for name, column in zip(self.names, outputs.T, strict=True)}
        return {"prediction": np.array(self.names)[predicted]} | probabilities

    def subject(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        # Of two classes it is always the positive one, so that one case can be compared with the next.
        subject = np.ones_like(predicted) if len(self.names) == 2 else predicted
        return subject, {"about": np.array(self.names)[subject], "threshold": self.cutoffs[subject]}

    def describe(self) -> dict[str, Any]:
        return {"cutoffs": dict(zip(self.names, self.cutoffs.tolist(), strict=True))}


@dataclass(frozen=True)
class Classes:
    """Each case's class, as a position in ``names``. Of two classes, the second is the positive one."""

    names: tuple[str, ...]
    truth: np.ndarray

    kind: ClassVar[str] = "classes"
    metric: ClassVar[str] = "auc"
    chance: ClassVar[float] = 0.5
    leading_metric, metrics = staticmethod(auc), staticmethod(measures)

    @classmethod
    def of(cls, labels: pd.Series, patients: np.ndarray, settings: ModelSettings) -> Self:
        """From each case's label and patient. Refuses classes that are too few, too many or too small."""
        names = ordered_classes(labels, settings.positive)
        if not 2 <= len(names) <= MOST_CLASSES:
            raise InputError(
                f"The column '{settings.outcome}' has {len(names)} class(es) among the usable cases"
                f"{': ' + listing(names, 5) if names else ''}. A model needs from 2 to {MOST_CLASSES}: "
                "name another column with --outcome, or group its values."
            )
        truth = pd.Index(names).get_indexer(labels)
        if (sizes := patients_by_stratum(truth, patients)).min() < FEWEST_PATIENTS:
            raise InputError(
                f"Only {sizes.min()} patient(s) have the outcome '{names[sizes.argmin()]}', and validation needs "
                f"{FEWEST_PATIENTS}. Correct its spelling, merge it into another class, or empty those cells."
            )
        return cls(names, truth)

    @property
    def strata(self) -> np.ndarray:
        return self.truth

    @property
    def targets(self) -> np.ndarray:
        """Ones and zeros: a column for each class, or for the second of two."""
        return np.eye(len(self.names))[self.truth][:, int(len(self.names) == 2) :]

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, truth=self.truth[rows])

    def of_other_cases(self, cells: pd.Series) -> Self:
        known = {name_key(name): position for position, name in enumerate(self.names)}
        if unknown := [cell for cell in cells.unique() if name_key(cell) not in known]:
            raise InputError(
                f"The external table has the outcome '{unknown[0]}', which no training case has. "
                f"{suggestion(unknown[0], self.names)}"
            )
        return replace(self, truth=np.array([known[name_key(cell)] for cell in cells], int))

    def log_likelihood(self, scores: np.ndarray) -> np.ndarray:
        return log_probabilities(scores)[:, np.arange(len(self.truth)), self.truth].sum(axis=1)

    def fit_link(self, weights: np.ndarray, threshold: str, trial: Trial | None, calibrate: bool) -> ClassLink:
        shares = np.bincount(self.truth, weights) / weights.sum()
        cutoffs = np.full(len(shares), 1 / len(shares)) if threshold == "half" else shares
        slope = _calibrating_slope(trial.scores[0], trial.outcome.truth) if trial and calibrate else 1.0
        link = ClassLink(list(self.names), slope, cutoffs)
        if trial and threshold == "youden" and len(cutoffs) == 2:
            return replace(link, cutoffs=_youden(link(trial.scores[0])[:, 1], trial.outcome.truth == 1))
        return link

    def fold_metrics(self, outputs: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
        return fold_aucs(outputs, self.truth, folds)

    def fold_metrics_of_scores(self, scores: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
        return self.fold_metrics(log_probabilities(scores), folds)

    def describe(self, predictions: Predictions) -> dict[str, Any]:
        return {
            "majority_accuracy": np.bincount(predictions.truth).max() / len(predictions.truth),
            "classes": dict(zip(self.names, np.bincount(self.truth).tolist(), strict=True)),
            "positive": self.names[1] if len(self.names) == 2 else None,
        }


def ordered_classes(labels: pd.Series, positive: str | None = None) -> tuple[str, ...]:
    """The classes in alphabetical order, except that of two the positive one comes last."""
    names = sorted(labels.dropna().unique(), key=lambda name: (name_key(name), name))
    if positive is not None and name_key(positive) not in map(name_key, names):
        raise InputError(f"No case has the outcome '{positive}'. {suggestion(positive, names)}")
    if len(names) == 2 and positive:
        names.sort(key=lambda name: name_key(name) == name_key(positive))
    elif len(names) == 2:
        names.sort(key=lambda name: not _NEGATIVE.fullmatch(name_key(name)))
    return tuple(names)


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    """Of each class, along the last axis, from the log odds of each against the rest."""
    if scores.shape[-1] == 1:
        return log_expit(np.concatenate([-scores, scores], axis=-1))
    return np.log(softmax(log_expit(scores), axis=-1) + 1e-300)


def _calibrating_slope(scores: np.ndarray, truth: np.ndarray) -> float:
    """Platt's scaling without its offset. His softened targets keep a few separable cases from giving certainty."""
    # The floor keeps one wild score on the wrong side from flattening all the others.
    logs = np.maximum(log_probabilities(_SLOPES[:, None, None] * scores), np.log(1e-3))
    doubt = 1 / (np.bincount(truth)[truth] + 2)
    right = logs[:, np.arange(len(truth)), truth]
    return float(_SLOPES[np.argmax(right @ (1 - doubt) + (logs.sum(axis=2) - right) @ doubt / (logs.shape[2] - 1))])


def _youden(probability: np.ndarray, positive: np.ndarray) -> np.ndarray:
    levels, level = np.unique(probability, return_inverse=True)
    gains = np.bincount(level, np.where(positive, -1 / max(positive.sum(), 1), 1 / max((~positive).sum(), 1)))
    best = int(np.argmax(np.cumsum(gains)))
    cutoff = np.clip(levels[best : best + 2].mean(), 1e-9, 1 - 1e-9)
    return np.array([1 - cutoff, cutoff])
