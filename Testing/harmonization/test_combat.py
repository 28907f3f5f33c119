import json

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from robustrad import ComBat, InputError
from support.sites import AGE_SLOPE, simulate

SHRINKAGES = ["parametric", "nonparametric", "none"]


@pytest.fixture
def cohort():
    return simulate({"A": 30, "B": 25, "C": 20})[:2]


def site_gap(values, sites):
    """The typical distance between the sites' means, in standard deviations within sites."""
    by_site = values.groupby(np.asarray(sites))
    return (by_site.mean().std() / by_site.std().mean()).median()


@pytest.mark.parametrize("shrinkage", SHRINKAGES)
def test_site_shifts_and_scales_leave_held_out_patients_and_age_stays(shrinkage):
    cases, measured, clean = simulate({"A": 600, "B": 600, "C": 600}, features=300)
    train = np.arange(len(cases)) % 2 == 0
    combat = ComBat(shrinkage=shrinkage).fit(measured[train], batch=cases.site[train], covariates=cases[["age"]][train])
    held_out = cases[~train]
    harmonised = combat.transform(measured[~train], batch=held_out.site, covariates=held_out)

    assert np.polyfit(held_out.age, harmonised, 1)[0].mean() == pytest.approx(AGE_SLOPE, rel=0.05)
    assert harmonised.corrwith(clean[~train]).median() > 0.98 > 0.8 > measured.corrwith(clean).median()
    residuals = harmonised.sub(AGE_SLOPE * held_out.age, axis=0)
    spreads = residuals.groupby(held_out.site).std()
    assert site_gap(residuals, held_out.site) < 0.15
    assert (spreads.max() / spreads.min()).median() < 1.2


def test_without_the_covariate_part_of_its_effect_is_lost():
    cases, measured, _ = simulate({"A": 300, "B": 300, "C": 300})
    harmonised = ComBat().fit_transform(measured, batch=cases.site)
    assert np.polyfit(cases.age, harmonised, 1)[0].mean() < 0.85 * AGE_SLOPE


def test_a_patients_result_does_not_depend_on_the_other_new_patients(cohort):
    cases, measured = cohort
    combat = ComBat().fit(measured, batch=cases.site, covariates=cases[["age", "outcome"]])
    together = combat.transform(measured, batch=cases.site, covariates=cases)
    for row in ([0], [40], [74]):
        alone = combat.transform(measured.loc[row], batch=cases.site[row], covariates=cases.loc[row, ["age"]])
        pd.testing.assert_frame_equal(alone, together.loc[row], check_exact=True)


@pytest.mark.parametrize("name", ["outcome", "Outcome", "diagnosis"])
def test_the_outcome_guides_the_fit_and_is_never_read_afterwards(name):
    cases, measured, _ = simulate({"A": 400, "B": 400})
    ill = np.random.default_rng(1).random(800) < np.where(cases.site == "A", 0.2, 0.8)
    measured = measured.add(2.0 * ill, axis=0)
    labels = pd.DataFrame({name: np.where(ill, "yes", "no")})
    combat = ComBat(mean_only=True, shrinkage="none").fit(measured, ill, batch=cases.site, covariates=labels)

    harmonised = combat.transform(measured, batch=cases.site, covariates=labels[::-1])
    pd.testing.assert_frame_equal(harmonised, combat.transform(measured, batch=cases.site), check_exact=True)
    assert (harmonised[ill].mean() - harmonised[~ill].mean()).mean() == pytest.approx(2, abs=0.1)
    unprotected = ComBat(mean_only=True, shrinkage="none").fit_transform(measured, ill, batch=cases.site)
    assert (unprotected[ill].mean() - unprotected[~ill].mean()).mean() < 1.5


def test_the_reference_site_is_returned_exactly(cohort):
    cases, measured = cohort
    harmonised = ComBat(reference="B").fit_transform(measured, batch=cases.site, covariates=cases[["age"]])
    assert ((harmonised == measured).all(axis=1) == (cases.site == "B")).all()


def test_an_unknown_reference_is_refused(cohort):
    with pytest.raises(InputError, match="Did you mean 'B'"):
        ComBat(reference="b").fit(cohort[1], batch=cohort[0].site)


@pytest.mark.parametrize("shrinkage", SHRINKAGES)
def test_constant_and_empty_features_pass_through_and_change_no_other(cohort, shrinkage):
    cases, measured = cohort
    extra = measured.assign(flat=0.1, empty=np.nan, thickness=cases.site.map({"A": 1.1, "B": 2.5, "C": 5}))
    combat = ComBat(shrinkage=shrinkage)
    expected = combat.fit_transform(measured, batch=cases.site, covariates=cases[["age"]])
    harmonised = combat.fit_transform(extra, batch=cases.site, covariates=cases[["age"]])
    assert combat.unchanged_features_ == ["flat", "empty", "thickness"]
    pd.testing.assert_frame_equal(harmonised, extra.assign(**expected), rtol=1e-12)


@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_a_gap_stays_and_its_feature_is_fitted_on_the_other_rows(cohort, gap):
    cases, measured = cohort
    fit = {"batch": cases.site, "covariates": cases[["age"]]}
    combat = ComBat(shrinkage="none")
    whole = combat.fit_transform(measured, **fit)
    without_row = combat.fit_transform(measured[1:], batch=cases.site[1:], covariates=cases[["age"]][1:])
    measured.loc[0, "f0"] = gap
    harmonised = combat.fit_transform(measured, **fit)
    np.testing.assert_allclose(harmonised, whole.assign(f0=[gap, *without_row.f0]), rtol=1e-10)
    assert combat.notes(measured, **fit)[:2] == ["1 missing value(s) stay missing", ""]
    assert np.isfinite(ComBat().fit_transform(measured, **fit)).sum().sum() == measured.size - 1


def test_a_feature_that_a_site_hardly_has_is_left_alone_there(cohort):
    cases, measured = cohort
    measured.loc[2:29, "f0"] = np.nan
    combat = ComBat().fit(measured, batch=cases.site)
    changed = combat.transform(measured, batch=cases.site) != measured
    assert changed.loc[0].tolist() == [False] + [True] * 29
    assert changed.f0[30:].all()
    assert "1 feature(s) not harmonised" in combat.notes(measured, batch=cases.site)[0]


def test_tiny_sites_and_rows_without_a_site_are_flagged_and_change_no_other(cohort):
    cases, measured = cohort
    sites = pd.Series(["single", "pair", "pair", None, *cases.site[4:]])
    combat = ComBat()
    expected = pd.concat([measured[:4], combat.fit_transform(measured[4:], batch=sites[4:])])
    pd.testing.assert_frame_equal(combat.fit_transform(measured, batch=sites), expected, rtol=1e-12)
    notes = combat.notes(measured, batch=sites)
    assert "site 'single' had fewer than 3 cases" in notes[0]
    assert "no site" in notes[3]
    assert not any(notes[4:])


def test_tiny_sites_can_be_merged_or_shifted(cohort):
    cases, measured = cohort
    sites = ["single", "pair", "pair", *cases.site[3:]]
    merged = ComBat(small_sites="merge").fit_transform(measured, batch=sites)
    pd.testing.assert_frame_equal(merged, ComBat().fit_transform(measured, batch=["rest"] * 3 + sites[3:]))
    change = (ComBat(small_sites="shift").fit_transform(measured, batch=sites) - measured).to_numpy()
    np.testing.assert_allclose(change[1], change[2])
    assert np.corrcoef(change[1], measured.mean() - measured[1:3].mean())[0, 1] > 0.8


def test_an_unseen_site_is_left_alone_until_it_is_adapted_from_its_own_cases():
    cases, measured, _ = simulate({"A": 100, "B": 100, "C": 100})
    known = cases.site != "C"
    combat = ComBat().fit(measured[known], batch=cases.site[known])
    before = combat.transform(measured, batch=cases.site)
    adapted = combat.adapt(measured[::2], batch=cases.site[::2]).transform(measured, batch=cases.site)

    pd.testing.assert_frame_equal(before[~known], measured[~known], check_exact=True)
    pd.testing.assert_frame_equal(adapted[known], before[known], check_exact=True)
    assert "site 'C' was not in the fit" in combat.notes(measured, batch=cases.site)[-1]
    assert site_gap(adapted[1::2], cases.site[1::2]) < 0.25 < 0.5 < site_gap(before, cases.site)


def test_one_feature_gets_no_shrinkage_and_one_site_no_change(cohort):
    cases, measured = cohort
    means = ComBat().fit_transform(measured[["f0"]], batch=cases.site).groupby(cases.site).mean()
    np.testing.assert_allclose(means, measured.f0.mean())
    pd.testing.assert_frame_equal(ComBat().fit_transform(measured, batch=["A"] * 75), measured, check_exact=True)


def test_the_nonparametric_form_does_not_underflow_at_large_sites():
    cases, measured, _ = simulate({"A": 900, "B": 900})
    assert np.isfinite(ComBat(shrinkage="nonparametric").fit_transform(measured, batch=cases.site)).all().all()


def test_a_covariate_that_the_site_determines_is_named(cohort):
    cases, measured = cohort
    covariates = cases[["age"]].assign(country=cases.site.map({"A": "x", "B": "x", "C": "y"}))
    with pytest.raises(InputError, match="'country' is confounded"):
        ComBat().fit(measured, batch=cases.site, covariates=covariates)


def test_a_missing_or_new_covariate_value_takes_the_training_average(cohort):
    cases, measured = cohort
    covariates = cases[["age"]].assign(sex=["f", "m", "m"] * 25)
    combat = ComBat().fit(measured, batch=cases.site, covariates=covariates)
    new = pd.DataFrame({"age": [np.nan, cases.age.mean(), 60], "sex": ["f", "f", "x"]})
    harmonised = combat.transform(measured.loc[[0, 0, 0]], batch=["A"] * 3, covariates=new).to_numpy()
    np.testing.assert_allclose(harmonised[0], harmonised[1])
    notes = combat.notes(measured[:3], batch=["A"] * 3, covariates=new)
    assert [note[:5] for note in notes] == ["'age'", "", "'sex'"]
    with pytest.raises(InputError, match="covariate 'sex'"):
        combat.transform(measured, batch=cases.site, covariates=cases)


def test_each_sequence_of_a_merged_table_has_its_own_sites(cohort):
    cases, measured = cohort
    sites = {"MR": cases.site, "PET": cases.site[::-1].to_numpy()}
    merged = pd.concat([measured.add_prefix("MR__"), measured.add_prefix("PET__"), cases.age], axis=1)
    alone = [ComBat().fit_transform(measured, batch=own).add_prefix(f"{name}__") for name, own in sites.items()]
    pd.testing.assert_frame_equal(ComBat().fit_transform(merged, batch=sites), pd.concat([*alone, cases.age], axis=1))


def test_a_numbered_site_is_the_same_however_it_is_typed(cohort):
    measured, sites = cohort[1], np.arange(75) % 3
    combat = ComBat(reference=1).fit(measured, batch=sites)
    assert not any(combat.notes(measured, batch=sites.astype(float)) + combat.notes(measured, batch=sites.astype(str)))


def test_a_saved_fit_gives_identical_values_with_the_columns_in_any_order(cohort):
    cases, measured = cohort
    combat = ComBat().fit(measured, batch=cases.site, covariates=cases[["age", "outcome"]])
    reloaded = ComBat.from_dict(json.loads(json.dumps(combat.to_dict(), allow_nan=False)))
    pd.testing.assert_frame_equal(
        reloaded.transform(measured.iloc[:, ::-1], batch=cases.site, covariates=cases),
        combat.transform(measured, batch=cases.site, covariates=cases),
        check_exact=True,
    )
    with pytest.raises(InputError, match="missing, such as 'f3'"):
        reloaded.transform(measured.drop(columns="f3"), batch=cases.site, covariates=cases)


def test_a_pipeline_routes_the_sites_to_each_fold():
    cases, measured, _ = simulate({"A": 60, "B": 60})
    pipeline = make_pipeline(ComBat(), RidgeClassifier())
    with sklearn.config_context(enable_metadata_routing=True):
        accuracy = cross_val_score(pipeline, measured, cases.site, params={"batch": cases.site}, error_score="raise")
    assert accuracy.mean() < 0.7
    with pytest.raises(InputError, match="needs each row's site"):
        pipeline.fit(measured, cases.site)


class AtTwoSites(ComBat):
    """scikit-learn's checks pass no sites, so take them from the data."""

    def fit(self, X, y=None, **_):
        return super().fit(X, y, batch=self._sites(X))

    def transform(self, X, **_):
        return super().transform(X, batch=self._sites(X))

    def _sites(self, X):
        return sklearn.utils.check_array(X, ensure_all_finite=False)[:, 0] > 0.5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("scaling", ["none", "rank"])
def test_it_passes_the_checks_of_a_scikit_learn_estimator(scaling):
    assert all(result["status"] != "failed" for result in check_estimator(AtTwoSites(scaling=scaling)))


def test_a_note_says_by_its_kind_whether_the_row_was_changed_at_all():
    values = np.random.default_rng(0).normal(size=(12, 3))
    combat = ComBat().fit(values, batch=6 * ["A", "B"])
    values[1, 0] = np.nan
    rows = combat.notes_with_kinds(values[:4], batch=["A", "B", "new", ""])
    assert [[note.kind for note in row] for row in rows] == [[], ["partly"], ["untouched"], ["untouched"]]
