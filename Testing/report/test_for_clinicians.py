"""Class names, the table of characteristics, predictive values, calibration and directions."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import CensoredData, binomtest, ecdf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score

import robustrad
from robustrad.errors import InputError
from robustrad.report.blocks import Table
from robustrad.report.html import render
from robustrad.wording import Doubt, caution, detail
from support.feature_tables import AMOUNT, QUICK, SURVIVAL, VOLUME, feature_table, with_time_and_amount

FAST = QUICK | {"tune": False}


def small(patients=60, **how):
    return feature_table(patients, per_image=1, **how)


def tables_in(results, title):
    blocks = next(section.blocks for section in results.sections if section.title == title)
    return [block.frame.set_index(block.frame.columns[0]) for block in blocks if isinstance(block, Table)]


def test_the_page_has_findings_then_cautions_with_the_worst_first_then_details():
    summary = [detail("Aside."), caution("Mild.", Doubt.LIMITED), "Answer.", caution("Grave.", Doubt.VOID)]
    page = render("Title", summary, [], {"versions": {"robustrad": "1"}, "settings": {}})
    words = ["Answer.", "What to distrust", "Grave.", "Mild.", "Aside."]
    assert sorted(words, key=page.index) == words


@pytest.mark.parametrize("telling", [True, False])
def test_a_model_that_may_only_measure_size_is_doubted_before_its_small_cohort(telling):
    table = small(40)
    table[VOLUME] *= np.where(table["outcome"] == "benign", 1, 8 if telling else 1)
    text = " ".join(robustrad.train(table, **FAST).summary)
    assert ("only size" in text.partition("Only 20 patients")[0]) == telling


def test_coded_classes_go_by_their_column_and_never_by_a_decimal(tmp_path):
    small(30, signal=2, classes=("1.0", "2.0")).rename(columns={"outcome": "grade"}).to_csv(
        tmp_path / "t.csv", index=False
    )
    results = robustrad.train(tmp_path / "t.csv", outcome="grade", **FAST)
    assert "tells grade = 2 from grade = 1" in results.summary[0]
    assert "30 cases (15 with grade = 1 and 15 with grade = 2)" in str(results.sections[-2].blocks)
    assert set(results.table["prediction"]) == {"1", "2"}


def test_class_names_move_no_number_and_stay_in_the_model(tmp_path):
    table, names = small(36, signal=1, classes=(1, 2, 3)), {"1": "zebra", "2": "yak", "3": "ant"}
    plain = robustrad.train(table, **FAST)
    named = robustrad.train(table, tmp_path / "a", class_names=list(map("=".join, names.items())), **FAST)
    assert named.metrics["auc"] == plain.metrics["auc"]
    assert named.table["prediction"].tolist() == plain.table["prediction"].map(names).tolist()
    assert set(robustrad.predict(tmp_path / "a/model.robustrad", table).table["prediction"]) == set(names.values())
    assert robustrad.compare(tmp_path / "a", tmp_path / "a").metrics["first"]["value"] == plain.metrics["auc"]["value"]


def test_the_names_say_which_class_is_positive_in_a_held_out_site_too():
    table = small(45, signal=2, classes=(0, 1))
    metrics = robustrad.train(table, class_names=["0=malignant", "1=benign"], test_where="site=West", **FAST).metrics
    assert metrics["positive"] == "malignant"
    assert metrics["classes"]["malignant"] == len(table.query("outcome == 0 and site != 'West'"))
    assert metrics["external"]["auc"]["value"] > 0.9


@pytest.mark.parametrize(
    ("names", "message"),
    [(["benign"], "VALUE=NAME"), (["0=a", "1=A"], "each name once"), (["7=a"], "outcome '7'"), (["0=1"], "of its own")],
)
def test_faulty_class_names_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        robustrad.train(small(12, classes=(0, 1)), class_names=names)


@pytest.mark.parametrize("classes", [("benign", "malignant"), ("adeno", "large", "squamous")])
def test_predictive_values_and_calibration_are_those_of_the_predictions(classes):
    results = robustrad.train(small(90, signal=0.5, classes=classes), **FAST | {"repeats": 2})
    metrics, table, name = results.metrics, results.table, classes[1]
    truth, called, odds = table["outcome"] == name, table["prediction"] == name, logit(table[f"probability_{name}"])
    rates = metrics if len(classes) == 2 else metrics["by_class"][name]
    assert rates["precision"]["value"] == pytest.approx(precision_score(truth, called))
    assert rates["npv"]["value"] == pytest.approx(precision_score(~truth, ~called))
    assert rates["specificity"]["value"] == pytest.approx(recall_score(~truth, ~called))
    found = metrics["calibration"].get("by_class", {}).get(name, metrics["calibration"])
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(odds.to_frame(), truth).coef_[0, 0]
    shift = brentq(lambda shift: np.mean(truth - expit(odds + shift)), -5, 5)
    assert (found["slope"]["value"], found["intercept"]["value"]) == pytest.approx((slope, shift), abs=1e-5)
    # The interval is about that of 90 independent cases, widened by at most half.
    chance = expit(odds + shift)
    usual = 1.96 / np.sqrt(90 * np.mean(chance * (1 - chance)))
    assert 0.7 < (found["intercept"]["high"] - shift) / usual < 2


def test_a_test_sets_predictive_value_has_wilsons_interval():
    settings = FAST | {"validation": "held-out", "test_share": 0.5, "bootstraps": 4000}
    results = robustrad.train(small(160, signal=0.4), **settings)
    cleared = results.table.query("prediction == 'benign'")["outcome"] == "benign"
    expected = binomtest(int(cleared.sum()), len(cleared)).proportion_ci(method="wilsoncc")
    assert (results.metrics["npv"]["low"], results.metrics["npv"]["high"]) == pytest.approx(expected, abs=0.01)


def test_the_risk_groups_predictive_values_are_kaplan_and_meiers():
    table = with_time_and_amount(small(120))
    results = robustrad.train(table, **SURVIVAL, horizons=[300], **FAST | {"validation": "held-out", "test_share": 0.5})
    at, tested = results.metrics["horizons"]["300"], results.table

    def surviving(rows):
        curve = ecdf(CensoredData.right_censored(rows["days"], rows["died"] == 0)).sf
        with np.testing.suppress_warnings() as ignored:
            ignored.filter(RuntimeWarning)
            ends = curve.confidence_interval(method="log-log")
        return np.array([side.evaluate(300) for side in (curve, ends.low, ends.high)])

    assert [*at["npv"].values()] == pytest.approx(surviving(tested.query("risk_group == 'low'")))
    assert [*at["ppv"].values()] == pytest.approx(1 - surviving(tested.query("risk_group == 'high'"))[[0, 2, 1]])
    expected = (1 - surviving(tested)[[0, 2, 1]]) / (1 - tested["survival_300"].mean())
    assert [*at["observed_over_expected"].values()] == pytest.approx(expected)


@pytest.mark.parametrize("settings", [{}, SURVIVAL, AMOUNT, {"classifiers": ["random-forest"]}])
def test_a_planted_effect_has_its_direction(settings):
    table = small(80).drop(columns="site")
    up, down = table["original_glcm_F0"], table["wavelet-LLH_glcm_F0"]
    score = 3 * (up - down)
    table = table.assign(outcome=np.where(score > 0, "malignant", "benign"), level=score, days=np.exp(-score), died=1)
    results = robustrad.train(table, **FAST | settings)
    directions = results.tables["model_features"].set_index("feature")["direction"]
    assert directions[[up.name, down.name]].tolist() == ["raises", "lowers"]
    shown = tables_in(results, "What the model uses")[0].set_index("Column")["A higher value"]
    assert "lowers" in shown[down.name]
    if settings == AMOUNT:
        bias = np.mean(results.table["level"] - results.table["prediction"])
        assert results.metrics["calibration"]["intercept"]["value"] == pytest.approx(bias)


def test_the_characteristics_are_counted_by_outcome_and_site_and_name_nobody():
    table = small(12).assign(
        outcome=["benign"] * 8 + ["malignant"] * 4,
        site=["North", "South"] * 6,
        age=[*range(51, 62), None],
        sex=list("FFFFFFMMMMMF"),
        original_shape_MeshVolume=np.arange(1, 13) * 1000.0,
        dicom_scanner=["Alpha"] * 3 + ["Beta"] * 9,
        surgery_date="2020-01-02",
        treatment=[f"seen by Quill {number}" for number in range(12)],
        surgeon="Zabini",
    )
    by_outcome, by_site = tables_in(robustrad.train(table, **FAST), "Patients and scans")
    assert by_outcome.columns.tolist() == ["All", "benign", "malignant"]
    assert by_outcome.loc["age"].tolist() == ["56 (53.5 to 58.5)", "54.5 (52.8 to 56.2)", "60 (59.5 to 60.5)"]
    assert by_outcome.loc["age: not given"].tolist() == ["1 (8%)", "0 (0%)", "1 (25%)"]
    assert by_outcome.loc["sex: M"].tolist() == ["5 (42%)", "2 (25%)", "3 (75%)"]
    assert by_outcome.loc["Lesion volume (ml)", "All"] == "6.5 (3.75 to 9.25)"
    assert by_site.loc["Scanner: Alpha"].tolist() == ["3 (25%)", "2 (33%)", "1 (17%)"]
    assert by_site.loc["Outcome: malignant", "North"] == "2 (33%)"
    assert not pd.Series(by_outcome.index).str.contains("Quill|Zabini|2020").any()
