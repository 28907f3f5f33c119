"""Fitted learners, as plain arrays that any later release can read.

Each scores rows in log hazards, in an amount's own units, or in log odds of a class against the rest: one column for
two classes, else one for each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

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
        from scipy.spatial.distance import cdist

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


@dataclass(frozen=True)
class Blend:
    """A model of the features plus one of the clinical columns, which are the last inputs."""

    features: "Predictor"
    weight: float
    clinical: Linear

    def __call__(self, x: np.ndarray) -> np.ndarray:
        count = len(self.clinical.coefficients)
        return self.weight * self.features(x[:, :-count]) + self.clinical(x[:, -count:])


Predictor = Linear | Radial | Neighbours | Forest | Boosted | Blend


def trimmed(predictor: Predictor, inputs: int) -> tuple[np.ndarray, Predictor]:
    """The inputs that a predictor depends on, and the predictor for those alone."""
    if isinstance(predictor, Linear):
        used = np.flatnonzero(predictor.coefficients.any(axis=1))
        return used, Linear(predictor.coefficients[used], predictor.intercepts)
    if isinstance(predictor, Forest):
        return predictor.trees.features, Forest(predictor.trees.renumbered(predictor.trees.features))
    if isinstance(predictor, Boosted):
        used = np.unique(np.concatenate([trees.features for trees in predictor.trees]))
        return used, Boosted([trees.renumbered(used) for trees in predictor.trees], predictor.intercepts)
    return np.arange(inputs), predictor


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def _log_odds(votes: np.ndarray) -> np.ndarray:
    """A unanimous vote is no certainty."""
    return logit(0.005 + 0.99 * votes)
