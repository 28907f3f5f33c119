"""Few features that do not repeat each other."""

import numpy as np
from scipy.linalg import orth
from scipy.stats import rankdata

from robustrad.model.selectors.selection import Random
from robustrad.model.validation.resampling import Training

ALIKE = 0.8
"""Two features whose Spearman correlation exceeds this say the same, and a signature takes only one of them."""
_LEAST_REDUNDANCY = 0.1
"""Correlations below this are chance, and must not make a useless feature look good."""


def mrmr(training: Training, count: int, _: Random) -> np.ndarray:
    """Takes in turn the feature with the highest F statistic over its mean correlation with those already taken.

    The F statistic is the smaller of the values' and the ranks'. So an outlier cannot make a feature look good, and a
    feature that outliers spoil for a linear model gives way to a tamer one.
    """
    ranks, targets = unit_ranks(training.x), orth(_unit_columns(training.outcome.targets), rcond=1e-9)
    explained = np.minimum(*(np.sum((x.T @ targets) ** 2, axis=1) for x in (ranks, _unit_columns(training.x))))
    relevance = explained / np.maximum(1 - explained, 1e-12)
    chosen: list[int] = []
    redundancy, allowed = np.zeros(len(relevance)), np.ones(len(relevance), bool)
    while len(chosen) < count and allowed.any():
        merit = relevance / np.maximum(redundancy / max(len(chosen), 1), _LEAST_REDUNDANCY)
        merit = np.where(allowed, merit, -1)
        best = int(np.argmax(merit >= merit.max() * (1 - 1e-9)))  # Of equals the first, whatever the rounding.
        correlation = np.abs(ranks[:, best] @ ranks)
        redundancy += correlation
        allowed &= correlation <= ALIKE
        allowed[best] = False
        chosen.append(best)
    return np.array(chosen, int)


def first_distinct(training: Training, count: int, _: Random) -> np.ndarray:
    """The first ``count`` columns, passing over each that is like an earlier one of them."""
    ranks, waiting = unit_ranks(training.x), np.arange(training.x.shape[1])
    chosen: list[int] = []
    while len(chosen) < count and len(waiting):
        first, waiting = waiting[0], waiting[1:]
        waiting = waiting[np.abs(ranks[:, first] @ ranks)[waiting] <= ALIKE]
        chosen.append(first)
    return np.array(chosen, int)


def unit_ranks(x: np.ndarray) -> np.ndarray:
    """Columns whose dot products are Spearman's correlations."""
    return _unit_columns(rankdata(x, axis=0))


def _unit_columns(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 0, length, np.inf)
