"""ComBat on normal scores, as the commands use it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, rankdata

from robustrad import ComBat
from robustrad.stats.normal_scores import interpolate, knots_of, often_tied, scores_at
from support.sites import AGE_SLOPE, simulate

SITES = np.array(["A", "B"] * 100)


def ranked(**settings):
    return ComBat(scaling="rank", **settings)


def test_scores_are_the_normal_quantiles_of_the_ranks():
    values = np.random.default_rng(0).lognormal(size=(33, 4))
    knots = knots_of(values)
    expected = norm.ppf((rankdata(values, axis=0) - 0.5) / 33)
    np.testing.assert_allclose(interpolate(values, knots, scores_at(knots, 33)), expected, atol=1e-12)


@pytest.mark.parametrize(("rows", "allowed"), [(10, 2), (200, 10)])
def test_a_feature_is_tied_past_two_equal_values_and_a_twentieth_of_the_rows(rows, allowed):
    values = np.arange(rows * 3.0).reshape(rows, 3)
    values[:allowed, 0] = values[: allowed + 1, 1] = 0.5
    values[: rows // 2, 2] = np.nan
    assert often_tied(values).tolist() == [False, True, False]


@pytest.mark.parametrize("gap", [0.5, 2, 20])
@pytest.mark.parametrize("units", [lambda values: values, np.exp], ids=["shifted", "multiplied"])
def test_sites_near_or_far_apart_meet_and_keep_the_features_shape(gap, units):
    truth = np.random.default_rng(0).normal(size=(200, 20))
    measured = units(truth + gap * (SITES == "B")[:, None])
    harmonised = ranked(reference="A").fit_transform(measured, batch=SITES)
    np.testing.assert_array_equal(harmonised[::2], measured[::2])
    assert np.median(np.abs(harmonised - units(truth))[1::2]) < 0.2


@pytest.mark.parametrize("shrinkage", ["parametric", "nonparametric", "none"])
def test_held_out_patients_lose_their_site_and_keep_their_age(shrinkage):
    cases, measured, truth = simulate({"A": 300, "B": 300, "C": 300})
    combat = ranked(shrinkage=shrinkage).fit(measured[::2], batch=cases.site[::2], covariates=cases[["age"]][::2])
    harmonised = combat.transform(measured[1::2], batch=cases.site[1::2], covariates=cases[["age"]][1::2])
    assert np.polyfit(cases.age[1::2], harmonised.mean(axis=1), 1)[0] == pytest.approx(AGE_SLOPE, rel=0.15)
    assert harmonised.corrwith(truth[1::2]).median() > 0.95


def test_a_new_site_far_outside_the_fitted_range_is_adapted():
    random = np.random.default_rng(0)
    known, truth = random.lognormal(size=(200, 20)), random.lognormal(size=(100, 20))
    combat = ranked().fit(known, batch=SITES).adapt(1e4 * truth, batch=["C"] * 100)
    assert np.median(np.abs(np.log(combat.transform(1e4 * truth, batch=["C"] * 100) / truth))) < 0.2


def test_new_cases_beyond_the_fitted_range_keep_their_order_and_sign():
    combat = ranked().fit(np.random.default_rng(0).lognormal(0.3 * (SITES == "B"), 1, (5, 200)).T, batch=SITES)
    extreme = np.geomspace(1e-9, 1e9, 9)[:, None].repeat(5, axis=1)
    for site in "AB":
        harmonised = combat.transform(extreme, batch=[site] * 9)
        assert (np.diff(harmonised, axis=0) > 0).all()
        assert harmonised.min() > 0


@given(st.integers(0, 10**6), st.sampled_from(["leave", "merge", "shift"]), st.booleans())
def test_gaps_signs_and_unknown_sites_stay_and_a_saved_fit_gives_one_row_the_same_values(seed, small_sites, mean_only):
    random = np.random.default_rng(seed)
    sites = random.choice(["A", "B", "C", "D", "E", ""], 40, p=[0.4, 0.35, 0.1, 0.05, 0.05, 0.05])
    values = random.lognormal(random.normal(0, 3, (6, 6))[pd.factorize(sites)[0]]) * [1, 1, -1, 1, 1, np.nan]
    values[:, 3] -= np.median(values[:, 3])
    values[random.random(values.shape) < 0.1] = random.choice([np.nan, np.inf])
    values[0, 1] = 0
    combat = ranked(small_sites=small_sites, mean_only=mean_only).fit(values, batch=sites)
    harmonised = combat.transform(values, batch=sites)
    kept = ~np.isfinite(values) | ~np.isin(sites, combat.sites_)[:, None]
    np.testing.assert_array_equal(harmonised[kept], values[kept])
    assert np.isfinite(harmonised[~kept]).all()
    np.testing.assert_array_equal(np.sign(harmonised[:, [0, 2]]), np.sign(values[:, [0, 2]]))
    restored = ComBat.from_dict(json.loads(json.dumps(combat.to_dict(), allow_nan=False)))
    np.testing.assert_array_equal(restored.transform(values[7:8], batch=sites[7:8]), harmonised[7:8])


def test_interpolation_is_numpys_with_ties_gaps_and_values_past_the_ends():
    random = np.random.default_rng(0)
    sources, targets = np.sort(random.normal(size=(2, 50, 33)).round(1))
    sources[0] = 1
    values = np.vstack([random.normal(0, 2, (200, 50)), sources.T, np.tile([[np.nan], [np.inf], [-np.inf]], 50)])
    expected = [np.interp(*column) for column in zip(values.T, sources, targets, strict=True)]
    np.testing.assert_allclose(interpolate(values, sources, targets).T, expected, rtol=0, atol=1e-15)
