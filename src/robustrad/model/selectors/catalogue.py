"""Every selector: its steps, its limits and its description."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.outcomes.losses import Squared
from robustrad.model.outcomes.protocol import Outcome
from robustrad.model.selectors import ranking
from robustrad.model.selectors.boruta import boruta
from robustrad.model.selectors.mrmr import first_distinct, mrmr
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import Chain, Random, Step
from robustrad.model.validation.resampling import Training, selection_weights
from robustrad.settings import model as settings
from robustrad.settings.model import EVERY_KIND
from robustrad.stats.components import spectrum
from robustrad.stats.folds import inner_folds

_SIGNIFICANCE = 0.05
_LASSO_COSTS, _LASSO_FOLDS, _LASSO_PATIENCE = np.geomspace(0.01, 100, 20), 5, 3
_NET_L1, _NET_L2, _NET_MOST = 0.009, 0.001, 50
_PCA_VARIANCE = 0.95


@dataclass(frozen=True)
class Selector:
    description: str
    steps: Chain
    ranks: bool = False
    """Whether it orders the features, so that a count says how many are kept."""
    pairs: str = ""
    """What it compares all pairs of: "training rows" or "features"."""
    outcomes: frozenset[str] = frozenset({"classes"})

    def chain(self, count: int | None, most: int | None = None) -> Chain:
        """The steps that keep ``count`` features. With ``most``, no more than that are left, and no two are alike."""
        if not (self.ranks or most):
            return self.steps
        count = min(filter(None, [count, most]))
        if not (self.ranks and self.steps):  # Nothing has put the features in order.
            return (*self.steps, Step("mrmr", "Chosen by mRMR", mrmr, count))
        if most:
            return (*self.steps, Step("distinct", "Best ranked and not alike", first_distinct, count))
        return (*self.steps, Step("best", "Best ranked", _first, count))


def _test(description: str, key: str, p_values: Callable[[Outcome, np.ndarray], np.ndarray]) -> Selector:
    def significant(training: Training, _: Any, __: Random) -> np.ndarray:
        measured = training.without_added()  # Added rows are no new evidence.
        return np.flatnonzero(p_values(measured.outcome, measured.x) < _SIGNIFICANCE)

    return Selector(f"{description} (p < {_SIGNIFICANCE})", (Step("test", "Significant", significant, key),))


def _ranker(description: str, key: str, scores: Callable, pairs: str = "") -> Selector:
    def order(training: Training, _: Any, __: Random) -> np.ndarray:
        return np.argsort(-scores(training.x, training.outcome.strata), kind="stable")

    return Selector(description, (Step("ranking", "", order, key),), True, pairs)


def _first(training: Training, count: int, _: Random) -> np.ndarray:
    return np.arange(min(count, training.x.shape[1]))


def _non_redundant(training: Training, limit: float, _: Random) -> np.ndarray:
    return ranking.non_redundant(training.x, limit)


def _boruta(training: Training, _: Any, random: Random) -> np.ndarray:
    return boruta(training.x, training.outcome, random())


def _lasso(training: Training, _: Any, random: Random) -> np.ndarray:
    """The penalty has the least loss on held-out patients, whose copies and interpolations leave training too."""
    x, outcome, measured = training.x, training.outcome, training.without_added()
    penalties = [(outcome.losses[0].scale / (cost * len(x)), 0.0) for cost in _LASSO_COSTS]
    weights, patients = selection_weights(outcome), measured.parents[:, 0]
    folds = [
        (np.flatnonzero(~np.isin(training.parents, patients[test]).any(axis=1)), np.flatnonzero(test))
        for test in inner_folds(measured.outcome.strata, patients, _LASSO_FOLDS, random())
    ]
    test_weights = selection_weights(measured.outcome)
    chosen = np.zeros(x.shape[1], bool)
    for column, loss in enumerate(outcome.losses):
        losses: list[float] = []
        paths = [
            elastic_net_path(x[train], outcome.take(train).losses[column], weights[train], penalties)
            for train, _ in folds
        ]
        for fits in zip(*paths, strict=True):
            losses.append(0.0)
            for (_, test), (coefficients, intercept) in zip(folds, fits, strict=True):
                score = x[test] @ coefficients + intercept
                losses[-1] += outcome.take(test).losses[column].total(score, test_weights[test])
            # Weaker penalties only overfit further, and are by far the slowest to fit.
            if len(losses) - np.argmin(losses) > _LASSO_PATIENCE and any(fit[0].any() for fit in fits):
                break
        *_, (coefficients, _) = elastic_net_path(x, loss, weights, penalties[: np.argmin(losses or [0]) + 1])
        chosen |= coefficients != 0
    return np.flatnonzero(chosen)


def _elastic_net(training: Training, _: Any, __: Random) -> np.ndarray:
    """The largest coefficients of a linear regression on each of the outcome's targets."""
    penalties = [(_NET_L1 * warm_start, _NET_L2) for warm_start in (9, 3, 1)]
    size, weights = np.zeros(training.x.shape[1]), np.ones(len(training.x))
    for target in training.outcome.targets.T:
        *_, (coefficients, _) = elastic_net_path(training.x, Squared(target), weights, penalties, tolerance=1e-4)
        size = np.maximum(size, np.abs(coefficients))
    return np.sort(np.argsort(-size, kind="stable")[: min(_NET_MOST, np.count_nonzero(size))])


def _components(training: Training, most: int | None, _: Random) -> Projection:
    """The first principal components: ``most`` of them, or else enough for 95% of the variance."""
    mean = training.x.mean(axis=0)
    centred = training.x - mean
    variances, vectors, wide = spectrum(centred)
    count = most or int(np.searchsorted(np.cumsum(variances), _PCA_VARIANCE * variances.sum())) + 1
    count = min(count, int(np.sum(variances > 1e-10 * variances[0])))
    axes = centred.T @ vectors[:, :count] / np.sqrt(variances[:count]) if wide else vectors[:, :count]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
    return Projection(np.arange(len(mean)), axes, -mean @ axes)


def _standardised(training: Training, _: Any, __: Random) -> Projection:
    x = training.x
    return Projection(np.arange(x.shape[1]), np.diag(1 / x.std(axis=0)), -x.mean(axis=0) / x.std(axis=0))


REDUNDANCY = Step("redundancy", "Not redundant", _non_redundant, screens=True)
_MANN_WHITNEY = _test("the Mann-Whitney test", "mann-whitney", lambda outcome, x: outcome.p_values(x))
_UNIVARIATE = _test("a test of each feature alone", "univariate", lambda outcome, x: outcome.p_values(x))
_LASSO, _BORUTA = Step("lasso", "Chosen by the LASSO", _lasso), Step("boruta", "Confirmed by Boruta", _boruta)
_PCA = Step("pca", "Principal components", _components)

SELECTORS: dict[settings.Selector, Selector] = {
    "none": Selector("no selector", (), outcomes=EVERY_KIND),
    "mann-whitney": _MANN_WHITNEY,
    "anova": _test("one-way ANOVA", "anova", lambda outcome, x: ranking.anova(x, outcome.strata)),
    "univariate": replace(_UNIVARIATE, outcomes=EVERY_KIND),
    "lasso": Selector("the LASSO (penalty by cross-validated loss)", (_LASSO,), outcomes=EVERY_KIND),
    "elastic-net": Selector(
        f"a linear elastic net (α = 0.01, L1 ratio 0.9, at most {_NET_MOST} features)",
        (Step("elastic-net", "Chosen by the elastic net", _elastic_net),),
        outcomes=EVERY_KIND,
    ),
    "boruta": Selector("Boruta", (_BORUTA,), outcomes=EVERY_KIND),
    "lasso+boruta": Selector(
        "the intersection of the LASSO and Boruta",
        (Step("lasso+boruta", "Chosen by the LASSO and Boruta", (_LASSO, _BORUTA)),),
        outcomes=EVERY_KIND,
    ),
    "pca": Selector(f"PCA ({_PCA_VARIANCE:.0%} of the variance)", (_PCA,), outcomes=EVERY_KIND),
    "sslasso": Selector("the Mann-Whitney test followed by the LASSO", (*_MANN_WHITNEY.steps, _LASSO)),
    "sspca": Selector("the Mann-Whitney test followed by PCA", (*_MANN_WHITNEY.steps, _PCA)),
    "inf-fs": _ranker("Inf-FS", "inf-fs", ranking.inf_fs, "features"),
    "ec-fs": _ranker("EC-FS", "ec-fs", ranking.ec_fs, "features"),
    "relieff": _ranker("ReliefF", "relieff", ranking.relieff, "training rows"),
    "fisher": _ranker("the Fisher score", "fisher", ranking.fisher),
    "mutual-information": _ranker("mutual information", "mutual-information", ranking.mutual_information),
    "mrmr": Selector("minimum redundancy and maximum relevance (mRMR)", (), ranks=True, outcomes=EVERY_KIND),
}


def screening(redundancy: float | None, test: settings.Selector = "none") -> Chain:
    """The steps that thin out the features before any selector."""
    tests = [Step("screen", "Pass the screening test", step.learn, test, True) for step in SELECTORS[test].steps]
    return (*[REDUNDANCY._replace(argument=redundancy)] * bool(redundancy), *tests)


def among_components(count: int | None, chain: Chain) -> Chain:
    """The chain, choosing among ``count`` principal components in place of the features."""
    first, last = _PCA._replace(key="components", argument=count), Step("standardise", "", _standardised)
    return (first, *chain, last) if count else chain
