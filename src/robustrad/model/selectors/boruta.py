"""Boruta (Kursa and Rudnicki 2010): the features that a forest prefers to shuffled copies of the features."""

import numpy as np
from scipy.special import bdtr, bdtrc

from robustrad.model.learners.trees import Sorted, grow_forest
from robustrad.model.outcomes.protocol import Outcome
from robustrad.model.validation.resampling import selection_weights

ROUNDS, TREES, DEPTH = 100, 200, 5
_FEWEST_SHADOWS = 5
_SIGNIFICANCE = 0.05


def boruta(x: np.ndarray, outcome: Outcome, random: np.random.Generator) -> np.ndarray:
    """The confirmed columns."""
    features, targets, weights = Sorted.of(x), outcome.targets, selection_weights(outcome)
    hits, verdict = np.zeros(x.shape[1], int), np.zeros(x.shape[1], int)
    for rounds in range(1, ROUNDS + 1):
        standing = np.flatnonzero(verdict >= 0)
        shadows = np.resize(standing, max(len(standing), _FEWEST_SHADOWS))
        # Shuffling a column leaves its sorted values as they are.
        extended = Sorted(
            features.values[np.concatenate([standing, shadows])],
            np.vstack([features.places[standing], random.permuted(features.places[shadows], axis=1)]),
        )
        importance = grow_forest(extended, targets, weights, TREES, DEPTH, random)[1]
        hits[standing] += importance[: len(standing)] > importance[len(standing) :].max()
        open_ = verdict[standing] == 0
        verdict[standing[open_ & _significant(bdtrc(hits[standing] - 1, rounds, 0.5), rounds)]] = 1
        verdict[standing[open_ & _significant(bdtr(hits[standing], rounds, 0.5), rounds)]] = -1
        if verdict.all():
            break
    return np.flatnonzero(verdict > 0)


def _significant(p: np.ndarray, rounds: int) -> np.ndarray:
    """Under Benjamini and Hochberg's correction for the features, and Bonferroni's for the rounds."""
    ordered = np.sort(p)
    passing = ordered[ordered <= _SIGNIFICANCE * np.arange(1, len(p) + 1) / len(p)]
    return p <= min(passing.max(initial=-1), _SIGNIFICANCE / rounds)
