import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from robustrad.model.selectors import catalogue
from robustrad.model.validation.resampling import Training, resample
from support.feature_tables import classes_of

METHODS = ["ros", "smote", "adasyn", "perturbation"]


def resampled(method, amount, sizes=(20, 8), draws=1):
    y = np.repeat(np.arange(len(sizes)), sizes)
    x = np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None]
    copies = x + 1000 * np.arange(1, 3 * draws + 1)[:, None, None]
    return x, resample(
        Training.of(x, classes_of(y), np.arange(len(y))), method, amount, np.random.default_rng(0), lambda: copies
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("amount", "expected"), [("balance", [20, 20, 20]), ("augment", [80, 32, 4])])
def test_classes_reach_their_exact_sizes_and_rows_keep_their_class(method, amount, expected):
    x, training = resampled(method, amount, (20, 8, 1))
    assert np.bincount(training.outcome.strata).tolist() == expected
    assert np.array_equal(training.without_added().x, x)
    assert (training.outcome.strata[training.parents] == training.outcome.strata[:, None]).all()


@pytest.mark.parametrize("method", ["smote", "adasyn"])
def test_an_interpolated_row_lies_between_a_row_and_one_of_its_five_nearest_kin(method):
    x, training = resampled(method, "balance")
    nearest = 20 + NearestNeighbors().fit(x[20:]).kneighbors(return_distance=False)
    for row, (source, partner) in zip(training.x[28:], training.parents[28:], strict=True):
        along = (row - x[source]) / (x[partner] - x[source])
        assert partner in nearest[source - 20]
        assert 0 <= along[0] <= 1
        assert along == pytest.approx(along[0])


def test_adasyn_shares_rows_by_the_strangers_among_a_rows_neighbours():
    x, training = resampled("adasyn", "augment")
    strangers = (NearestNeighbors().fit(x).kneighbors(return_distance=False)[20:] < 20).sum(axis=1)
    given = np.bincount(training.parents[28:, 0], minlength=28)[20:]
    assert np.abs(given - 24 * strangers / strangers.sum()).max() < 1


@pytest.mark.parametrize(
    ("amount", "sizes", "draws"), [("augment", (20, 8), 1), ("balance", (20, 8), 1), ("balance", (20, 3), 2)]
)
def test_no_perturbed_copy_is_used_twice_while_another_is_unused(amount, sizes, draws):
    x, training = resampled("perturbation", amount, sizes, draws)
    sources = training.parents[len(x) :, 0]
    kinds = ((training.x[len(x) :] - x[sources]) / 1000)[:, 0].round()
    assert kinds.min() >= 1
    assert len(set(zip(sources, kinds, strict=True))) == len(sources)
    assert np.ptp(np.bincount(sources)[20:]) <= 1


def test_the_lassos_own_folds_train_on_nothing_made_from_their_test_patients(monkeypatch):
    x, training = resampled("smote", "augment")
    seen, path = [], catalogue.elastic_net_path
    monkeypatch.setattr(catalogue, "elastic_net_path", lambda own, *rest: seen.append(own) or path(own, *rest))
    catalogue._lasso(training, None, lambda: np.random.default_rng(0))
    assert len(seen) == 6
    for own in seen[:-1]:
        present = np.isin(training.x[:, 0], own[:, 0])
        assert 0 < present[len(x) :].sum() < len(training.x) - len(x)
        assert present[training.parents[present]].all()
