from typing import get_args

import numpy as np
import pandas as pd

import robustrad
from robustrad.model.learners.catalogue import LEARNERS
from robustrad.model.selectors.catalogue import SELECTORS, screening
from robustrad.model.selectors.projection import Projection
from robustrad.model.selectors.selection import Selected, Selections, Step
from robustrad.model.validation.recipes import Recipe
from robustrad.model.validation.resampling import Training
from robustrad.randomness import generator
from robustrad.settings.model import Classifier, Selector
from support.feature_tables import QUICK, classes_of, feature_table


def test_rewording_a_recipes_label_moves_no_number(monkeypatch):
    def trained():
        return robustrad.train(feature_table(24), classifiers=["random-forest"], resamplers=["smote"], **QUICK)

    before = trained()
    monkeypatch.setattr(Recipe, "__str__", lambda _: "A forest.")
    after = trained()
    assert after.metrics["model"]["recipe"] == "A forest."
    pd.testing.assert_frame_equal(before.table, after.table, check_exact=True)


def test_the_seed_keys_are_those_of_the_first_release():
    recipe = Recipe("wavelet", "T1", True, "smote", "balance", 0.9, "fisher", 5, "knn")
    assert recipe.seed_key == "wavelet features, T1, ComBat, smote (balance), redundancy 0.9, fisher (best 5), knn"
    assert recipe.training_key == "('wavelet', 'T1', True, 'smote', 'balance')"


def test_every_name_in_the_settings_is_declared_and_no_other():
    assert (set(LEARNERS), set(SELECTORS)) == (set(get_args(Classifier)), set(get_args(Selector)))


def test_a_steps_seed_follows_its_key_and_not_its_label():
    draws = []

    def draw(training, _, random):
        draws.append(random().random())
        return np.arange(1)

    start = Selected(Training.of(np.eye(4), classes_of(np.arange(4) % 2), np.arange(4)), Projection(np.arange(4)))
    for label in ("Chosen", "Picked."):
        Selections(start, (0,)).after((*screening(0.9), Step("lasso", label, draw)))
    assert draws == 2 * [generator(0, "(('redundancy', 0.9), ('lasso', None))").random()]
