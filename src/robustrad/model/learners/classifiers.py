"""How each classifier is fitted, for every setting that tuning compares. The settings of one classifier share work."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit, logit
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.learners.predictors import Boosted, Forest, Linear, Neighbours, Radial, Scorer, squared_distances
from robustrad.model.learners.trees import UNLIMITED, Sorted, Trees, grow, grow_forest
from robustrad.settings.model import Classifier

L1_SHARES = (0.9, 0.1)
PENALTY_OCTAVES = np.arange(1.5, -3.1, -0.5)
"""The L1 penalties, in doublings of 0.5 / sqrt(cases): the standard error of a useless feature's gradient."""
COSTS = (0.1, 1.0, 10.0, 100.0)
FOREST_SIZES, FOREST_DEPTHS = (100, 50, 30, 20), (5, 10, 20, UNLIMITED)
NEIGHBOURS = (10, 7, 5, 3)
STAGES, _STAGE_DEPTH, _RATE = (25, 50, 100), 3, 0.1


@dataclass(frozen=True)
class Problem:
    x: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    cases: int
    """The rows that are measured, and not added by resampling."""
    tune: bool
    random: np.random.Generator


def fit_classifier(name: Classifier, problem: Problem) -> list[Scorer]:
    """One scorer for each setting, simplest first. Untuned, the one setting is scikit-learn's default."""
    return _FITTERS[name](problem)


def one_against_rest(y: np.ndarray) -> np.ndarray:
    """Targets of 0 and 1: a column for each class, or for the second of two."""
    members = np.arange(y.max() + 1)
    return (y[:, None] == (members if len(members) > 2 else members[1:])).astype(float)


def balanced_weights(y: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1 and the same sum in each class."""
    sizes = np.bincount(y)
    return len(y) / (len(sizes) * sizes[y])


def _logistic(problem: Problem) -> list[Scorer]:
    if problem.tune:
        strengths = 0.5 / np.sqrt(problem.cases) * 2**PENALTY_OCTAVES
        paths = [[(l1, l1 * (1 - share) / share) for l1 in strengths] for share in L1_SHARES]
    else:
        paths = [[(0.0, 1 / problem.weights.sum())]]
    return [
        _linear(fits)
        for penalties in paths
        for fits in zip(
            *(elastic_net_path(problem.x, y, problem.weights, penalties) for y in problem.targets.T), strict=True
        )
    ]


def _linear(fits: tuple[tuple[np.ndarray, float], ...]) -> Linear:
    coefficients, intercepts = zip(*fits, strict=True)
    return Linear(np.column_stack(coefficients), np.array(intercepts))


def _linear_svm(problem: Problem) -> list[Scorer]:
    machines = _support_vectors(problem.x @ problem.x.T, problem)
    return [Linear(problem.x.T @ coefficients, intercepts) for coefficients, intercepts in machines]


def _rbf_svm(problem: Problem) -> list[Scorer]:
    gamma = 1 / (problem.x.shape[1] * (problem.x.var() or 1))
    scorers: list[Scorer] = []
    for coefficients, intercepts in _support_vectors(np.exp(-gamma * squared_distances(problem.x, problem.x)), problem):
        support = coefficients.any(axis=1)
        scorers.append(Radial(problem.x[support], coefficients[support], intercepts, gamma))
    return scorers


def _support_vectors(kernel: np.ndarray, problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each cost, the rows' coefficients and the intercepts."""
    machines = []
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        # A high cost on overlapping classes takes for ever to converge, and tuning rejects it either way.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for cost in COSTS if problem.tune else (1.0,):
            coefficients, intercepts = np.zeros(problem.targets.shape), []
            for column, y in enumerate(problem.targets.T):
                machine = SVC(C=cost, kernel="precomputed", max_iter=200 * len(y)).fit(kernel, y, problem.weights)
                coefficients[machine.support_, column] = machine.dual_coef_[0]
                intercepts.append(machine.intercept_[0])
            machines.append((coefficients, np.array(intercepts)))
    return machines


def _random_forest(problem: Problem) -> list[Scorer]:
    """A smaller or shallower forest is a part of the full one."""
    trees = grow_forest(
        Sorted.of(problem.x), problem.targets, problem.weights, max(FOREST_SIZES), UNLIMITED, problem.random
    )[0]
    grid = product(FOREST_SIZES, FOREST_DEPTHS) if problem.tune else [(max(FOREST_SIZES), UNLIMITED)]
    return [Forest(replace(trees, roots=trees.roots[:size], depth=depth)) for size, depth in grid]


def _gradient_boosting(problem: Problem) -> list[Scorer]:
    x, features = np.ascontiguousarray(problem.x), Sorted.of(problem.x)
    intercepts = logit(np.average(problem.targets, axis=0, weights=problem.weights))
    ensembles = []
    for y, intercept in zip(problem.targets.T, intercepts, strict=True):
        score, stages = np.full(len(y), intercept), []
        for _ in range(max(STAGES)):
            fitted = expit(score)
            curvature = np.maximum(fitted * (1 - fitted), 1e-6)
            # Weighted by the curvature, a leaf's mean is the Newton step of the log loss.
            steps, weights = _RATE * (y - fitted) / curvature, problem.weights * curvature
            stages.append(grow(features, steps[:, None], weights[None], x.shape[1], _STAGE_DEPTH, problem.random)[0])
            score += stages[-1].total(x)[:, 0]
        ensembles.append(Trees.joined(stages))
    return [
        Boosted([replace(trees, roots=trees.roots[:count]) for trees in ensembles], intercepts)
        for count in (STAGES if problem.tune else STAGES[-1:])
    ]


def _knn(problem: Problem) -> list[Scorer]:
    return [Neighbours(problem.x, problem.targets, problem.weights, k) for k in (NEIGHBOURS if problem.tune else (5,))]


_FITTERS: dict[Classifier, Callable[[Problem], list[Scorer]]] = {
    "logistic": _logistic,
    "linear-svm": _linear_svm,
    "rbf-svm": _rbf_svm,
    "random-forest": _random_forest,
    "gradient-boosting": _gradient_boosting,
    "knn": _knn,
}
