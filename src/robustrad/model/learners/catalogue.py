"""How each learner is fitted, for every setting that tuning compares. The settings of one learner share work."""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.learners.learner import Learner, Problem
from robustrad.model.learners.predictors import (
    Boosted,
    Forest,
    Linear,
    Neighbours,
    Predictor,
    Radial,
    squared_distances,
)
from robustrad.model.learners.trees import UNLIMITED, Sorted, Trees, grow, grow_forest
from robustrad.model.outcomes.protocol import Outcome, Trial
from robustrad.settings.model import EVERY_KIND, Classifier
from robustrad.wording import either

L1_SHARES = (0.9, 0.1)
PENALTY_OCTAVES = np.arange(1.5, -3.1, -0.5)
"""The L1 penalties, in doublings of the standard error of a useless feature's gradient: 0.5 scale / sqrt(cases)."""
_ALWAYS_FITTED = 7
COSTS = (0.1, 1.0, 10.0, 100.0)
FOREST_SIZES, FOREST_DEPTHS = (100, 50, 30, 20), (5, 10, 20, UNLIMITED)
NEIGHBOURS = (10, 7, 5, 3)
_NEGLIGIBLE = 0.02
STAGES, _STAGE_DEPTH, _RATE = (25, 50, 100), 3, 0.1


def ridge(x: np.ndarray, outcome: Outcome, weights: np.ndarray) -> Linear:
    return _path(x, outcome, weights, [(0.0, outcome.losses[0].scale ** 2 / weights.sum())])[0]


def _elastic_net(problem: Problem) -> list[Predictor]:
    if not problem.tune:
        return [ridge(problem.x, problem.outcome, problem.weights)]
    scale = problem.outcome.losses[0].scale
    strengths = 0.5 * scale / np.sqrt(problem.cases) * 2**PENALTY_OCTAVES
    paths = [[(l1, l1 * scale * (1 - share) / share) for l1 in strengths] for share in L1_SHARES]
    return [fit for penalties in paths for fit in _path(problem.x, problem.outcome, problem.weights, penalties)]


def _path(x: np.ndarray, outcome: Outcome, weights: np.ndarray, penalties: list[tuple[float, float]]) -> list[Linear]:
    """A fit for each penalty.

    A Cox model that has a feature for every other event is overfitted already. Weaker penalties would take nine
    tenths of the time, so that fit stands in for them.
    """
    most = outcome.truth[:, 1].sum() / 2 if outcome.kind == "survival" else np.inf
    path = []
    for fits in zip(*(elastic_net_path(x, loss, weights, penalties) for loss in outcome.losses), strict=True):
        path.append(_linear(fits))
        if len(path) >= _ALWAYS_FITTED and np.count_nonzero(path[-1].coefficients) > most:
            break
    return path + path[-1:] * (len(penalties) - len(path))


def _averaged(path: list, trial: Trial) -> tuple[Predictor, np.ndarray]:
    """The mean of the elastic-net path, weighted by each fit's likelihood on unseen cases and by a prior.

    Picking one penalty is mostly luck in a small cohort. There the prior, one doubling wide around the standard
    error, decides; in a large cohort the cases do. The likelihood counts by half, as inner folds share their cases.
    """
    evidence = trial.outcome.log_likelihood(trial.scores) / 2 - np.tile(PENALTY_OCTAVES**2 / 2, len(L1_SHARES))
    weights = np.exp(evidence - evidence.max())
    weights[weights < _NEGLIGIBLE] = 0
    weights /= weights.sum()
    coefficients = np.tensordot(weights, [fit.coefficients for fit in path], 1)
    intercepts = np.tensordot(weights, [fit.intercepts for fit in path], 1)
    return Linear(coefficients, intercepts), np.tensordot(weights, trial.scores, 1)


def _linear(fits: tuple[tuple[np.ndarray, float], ...]) -> Linear:
    coefficients, intercepts = zip(*fits, strict=True)
    return Linear(np.column_stack(coefficients), np.array(intercepts))


def _linear_svm(problem: Problem) -> list[Predictor]:
    machines = _support_vectors(problem.x @ problem.x.T, problem)
    return [Linear(problem.x.T @ coefficients, intercepts) for coefficients, intercepts in machines]


def _rbf_svm(problem: Problem) -> list[Predictor]:
    gamma = 1 / (problem.x.shape[1] * (problem.x.var() or 1))
    predictors: list[Predictor] = []
    for coefficients, intercepts in _support_vectors(np.exp(-gamma * squared_distances(problem.x, problem.x)), problem):
        support = coefficients.any(axis=1)
        predictors.append(Radial(problem.x[support], coefficients[support], intercepts, gamma))
    return predictors


def _support_vectors(kernel: np.ndarray, problem: Problem) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each cost, the rows' coefficients and the intercepts."""
    machines = []
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        # A high cost on overlapping classes takes for ever to converge, and tuning rejects it either way.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for cost in COSTS if problem.tune else (1.0,):
            coefficients, intercepts = np.zeros(problem.outcome.targets.shape), []
            for column, y in enumerate(problem.outcome.targets.T):
                machine = SVC(C=cost, kernel="precomputed", max_iter=200 * len(y)).fit(kernel, y, problem.weights)
                coefficients[machine.support_, column] = machine.dual_coef_[0]
                intercepts.append(machine.intercept_[0])
            machines.append((coefficients, np.array(intercepts)))
    return machines


def _random_forest(problem: Problem) -> list[Predictor]:
    """A smaller or shallower forest is a part of the full one.

    For classes the trees vote. Otherwise they fit the residuals of a constant, which for an amount is the usual
    regression forest, and for survival a forest of martingale residuals.
    """
    outcome, loss = problem.outcome, problem.outcome.losses[0]
    start = loss.start(problem.weights)
    residual, curvature = loss.derivatives(np.full(len(problem.x), start))
    targets = outcome.targets if outcome.kind == "classes" else residual[:, None] / (curvature.mean() or 1)
    trees = grow_forest(Sorted.of(problem.x), targets, problem.weights, max(FOREST_SIZES), UNLIMITED, problem.random)[0]
    grid = product(FOREST_SIZES, FOREST_DEPTHS) if problem.tune else [(max(FOREST_SIZES), UNLIMITED)]
    forests = [replace(trees, roots=trees.roots[:size], depth=depth) for size, depth in grid]
    if outcome.kind == "classes":
        return [Forest(forest) for forest in forests]
    means = {size: trees.value / size for size in FOREST_SIZES}
    return [Boosted([replace(forest, value=means[len(forest.roots)])], np.array([start])) for forest in forests]


def _gradient_boosting(problem: Problem) -> list[Predictor]:
    x, features, losses = np.ascontiguousarray(problem.x), Sorted.of(problem.x), problem.outcome.losses
    intercepts = np.array([loss.start(problem.weights) for loss in losses])
    ensembles = []
    for loss, intercept in zip(losses, intercepts, strict=True):
        score, stages = np.full(len(x), intercept), []
        for _ in range(max(STAGES)):
            residual, curvature = loss.derivatives(score)
            curvature = np.maximum(curvature, loss.least_leaf_curvature)
            # Weighted by the curvature, a leaf's mean is the Newton step of the loss.
            steps, weights = _RATE * residual / curvature, problem.weights * curvature
            stages.append(grow(features, steps[:, None], weights[None], x.shape[1], _STAGE_DEPTH, problem.random)[0])
            score += stages[-1].total(x)[:, 0]
        ensembles.append(Trees.joined(stages))
    return [
        Boosted([replace(trees, roots=trees.roots[:count]) for trees in ensembles], intercepts)
        for count in (STAGES if problem.tune else STAGES[-1:])
    ]


def _knn(problem: Problem) -> list[Predictor]:
    targets = problem.outcome.targets
    return [Neighbours(problem.x, targets, problem.weights, k) for k in (NEIGHBOURS if problem.tune else (5,))]


def _penalised(regression: str, untuned: str, kind: str) -> Learner:
    tuned = (
        f"elastic-net {regression} (the mean over {len(PENALTY_OCTAVES)} penalties and L1 ratios of "
        f"{either(L1_SHARES, 'and')}, weighted by a prior and the inner folds' likelihood)"
    )
    return Learner(_elastic_net, tuned, f"ridge {regression} ({untuned})", _averaged, False, outcomes=frozenset({kind}))


LEARNERS: dict[Classifier, Learner] = {
    "logistic": _penalised("logistic regression", "C = 1", "classes"),
    "cox": _penalised("Cox regression with Efron's ties", "one weak penalty", "survival"),
    "linear": _penalised("linear regression", "one weak penalty", "continuous"),
    "linear-svm": Learner(_linear_svm, f"a linear SVM (C = {either(COSTS)})", "a linear SVM (C = 1)", pairs_rows=True),
    "rbf-svm": Learner(_rbf_svm, f"an RBF SVM (C = {either(COSTS)})", "an RBF SVM (C = 1)", pairs_rows=True),
    "random-forest": Learner(
        _random_forest,
        f"a random forest ({either(sorted(FOREST_SIZES))} trees; depth {either([*FOREST_DEPTHS[:-1], 'unlimited'])})",
        f"a random forest ({max(FOREST_SIZES)} trees)",
        outcomes=EVERY_KIND,
    ),
    "gradient-boosting": Learner(
        _gradient_boosting,
        f"gradient boosting ({either(STAGES)} trees of depth {_STAGE_DEPTH})",
        f"gradient boosting ({STAGES[-1]} trees of depth {_STAGE_DEPTH})",
        outcomes=EVERY_KIND,
    ),
    "knn": Learner(
        _knn,
        f"k nearest neighbours (k = {either(sorted(NEIGHBOURS))})",
        "k nearest neighbours (k = 5)",
        pairs_rows=True,
    ),
}
