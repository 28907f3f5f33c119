from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from robustrad.robustness.aggregation import band_averages, bands_of, with_averages
from robustrad.robustness.repeats import Repeats
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.robustness.variants import TRANSLATIONS
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.stats.change import percent_change
from robustrad.stats.icc import anova

KINDS = [
    "original_glcm_Robust",
    "original_glcm_Fragile",
    "original_glcm_Blind",
    "original_glcm_Flat",
    "T1__original_shape_X",
]
TRENDS = ["original_glcm_Drifting", "original_glcm_Scattering", "original_glcm_Tied", "original_glcm_Fixed"]
ANGLES = (10, 20, 40, 80)


@pytest.fixture
def variants():
    random = np.random.default_rng(0)
    original = random.normal(size=(40, 5)) * [1, 1, 1, 0, 1]
    noise = {"erosion": [0.1, 0.1, 0.1, 0, 3], "dilation": [0.1, 3, 0.1, 0, 3]} | dict.fromkeys(
        TRANSLATIONS, (3, 3, 0.1, 0, 0)
    )
    return {"original": original} | {
        name: original + random.normal(size=(40, 5)) * size for name, size in noise.items()
    }


@pytest.fixture
def angles():
    random = np.random.default_rng(0)
    turned = {}
    for angle in ANGLES:
        noise = random.normal(size=(4, 60))
        turned[angle] = 100 + np.column_stack([angle / 20 + noise[0], angle * noise[1], noise[2].round(), 0 * noise[3]])
        turned[angle][random.integers(60, size=3), :3] = np.nan
    return {0: np.full((60, 4), 100.0)} | turned


def test_a_robust_feature_is_stable_under_every_change_of_contour_and_discriminative(variants):
    table = PerturbationTest(variants | {"contour": variants["erosion"]}, KINDS, PerturbationSettings()).table()
    assert table["stable"].tolist() == [True, False, True, False, False]
    assert table["discriminative"].tolist() == [True, True, False, False, False]
    assert table["robust"].tolist() == table["passes"].tolist() == [True, False, False, False, False]
    assert "robust" not in PerturbationTest(variants, KINDS, PerturbationSettings()).table()


def test_shape_must_be_stable_and_is_never_called_robust(variants):
    variants, shapes = variants | {"contour": variants["erosion"]}, [f"original_shape_{name}" for name in "ABCDE"]
    tested, untested = (
        PerturbationTest(variants, shapes, PerturbationSettings(test_shape=choice)).table() for choice in (True, False)
    )
    assert (tested["passes"].tolist(), tested["tested"].all()) == ([True, False, True, False, False], True)
    assert (untested["passes"].all(), untested["tested"].any(), untested["robust"].any()) == (True, False, False)


@pytest.mark.parametrize("how", ["mean", "max"])
def test_the_four_translations_become_one_icc(variants, how):
    each = [anova([variants["original"], variants[name]]).icc for name in TRANSLATIONS]
    table = PerturbationTest(variants, KINDS, PerturbationSettings(translations=how)).table()
    np.testing.assert_allclose(table["icc_translation"], getattr(np, how)(each, axis=0))


def test_without_translations_stability_alone_decides(variants):
    small = {name: values for name, values in variants.items() if name not in TRANSLATIONS}
    assert PerturbationTest(small, KINDS, PerturbationSettings()).passes().tolist() == [True, False, True, False, False]


def test_judging_by_the_interval_is_stricter(variants):
    row = PerturbationTest(variants, KINDS, PerturbationSettings()).table().iloc[0]
    settings = PerturbationSettings(stable_above=min(row["icc_erosion"], row["icc_dilation"]) - 1e-4)
    assert PerturbationTest(variants, KINDS, settings).passes()[0]
    assert not PerturbationTest(variants, KINDS, replace(settings, judge_by="interval")).passes()[0]


def test_held_out_cases_cannot_change_the_perturbation_verdicts(variants):
    training = np.arange(30)
    expected = PerturbationTest({name: values[:30] for name, values in variants.items()}, KINDS, PerturbationSettings())
    variants["erosion"][30:] = 1e30
    test = PerturbationTest(variants, KINDS, PerturbationSettings())
    pd.testing.assert_frame_equal(test.table(training), expected.table(), check_exact=True)
    assert test.passes(training)[0]
    assert not test.passes()[0]


def test_named_readers_get_the_two_way_icc_and_others_the_one_way():
    ratings = np.array([(9, 2, 5, 8), (6, 1, 3, 2), (8, 4, 6, 8), (7, 1, 2, 6), (10, 5, 6, 9), (6, 2, 4, 7)], float)
    order = np.random.default_rng(0).permutation(24)
    values, case, readers = ratings.reshape(-1, 1)[order], order // 4, np.array(list("abcd"))[order % 4]
    found = [Repeats(values, case, case, who).squares(PerturbationSettings()) for who in (readers, np.full(24, ""))]
    assert [squares.icc[0] for squares in found] == pytest.approx([0.28976, 0.16574], abs=1e-5)


def test_change_from_zero_is_zero_or_undefined_but_never_huge():
    change = percent_change(np.array([0.0, 1.0, 3.0, -3.0, np.nan]), np.array([0.0, 0.0, 2.0, -2.0, 1.0]))
    np.testing.assert_array_equal(change, [0, np.nan, 50, 50, np.nan])


def test_rotation_statistics_agree_with_scipy_despite_ties_and_gaps(angles):
    table = RotationTest(angles, TRENDS, RotationSettings()).table()
    for feature, row in table[:3].iterrows():
        change = np.array([angles[angle][:, feature] - 100 for angle in ANGLES])
        for values, found in (change, ["rho", "p"]), (abs(change), ["rho_absolute", "p_absolute"]):
            expected = stats.spearmanr(values.ravel(), np.repeat(ANGLES, 60), nan_policy="omit")
            assert row[found].tolist() == pytest.approx(list(expected), rel=1e-9, abs=0)
        assert row["iqr"] == pytest.approx(stats.iqr(change, axis=1, nan_policy="omit").mean())
        assert row["undefined"] == np.isnan(change).sum()
    assert table["affected"].tolist() == [True, False, False, False]
    assert table["effect"][0] == "strong"


def test_the_p_value_within_lesions_is_that_of_shuffling_each_lesions_levels():
    random = np.random.default_rng(1)
    change = 5 * random.normal(size=40) + random.normal(size=(4, 40)) + np.arange(4)[:, None] * 0.1
    turned = {0: np.full((40, 1), 100.0)} | dict(zip(ANGLES, 100 + change[..., None], strict=True))
    ranks, levels = stats.rankdata(change).reshape(4, 40), np.arange(4) - 1.5
    shuffled = levels @ random.permuted(np.tile(ranks, (20000, 1, 1)), axis=1).sum(axis=2).T
    found = RotationTest(turned, TRENDS[:1], RotationSettings()).table()["p_within_lesions"][0]
    assert found == pytest.approx(np.mean(abs(shuffled) >= abs(levels @ ranks.sum(axis=1))), abs=0.015)


def test_scatter_without_a_trend_fails_only_under_a_limit_on_the_iqr(angles):
    assert RotationTest(angles, TRENDS, RotationSettings()).passes().tolist() == [False, True, True, True]
    assert RotationTest(angles, TRENDS, RotationSettings(largest_iqr=10)).passes().tolist() == [
        False,
        False,
        True,
        True,
    ]


def test_held_out_cases_cannot_change_the_rotation_verdicts(angles):
    for angle in ANGLES:
        angles[angle][30:, 2] += angle
    test = RotationTest(angles, TRENDS, RotationSettings())
    assert test.passes(np.arange(60) < 30).tolist() == [False, True, True, True]
    assert test.passes().tolist() == [False, True, False, True]


def test_bands_are_averaged_by_orientation_or_all_together():
    bands = ["LLL", "LLH", "LHL", "HLL", "LHH", "HLH", "HHL", "HHH"]
    table = pd.DataFrame([2.0 ** np.arange(8)], columns=[f"T1__wavelet-{band}_glcm_Id" for band in bands])
    names = [name for how in ("orientation", "all") for name in band_averages(table.columns, how)]
    assert with_averages(table, names).iloc[0, 8:].to_dict() == {
        "T1__wavelet-meanLLH_glcm_Id": 14 / 3,
        "T1__wavelet-meanLHH_glcm_Id": 112 / 3,
        "T1__wavelet-meanXXX_glcm_Id": 255 / 8,
    }
    assert list(band_averages(table.columns[2:], "orientation")) == ["T1__wavelet-meanLHH_glcm_Id"]
    assert bands_of("wavelet2-meanLH_glcm_Id") == ["wavelet2-LH_glcm_Id", "wavelet2-HL_glcm_Id"]


@pytest.mark.parametrize("ending", ["glcm_Contrast_ACUI", "glcm_Contrast_25DMerged_ACUI"])
def test_the_ibsis_wavelet_bands_are_averaged_too(ending):
    table = pd.DataFrame({f"wavelet-LH_{ending}": [1.0], f"wavelet-HL_{ending}": [4.0]})
    names = list(band_averages(table.columns, "orientation"))
    assert with_averages(table, names).iloc[0, 2:].to_dict() == {f"wavelet-meanLH_{ending}": 2.5}
