from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustrad.model.outcomes.metrics import auc
from robustrad.model.validation.leaky import as_published, as_reported, published_splits, run_leaky_split
from robustrad.model.validation.loop import Validation, run_split
from robustrad.model.validation.splits import outer_splits
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.presets import PRESETS
from robustrad.stats.folds import patient_folds
from support.feature_tables import experiment_of, feature_table, rotated, small_preset, table_for


def validated(experiment, run=run_split):
    splits = outer_splits(experiment.dataset, experiment.settings, seed=0)
    return Validation(experiment, splits, [run(experiment, split) for split in splits])


@pytest.fixture(scope="module", params=PRESETS)
def fold(request):
    """One split of a preset's study, with what every recipe predicted in it."""
    table, settings = table_for(request.param, feature_table(30, signal=2, lesions=2)), small_preset(request.param)
    combat = HarmonizationSettings(covariates=("age", "outcome"))
    experiment = experiment_of(table, settings, combat)
    split = outer_splits(experiment.dataset, settings, seed=0)[0]

    def again(change, cases):
        """The same split, after a change to every row and copy of those cases."""
        changed = table.copy()
        change(changed, table["case"].isin([f"lesion-{case:03}" for case in cases]))
        return experiment_of(changed, settings, combat)

    return SimpleNamespace(experiment=experiment, split=split, tested=run_split(experiment, split), again=again)


def flip_outcome(table, rows):
    table.loc[rows, "outcome"] = table["outcome"].map({"benign": "malignant", "malignant": "benign"})


def scramble(table, rows):
    features = [name for name in table if "_glcm_" in name]
    table.loc[rows, features] = np.random.default_rng(0).normal(30, 50, (rows.sum(), len(features)))
    table.loc[rows, features[0]] = np.nan
    table.loc[rows, ["site", "age"]] = "North", 200


def test_changing_test_patients_outcomes_changes_no_prediction(fold):
    tested = run_split(fold.again(flip_outcome, fold.split.test), fold.split)
    for before, after in zip(fold.tested, tested, strict=True):
        assert np.array_equal(before.outputs, after.outputs)
        assert np.array_equal(before.predicted, after.predicted)
        assert np.array_equal(before.inner_metrics, after.inner_metrics)


def test_changing_test_rows_changes_nothing_fitted(fold):
    tested = run_split(fold.again(scramble, fold.split.test[2:]), fold.split)
    for before, after in zip(fold.tested, tested, strict=True):
        assert np.array_equal(before.outputs[:, :2], after.outputs[:, :2])
        assert np.array_equal(before.used, after.used)
        assert np.array_equal(before.inner_metrics, after.inner_metrics)
        assert before.widths == after.widths
    assert not np.array_equal(fold.tested[0].outputs, tested[0].outputs)


@pytest.mark.parametrize("fold", ["perturbation", "rotation"], indirect=True)
def test_the_same_check_catches_the_published_protocols_that_leak(fold):
    experiments = fold.experiment, fold.again(scramble, fold.split.test[2:])
    before, after = (
        [own.outputs[0, :2] for own in run_leaky_split(experiment, fold.split)] for experiment in experiments
    )
    assert not np.allclose(before, after)


@pytest.mark.parametrize("fold", ["endometriosis"], indirect=True)
def test_leguys_protocol_tests_on_five_and_five_patients_who_enter_no_fit(fold):
    dataset, (split,) = fold.experiment.dataset, published_splits(fold.experiment, [])
    assert np.bincount(dataset.outcome.strata[split.test]).tolist() == [5, 5]
    assert len(set(dataset.patients[split.test]) - set(dataset.patients[split.train])) == 10
    tested = run_leaky_split(fold.experiment, split)
    for change, cases in (flip_outcome, split.test), (scramble, split.test[2:]):
        for before, after in zip(tested, run_leaky_split(fold.again(change, cases), split), strict=True):
            assert np.array_equal(before.outputs[:, :2], after.outputs[:, :2])
            assert np.array_equal(before.inner_metrics, after.inner_metrics)
    (reported,) = as_reported(Validation(fold.experiment, [split], [tested]))
    assert reported.tested[0][0].inner_metrics.mean() == max(each.inner_metrics.mean() for each in tested)


def test_leguys_selection_comes_before_the_folds_that_choose():
    settings = replace(small_preset("endometriosis"), selectors=("anova",), classifiers=("logistic",), inner_folds=5)
    experiment = experiment_of(feature_table(50, per_image=100), settings)
    (split,) = published_splits(experiment, [])
    honest, published = (run(experiment, split)[0].inner_metrics.mean() for run in (run_split, run_leaky_split))
    assert honest < 0.6 < 0.7 < published


@pytest.mark.parametrize("fold", ["rotation"], indirect=True)
def test_wongs_protocol_reports_every_classifier(fold):
    reported = as_reported(Validation(fold.experiment, [fold.split], [fold.tested]))
    assert [each.recipes[0] for each in reported] == fold.experiment.recipes


@pytest.mark.parametrize("preset", PRESETS)
def test_pure_noise_scores_about_a_half(preset):
    settings = replace(small_preset(preset), folds=2, amounts=PRESETS[preset].study.model.amounts[-1:])
    # One cohort's AUC has a standard deviation of about 0.05, so their mean has one of 0.02.
    cohorts = [table_for(preset, feature_table(150, lesions=2, seed=seed)) for seed in range(6)]
    assert np.mean(
        [auc(validated(experiment_of(table, settings)).predictions()) for table in cohorts]
    ) == pytest.approx(0.5, abs=0.05)


def test_telling_combat_the_outcome_and_selecting_first_turns_noise_into_a_result():
    settings = replace(small_preset("endometriosis"), selectors=("anova",), classifiers=("logistic",))
    sites, honest, leaky = [f"site {number % 8}" for number in range(40)], [], []
    for seed in range(10):
        table = feature_table(40, per_image=60, seed=seed).assign(site=sites)
        experiment = experiment_of(table, replace(settings, leak_through="selection"))
        honest.append(auc(validated(experiment).predictions()))
        leaky.append(auc(as_reported(validated(as_published(experiment), run_leaky_split))[0].predictions()))
    assert np.mean(honest) < 0.58 < 0.8 < np.mean(leaky)


def test_the_robustness_filters_drop_features_by_their_training_cases():
    table = feature_table(40, signal=2)
    experiment = experiment_of(table_for("default", table), small_preset("default"))
    robust = pd.Series(experiment.dataset.robust(np.arange(30)), experiment.dataset.measured.names)
    assert not robust.filter(like="F3").any()
    assert robust.filter(regex="F0|F1|shape").all()

    turned = rotated(table)
    turned["original_glcm_F1"] += turned["angle"] * turned["original_glcm_F1"] / 100
    experiment = experiment_of(turned, replace(small_preset("default"), robustness_filters=("rotation",)))
    robust = pd.Series(experiment.dataset.robust(np.arange(30)), experiment.dataset.measured.names)
    assert not robust["original_glcm_F1"]
    assert robust["original_glcm_F0"]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(1, 4)), max_size=40), st.integers(2, 10))
def test_folds_keep_patients_whole_and_classes_even(people, folds):
    classes, lesions = np.array([(0, 1), (0, 2), (1, 1), (1, 3), *people]).T
    outcome, patients = np.repeat(classes, lesions), np.repeat(np.arange(len(classes)), lesions)
    tests = patient_folds(outcome, patients, folds, np.random.default_rng(0))
    assert (np.sum(tests, axis=0) == 1).all()
    assert not any(set(patients[test]) & set(patients[~test]) for test in tests)
    sizes = np.array([np.bincount(outcome[test], minlength=2) for test in tests])
    assert sizes.min() > 0
    assert np.ptp(sizes, axis=0).max() <= 4
