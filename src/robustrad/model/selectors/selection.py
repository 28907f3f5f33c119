"""The selectors, as chains of steps. Chains that begin alike share those steps' results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.selectors import ranking
from robustrad.model.selectors.boruta import boruta
from robustrad.model.selectors.projection import Projection
from robustrad.model.validation.resampling import Training, balanced_weights
from robustrad.randomness import generator
from robustrad.settings.model import Selector
from robustrad.stats.components import spectrum
from robustrad.stats.folds import inner_folds

SeedKey = tuple[Any, ...]
Step = tuple[str, Any]
Chain = tuple[Step, ...]

RANKERS = {
    "inf-fs": ranking.inf_fs,
    "ec-fs": ranking.ec_fs,
    "relieff": ranking.relieff,
    "fisher": ranking.fisher,
    "mutual-information": ranking.mutual_information,
}
_TESTS = {"anova": ranking.anova, "mann-whitney": ranking.mann_whitney}
_SIGNIFICANCE = 0.05
_LASSO_COSTS, _LASSO_FOLDS, _LASSO_PATIENCE = np.geomspace(0.01, 100, 20), 5, 3
_NET_L1, _NET_L2, _NET_MOST = 0.009, 0.001, 50
_PCA_VARIANCE = 0.95


def chain_of(selector: Selector, count: int | None) -> Chain:
    if selector in RANKERS:
        return ("ranking", selector), ("best", count)
    if selector in _TESTS:
        return (("test", selector),)
    if selector in ("sslasso", "sspca"):
        return ("test", "mann-whitney"), (selector.removeprefix("ss"), None)
    return () if selector == "none" else ((selector, None),)


@dataclass(frozen=True)
class Selected:
    """Where a chain has led."""

    training: Training
    projection: Projection
    widths: tuple[tuple[str, int], ...] = ()
    """The columns left after each step."""
    empty: tuple[str, ...] = ()
    """The steps that chose nothing, and fell back on something."""


class Selections:
    """Runs chains on one training set."""

    def __init__(self, start: Selected, seed_key: SeedKey) -> None:
        self._seed_key = seed_key
        self._after: dict[Chain, Selected] = {(): start}
        self._learnt: dict[Chain, tuple[Projection, bool]] = {}

    def after(self, chain: Chain) -> Selected:
        if chain not in self._after:
            before, (name, _) = self.after(chain[:-1]), chain[-1]
            step, empty = self.learn(chain)
            training = replace(before.training, x=step(before.training.x))
            self._after[chain] = Selected(
                training,
                before.projection.then(step),
                (*before.widths, (name, training.x.shape[1])),
                (*before.empty, name) if empty else before.empty,
            )
        return self._after[chain]

    def learn(self, chain: Chain) -> tuple[Projection, bool]:
        """The chain's last step, and whether it found nothing."""
        if chain not in self._learnt:
            (name, argument), training = chain[-1], self.after(chain[:-1]).training
            if name == "lasso+boruta":
                self._learnt[chain] = self._agreed(chain[:-1])
            elif name in ("pca", "components"):
                self._learnt[chain] = _components(training.x, argument), False
            elif name == "standardise":
                self._learnt[chain] = _standardised(training.x), False
            else:
                columns = _STEPS[name](training, argument, partial(generator, *self._seed_key, repr(chain)))
                self._learnt[chain] = (
                    Projection(columns if len(columns) else _most_different(training)),
                    not len(columns),
                )
        return self._learnt[chain]

    def _agreed(self, chain: Chain) -> tuple[Projection, bool]:
        """What both the LASSO and Boruta choose, else the LASSO's choice."""
        lasso, lasso_empty = self.learn((*chain, ("lasso", None)))
        if lasso_empty:
            return lasso, True
        forest, forest_empty = self.learn((*chain, ("boruta", None)))
        both = np.intersect1d(lasso.columns, forest.columns)
        return (lasso, True) if forest_empty or not len(both) else (Projection(both), False)


Random = Callable[[], np.random.Generator]


def _p_values(training: Training, test: str) -> np.ndarray:
    """Added rows are no new evidence, so a test does not see them."""
    measured = training.without_added()
    return _TESTS[test](measured.x, measured.outcome.strata)


def _significant(training: Training, test: str, _: Random) -> np.ndarray:
    return np.flatnonzero(_p_values(training, test) < _SIGNIFICANCE)


def _most_different(training: Training) -> np.ndarray:
    return np.array([_p_values(training, "mann-whitney").argmin()])


def _lasso(training: Training, _: Any, random: Random) -> np.ndarray:
    """The penalty has the best log loss on held-out patients, whose copies and interpolations leave training too."""
    x, y, measured = training.x, training.outcome.strata, training.without_added()
    penalties = [(1 / (cost * len(y)), 0.0) for cost in _LASSO_COSTS]
    weights, patients = balanced_weights(y), measured.parents[:, 0]
    folds = [
        (~np.isin(training.parents, patients[test]).any(axis=1), np.flatnonzero(test))
        for test in inner_folds(measured.outcome.strata, patients, _LASSO_FOLDS, random())
    ]
    test_weights = balanced_weights(measured.outcome.strata)
    chosen = np.zeros(x.shape[1], bool)
    for target in training.outcome.targets.T:
        losses: list[float] = []
        paths = [elastic_net_path(x[train], target[train], weights[train], penalties) for train, _ in folds]
        for fits in zip(*paths, strict=True):
            losses.append(0.0)
            for (_, test), (coefficients, intercept) in zip(folds, fits, strict=True):
                score = x[test] @ coefficients + intercept
                losses[-1] += test_weights[test] @ (np.logaddexp(0, score) - target[test] * score)
            # Weaker penalties only overfit further, and are by far the slowest to fit.
            if len(losses) - np.argmin(losses) > _LASSO_PATIENCE and any(fit[0].any() for fit in fits):
                break
        *_, (coefficients, _) = elastic_net_path(x, target, weights, penalties[: np.argmin(losses or [0]) + 1])
        chosen |= coefficients != 0
    return np.flatnonzero(chosen)


def _elastic_net(training: Training, _: Any, __: Random) -> np.ndarray:
    """The largest coefficients of a linear regression on each class."""
    penalties = [(_NET_L1 * warm_start, _NET_L2) for warm_start in (9, 3, 1)]
    size = np.zeros(training.x.shape[1])
    for target in training.outcome.targets.T:
        *_, (coefficients, _) = elastic_net_path(training.x, target, np.ones(len(target)), penalties, logistic=False)
        size = np.maximum(size, np.abs(coefficients))
    return np.sort(np.argsort(-size, kind="stable")[: min(_NET_MOST, np.count_nonzero(size))])


def _components(x: np.ndarray, most: int | None) -> Projection:
    """The first principal components: ``most`` of them, or else enough for 95% of the variance."""
    mean = x.mean(axis=0)
    centred = x - mean
    variances, vectors, wide = spectrum(centred)
    count = most or int(np.searchsorted(np.cumsum(variances), _PCA_VARIANCE * variances.sum())) + 1
    count = min(count, int(np.sum(variances > 1e-10 * variances[0])))
    axes = centred.T @ vectors[:, :count] / np.sqrt(variances[:count]) if wide else vectors[:, :count]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
    return Projection(np.arange(x.shape[1]), axes, -mean @ axes)


def _standardised(x: np.ndarray) -> Projection:
    return Projection(np.arange(x.shape[1]), np.diag(1 / x.std(axis=0)), -x.mean(axis=0) / x.std(axis=0))


_STEPS: dict[str, Callable[[Training, Any, Random], np.ndarray]] = {
    "redundancy": lambda training, limit, _: ranking.non_redundant(training.x, limit),
    "screen": _significant,
    "test": _significant,
    "lasso": _lasso,
    "elastic-net": _elastic_net,
    "boruta": lambda training, _, random: boruta(training.x, training.outcome, random()),
    "ranking": lambda training, name, _: np.argsort(-RANKERS[name](training.x, training.outcome.strata), kind="stable"),
    "best": lambda training, count, _: np.arange(min(count, training.x.shape[1])),
}
SCREENING = ("redundancy", "screen")
