"""Small, seeded versions of benchmarks/intervals.py, and the verdicts that follow from the intervals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr

import robustrad
from robustrad.model.outcomes.class_intervals import ClassEstimates
from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.model.figures import confusion_texts
from robustrad.stats.concordance import worth_of_pairs
from robustrad.stats.intervals import MOST_INFLATION, Bootstrap, share_estimate, training_inflation
from support.feature_tables import QUICK, VOLUME, feature_table


def fixed_test(score, truth):
    case, probability = np.arange(len(truth)), expit(score)
    predictions = Predictions(case, 0 * case, truth, np.c_[1 - probability, probability], (score > 0) * 1, 0 * case)
    return ClassEstimates(predictions, Bootstrap.of(case, 200, seed=0))


@pytest.mark.parametrize("hits", [0, 3, 10])
@pytest.mark.parametrize(("counted", "method"), [(False, "wilson"), (True, "wilsoncc")])
def test_a_share_of_independent_cases_gets_scipys_wilson_interval(hits, counted, method):
    found = share_estimate(np.full(3, hits / 10), 10, counted=counted)
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(hits, 10).proportion_ci(method=method)))


def test_the_difference_of_independent_shares_is_newcombes():
    # His first example: 56 of 70 against 48 of 80.
    first, second = share_estimate(np.full(3, 56 / 70), 70), share_estimate(np.full(3, 48 / 80), 80)
    assert first.minus(second).as_dict() == pytest.approx({"value": 0.2, "low": 0.0524, "high": 0.3339}, abs=1e-4)


def test_pairs_are_worth_what_the_mann_whitney_variance_says():
    positive, patients = np.arange(12) < 5, np.arange(12)
    assert worth_of_pairs(positive, 0 * patients, patients)[0] == pytest.approx(0.25 / (13 / (12 * 5 * 7)))
    # Six lone pairs are six tosses of a coin. The product of two Poisson weights has three times the variance of one.
    assert worth_of_pairs(patients % 2 == 0, patients // 2, patients) == pytest.approx((6, 3))


def test_a_small_test_set_without_errors_leaves_every_interval_open():
    truth = np.arange(10) % 2
    found = fixed_test(8.0 * truth - 4, truth).overall()
    assert found.pop("brier").high > 0.02
    assert {name: each.value for name, each in found.items()} == dict.fromkeys(found, 1)
    assert max(each.low for each in found.values()) < 0.8


@pytest.mark.parametrize("positives", [5, 10, 15])
def test_intervals_cover_on_small_fixed_test_sets(positives):
    random, truth = np.random.default_rng(positives), np.repeat([0, 1], [20, positives])
    expected = {"auc": ndtr(2.56 / 2**0.5), "sensitivity": ndtr(1.28), "accuracy": ndtr(1.28)}
    sets = [fixed_test(random.normal(2.56 * (truth - 0.5)), truth).overall() for _ in range(150)]
    for name, value in expected.items():
        assert np.mean([found[name].low <= value <= found[name].high for found in sets]) >= 0.9


def test_the_cross_validated_interval_of_noise_holds_a_half():
    def interval(seed):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 10))).add_prefix("original_glcm_F")
        table = table.assign(patient=range(40), outcome=np.arange(40) % 2)
        return robustrad.train(table, **QUICK | {"folds": 5, "repeats": 3, "tune": False}).metrics["auc"]

    found = pd.DataFrame(map(interval, range(60)))
    assert np.mean((found["low"] <= 0.5) & (found["high"] >= 0.5)) >= 0.92
    assert np.mean(found["high"] - found["low"]) < 0.55


def test_repeats_that_agree_add_no_variance_and_others_add_the_most():
    scores, groups = np.random.default_rng(0).normal(size=(50, 5, 1)), np.arange(50) % 2
    assert training_inflation(scores[:, [0] * 5], groups, 5) == pytest.approx(1)
    assert training_inflation(scores + 100 * groups[:, None, None], groups, 5) == MOST_INFLATION
    assert training_inflation(scores[:, :1], groups, 5) == MOST_INFLATION


def test_every_verdict_follows_from_its_interval():
    seen = set()
    for seed, signal in enumerate(np.linspace(0, 1.2, 10)):
        results = robustrad.train(feature_table(60, signal, seed=seed).drop(columns="site"), **QUICK)
        metrics, text = results.metrics, " ".join(results.summary)
        gain = metrics["baselines"]["volume"]["model_gain"]
        above = metrics["auc"]["low"] > 0.5
        assert above == ("not clearly above 0.5" not in text) == ("The model tells" in text)
        assert (gain["low"] > 0) == ("beats volume" in text) == (gain["value"] > 0 and gain["p"] < 0.05)
        seen.add((above, gain["low"] > 0))
    assert {(False, False), (True, True)} <= seen


def test_a_baseline_below_chance_counts_as_chance():
    table = feature_table(36, signal=3).drop(columns="site")
    results = next(
        found
        for seed in range(20)
        for found in [robustrad.train(table.assign(**{VOLUME: np.random.default_rng(seed).random(36)}), **QUICK)]
        if found.metrics["baselines"]["volume"]["value"] < 0.42
    )
    gain = results.metrics["baselines"]["volume"]["model_gain"]
    assert gain["value"] == pytest.approx(results.metrics["auc"]["value"] - 0.5)
    assert gain["high"] <= 0.5


def test_each_row_of_a_confusion_matrix_adds_up():
    texts = confusion_texts(np.array([[10 / 3, 10 / 3, 10 / 3], [2.5, 2.5, 0], [0, 0, 0]]))
    numbers = np.array([[cell.removesuffix("%").split() for cell in row] for row in texts], float)
    assert numbers.sum(axis=1) == pytest.approx(np.array([[10, 100], [5, 100], [0, 0]]))
