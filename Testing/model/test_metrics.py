from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from robustrad.model.evaluation.resamplers import compare_methods, corrected_t_test
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.classes import _calibration, _youden
from robustrad.model.outcomes.metrics import auc, measures, roc
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.validation.splits import Split
from robustrad.report.model.figures import net_benefit
from robustrad.stats.intervals import Bootstrap
from support.feature_tables import classes_of


def predictions(classes=2, cases=90, folds=1):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=cases)
    votes = random.integers(1, 6, (cases, classes)) + 2 * np.eye(classes)[truth]  # Few values, so that there are ties.
    return Predictions(
        np.arange(cases),
        np.arange(cases) % folds,
        truth,
        votes / votes.sum(axis=1, keepdims=True),
        votes.argmax(axis=1),
        np.zeros(cases, int),
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_weighted_metrics_are_scikit_learns(classes):
    own = predictions(classes)
    weights = Bootstrap.of(own.case // 2, 1, seed=0).weights[1]
    truth, called, given = own.truth, own.predicted, {"sample_weight": weights}
    averaged = given | {"average": "binary" if classes == 2 else "macro"}
    members = [1] if classes == 2 else range(classes)
    expected = {
        "auc": np.mean([reference.roc_auc_score(truth == c, own.outputs[:, c], **given) for c in members]),
        "accuracy": reference.accuracy_score(truth, called, **given),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, called, **given),
        "sensitivity": reference.recall_score(truth, called, **averaged),
        "specificity": np.mean([reference.recall_score(truth != c, called != c, **given) for c in members]),
        "precision": reference.precision_score(truth, called, **averaged),
        "f1": reference.f1_score(truth, called, **averaged),
        "brier": np.mean([reference.brier_score_loss(truth == c, own.outputs[:, c], **given) for c in members]),
    }
    assert {name: value[0] for name, value in measures(own, weights[None]).items()} == pytest.approx(expected)


def test_the_auc_compares_only_cases_of_one_fold_and_is_the_area_under_the_drawn_curve():
    own = predictions(folds=3)
    own.outputs[own.split == 0] += 10
    each = [reference.roc_auc_score(own.truth[fold], own.outputs[fold, 1]) for fold in own.folds]
    expected = np.average(each, weights=[np.bincount(own.truth[fold]).prod() for fold in own.folds])
    assert auc(own)[0] == pytest.approx(expected)
    assert roc(own, 1, np.linspace(0, 1, 2001)).mean() == pytest.approx(expected, abs=1e-3)


def test_ten_copies_of_each_patients_lesion_do_not_narrow_the_interval():
    once = predictions()
    tenfold = once.take(np.repeat(once.case, 10))
    tenfold = replace(tenfold, case=np.arange(900))
    interval = ClassEstimates(once, Bootstrap.of(once.case, 500, 0)).auc().as_dict()
    copied = ClassEstimates(tenfold, Bootstrap.of(np.repeat(once.case, 10), 500, 0)).auc().as_dict()
    assert copied == pytest.approx(interval)
    # Hanley and McNeil's standard error
    area, (negatives, positives) = interval["value"], np.bincount(once.truth)
    variance = (
        area * (1 - area)
        + (positives - 1) * (area / (2 - area) - area**2)
        + (negatives - 1) * (2 * area**2 / (1 + area) - area**2)
    )
    assert interval["high"] - interval["low"] == pytest.approx(
        3.92 * np.sqrt(variance / positives / negatives), rel=0.2
    )


def test_the_corrected_t_test_matches_a_worked_value():
    splits = [Split(np.arange(80), np.arange(20))] * 5
    # Mean 0.03 and variance 0.00025: t = 0.03 / sqrt((1/5 + 1/4) 0.00025) = 2 sqrt(2)
    assert corrected_t_test(np.array([0.01, 0.02, 0.03, 0.04, 0.05]), splits) == pytest.approx(
        2 * stats.t.sf(8**0.5, 4)
    )


def test_methods_are_compared_by_anova_if_residuals_are_normal_and_else_by_friedman():
    scores = np.random.default_rng(0).normal(size=(12, 3)) + np.array([0, 0.5, 1])
    test, p, _ = compare_methods(scores[:, :2], paired=True)
    assert (test, p) == ("repeated-measures ANOVA", pytest.approx(stats.ttest_rel(*scores[:, :2].T).pvalue))
    scores = scores.round()
    scores[0, 0] = 100
    test, p, pairs = compare_methods(scores, paired=True)
    smallest = min(
        stats.wilcoxon(scores[:, a], scores[:, b], method="asymptotic").pvalue for a, b in [(0, 1), (0, 2), (1, 2)]
    )
    assert (test, p) == ("Friedman", pytest.approx(stats.friedmanchisquare(*scores.T).pvalue))
    assert pairs.min() == pytest.approx(3 * smallest)
    assert compare_methods(scores, paired=False)[:2] == (
        "Kruskal-Wallis",
        pytest.approx(stats.kruskal(*scores.T).pvalue),
    )


def test_youdens_cutoff_has_the_best_sensitivity_plus_specificity():
    own = predictions()
    positive, probability = own.truth == 1, own.outputs[:, 1]
    false, true, _ = reference.roc_curve(positive, probability)
    called = probability > _youden(probability, positive)[1]
    assert called[positive].mean() - called[~positive].mean() == pytest.approx((true - false).max())


def test_calibration_undoes_overconfident_and_shifted_scores():
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 2, 5000)
    truth = (random.logistic(size=5000) < log_odds).astype(int)
    slope, offsets = _calibration(4 * (log_odds[:, None] + 1.5), classes_of(truth))
    assert (slope, offsets[0]) == pytest.approx((0.25, -1.5), rel=0.12)


def test_net_benefit_matches_a_worked_value():
    # At 0.2, two true and one false positive among four cases: 2/4 - 1/4 * 0.2/0.8
    benefit = net_benefit(np.array([0.9, 0.3, 0.25, 0.1]), np.array([True, True, False, False]), np.array([0.2]))
    assert benefit == pytest.approx([0.4375])


def test_friedmans_test_of_two_methods_is_the_sign_test():
    scores = np.column_stack([np.zeros(12), [100, *8 * [1], -1, -1, 0]])
    # Nine wins and two losses: (9 - 2)² / 11
    assert compare_methods(scores, paired=True)[:2] == ("Friedman", pytest.approx(stats.chi2.sf(49 / 11, 1)))
