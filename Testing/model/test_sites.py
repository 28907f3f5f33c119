"""Small, seeded versions of benchmarks/confounding.py."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import robustrad
from robustrad.model.file import from_bytes
from support.feature_tables import QUICK


def cohort(patients=120, sites=2, link=0.8, signal=0.0, seed=0, shift=1.5):
    """The odd sites have the share ``link`` of the positive cases. They also shift the features alike."""
    random, outcome = np.random.default_rng(seed), np.arange(patients) % 2
    site = 2 * random.integers(sites // 2, size=patients) + (outcome ^ (random.random(patients) > link))
    values = random.normal(size=(patients, 12)) + shift * site[:, None] % (2 * shift or 1)
    values[:, :2] += signal * outcome[:, None]
    table = pd.DataFrame(values).add_prefix("original_glcm_F")
    return table.assign(patient=[f"{seed}-{row:03}" for row in range(patients)], site=site.astype(str), outcome=outcome)


def train(table, **settings):
    return robustrad.train(table, **QUICK | settings)


@pytest.mark.parametrize(
    "settings", [{}, {"harmonization": ["none"]}, {"harmonization": ["none", "combat"], "classifiers": ["knn"]}]
)
def test_a_site_that_follows_the_outcome_makes_no_result_of_noise(settings):
    found = [train(cohort(seed=seed), **settings).metrics for seed in range(8)]
    assert np.mean([metrics["auc"]["value"] for metrics in found]) == pytest.approx(0.5, abs=0.06)
    if settings == {"harmonization": ["none"]}:
        assert np.mean([metrics["pooled_auc"]["value"] for metrics in found]) > 0.72


def test_both_aucs_follow_from_the_table_of_predictions():
    results = train(cohort(signal=1), harmonization=["none"])
    for name, by in (("auc", ["fold", "site"]), ("pooled_auc", ["fold"])):
        blocks = [(rows["outcome"].astype(int), rows["probability_1"]) for _, rows in results.table.groupby(by)]
        pairs = [truth.sum() * (1 - truth).sum() for truth, _ in blocks]
        expected = np.average([roc_auc_score(*block) for block in blocks], weights=pairs)
        assert results.metrics[name]["value"] == pytest.approx(expected)
    assert "With the sites pooled it is" in " ".join(results.summary)


def test_the_inner_folds_prefer_a_real_signal_to_one_that_only_tells_the_site():
    table = cohort(240, link=0.9, signal=0.8, shift=0)
    table["wavelet-LLH_glcm_F0"] = 5 * table["site"].astype(int) + np.random.default_rng(1).normal(size=240)
    results = train(table, harmonization=["none"], feature_sets=["wavelet", "original"], inner_folds=3)
    assert results.metrics["model"]["recipe"].startswith("original")


def test_combat_keeps_a_signal_that_goes_with_the_site_and_never_reads_a_new_cases_outcome():
    table, new = cohort(200, signal=1.5), cohort(600, signal=1.5, seed=1)
    model = train(table).files["model.robustrad"]
    predicted = robustrad.predict(model, new.drop(columns="outcome")).table["probability_1"]
    # Two features that each move by 1.5 standard deviations allow an AUC of 0.93.
    assert roc_auc_score(new["outcome"], predicted) > 0.9
    assert from_bytes(model).pipeline.preparation.combats[""].covariates_ == {}


def test_many_tiny_sites_give_an_unbiased_and_usable_estimate():
    def aucs(signal, seeds):
        runs = [train(cohort(120, 40, signal=signal, seed=seed), harmonization=["none"]) for seed in range(seeds)]
        return pd.DataFrame(run.metrics["auc"] for run in runs)

    assert aucs(0, 12)["value"].mean() == pytest.approx(0.5, abs=0.06)
    assert (aucs(2.5, 4)["low"] > 0.5).all()


def test_a_tiny_site_is_tested_by_one_model_and_a_large_one_by_all():
    table = cohort(120, 30, link=0.5)
    table.loc[:39, "site"] = "large"
    folds = train(table, folds=5).table.groupby("site")["fold"].nunique()
    assert (folds.pop("large"), set(folds)) == (5, {1})


def test_a_site_for_each_patient_is_as_good_as_none():
    table = cohort(60, signal=1.5, shift=0)
    alone, without = train(table.assign(site=table["patient"])), train(table.drop(columns="site"))
    assert alone.metrics["auc"] == pytest.approx(without.metrics["auc"])


@pytest.mark.parametrize("sites", [2, 16])
def test_no_claim_is_made_where_site_and_outcome_coincide(sites, tmp_path):
    results = train(cohort(60, sites, link=1), output=tmp_path, classifiers=["logistic", "knn"])
    text = (
        " ".join(results.summary)
        + (tmp_path / "report.html").read_text().split("Patients and scans</h2>")[0].split("</style>")[1]
    )
    assert np.isnan(results.metrics["auc"]["value"])
    assert "Site and outcome coincide" in results.summary[0]
    assert [word for word in ("tells", "beats", "ensitivity", "Accuracy", " nan", "<table") if word in text] == []


def test_one_patient_who_breaks_the_coincidence_is_no_evidence():
    table = cohort(60, link=1, signal=4)
    table.loc[1, "site"] = "0"
    metrics = train(table, folds=5, repeats=5, harmonization=["none"]).metrics
    assert metrics["auc"]["low"] < 0.5 < 0.9 < metrics["auc"]["value"]


def test_an_external_table_of_the_training_sites_is_judged_within_them(tmp_path):
    cohort(400, seed=1).to_csv(tmp_path / "external.csv", index=False)
    external = train(cohort(), harmonization=["none"], external=tmp_path / "external.csv").metrics["external"]
    assert external["auc"]["value"] < 0.6 < 0.72 < external["pooled_auc"]["value"]
