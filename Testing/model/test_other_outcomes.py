"""Survival and regression, through the validation loop."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import ElasticNet

import robustrad
from robustrad import InputError
from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.outcomes.continuous import Continuous
from robustrad.model.validation.loop import run_split
from robustrad.model.validation.splits import outer_splits
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse
from support.feature_tables import (
    AMOUNT,
    QUICK,
    SURVIVAL,
    VOLUME,
    experiment_of,
    feature_table,
    perturbed,
    rotated,
    with_time_and_amount,
)

KINDS = pytest.mark.parametrize("kind", [SURVIVAL, AMOUNT], ids=["survival", "continuous"])
PARTS = {
    "selectors": ["none", "univariate", "lasso", "elastic-net", "pca"],
    "classifiers": ["logistic", "random-forest", "gradient-boosting"],
    "resamplers": ["none", "perturbation"],
}


def cohort(patients=90, effect=1.0, seed=0, **more):
    return with_time_and_amount(
        feature_table(patients, seed=seed, per_image=more.pop("per_image", 4), **more), effect, seed
    )


def leading(metrics):
    return metrics.get("c_index") or metrics["r2"]


@KINDS
def test_nothing_of_the_test_patients_reaches_a_fit(kind):
    table = perturbed(cohort(60, lesions=2, per_image=1))
    horizons = {"horizons": [200]} if kind is SURVIVAL else {}
    settings = parse(ModelSettings, kind | PARTS | horizons | {"clinical": "age", "folds": 3, "inner_folds": 2})
    experiment = experiment_of(table, settings)
    split = outer_splits(experiment.dataset, settings, seed=0)[0]
    tested, rows = (table["case"].isin([f"lesion-{case:03}" for case in split.test[first:]]) for first in (0, 2))
    table.loc[tested, ["days", "died", "level"]] = 9000, 1, -300
    table.loc[rows, [VOLUME, "original_glcm_F0", "age", "site"]] = 1e7, 40, 200, "North"
    for before, after in zip(
        run_split(experiment, split), run_split(experiment_of(table, settings), split), strict=True
    ):
        assert np.array_equal(before.outputs[:, :2], after.outputs[:, :2])
        assert np.array_equal(before.predicted[:, :2], after.predicted[:, :2])
        assert np.array_equal(before.inner_metrics, after.inner_metrics)
    assert not np.array_equal(before.outputs, after.outputs)


@KINDS
def test_noise_is_at_chance_though_the_site_tells_the_outcome_and_lesions_repeat(kind):
    found = []
    for seed in range(5):
        table = cohort(90, effect=0, seed=seed, lesions=2)
        far = table["site"] == "West"
        table.loc[far, "days"] *= 8
        table.loc[far, "level"] += 30
        found.append(robustrad.train(table, **kind, **QUICK, harmonization="none").metrics)
    name, chance = ("c_index", 0.5) if kind is SURVIVAL else ("r2", 0)
    assert chance - 0.2 < np.mean([metrics[name]["value"] for metrics in found]) < chance + 0.03
    assert all(metrics[name]["low"] < chance for metrics in found)
    assert np.mean([metrics[f"pooled_{name}"]["value"] for metrics in found]) > chance + 0.08


@KINDS
@pytest.mark.parametrize("classifier", PARTS["classifiers"])
def test_each_learner_finds_a_signal_and_is_calibrated(kind, classifier):
    table = cohort(200, effect=1.3, per_image=1)
    metrics = robustrad.train(table, **kind, **QUICK, classifiers=classifier).metrics
    assert leading(metrics)["value"] > (0.68 if kind is SURVIVAL else 0.4)
    assert 0.6 < metrics["calibration_slope"]["value"] < 1.5
    for at in metrics.get("horizons", {}).values():
        assert at["predicted_survival"] == pytest.approx(at["observed_survival"], abs=0.05)
        assert at["brier"]["value"] < at["brier_without_model"]
    assert 0.9 < metrics.get("interval_coverage", {"value": 0.95})["value"] < 0.995


def test_the_regressions_metrics_are_those_of_its_predictions():
    results = robustrad.train(cohort().drop(columns="site"), **AMOUNT, **QUICK)
    table, metrics = results.tables["predictions"], results.metrics
    errors = table["prediction"] - table["level"]
    for fold, rows in table.groupby("fold"):
        assert rows["training_mean"].to_numpy() == pytest.approx(table.loc[table["fold"] != fold, "level"].mean())
    plain = table["training_mean"] - table["level"]
    assert metrics["r2"]["value"] == pytest.approx(1 - (errors**2).sum() / (plain**2).sum())
    assert metrics["mae"]["value"] == pytest.approx(errors.abs().mean())
    assert metrics["rmse"]["value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    slope = stats.linregress(table["prediction"] - table["training_mean"], -plain).slope
    assert metrics["calibration_slope"]["value"] == pytest.approx(slope)


def test_an_amounts_unit_changes_nothing_but_the_unit():
    table = cohort()
    plain = robustrad.train(table, **AMOUNT, **QUICK, clinical="age").tables["predictions"]
    scaled = robustrad.train(table.assign(level=1e6 + 1e4 * table["level"]), **AMOUNT, **QUICK, clinical="age")
    assert (scaled.tables["predictions"]["prediction"] - 1e6).to_numpy() / 1e4 == pytest.approx(
        plain["prediction"].to_numpy(), abs=0.05
    )


def test_the_linear_model_and_its_test_are_scikit_learns_and_scipys():
    random = np.random.default_rng(0)
    x = random.normal(size=(50, 8))
    outcome = Continuous(100 + 20 * (x[:, 0] + random.normal(size=50)))
    variance = outcome.truth.var()
    penalty = [(0.7 / variance, 0.3 / variance)]
    ((coefficients, intercept),) = elastic_net_path(x, outcome.losses[0], np.ones(50), penalty, tolerance=1e-10)
    expected = ElasticNet(1, l1_ratio=0.7, tol=1e-12).fit(x, outcome.truth)
    assert [*coefficients, intercept] == pytest.approx([*expected.coef_, expected.intercept_])
    assert outcome.p_values(x) == pytest.approx([stats.pearsonr(column, outcome.truth).pvalue for column in x.T])


def test_survival_folds_share_out_the_events_and_the_volume_stays_in_the_model():
    table = cohort(effect=0)
    results = robustrad.train(table, **SURVIVAL, **QUICK, selectors="univariate")
    assert np.ptp(results.tables["predictions"].groupby("fold")["died"].sum()) <= 1
    features = results.tables["model_features"].set_index("feature")
    assert features.loc[VOLUME, "selection_frequency"] == 1
    assert not {"days", "died", "level"} & set(features.index)
    settings = parse(ModelSettings, SURVIVAL)
    assert not experiment_of(table, replace(settings, keep_volume=False)).blends


def test_a_handful_of_pairs_leaves_the_c_index_open():
    found = robustrad.train(cohort(16, per_image=1), **SURVIVAL, repeats=1, jobs=1).metrics["c_index"]
    assert found["high"] - found["low"] > 0.4


def test_a_cohort_without_censoring_keeps_its_folds():
    results = robustrad.train(cohort().assign(died=[0, *[1] * 89]), **SURVIVAL, **QUICK)
    assert results.tables["predictions"]["fold"].nunique() == 3


def test_the_time_and_event_are_no_features_even_where_every_number_is():
    table = cohort()[["patient", "days", "died", "original_glcm_F0"]].set_axis(["patient", "t", "e", "x"], axis=1)
    results = robustrad.train(table, time="t", event="e", features="*", **QUICK)
    assert results.tables["model_features"]["feature"].tolist() == ["x"]


@KINDS
def test_rotation_augmentation_and_pipelines_are_compared_in_the_report(kind, tmp_path):
    table = cohort(60, effect=1.5)
    sets = {"feature_sets": ["original", "wavelet"], "selectors": ["none", "boruta"][: 1 + (kind is AMOUNT)]}
    turned = robustrad.train(rotated(table), tmp_path, **kind, **QUICK, **sets).tables
    change = turned["model_rotated"].set_index(["configuration", "angle"])["change"]
    assert change["original", 60] == 0
    assert len(turned["model_configurations"]) == 2
    page = (tmp_path / "report.html").read_text()
    assert "The model under rotation" in page
    assert "ROC" not in page
    augmented = robustrad.train(perturbed(table), **kind, **QUICK, resamplers=["none", "perturbation"])
    assert augmented.tables["model_augmentation"]["resampler"].tolist() == ["none", "perturbation"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": "days"}, "needs both --time"),
        (SURVIVAL | {"outcome": "level"}, "not 'level' as well"),
        (SURVIVAL | {"outcome_type": "continuous"}, "are for survival"),
        ({"time": "days", "event": "days"}, "another column"),
        (SURVIVAL | {"clinical": "Days"}, "cannot also be a clinical column"),
        (SURVIVAL | {"batch": "died"}, "cannot also be the site"),
        (SURVIVAL | {"covariates": "days"}, "would leak"),
        (AMOUNT | {"covariates": "level"}, "would leak"),
        (SURVIVAL | {"selectors": "fisher"}, "'fisher' does not suit .* Use none, univariate"),
        (SURVIVAL | {"screen": "anova"}, "'anova' does not suit"),
        (AMOUNT | {"classifiers": "knn"}, "'knn' does not suit"),
        (AMOUNT | {"classifiers": "cox"}, "'cox' does not suit"),
        (SURVIVAL | {"resamplers": "smote"}, "'smote' needs classes"),
        (SURVIVAL | {"balance_weights": True}, "'balance_weights' needs classes"),
        (SURVIVAL | {"horizons": [5]}, "horizon 5 needs .* same unit"),
        (SURVIVAL | {"horizons": [5000]}, "horizon 5000 needs"),
        (AMOUNT | {"horizons": [5]}, "is for survival"),
        ({"time": "days", "event": "rare"}, "Only 4 of 90 patients had the event"),
        ({"outcome": "died", "outcome_type": "continuous"}, "holds classes"),
        ({"outcome": "level"}, "--outcome-type continuous"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        robustrad.train(cohort().assign(rare=[1] * 4 + [0] * 86), **QUICK, **settings)


def test_harmonize_refuses_the_time_as_a_covariate():
    with pytest.raises(InputError, match="would leak"):
        robustrad.harmonize(cohort(), **SURVIVAL, covariates="days")


@KINDS
def test_a_saved_model_gives_each_output_with_its_range_over_contours(kind):
    horizons = {"horizons": [100, 365]} if kind is SURVIVAL else {}
    trained = robustrad.train(perturbed(cohort()), **kind, **QUICK, **horizons, robustness_filters=[])
    new = cohort(30, seed=1)
    found = robustrad.predict(trained.files["model.robustrad"], perturbed(new)).table
    main = "risk" if kind is SURVIVAL else "prediction"
    assert stats.spearmanr(found[main], new["original_glcm_F0"]).statistic > 0.4
    assert (found["contour_low"] <= found[main]).all()
    assert (found["contour_low"] < found["contour_high"]).all()
    assert ("stable" in found) == (kind is SURVIVAL)
    for horizon, baseline in trained.metrics["model"].get("baseline_survival", {}).items():
        assert found[f"survival_{horizon}"].to_numpy() == pytest.approx(baseline ** np.exp(found["risk"]).to_numpy())
        lowest = baseline ** np.exp(found["contour_high"]).to_numpy()
        assert found[f"contour_survival_{horizon}_low"].to_numpy() == pytest.approx(lowest)


@pytest.mark.parametrize("kind", ["survival", "continuous"])
def test_a_stored_model_gives_the_numbers_that_it_gave_when_it_was_saved(kind):
    folder = Path(__file__).parents[1] / "fixtures/outcomes-2"
    expected = pd.read_csv(folder / f"{kind}.csv")
    found = robustrad.predict(folder / f"{kind}.robustrad", expected.loc[:, :"original_glcm_F0"]).table
    outputs = expected.loc[:, "original_glcm_F0":].columns[1:]
    assert found[outputs].to_numpy(float) == pytest.approx(expected[outputs].to_numpy())


@pytest.mark.parametrize("days", [1, 30])
def test_an_external_cohort_whose_times_have_another_unit_is_pointed_out(days, tmp_path):
    new = cohort(30, seed=1)
    new.assign(patient="new-" + new["patient"], days=new["days"] / days).to_csv(tmp_path / "new.csv", index=False)
    summary = robustrad.train(cohort(), **SURVIVAL, **QUICK, external=tmp_path / "new.csv").summary
    assert any("If their units differ" in line for line in summary) == (days == 30)
