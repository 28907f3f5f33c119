import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.learners.elastic_net import elastic_net_path
from robustrad.model.learners.learner import Problem
from robustrad.model.learners.trees import Sorted, grow
from robustrad.model.outcomes.losses import Logistic, Squared
from robustrad.model.validation.fitting import Fitter
from robustrad.settings.model import ModelSettings
from support.feature_tables import classes_of, experiment_of


def sample(rows=150, columns=8, classes=2, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    x = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    x[:, :2] += y[:, None] * [1.0, -1.0]
    return x, y


def untuned(name, x, y):
    (predictor,) = LEARNERS[name].fit(
        Problem(x, classes_of(y), np.ones(len(y)), len(y), False, np.random.default_rng(0))
    )
    return predictor


@pytest.mark.parametrize("columns", [8, 60])
def test_the_logistic_path_ends_at_scikit_learns_solution(columns):
    x, y = sample(40, columns)
    weights = np.where(y, 1.5, 0.5)
    *_, (coefficients, intercept) = elastic_net_path(
        x, Logistic(y), weights, [(0.1, 0.1), (0.03, 0.01)], tolerance=1e-9
    )
    reference = LogisticRegression(C=1 / (0.04 * 40), l1_ratio=0.75, solver="saga", tol=1e-10, max_iter=100_000)
    reference.fit(x, y, weights)
    assert 0 < np.count_nonzero(coefficients) < columns
    assert np.r_[coefficients, intercept] == pytest.approx(np.r_[reference.coef_[0], reference.intercept_], abs=1e-5)


def test_the_linear_path_ends_at_scikit_learns_solution():
    x, y = sample(40, 60)
    ((coefficients, _),) = elastic_net_path(x, Squared(y), np.ones(40), [(0.009, 0.001)], tolerance=1e-9)
    assert coefficients == pytest.approx(
        ElasticNet(0.01, l1_ratio=0.9, tol=1e-12, max_iter=10**6).fit(x, y).coef_, abs=1e-5
    )


def test_separable_classes_give_finite_coefficients():
    x, y = sample(30, 3)
    x[:, 0] = 50 * y
    ((coefficients, intercept),) = elastic_net_path(x, Logistic(y), np.ones(30), [(1e-5, 0.0)])
    assert np.array_equal(x @ coefficients + intercept > 0, y == 1)


@pytest.mark.parametrize(
    ("name", "reference"),
    [("logistic", LogisticRegression(tol=1e-9)), ("linear-svm", SVC(kernel="linear")), ("rbf-svm", SVC())],
)
def test_an_untuned_classifier_scores_as_scikit_learns_default(name, reference):
    (x, y), (new, _) = sample(), sample(seed=1)
    assert untuned(name, x, y)(new)[:, 0] == pytest.approx(reference.fit(x, y).decision_function(new), abs=0.02)


def test_neighbours_vote_as_scikit_learns_do():
    (x, y), (new, _) = sample(classes=3), sample(seed=1)
    votes = KNeighborsClassifier().fit(x, y).predict_proba(new)
    assert expit(untuned("knn", x, y)(new)) == pytest.approx(0.005 + 0.99 * votes)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tree_splits_as_scikit_learns_does_with_weights_and_ties(classes):
    x, y = sample(300, classes=classes)
    x, weights = (x * 4).round(), np.random.default_rng(1).uniform(0.5, 2, 300)
    trees, importance = grow(Sorted.of(x), classes_of(y).targets, weights[None], 8, 2, np.random.default_rng(0))
    reference = DecisionTreeClassifier(max_depth=2, random_state=0).fit(x, y, weights)
    assert trees.total(x) == pytest.approx(reference.predict_proba(x)[:, classes == 2 :])
    # Sorted, as two features can make the very same split.
    assert sorted(importance / importance.sum()) == pytest.approx(sorted(reference.feature_importances_))


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("random-forest", RandomForestClassifier(random_state=0)),
        ("gradient-boosting", GradientBoostingClassifier(random_state=0)),
    ],
)
def test_ensembles_predict_nearly_as_scikit_learns(name, reference):
    (x, y), (new, _) = sample(), sample(400, seed=1)
    ours, theirs = expit(untuned(name, x, y)(new)[:, 0]), reference.fit(x, y).predict_proba(new)[:, 1]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.95
    assert np.abs(ours - theirs).mean() < 0.07


@pytest.mark.parametrize(("balance_weights", "class_weight"), [(False, None), (True, "balanced")])
def test_balance_weights_is_scikit_learns_balanced_class_weight(balance_weights, class_weight):
    x, y = sample(120, 3, classes=4)
    y = (y == 3).astype(int)
    table = pd.DataFrame(x, columns=[f"original_glcm_F{number}" for number in range(3)]).assign(outcome=y)
    settings = ModelSettings(tune=False, scaling="z-score", balance_weights=balance_weights)
    experiment = experiment_of(table.assign(patient=[f"{row:03}" for row in range(120)]), settings)
    (predictor,) = Fitter(experiment, np.arange(120), ()).fit(experiment.recipes[0]).predictors
    reference = LogisticRegression(class_weight=class_weight, tol=1e-9).fit((x - x.mean(axis=0)) / x.std(axis=0), y)
    assert np.r_[predictor.coefficients[:, 0], predictor.intercepts] == pytest.approx(
        np.r_[reference.coef_[0], reference.intercept_], abs=0.01
    )
