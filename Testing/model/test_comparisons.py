"""The papers' comparisons, against separate runs of one pipeline and against SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as reference

import robustrad
from robustrad.model.evaluation.angles import _scores, _trend
from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.blocks import Caution
from support.feature_tables import QUICK, feature_table, rotated

PLAIN = QUICK | {"tune": False, "harmonization": ["none"], "robustness_filters": [], "positive": "malignant"}


def train(table, **settings):
    return robustrad.train(table.drop(columns="site"), **PLAIN | settings)


def test_the_maximum_and_mean_over_pipelines_are_those_of_separate_runs():
    table, selectors, counts = feature_table(30, signal=1), ["fisher", "mutual-information"], [2, 6]
    results = train(table, selectors=selectors, feature_counts=counts, classifiers=["knn"])
    alone = pd.DataFrame(
        {
            "selector": selector,
            "count": count,
            "auc": found["auc"]["value"],
            "accuracy": found["accuracy"]["value"],
        }
        for selector in selectors
        for count in counts
        for found in [train(table, selectors=[selector], feature_counts=[count], classifiers=["knn"]).metrics]
    )
    assert alone["auc"].nunique() > 2
    assert results.tables["model_pipelines"]["auc"].tolist() == pytest.approx(alone["auc"].tolist())
    best = results.tables["model_best_pipelines"].set_index("summary")
    assert dict(best.loc["best pair", list(alone)]) == pytest.approx(dict(alone.loc[alone["auc"].idxmax()]))
    means = alone.groupby("count")[["auc", "accuracy"]].mean()
    assert dict(best.loc["mean over pairs", list(means)]) == pytest.approx(dict(means.loc[means["auc"].idxmax()]))
    (section,) = (section for section in results.sections if "(exploratory)" in section.title)
    assert isinstance(section.blocks[0], Caution)


def test_each_redundancy_limit_has_the_results_of_a_run_with_that_limit_alone():
    table = feature_table(40, signal=1).query("outcome == 'benign' or index < 24")
    methods = {"resamplers": ["none", "ros", "smote"], "folds": 4}
    both = train(table, redundancy=[0.95, 0.3], **methods).tables
    alone = train(table, redundancy=[0.3], paired_test="kruskal-wallis", **methods).tables
    strict, loose = (both["model_resampling_by_limit"].query(f"redundancy == {limit}") for limit in (0.3, 0.95))
    pd.testing.assert_frame_equal(strict.drop(columns="redundancy").reset_index(drop=True), alone["model_resampling"])
    assert strict["non_redundant"].max() < loose["non_redundant"].min()

    ours, papers = both["model_resampling_tests_by_limit"].query("redundancy == 0.3"), alone["model_resampling_tests"]
    assert "Kruskal-Wallis" in set(papers["test"]) - set(ours["test"])
    assert ours["p_kruskal_wallis"].tolist() == papers["p_overall"].tolist()
    assert ours["p_mann_whitney_holm"].tolist() == papers["p_holm"].tolist()


def test_each_metrics_trend_is_spearmans_over_angles_and_repeats():
    random, angles = np.random.default_rng(0), np.array([0.0, 20, 40, 60])
    case, repeat = np.tile(np.arange(45), 2), np.repeat([0, 1], 45)
    truth = case % 3
    called = [np.where(random.random(90) < angle / 100, random.integers(3, size=90), truth) for angle in angles]
    levels = [Predictions(case, repeat, truth, np.eye(3)[each], each, 0 * case) for each in called]
    scores = _scores(levels, repeat, np.ones((1, 45)))

    def specificity(true, found):
        return np.mean([reference.recall_score(true != c, found != c) for c in range(3)])

    for name, metric in {
        "accuracy": reference.accuracy_score,
        "f1": lambda true, found: reference.f1_score(true, found, average="macro"),
        "sensitivity": reference.balanced_accuracy_score,
        "specificity": specificity,
    }.items():
        values = [metric(truth[repeat == one], each[repeat == one]) for each in called for one in (0, 1)]
        expected, found = stats.spearmanr(np.repeat(angles, 2), np.round(values, 12)), _trend(angles, scores[name])
        assert (found["rho"], found["rho_p"]) == pytest.approx((expected.statistic, expected.pvalue))


def test_the_trend_over_all_classifiers_pools_their_curves():
    results = train(rotated(feature_table(40, signal=2)), feature_sets=["wavelet"], classifiers=["logistic", "knn"])
    curves = results.tables["model_angles"].query("classifier != 'any'")
    pooled = results.tables["model_angle_trends_by_metric"].query("classifier == 'all'").set_index("metric")
    for metric in ("accuracy", "f1", "sensitivity", "specificity"):
        expected = stats.spearmanr(curves["angle"], curves[metric].round(12)).statistic
        assert pooled.loc[metric, "rho"] == pytest.approx(expected)
    assert pooled.loc["accuracy", "rho"] < 0
