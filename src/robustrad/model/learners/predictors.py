"""Fitted classifiers, as plain arrays that any later release can read.

Each scores rows in log odds of a class against the rest: one column for two classes, else one for each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_expit, logit, softmax

from robustrad.model.learners.trees import Trees


@dataclass(frozen=True)
class Linear:
    coefficients: np.ndarray
    intercepts: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coefficients + self.intercepts


@dataclass(frozen=True)
class Radial:
    points: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    gamma: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.at(squared_distances(x, self.points))

    def at(self, distances: np.ndarray) -> np.ndarray:
        return np.exp(-self.gamma * distances) @ self.coefficients + self.intercepts


@dataclass(frozen=True)
class Neighbours:
    points: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    count: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Not by a matrix product, whose rounding could reorder tied neighbours from one machine to the next.
        return self.at(cdist(np.ascontiguousarray(x), np.ascontiguousarray(self.points), "sqeuclidean"))

    def at(self, distances: np.ndarray) -> np.ndarray:
        nearest = np.argsort(distances, kind="stable")[:, : self.count]
        weights = self.weights[nearest, None]
        return _log_odds((weights * self.targets[nearest]).sum(axis=1) / weights.sum(axis=1))


@dataclass(frozen=True)
class Forest:
    trees: Trees

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _log_odds(self.trees.total(x) / len(self.trees.roots))


@dataclass(frozen=True)
class Boosted:
    trees: list[Trees]
    intercepts: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([trees.total(x) for trees in self.trees]) + self.intercepts


Scorer = Linear | Radial | Neighbours | Forest | Boosted


def without_each(scorer: Scorer, inputs: np.ndarray, values: np.ndarray, matrix: np.ndarray | None) -> np.ndarray:
    """One case's scores with each of its features' ``values`` in turn set to 0.

    ``matrix`` says what a unit of each feature adds to the scorer's ``inputs``; without it, they are the features.
    """

    def along(directions: np.ndarray) -> np.ndarray:
        return values[:, None] * (directions if matrix is None else matrix @ directions)

    if isinstance(scorer, Linear):
        return scorer(inputs) - along(scorer.coefficients)
    if isinstance(scorer, Radial | Neighbours):
        offsets, lengths = inputs - scorer.points, 1 if matrix is None else (matrix**2).sum(axis=1)
        return scorer.at((offsets**2).sum(axis=1) - 2 * along(offsets.T) + (values**2 * lengths)[:, None])
    return scorer(inputs - (np.diag(values) if matrix is None else values[:, None] * matrix))


def trimmed(scorer: Scorer, inputs: int) -> tuple[np.ndarray, Scorer]:
    """The inputs that a scorer depends on, and the scorer for those alone."""
    if isinstance(scorer, Linear):
        used = np.flatnonzero(scorer.coefficients.any(axis=1))
        return used, Linear(scorer.coefficients[used], scorer.intercepts)
    if isinstance(scorer, Forest):
        return scorer.trees.features, Forest(scorer.trees.renumbered(scorer.trees.features))
    if isinstance(scorer, Boosted):
        used = np.unique(np.concatenate([trees.features for trees in scorer.trees]))
        return used, Boosted([trees.renumbered(used) for trees in scorer.trees], scorer.intercepts)
    return np.arange(inputs), scorer


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    """Of each class, along the last axis."""
    if scores.shape[-1] == 1:
        return log_expit(np.concatenate([-scores, scores], axis=-1))
    return np.log(softmax(log_expit(scores), axis=-1) + 1e-300)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def _log_odds(votes: np.ndarray) -> np.ndarray:
    """A unanimous vote is no certainty."""
    return logit(0.005 + 0.99 * votes)
