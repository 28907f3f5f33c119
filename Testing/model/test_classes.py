"""The positive class, several classes, probabilities and clinical columns."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import robustrad
from robustrad.model.outcomes.positive import plainly_positive
from support.feature_tables import CLASSIFIERS, QUICK, feature_table

PLAIN = """0/1; -1/1; no/yes; N/Y; FALSE/TRUE; HPV-/HPV+; ER−/ER+; HPV (-)/HPV (+); -ve/+ve; HPVneg/HPVpos;
N0/N1; N0/N+; M0/M1;
ER negative/ER positive; p16-negative/p16-positive; wildtype/mutant; IDH wild-type/IDH mutant; IDHwt/IDHmut; WT/EGFR;
low grade/high grade; low-grade/glioblastoma; LGG/HGG; unmethylated/methylated; living/deceased; alive/not alive;
0:LIVING/1:DECEASED; no_mets/mets; non-responder/responder; nonmalignant/malignant; normal/abnormal; other/cancer;
non-triple-negative/triple-negative; recurrence-free/recurrence; local control/local failure; class 0/class 1"""
UNCLEAR = "A/B; 1/2; M/F; adeno/squamous; triple-negative/luminal; benign/normal; T1-2/T3-4; stable/unstable; I/II"


def pairs(text):
    return [pair.strip().split("/") for pair in text.split(";")]


def train(table, **settings):
    return robustrad.train(table, **QUICK | settings)


def noise(patients, features, positives, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(patients, features))).add_prefix("original_glcm_F")
    return table.assign(patient=range(patients), outcome=(np.arange(patients) < positives) * 1)


def test_the_positive_class_is_recognised_where_it_is_plain_and_nowhere_else():
    for order in (1, -1):
        assert [plainly_positive(pair[::order]) for pair in pairs(PLAIN)] == [pair[1] for pair in pairs(PLAIN)]
        assert {plainly_positive(pair[::order]) for pair in pairs(UNCLEAR)} == {None}


def test_without_a_positive_class_each_rate_goes_by_its_classs_name(tmp_path):
    table = feature_table(45, signal=0.7, classes=("Adeno", "Squamous"))[:-4]
    settings = {"resamplers": ["none", "ros"], "feature_sets": ["all", "original"]}
    results = train(table, output=tmp_path, **settings)
    predictions, by_class = results.table, results.metrics["by_class"]
    expected = recall_score(predictions["outcome"], predictions["prediction"], average=None)
    assert [by_class[name]["rate"]["value"] for name in ("Adeno", "Squamous")] == pytest.approx(expected)
    assert results.metrics["positive"] is None
    # The settings, which close the page, are not results.
    written = [path.read_text().split("Reporting checklists")[0] for path in tmp_path.glob("*.[chj]s*")]
    written += [(tmp_path / "report.html").read_text().split("Reporting checklists")[0]]
    assert not re.search("sensitivity|specificity", " ".join([*written, *(c.x + c.y for c in results.charts)]), re.I)
    assert train(table, positive="adeno", **settings).metrics["sensitivity"]["value"] == pytest.approx(
        expected[0], abs=0.1
    )


@pytest.fixture(scope="module")
def three_classes():
    """A and B are alike, and C stands apart."""
    table = noise(150, 8, 0).assign(outcome=np.repeat(["A", "B", "C"], [75, 45, 30]))
    table.loc[table["outcome"] == "C", ["original_glcm_F0", "original_glcm_F1"]] += 2.5
    return table, train(table, validation="held-out", test_share=0.5)


def test_each_class_has_its_auc_and_two_alike_classes_are_not_said_to_be_told_apart(three_classes):
    results = three_classes[1]
    table, text = results.table, " ".join(results.summary)
    for name, found in results.metrics["by_class"].items():
        expected = roc_auc_score(table["outcome"] == name, table[f"probability_{name}"])
        assert found["auc"]["value"] == pytest.approx(expected)
    assert "It does not clearly tell outcome = A from outcome = B." in text
    assert "apart" not in text


def test_a_class_that_another_beats_in_probability_is_predicted_with_its_reason(three_classes):
    table, results = three_classes
    model = results.files["model.robustrad"]
    for predictions in (results.table, robustrad.predict(model, table).table):
        likeliest = predictions.filter(like="probability_").idxmax(axis=1).str.removeprefix("probability_")
        beaten = likeliest != predictions["prediction"]
        assert 0 < beaten.mean() < 1
        assert beaten.equals(predictions["reason"].str.contains("is more probable"))
    assert "is more probable" in " ".join(robustrad.predict(model, table[beaten][:1]).summary)


@pytest.mark.parametrize(
    "settings",
    [{"classifiers": [name]} for name in CLASSIFIERS]
    + [{"resamplers": ["smote"]}, {"resamplers": ["ros"], "classifiers": ["knn"]}, {"balance_weights": True}],
    ids=str,
)
def test_the_mean_probability_is_the_prevalence(settings):
    results = train(noise(200, 20, 30), **settings | {"inner_folds": 5})
    new = robustrad.predict(results.files["model.robustrad"], noise(500, 20, 0, seed=1)).table
    assert (results.table["probability_1"].mean(), new["probability_1"].mean()) == pytest.approx((0.15, 0.15), abs=0.03)


def test_balancing_still_moves_the_boundary_of_one_half():
    table = noise(200, 5, 30)
    table["original_glcm_F0"] += table["outcome"]
    plain, balanced = (train(table, threshold="half", balance_weights=weigh).metrics for weigh in (False, True))
    assert (plain["model"]["cutoffs"]["1"], balanced["model"]["cutoffs"]["1"]) == pytest.approx((0.5, 0.15))
    assert plain["sensitivity"]["value"] < 0.3 < 0.55 < balanced["sensitivity"]["value"]


def with_clinical(table, shift):
    values = np.random.default_rng(1).normal(size=(len(table), 4)) + shift * table[["outcome"]].to_numpy()
    return table.assign(**dict(zip("abcd", values.T, strict=True)))


@pytest.mark.parametrize(
    "settings",
    [{}, {"tune": False}, {"selectors": ["anova"]}, {"selectors": ["pca"], "classifiers": ["rbf-svm"]}]
    + [{"classifiers": [name]} for name in ("random-forest", "knn")],
    ids=str,
)
def test_clinical_columns_do_not_drown_among_noise(settings):
    metrics = train(with_clinical(noise(150, 400, 75), 0.6), clinical=list("abcd"), **settings).metrics
    assert metrics["auc"]["value"] > metrics["baselines"]["clinical"]["value"] - 0.03 > 0.68


def test_features_still_count_beside_clinical_columns():
    table = noise(150, 30, 75)
    table["original_glcm_F0"] += 1.5 * table["outcome"]
    alone = train(table).metrics["auc"]["value"]
    useless, useful = (train(with_clinical(table, shift), clinical=list("abcd")).metrics for shift in (0, 0.7))
    assert useless["auc"]["value"] > alone - 0.03
    assert useful["auc"]["value"] > max(alone, useful["baselines"]["clinical"]["value"]) + 0.03
