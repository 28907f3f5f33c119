import numpy as np
import pytest
from scipy import stats

from robustrad.stats.icc import anova, repeats_anova

# Shrout and Fleiss (1979), table 2: six targets rated by four judges.
JUDGES = np.array([(9, 2, 5, 8), (6, 1, 3, 2), (8, 4, 6, 8), (7, 1, 2, 6), (10, 5, 6, 9), (6, 2, 4, 7)]).T[..., None]


@pytest.mark.parametrize(("form", "expected"), [("agreement", 0.28976), ("consistency", 0.71484), ("one-way", 0.16574)])
def test_the_three_forms_match_the_textbook_example(form, expected):
    assert anova(JUDGES, form).icc == pytest.approx([expected], abs=1e-5)


def test_the_agreement_interval_matches_the_textbook_example():
    assert np.ravel(anova(JUDGES).interval) == pytest.approx([0.01879, 0.76108], abs=1e-5)


def test_the_one_way_interval_follows_from_the_f_test():
    f = stats.f_oneway(*JUDGES[..., 0].T).statistic
    bounds = np.array([f / stats.f.ppf(0.975, 5, 18), f * stats.f.ppf(0.975, 18, 5)])
    assert np.ravel(anova(JUDGES, "one-way").interval) == pytest.approx((bounds - 1) / (bounds + 3))


def test_identical_raters_agree_perfectly():
    squares = anova(np.tile(np.random.default_rng(0).normal(size=(1, 9, 1)), (2, 1, 1)))
    assert np.ravel([squares.icc, *squares.interval]).tolist() == [1, 1, 1]


def test_a_constant_feature_and_two_cases_have_no_icc():
    assert np.isnan(anova(np.full((2, 7, 1), 0.1)).icc)
    assert np.isnan(anova(JUDGES[:, :2]).icc)


def test_a_huge_offset_costs_no_precision():
    assert anova(JUDGES + 1e10).icc == pytest.approx([0.28976], abs=1e-5)


def test_a_missing_value_drops_its_case_for_that_feature_alone():
    ratings = np.tile(JUDGES.astype(float), 2)
    ratings[1, 5, 0] = np.nan
    assert anova(ratings).icc == pytest.approx([anova(JUDGES[:, :5]).icc[0], 0.28976], abs=1e-5)


def test_unequal_numbers_of_readers_use_the_mean_group_size():
    groups = [[1.0, 2.0], [4.0, 6.0, 5.0], [9.0, 7.0, 8.0, 10.0], [3.0, 2.0]]
    sizes = np.array([len(group) for group in groups])
    f, k = stats.f_oneway(*groups).statistic, (11 - (sizes**2).sum() / 11) / 3
    squares = repeats_anova(np.concatenate(groups)[:, None], np.repeat(range(4), sizes))
    assert squares.icc == pytest.approx([(f - 1) / (f + k - 1)])
