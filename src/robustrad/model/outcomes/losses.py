"""What the learners minimise. With its two derivatives, one solver and one boosting loop serve every outcome."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import expit, logit

from robustrad.stats.survival import RiskSets


class Loss(Protocol):
    longest_step: ClassVar[float]
    """How far a score may move at once. Where a loss is only near its quadratic model, more could overshoot."""
    has_intercept: ClassVar[bool]

    @property
    def scale(self) -> float:
        """The spread of the residuals of a useless model, over that for two equal classes. Penalties follow it."""

    @property
    def least_leaf_curvature(self) -> float:
        """Keeps the Newton step of a tree's leaf from being huge."""

    def start(self, weights: np.ndarray) -> float:
        """The best score that is the same for every case."""

    def derivatives(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each case's residual, which is minus the gradient, and its curvature."""

    def total(self, score: np.ndarray, weights: np.ndarray) -> float: ...


@dataclass(frozen=True)
class Logistic:
    member: np.ndarray

    longest_step: ClassVar[float] = 4.0
    has_intercept: ClassVar[bool] = True
    scale = 1.0
    least_leaf_curvature = 1e-6

    def start(self, weights: np.ndarray) -> float:
        return float(logit(np.average(self.member, weights=weights)))

    def derivatives(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted = expit(score)
        return self.member - fitted, fitted * (1 - fitted)

    def total(self, score: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ (np.logaddexp(0, score) - self.member * score))


@dataclass(frozen=True)
class Squared:
    """Half the squared error in units of ``deviation``. Scores are in the values' own units."""

    values: np.ndarray
    deviation: float = 1.0

    longest_step: ClassVar[float] = np.inf
    has_intercept: ClassVar[bool] = True
    least_leaf_curvature = 0.0

    @property
    def scale(self) -> float:
        return 2 / self.deviation

    def start(self, weights: np.ndarray) -> float:
        return float(np.average(self.values, weights=weights))

    def derivatives(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (self.values - score) / self.deviation**2, np.full(len(score), self.deviation**-2)

    def total(self, score: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ ((self.values - score) / self.deviation) ** 2 / 2)


@dataclass(frozen=True)
class Cox:
    """Minus the partial likelihood. All cases must have the same weight."""

    risk_sets: RiskSets

    longest_step: ClassVar[float] = 2.0
    has_intercept: ClassVar[bool] = False

    @property
    def scale(self) -> float:
        return 2 * self.least_leaf_curvature**0.5

    @cached_property
    def least_leaf_curvature(self) -> float:
        """The mean curvature: that of the first events is next to nothing."""
        return max(self.risk_sets.event.sum(), 1) / len(self.risk_sets.event)

    def start(self, weights: np.ndarray) -> float:
        return 0.0

    def derivatives(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is a diagonal bound on the Hessian, so the steps are a little short."""
        expected = self.risk_sets.expected(score)
        return self.risk_sets.event - expected, expected

    def total(self, score: np.ndarray, weights: np.ndarray) -> float:
        return float(-self.risk_sets.log_likelihood(score) * weights.mean())
