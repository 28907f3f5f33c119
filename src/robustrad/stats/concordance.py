"""The share of pairs of cases that a score puts in the right order."""

import numpy as np


def concordance(score: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of weights: the pairs of a positive and a negative case that are in order, and all such pairs."""
    negatives = np.flatnonzero(~positive)
    negatives = negatives[np.argsort(score[negatives])]
    below = np.zeros((len(weights), len(negatives) + 1))
    np.cumsum(weights[:, negatives], axis=1, out=below[:, 1:])
    lower, upper = (np.searchsorted(score[negatives], score[positive], side) for side in ("left", "right"))
    ordered = (weights[:, positive] * (below[:, lower] + below[:, upper])).sum(axis=1) / 2
    return np.array([ordered, weights[:, positive].sum(axis=1) * below[:, -1]])
