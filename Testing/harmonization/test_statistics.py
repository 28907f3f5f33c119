import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from robustrad import ComBat, InputError
from robustrad.harmonization.diagnostics import site_signal
from robustrad.harmonization.profiles import cluster_profiles, robust_z_scores
from robustrad.settings.harmonization import ClusterSettings
from robustrad.stats.association import associate, kruskal_wallis
from robustrad.stats.components import centred, principal_components
from support.sites import simulate

QUICK = ClusterSettings(bootstraps=5)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def labels_of(table):
    cells = [(str(row), str(column)) for (row, column), count in np.ndenumerate(table) for _ in range(count)]
    return *np.array(cells).T, np.arange(len(cells))


def test_chi_squared_and_v_are_scipys(random):
    table = np.array([[12, 5, 7], [4, 11, 9]])
    found = associate(*labels_of(table), 999, random)
    expected = stats.chi2_contingency(table, correction=False)
    assert (found.chi2, found.p_chi2) == pytest.approx((expected.statistic, expected.pvalue))
    assert found.v == pytest.approx(stats.contingency.association(table))
    # Bergsma's correction, with 48 cases: (6.5 / 48 - 2 / 47) / (1 - 1 / 47).
    assert found.v_corrected == pytest.approx(np.sqrt(0.094880), abs=1e-5)


def test_the_permutation_p_value_is_that_of_the_exact_test(random):
    table = np.array([[7, 3], [3, 7]])
    assert associate(*labels_of(table), 9999, random).p == pytest.approx(stats.fisher_exact(table).pvalue, abs=0.015)


def test_many_small_sites_give_a_large_v_by_chance(random):
    clusters, sites = random.integers(2, size=51).astype(str), (np.arange(51) % 17).astype(str)
    assert associate(clusters, sites, np.arange(51), 999, random).v_by_chance == pytest.approx(0.55, abs=0.02)


def test_repeating_each_patients_lesion_adds_no_evidence(random):
    once = labels_of(np.array([[7, 3], [3, 7]]))
    repeated = associate(*(np.repeat(part, 5) for part in once), 9999, random)
    assert repeated.p_chi2 < 0.001
    assert repeated.p == pytest.approx(associate(*once, 9999, random).p, abs=0.02)


def test_a_label_that_never_varies_has_no_association(random):
    assert associate(np.array(["1", "2", "1"]), np.array(["a", "a", ""]), np.arange(3), 99, random) is None


def test_the_site_test_is_scipys_with_ties_and_gaps(random):
    values, groups = random.integers(6, size=(40, 5)).astype(float), np.arange(40) % 3
    values[random.random(values.shape) < 0.1] = np.nan
    expected = stats.kruskal(*(values[groups == group] for group in range(3)), nan_policy="omit").pvalue
    np.testing.assert_allclose(kruskal_wallis(np.c_[values, np.ones(40)], groups), [*expected, np.nan])


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_components_are_scikit_learns(random, shape):
    values = random.normal(size=shape)
    scores, explained = principal_components(centred(values))
    pca = PCA(5).fit(values)
    np.testing.assert_allclose(abs(scores[:, :5]), abs(pca.transform(values)))
    np.testing.assert_allclose(explained[:5], pca.explained_variance_ratio_)


def test_the_site_shows_before_combat_and_falls_to_chance_but_not_below_it():
    cases, measured, _ = simulate({"A": 80, "B": 80, "tiny": 2})
    raw, sites, covariates = measured.to_numpy(), cases.site.to_numpy(str), pd.DataFrame(index=cases.index)
    harmonised = ComBat().fit_transform(raw, batch=sites)
    before, after = site_signal(raw, harmonised, sites, cases.patient.to_numpy(), covariates, ComBat(), seed=0)
    assert before.auc > 0.99
    assert after.auc == pytest.approx(0.5, abs=0.12)
    assert after.share_differing < 0.05 < 0.7 < before.share_differing


def test_z_scores_use_the_controls_median_and_quartiles():
    values = np.array([[1, 5], [2, 5], [3, 5], [4, 5], [9, 5], [13, 6]], float)
    np.testing.assert_allclose(robust_z_scores(values, np.arange(6) < 5)[-1], [(13 - 3) / (4 - 2), np.nan])


@pytest.mark.parametrize("k", [2, 3, 5])
def test_planted_clusters_are_recovered(random, k):
    planted = np.arange(100) % k
    values = random.normal(size=(100, 40)) + random.normal(0, 3, (k, 40))[planted]
    values[3, 3] = np.nan
    profiles = cluster_profiles(values, planted == 0, np.arange(100), QUICK, random)
    assert adjusted_rand_score(planted, profiles.labels) == 1
    assert profiles.stability.mean() > 0.95


def test_clusters_in_noise_are_unstable(random):
    profiles = cluster_profiles(random.normal(size=(60, 40)), np.arange(60) < 30, np.arange(60), QUICK, random)
    assert profiles.stability.mean() < 0.4


def test_controls_that_do_not_vary_are_refused(random):
    with pytest.raises(InputError, match="larger group of controls"):
        cluster_profiles(random.normal(size=(20, 4)), np.arange(20) < 2, np.arange(20), QUICK, random)
