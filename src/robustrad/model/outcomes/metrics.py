"""How good predictions are, with intervals from resampling whole patients."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from robustrad.randomness import generator


@dataclass(frozen=True)
class Predictions:
    """One entry for each time that a case was tested."""

    case: np.ndarray
    split: np.ndarray
    """Which model made the prediction."""
    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray

    def take(self, entries: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[entries] for field in fields(self)))

    @property
    def folds(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.split == split) for split in np.unique(self.split)]

    @property
    def judged_classes(self) -> range:
        return judged(self.probabilities.shape[1])


def judged(classes: int) -> range:
    """The classes that metrics are averaged over: the positive one of two, else all."""
    return range(1, 2) if classes == 2 else range(classes)


def concordance(score: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of weights: the pairs of a positive and a negative case that are in order, and all such pairs."""
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(score[negatives])]
    below = np.zeros((len(weights), len(negatives) + 1))
    np.cumsum(weights[:, negatives], axis=1, out=below[:, 1:])
    lower, upper = (np.searchsorted(score[negatives], score[positive], side) for side in ("left", "right"))
    ordered = (weights[:, positive] * (below[:, lower] + below[:, upper])).sum(axis=1) / 2
    return np.array([ordered, weights[:, positive].sum(axis=1) * below[:, -1]])


def fold_aucs(probabilities: np.ndarray, truth: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
    """Each fold's AUC, or one half where it has a single class."""
    aucs = []
    for fold in folds:
        weights = np.ones((1, len(fold)))
        counts = [
            concordance(probabilities[fold, c], truth[fold] == c, weights)[:, 0] for c in judged(probabilities.shape[1])
        ]
        aucs.append(np.mean([ordered / pairs for ordered, pairs in counts if pairs] or [0.5]))
    return np.array(aucs)


def auc(predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
    """The AUC for each row of ``weights[sample, case]``, from pairs that one and the same model ranked.

    Pooling the folds would compare scores of different models, which biases the AUC downwards in small cohorts.
    """
    weights = _unweighted(predictions) if weights is None else weights
    by_class = []
    for member in predictions.judged_classes:
        ordered, pairs = np.sum(
            [
                concordance(
                    predictions.probabilities[fold, member],
                    predictions.truth[fold] == member,
                    weights[:, predictions.case[fold]],
                )
                for fold in predictions.folds
            ],
            axis=0,
        )
        by_class.append(_share(ordered, pairs))
    return _mean_of_defined(np.transpose(by_class))


def confusion(predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts as ``[sample, true class, predicted class]``. A case tested several times counts once in all."""
    classes = predictions.probabilities.shape[1]
    cells = np.eye(classes**2)[predictions.truth * classes + predictions.predicted]
    return _summed(predictions, cells, weights).reshape(-1, classes, classes)


def measures(predictions: Predictions, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Every metric, for each row of weights."""
    counts = confusion(predictions, weights)
    errors = (predictions.probabilities - np.eye(counts.shape[1])[predictions.truth]) ** 2
    brier = _summed(predictions, errors, weights)[:, predictions.judged_classes].mean(axis=1)
    return {"auc": auc(predictions, weights), **rates(counts), "brier": _share(brier, counts.sum(axis=(1, 2)))}


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics of each confusion matrix. With more than two classes, each is the mean of one against the rest."""
    hits, actual, called = np.diagonal(counts, axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    by_class = {
        "sensitivity": _share(hits, actual),
        "specificity": _share(total - actual - called + hits, total - actual),
        "precision": _share(hits, called),
        "f1": _share(2 * hits, actual + called),
    }
    return {
        "accuracy": _share(hits.sum(axis=1), total[:, 0]),
        "balanced_accuracy": _mean_of_defined(by_class["sensitivity"]),
        **{name: _mean_of_defined(values[:, judged(counts.shape[1])]) for name, values in by_class.items()},
    }


def rates_by(predictions: Predictions, groups: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics in each group of entries, such as a fold or a repeat. Groups are numbered from 0."""
    counts = np.zeros((groups.max() + 1, *2 * predictions.probabilities.shape[1:]))
    np.add.at(counts, (groups, predictions.truth, predictions.predicted), 1)
    return rates(counts)


def roc(predictions: Predictions, member: int, false_positive_rates: np.ndarray) -> np.ndarray:
    """A class's sensitivity at those rates: the mean of the folds' curves, weighted as in ``auc``."""
    total, weight = np.zeros(len(false_positive_rates)), 0
    for fold in predictions.folds:
        positive = predictions.truth[fold] == member
        if pairs := positive.sum() * (~positive).sum():
            level = np.unique(-predictions.probabilities[fold, member], return_inverse=True)[1]
            false, true = (np.r_[0, np.cumsum(np.bincount(level, side))] / side.sum() for side in (~positive, positive))
            total, weight = total + pairs * np.interp(false_positive_rates, false, true), weight + pairs
    return total / (weight or np.nan)


def bootstrap_weights(patients: np.ndarray, samples: int, seed: int) -> np.ndarray:
    """How often each case is drawn when patients are drawn with replacement. The first row is the cohort itself."""
    distinct, patient = np.unique(patients, return_inverse=True)
    drawn = generator(seed, "bootstrap").multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), samples)
    return np.vstack([np.ones(len(patients)), drawn[:, patient]])


def estimate(samples: np.ndarray) -> dict[str, float]:
    """The value and its 95% percentile interval, from a metric under ``bootstrap_weights``."""
    defined = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"value": float(samples[0]), "low": float(low), "high": float(high)}


def _unweighted(predictions: Predictions) -> np.ndarray:
    return np.ones((1, predictions.case.max() + 1))


def _summed(predictions: Predictions, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weighted sum over cases of each case's mean."""
    weights = _unweighted(predictions) if weights is None else weights
    means = np.zeros((weights.shape[1], values.shape[1]))
    np.add.at(means, predictions.case, values / np.bincount(predictions.case)[predictions.case, None])
    return weights @ means


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 1e-9, whole, np.nan)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return _share(np.nansum(values, axis=1), np.count_nonzero(~np.isnan(values), axis=1))
