"""How well classes are predicted."""

import numpy as np

from robustrad.model.outcomes.protocol import Predictions
from robustrad.stats.concordance import concordance


def judged(probabilities: np.ndarray) -> range:
    """The classes that metrics are averaged over: the positive one of two, else all."""
    return range(int(probabilities.shape[-1] == 2), probabilities.shape[-1])


def fold_aucs(probabilities: np.ndarray, truth: np.ndarray, folds: list[np.ndarray], site: np.ndarray) -> np.ndarray:
    """Each fold's AUC from pairs of one site, or one half where it has none."""
    aucs, members = [], judged(probabilities)
    for fold in folds:
        weights = np.ones((1, len(fold)))
        counts = [concordance(probabilities[fold, c], truth[fold] == c, weights, site[fold])[:, 0] for c in members]
        aucs.append(np.mean([ordered / pairs for ordered, pairs in counts if pairs] or [0.5]))
    return np.array(aucs)


def auc(predictions: Predictions, weights: np.ndarray | None = None, members: range | None = None) -> np.ndarray:
    """The AUC for each row of ``weights[sample, case]``, from pairs of one site that one and the same model ranked.

    Pooling the folds would compare scores of different models, which biases the AUC downwards in small cohorts.
    """
    weights = _unweighted(predictions) if weights is None else weights
    folds, by_class = [predictions.take(fold) for fold in predictions.folds], []
    for c in members or judged(predictions.outputs):
        counts = [concordance(fold.outputs[:, c], fold.truth == c, weights[:, fold.case], fold.site) for fold in folds]
        by_class.append(share(*np.sum(counts, axis=0)))
    return _mean_of_defined(np.transpose(by_class))


def confusion(predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
    """Counts as ``[sample, true class, predicted class]``. A case tested several times counts once in all."""
    classes = predictions.outputs.shape[1]
    cells = np.eye(classes**2)[predictions.truth * classes + predictions.predicted]
    return _summed(predictions, cells, weights).reshape(-1, classes, classes)


def brier(predictions: Predictions, weights: np.ndarray | None = None) -> np.ndarray:
    errors = (predictions.outputs - np.eye(predictions.outputs.shape[1])[predictions.truth]) ** 2
    return mean_over_cases(predictions, errors[:, judged(errors)].mean(axis=1), weights)


def mean_over_cases(predictions: Predictions, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """For each row of weights, the mean of the entries' values. A case tested several times counts once in all."""
    return share(*_summed(predictions, np.column_stack([values, np.ones(len(values))]), weights).T)


def measures(predictions: Predictions, weights: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Every metric, for each row of weights."""
    counts = confusion(predictions, weights)
    return {"auc": auc(predictions, weights), **rates(counts), "brier": brier(predictions, weights)}


def class_rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics of each class against the rest, as ``[confusion matrix, class]``."""
    hits, actual, called = np.diagonal(counts, axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    return {
        "sensitivity": share(hits, actual),
        "specificity": share(total - actual - called + hits, total - actual),
        "precision": share(hits, called),
        "f1": share(2 * hits, actual + called),
    }


def negative_predictive_values(counts: np.ndarray) -> np.ndarray:
    """The share without a class among the cases that were not given it, as ``[confusion matrix, class]``."""
    hits, actual, called = np.diagonal(counts, axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=1)
    not_called = actual.sum(axis=1, keepdims=True) - called
    return share(not_called - actual + hits, not_called)


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics of each confusion matrix. With more than two classes, each is the mean of one against the rest."""
    by_class = class_rates(counts)
    return {
        "accuracy": share(np.trace(counts, axis1=1, axis2=2), counts.sum(axis=(1, 2))),
        "balanced_accuracy": _mean_of_defined(by_class["sensitivity"]),
        **{name: _mean_of_defined(values[:, judged(counts)]) for name, values in by_class.items()},
    }


def rates_by(predictions: Predictions, groups: np.ndarray) -> dict[str, np.ndarray]:
    """The metrics in each group of entries, such as a fold or a repeat. Groups are numbered from 0."""
    counts = np.zeros((groups.max() + 1, *2 * predictions.outputs.shape[1:]))
    np.add.at(counts, (groups, predictions.truth, predictions.predicted), 1)
    return rates(counts)


def roc(predictions: Predictions, member: int, false_positive_rates: np.ndarray) -> np.ndarray:
    """A class's sensitivity at those rates: the mean of the curves of each site and fold, weighted as in ``auc``."""
    total, weight = np.zeros(len(false_positive_rates)), 0
    blocks = predictions.blocks
    for fold in np.split(np.argsort(blocks), np.cumsum(np.bincount(blocks))[:-1]):
        positive = predictions.truth[fold] == member
        if pairs := positive.sum() * (~positive).sum():
            level = np.unique(-predictions.outputs[fold, member], return_inverse=True)[1]
            false, true = (np.r_[0, np.cumsum(np.bincount(level, side))] / side.sum() for side in (~positive, positive))
            total, weight = total + pairs * np.interp(false_positive_rates, false, true), weight + pairs
    return total / (weight or np.nan)


def _unweighted(predictions: Predictions) -> np.ndarray:
    return np.ones((1, predictions.case.max() + 1))


def _summed(predictions: Predictions, values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The weighted sum over cases of each case's mean."""
    weights = _unweighted(predictions) if weights is None else weights
    means = np.zeros((weights.shape[1], values.shape[1]))
    np.add.at(means, predictions.case, values / np.bincount(predictions.case)[predictions.case, None])
    return weights @ means


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 1e-9, whole, np.nan)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return share(np.nansum(values, axis=1), np.count_nonzero(~np.isnan(values), axis=1))
