import pandas as pd

import robustrad
from robustrad.model.validation.recipes import Recipe
from support.feature_tables import QUICK, feature_table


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
