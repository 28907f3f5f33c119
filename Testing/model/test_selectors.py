from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.utils.estimator_checks import check_estimator

from robustrad import FeatureSelector, InputError
from robustrad.model.selectors import catalogue, ranking, selection
from robustrad.model.selectors.catalogue import SELECTORS
from robustrad.model.selectors.projection import Projection
from robustrad.model.validation.resampling import Training
from robustrad.settings.model import Selector
from support.feature_tables import classes_of


def sample(rows=60, columns=12, classes=2, shift=1.5):
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    x = random.normal(size=(rows, columns))
    x[:, :2] += shift * y[:, None]
    return x, y


def selections(x, y):
    return selection.Selections(
        selection.Selected(Training.of(x, classes_of(y), np.arange(len(y))), Projection(np.arange(x.shape[1]))), (0,)
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_p_values_are_scipys(classes):
    x, y = sample(classes=classes)
    x = x.round(1)
    groups = [x[y == member] for member in range(classes)]
    by_rank = stats.kruskal(*groups) if classes > 2 else stats.mannwhitneyu(*groups, use_continuity=False)
    assert ranking.anova(x, y) == pytest.approx(stats.f_oneway(*groups).pvalue)
    assert classes_of(y).p_values(x) == pytest.approx(by_rank.pvalue)


def test_fisher_scores_match_worked_values():
    x = np.array([[1.0, 5], [3, 5], [6, 5], [10, 5], [0, 5], [2, 5]])
    # Means 2 and 8 with variances 2 and 8; then a third class with mean 1 and variance 2, about a grand mean of 11/3.
    assert ranking.fisher(x[:4], np.array([0, 0, 1, 1])) == pytest.approx([36 / 10, 0])
    assert ranking.fisher(x, np.array([0, 0, 1, 1, 2, 2])) == pytest.approx([(25 + 169 + 64) / 9 / 12, 0])


def test_mutual_information_is_scikit_learns_on_ten_bins():
    x, y = sample(classes=3)
    expected = [normalized_mutual_info_score(y, np.digitize(own, np.histogram_bin_edges(own, 10)[1:-1])) for own in x.T]
    assert ranking.mutual_information(x, y) == pytest.approx(expected)


def graph(x, relevance):
    spread = x.std(axis=0, ddof=1)
    parts = np.array([[[a * b for a in relevance] for b in relevance], [[max(a, b) for a in spread] for b in spread]])
    return sum((part - part.min()) / (part.max() - part.min()) for part in parts) / 2


def test_ec_fs_is_the_leading_eigenvector():
    x, y = sample()
    _, vectors = np.linalg.eigh(graph(x, (ranking.fisher(x, y) + ranking.mutual_information(x, y)) / 2))
    assert ranking.ec_fs(x, y) == pytest.approx(np.abs(vectors[:, -1]))


def test_inf_fs_is_the_sum_over_paths_of_every_length():
    x, y = sample()
    edges = graph(x, ranking.fisher(x, y))
    edges *= 0.99 / np.linalg.eigvalsh(edges)[-1]
    paths, total = np.ones(len(edges)), 0
    for _ in range(3000):
        paths = edges @ paths
        total += paths
    assert ranking.inf_fs(x, y) == pytest.approx(total)


@pytest.mark.parametrize("sizes", [(30, 30), (30, 8, 5)])
def test_relieff_follows_its_definition_row_by_row(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(0).normal(size=(len(y), 4)) + y[:, None] * [1, 0, 0, 0]
    unit, expected = (x - x.min(axis=0)) / np.ptp(x, axis=0), 0
    for row, own in enumerate(y):
        for member, size in enumerate(sizes):
            gaps = sorted(
                (abs(unit[row] - unit[other]) for other in np.flatnonzero(y == member) if other != row), key=sum
            )
            expected += (-1 if member == own else size / (len(y) - sizes[own])) * np.mean(gaps[:20], axis=0) / len(y)
    assert ranking.relieff(x, y) == pytest.approx(expected)


def test_redundancy_follows_its_definition_pair_by_pair():
    random = np.random.default_rng(0)
    x = random.normal(size=(50, 4)).repeat(5, axis=1) + random.normal(0, 0.3, (50, 20))
    left = pd.DataFrame(x).corr("spearman").abs() - np.eye(20)
    while left.max(axis=None) > 0.88:
        dropped = left[list(left.stack().idxmax())].sum().idxmax()
        left = left.drop(index=dropped, columns=dropped)
    assert 4 < len(left) < 20
    assert ranking.non_redundant(x, 0.88).tolist() == left.index.tolist()


@pytest.mark.parametrize("columns", [12, 90])
def test_pca_is_scikit_learns(columns):
    x, y = sample(columns=columns)
    assert np.abs(FeatureSelector("pca").fit_transform(x, y)) == pytest.approx(np.abs(PCA(0.95).fit_transform(x)))


def test_sspca_is_pca_of_the_significant_features():
    x, y = sample()
    significant = x[:, stats.mannwhitneyu(x[y == 0], x[y == 1]).pvalue < 0.05]
    assert np.abs(FeatureSelector("sspca").fit_transform(x, y)) == pytest.approx(
        np.abs(PCA(0.95).fit_transform(significant))
    )


def test_the_elastic_net_keeps_scikit_learns_features():
    x, y = sample(columns=20)
    expected = ElasticNet(0.01, l1_ratio=0.9, tol=1e-9).fit(x, y).coef_ != 0
    assert not expected.all()
    assert FeatureSelector("elastic-net").fit(x, y).get_support().tolist() == expected.tolist()


def test_the_lasso_keeps_a_set_on_scikit_learns_path():
    x, y = sample(columns=30)
    chosen = FeatureSelector("lasso").fit(x, y).get_support()
    path = [
        LogisticRegression(C=cost, l1_ratio=1, solver="liblinear", intercept_scaling=100, tol=1e-6, random_state=0)
        .fit(x, y)
        .coef_[0]
        != 0
        for cost in np.geomspace(0.01, 100, 20)[3:11]
    ]
    assert chosen[:2].all()
    assert any(np.array_equal(chosen, support) for support in path)


@pytest.mark.parametrize("method", [name for name in get_args(Selector) if name not in ("none", "pca")])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_selector_finds_planted_features(method, classes):
    x, y = sample(classes=classes, shift=1.5 if method == "mrmr" else 2)  # More would make the two alike.
    support = FeatureSelector(method, count=2).fit((x - x.mean(axis=0)) / x.std(axis=0), y).get_support()
    assert support[:2].all()
    assert method in ("lasso", "elastic-net") or support.sum() <= 4


def test_boruta_finds_an_interaction_that_no_single_feature_shows():
    x = np.random.default_rng(0).normal(size=(300, 6))
    assert FeatureSelector("boruta").fit(x, x[:, 0] * x[:, 1] > 0).get_support(indices=True).tolist() == [0, 1]


def test_a_selector_that_finds_nothing_keeps_the_most_different_feature_and_says_so():
    x = np.tile(np.random.default_rng(0).normal(size=(20, 5)), (2, 1))
    y = np.repeat([0, 1], 20)
    x[:, 3] += 0.2 * y
    for method in ("mann-whitney", "lasso+boruta"):
        selected = selections(x, y).after(SELECTORS[method].chain(None))
        assert (selected.projection.columns.tolist(), selected.fell_back) == ([3], True)


def test_chains_that_share_a_step_run_it_once(monkeypatch):
    calls = []
    monkeypatch.setattr(catalogue, "boruta", lambda *_: calls.append("boruta") or np.array([0, 1]))
    monkeypatch.setitem(SELECTORS, "fisher", catalogue._ranker("", "", lambda x, _: calls.append("fisher") or x[0]))
    shared = selections(*sample())
    for method, count in [("boruta", None), ("lasso+boruta", None), ("fisher", 1), ("fisher", 5)]:
        shared.after(SELECTORS[method].chain(count))
    assert calls == ["boruta", "fisher"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_selector_is_a_scikit_learn_estimator():
    check_estimator(FeatureSelector("fisher", count=2))
    x, y = sample()
    named = (
        FeatureSelector("anova")
        .set_output(transform="pandas")
        .fit_transform(pd.DataFrame(x[:, :3], columns=list("abc")), y)
    )
    assert list(named) == ["a", "b"]
    with pytest.raises(InputError, match="Did you mean 'lasso'"):
        FeatureSelector("laso").fit(x, y)
