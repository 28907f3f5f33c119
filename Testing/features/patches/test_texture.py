"""Expected values were worked out from the formulas; with plain grey levels they are IBSI's, but for complexity."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import norm, rankdata

from robustrad.features.patches.quantizers import Intensities
from robustrad.features.patches.symbols import GLCM_FEATURES, symbol_features
from robustrad.features.patches.texture import FEATURES, texture_features
from robustrad.features.texture.lattice import Lattice

SLICES = ["14411/14611/41641/44641", "14411/11611/01311/44611", "14400/11111/11011/11611", "14400/11111/11111/11611"]
PHANTOM = np.array([[list(map(int, row)) for row in rows.split("/")] for rows in SLICES])
VECTORS = np.array([(1, 2), (2, 2), (3, 1), (4, 5), (5, 5), (6, 3)])
OF_LEVELS = """
    0.290951 5.11765 0.183127 0.630638 3.13246 4.29791 2.57390 5.19165
    0.729127 2.76147 0.430094 0.501099 0.679834 0.606651 9.63761 0.371603 8.67235 2.16287 15.6346 3.47902 0.597780
    0.255182 550 0.28 0.2 0.0675676 0.252778 15.6 0.0256044 2.76335 502.794 1494.6 2.64 330.96
    0.0296042 0.583711 6.54357 46.5334 0.763495
"""
OF_VECTORS = """
    0.290951 7.46300 0.180844 0.610885 4.55530 4.80550 2.57390 12.4991
    0.729127 2.76147 0.430094 0.501099 0.679834 0.128191 19.8639 0.0807003 17.1173 0.442249 36.6835 5.21175 0.597780
    0.255182 550 0.28 0.2 0.0675676 0.0742005 28.4 0.0213511 4.27591 101.213 4583.0 5.2 330.96
    0.0233995 1.14506 4.47175 90.9371 0.850232
"""


def measure(labels, patterns, conventional=False):
    values = texture_features(Lattice(labels > 0), labels[labels > 0], patterns, conventional)
    return dict(zip(FEATURES, values, strict=True))


@pytest.mark.parametrize(("patterns", "expected"), [(np.arange(1, 7), OF_LEVELS), (VECTORS, OF_VECTORS)])
def test_the_ibsi_phantom_has_its_39_values(patterns, expected):
    assert list(measure(PHANTOM, patterns).values()) == pytest.approx(list(map(float, expected.split())), rel=5e-6)


def test_the_conventional_features_differ_in_two_that_are_then_ibsis():
    patch, conventional = (measure(PHANTOM, np.arange(1, 7), kind) for kind in (False, True))
    differing = {name: value for name, value in conventional.items() if value != patch[name]}
    assert differing == pytest.approx({"glcm_Homogeneity": 0.688, "ngtdm_Complexity": 13.5}, rel=4e-3)


def test_no_feature_depends_on_the_order_of_the_labels():
    random = np.random.default_rng(0)
    labels, patterns = random.integers(20, size=(5, 6, 7)), random.uniform(1, 7, (30, 27))
    order = random.permutation(30)
    renumbered = np.append(0, np.argsort(order) + 1)[labels]
    assert measure(renumbered, patterns[order]) == pytest.approx(measure(labels, patterns), rel=1e-12)


@pytest.mark.parametrize("size", [1, 16, 27, 125])
def test_coarseness_and_busyness_follow_each_voxels_difference_from_its_neighbours_mean(size):
    random = np.random.default_rng(size)
    labels, patterns = random.integers(5, size=(6, 7, 19)), random.uniform(1, 7, (4, size))
    vectors, around = np.vstack([np.zeros(size), patterns])[labels], np.ones((3, 3, 3, 1))
    around[1, 1, 1] = 0
    sums, neighbours = (ndimage.correlate(each, around, mode="constant") for each in (vectors, 1.0 * (vectors > 0)))
    differences = [np.abs(vectors - sums / neighbours)[labels == label] for label in range(1, 5)]
    shares = np.array(list(map(len, differences))) / np.count_nonzero(labels)
    weighted = shares[:, None] * patterns
    imbalance = np.abs(weighted[:, None] - weighted).sum(axis=(0, 1))

    found = measure(labels, patterns)
    lengths = [np.linalg.norm(each, axis=1).sum() for each in differences]
    assert found["ngtdm_Coarseness"] == pytest.approx(1 / (shares @ lengths), rel=1e-12)
    busyness = shares @ [each.sum(axis=0) for each in differences] / imbalance
    assert found["ngtdm_Busyness"] == pytest.approx(busyness.mean(), rel=1e-12)


def test_flat_islands_get_placeholders_and_lone_voxels_do_not_count_as_neighbours():
    patterns = np.random.default_rng(0).uniform(1, 7, (2, 27))
    labels = np.ones((3, 3, 5), int)
    labels[..., 3:], labels[0, 0, 4] = 0, 2
    found = measure(labels, patterns)
    assert (found["glcm_Correlation"], found["ngtdm_Coarseness"]) == (1, 1e6)
    assert found["ngtdm_Contrast"] == found["ngtdm_Busyness"] == found["ngtdm_Strength"] == 0


def test_voxels_that_do_not_touch_have_runs_and_zones_only():
    undefined = [name for name, value in measure(np.array([[[1, 0, 2]]]), VECTORS).items() if np.isnan(value)]
    assert undefined == [name for name in FEATURES if name.startswith(("glcm", "ngtdm"))]


def test_patches_tell_two_arrangements_of_plus_and_minus_apart_and_grey_levels_do_not():
    found = {method: dict(zip(GLCM_FEATURES, values.T, strict=True)) for method, values in symbol_features().items()}
    assert all(first == second for first, second in found["conventional"].values())
    assert found["conventional"]["Energy"][0] == pytest.approx((4864**2 + 2 * 1408**2 + 640**2) / 8320**2)
    for side, name, expected in [
        (3, "Energy", [0.00385471, 0.00621053]),
        (3, "Entropy", [8.10840, 7.79025]),
        (3, "Homogeneity", [0.284417, 0.292999]),
        (5, "Energy", [0.00251606, 0.00239356]),
    ]:
        assert found[f"patch size {side}"][name] == pytest.approx(expected, rel=5e-6)


def test_equal_probability_levels_follow_the_average_rank():
    values = np.random.default_rng(0).integers(40, size=500)
    expected = 1 + np.floor(8 * (rankdata(values) - 0.5) / 500)
    np.testing.assert_array_equal(Intensities(values + 1e-13 * np.cos(range(500))).levels("Equal", 8), expected)


def test_lloyd_max_finds_maxs_thresholds_for_a_normal_distribution():
    values = norm.ppf(np.arange(0.5, 20000) / 20000)
    levels = Intensities(values).levels("Lloyd", 8)
    thresholds = values[np.flatnonzero(np.diff(levels))]
    assert thresholds == pytest.approx([-1.748, -1.050, -0.5006, 0, 0.5006, 1.050, 1.748], abs=0.01)


@pytest.mark.parametrize("quantizer", ["Equal", "Lloyd"])
def test_one_intensity_is_level_one(quantizer):
    assert Intensities(np.full(3, 5.0)).levels(quantizer, 8).tolist() == [1, 1, 1]
