"""The model panel's tabs, by clicks, from their input to what appears in the scene."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import CensoredData, ecdf
from sklearn.metrics import roc_auc_score, roc_curve

import robustrad
from robustrad.io.tables.files import read_table, write_table
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.TableNodes import columnsOf
from support.feature_tables import QUICK, feature_table
from support.slicer_host import scene
from support.slicer_host.binding import QtCore
from support.slicer_host.panels import active_chart, plotted


@pytest.fixture(autouse=True)
def one_process(user):
    SceneSettings().set("jobs", 1)


def load_patient(panel, cohort):
    """Puts one lesion in the scene, turns to the Predict tab, and gives the lesion's files."""
    files = [cohort.parent / kind / "synthetic-002.nrrd" for kind in ("images", "masks")]
    scene.load_volume(files[0])
    scene.load_segmentation(files[1])
    panel.tab("Predict")
    panel.read()
    return files


def test_a_study_of_the_demo_cohort_predicts_for_a_segment_in_the_scene(open_panel, cohort):
    panel = open_panel("RadiomicsModel")
    panel.run("Load demo cohort")
    panel.tab("Train")
    assert "Extract a cohort's features" in panel.text("missing")
    panel.tab("Study")
    panel.unfold("Model")
    panel.choose("preset", "Rotation (Wong et al.)")
    assert panel.control("steps=rotation").isChecked()
    panel.choose("preset", "Standard")
    panel.tick("steps=harmonization")
    panel.type("model.repeats", 1)
    panel.run("Run study")
    study = panel.result
    assert json.loads(study.file("metrics.json").read_text())["auc"]["value"] > 0.75
    assert len(columnsOf(study.main)["prediction"]) == 72
    assert "robustness" in study.nodes
    assert "site_tests" not in study.nodes
    assert active_chart() is study.nodes["ROC curves"]
    panel.control("more").collapsed = True
    cautions = panel.text("summary").count("Caution:")
    assert panel.control("results").text == f"Result: Study, with {cautions} caution{'s' * (cautions > 1)}"
    screen = panel.picture()
    assert panel.control("grid").mapTo(panel.frame, QtCore.QPoint()).y() < screen.height() - 60

    files = load_patient(panel, cohort)
    panel.choose("predict.known.site", "Site B")
    panel.run("Predict")
    expected = robustrad.predict(study.file("model.robustrad"), *files, known={"site": "Site B"}, ranges=False).table
    found = columnsOf(panel.result.main)
    assert found["probability_fine"][0] == pytest.approx(expected["probability_fine"][0], rel=1e-12)
    assert found["contour_low"][0] < found["contour_high"][0]
    assert found["prediction"][0] in panel.text("summary")
    assert "_" in found["drivers"][0] and "_" not in panel.text("summary").split("Driven by: ")[1]
    panel.run("Map the model's score")
    assert panel.control("part").currentText() == "Map: contribution"


def test_clicks_lead_from_a_folder_and_a_clinical_table_to_one_patients_survival(open_panel, user, cohort, tmp_path):
    table = read_table(cohort)
    for kind in ("images", "masks"):
        shutil.copytree(cohort.parent / kind, tmp_path / "scans" / kind)
    months = np.where(table["outcome"] == "fine", 5, 40) + table.index
    clinical = {"Patient ID": table["patient"], "Centre": table["site"], "Age (years)": table["age"]}
    clinical |= {"Sex": ["F", "M"] * 12, "Follow-up, months": months, "Status": ["dead", "dead", "alive"] * 8}
    write_table(pd.DataFrame(clinical), tmp_path / "Clinical.XLSX")
    panel, user.picks = open_panel("RadiomicsModel"), str(tmp_path / "scans")
    panel.run("Cohort from folder…")
    panel.browse("clinical_table", tmp_path / "Clinical.XLSX")
    panel.choose("model.outcome_type", "Survival")
    assert panel.text("missing") == "Choose the columns of the time and the event."
    panel.choose("model.time", "Follow-up, months")
    panel.choose("model.event", "status")
    panel.choose("model.batch", "Centre")
    for column in ("Age (years)", "Sex"):
        panel.tick_entry("model.clinical", column)
    panel.unfold("Model")
    panel.numbers("model.horizons", 24, 48)
    panel.type("model.repeats", 1)
    panel.run("Run study")
    study = panel.result
    assert json.loads(study.file("metrics.json").read_text())["events"] == 16
    assert "C-index" in panel.text("summary")
    predictions, curves = columnsOf(study.main), plotted(active_chart())
    for group, (times, shares) in curves.items():
        rows = (
            pd.DataFrame(clinical)
            .set_index("Patient ID")
            .loc[predictions["patient"][predictions["risk_group"] == group.split()[0]]]
        )
        lived, died = rows["Follow-up, months"], rows["Status"] == "dead"
        expected = ecdf(CensoredData.right_censored(lived, ~died)).sf
        np.testing.assert_allclose(shares[2::2], expected.evaluate(times[2::2]))
    assert list(curves) == ["low risk", "high risk"]
    panel.press("Open report")
    assert "Kaplan-Meier" in user.opened[0].read_text(encoding="utf-8")

    files = load_patient(panel, cohort)
    assert panel.choices("predict.known.Centre") == ["Not given", "Site A", "Site B", "Site C"]
    assert panel.text("missing") == "The model needs the patient's Age (years), Sex."
    panel.choose("predict.known.Centre", "Site B")
    panel.choose("predict.known.Sex", "M")
    panel.type("predict.known.Age (years)", 61.5)
    panel.tick("predict.report")
    panel.run("Predict")
    panel.press("Pictures")
    assert "Age (years)" in user.opened[1].read_text(encoding="utf-8")
    known = {"Centre": "Site B", "Sex": "M", "Age (years)": 61.5}
    expected = robustrad.predict(study.file("model.robustrad"), *files, known=known, ranges=False).table
    found = columnsOf(panel.result.main)
    assert found["survival_24"][0] == pytest.approx(expected["survival_24"][0], rel=1e-12)
    assert found["contour_survival_48_low"][0] < found["contour_survival_48_high"][0]
    assert "Survival at 48" in panel.text("summary")


def test_a_table_that_slicer_loaded_as_text_trains_the_model_that_python_does(open_panel, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcd"))
    table = table.assign(
        patient=[f"{number:03}" for number in range(40)], grade=np.where(table["a"] > table.pop("d"), "high", "low")
    )
    write_table(table, tmp_path / "features.csv")
    scene.load_table(tmp_path / "features.csv")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.press("Train model")
    panel.wait()
    assert "no column 'outcome'" in panel.text("status")

    panel.choose("model.outcome", "grade")
    panel.unfold("More")
    panel.type("model.repeats", 1)
    panel.run("Train model")
    expected = robustrad.train(tmp_path / "features.csv", outcome="grade", repeats=1, jobs=1).tables["predictions"]
    found = columnsOf(panel.result.main)
    assert list(found["patient"]) == list(expected["patient"])
    np.testing.assert_array_equal(found["probability_low"], expected["probability_low"])

    # The plot is the mean of the folds' curves, each weighted by its pairs, and not the curve of all folds pooled.
    (name, (false_alarms, hits)), *_ = plotted(panel.result.nodes["ROC curves"]).items()
    folds = [(rows["grade"] == "high", rows["probability_high"]) for _, rows in expected.groupby("fold")]
    pairs = [high.sum() * (~high).sum() for high, _ in folds]
    curves = [roc_curve(*fold)[:2] for fold in folds]
    for rate in (0.1, 0.3, 0.45, 0.7):
        mean = np.average([np.interp(rate, *curve) for curve in curves], weights=pairs)
        assert np.interp(rate, false_alarms, hits) == pytest.approx(mean)
    assert name == f"model ({np.average([roc_auc_score(*fold) for fold in folds], weights=pairs):.2f})"


def test_the_model_panel_offers_a_signature_without_unfolding(open_panel, tmp_path):
    write_table(feature_table(30, signal=2).drop(columns="age"), tmp_path / "features.csv")
    scene.load_table(tmp_path / "features.csv")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.type("model.max_features", 2)
    panel.unfold("More")
    panel.type("model.repeats", 1)
    panel.run("Train model")
    intercept, *features = columnsOf(panel.result.nodes["signature"])["feature"]
    assert (intercept, len(features)) == ("(intercept)", 2)
    assert features[0] in panel.result.file("signature.txt").read_text(encoding="utf-8")
    assert "The signature uses 2 of at most 2 features" in panel.text("summary")


def test_a_folder_of_two_sequences_goes_to_a_report_and_a_prediction_for_a_new_patient(
    open_panel, user, data, tmp_path
):
    known = pd.read_csv(data / "sarcoma/cohort.csv").set_index(["patient", "sequence"]).sort_index()
    *patients, newcomer = sorted(
        known.index.levels[0], key=lambda name: (data / "sarcoma" / name / "MR_T1_mask.nii.gz").stat().st_size
    )[:21]
    for patient in (*patients, newcomer):
        shutil.copytree(
            data / "sarcoma" / patient,
            tmp_path / ("new" if patient == newcomer else "scans") / patient,
            copy_function=shutil.copyfile,
        )
    panel = open_panel("RadiomicsModel")

    def cohort_from(folder, columns):
        user.picks = str(tmp_path / folder)
        panel.run("Cohort from folder…")
        table = panel.result.nodes["cohort"]
        rows = columnsOf(table)
        for row, key in enumerate(zip(rows["patient"], rows["sequence"], strict=True)):
            for column in columns:
                table.SetCellText(row, table.GetColumnIndex(column), known.loc[key, column])
        return table

    cohort_from("scans", ["outcome", "site"])
    panel.run("Run study")
    assert sorted(set(columnsOf(panel.result.main)["patient"])) == sorted(patients)
    panel.press("Open report")
    assert "PET" in user.opened[0].read_text(encoding="utf-8")

    new = cohort_from("new", ["site"])
    panel.tab("Predict")
    panel.choose("input.new.kind", "Table in the scene")
    panel.control("input.new.table").setCurrentNodeID(new.GetID())
    panel.run("Predict")
    found = columnsOf(panel.result.main)
    assert list(found["patient"]) == [newcomer]
    assert 0 < found["probability_lung_mets"][0] < 1


def test_models_are_tested_on_several_tables_and_compared(open_panel, tmp_path):
    table, paths = feature_table(60, signal=1), [tmp_path / f"{site}.csv" for site in ("North", "South", "West")]
    for path in paths:
        write_table(table[table["site"] == path.stem], path)
    robustrad.train(paths[0], tmp_path / "first", external=paths[1], feature_sets="original", **QUICK)
    scene.load_table(paths[0])
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.unfold("More")
    panel.type("model.repeats", 1)
    panel.type("model.external", f"{paths[2]}, {paths[1]}")
    panel.run("Train model")
    second = panel.result.file("metrics.json")
    assert list(json.loads(second.read_bytes())["external_cohorts"]) == ["West", "South"]

    panel.tab("Compare")
    assert panel.text("missing") == "Choose two results."
    panel.choose("compare.first:result", "Another folder")
    panel.type("compare.first", tmp_path / "first")
    panel.choose("compare.second:result", "Model")
    panel.run("Compare")
    expected = robustrad.compare(tmp_path / "first", second.parent).table
    np.testing.assert_array_equal(columnsOf(panel.result.main)["delong_p"], expected["delong_p"])
    assert "DeLong's test gives" in panel.text("summary")
    assert list(columnsOf(panel.widget.logic.compare(tmp_path / "first", second.parent))["test"]) == [
        "validation",
        "South",
    ]
