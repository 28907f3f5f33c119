"""The controls that are filled from a table or a model, and how each tab looks at first."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import slicer

from robustrad.features.maps import mapped_names
from robustrad.io.parameters import read_extraction
from robustrad.io.tables.files import write_table
from robustrad.settings.catalogue import CONVENTIONS
from robustrad.settings.maps import MAPPED_FAMILIES
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.panel.MapChooser import mapsOf
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import addChart, addTable
from support.slicer_host import i18n, widgets
from support.slicer_host.binding import QtCore, QtWidgets
from support.slicer_host.panels import give_file, started

pytestmark = pytest.mark.usefixtures("no_work")
NAMES = ["RadiomicsRobustness", "RadiomicsHarmonize", "RadiomicsModel"]
FIXTURES = Path(__file__).parents[1] / "fixtures"
MEAN = "original_firstorder_Mean"


def first_release_scene(values):
    SceneSettings().node.SetParameter("settings", json.dumps({"version": 1, "values": values}))


def test_a_files_columns_and_classes_are_offered_as_a_command_reads_them(open_panel, tmp_path):
    rows = ["PatientID;Grade;Scanner;timepoint;empty;" + MEAN, "1;0;GE;pre;;1,5", "2;1;ge ;post;;2,5"]
    (tmp_path / "t.txt").write_text("\n".join([*rows, "3;?;Siemens;mid;;3,5", "4;1;GE;pre;;4,5"]), encoding="utf-16")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    give_file(panel, "features", tmp_path / "t.txt")
    slicer.app.processEvents()
    assert (panel.widget.reading, panel.text("about")) == (True, "Reading…")
    assert panel.choices("model.outcome") == ["Grade", "Scanner", "timepoint", "Choose…"]
    panel.choose("model.outcome", "Grade")
    assert panel.choices("model.clinical") == ["Scanner", "timepoint"]
    panel.choose("model.batch", "Scanner")
    panel.unfold()
    assert panel.choices("model.positive") == ["Automatic", "0", "1"]
    assert panel.choices("harmonization.reference") == ["None", "GE", "Siemens"]
    panel.choose("model.test_where", "Scanner")
    panel.choose("model.test_where:second", "Siemens")
    panel.type("model.class_names.1", "high, or worse")
    panel.choose("delta", "Relative")
    for visit in ("pre", "mid", "post"):
        panel.tick_entry("timepoints", visit)
    asked = started(panel, "Train model")
    assert (asked["outcome"], asked["batch"], asked["test_where"]) == ("Grade", "Scanner", "Scanner=Siemens")
    assert (asked["timepoints"], asked["class_names"]) == (["pre", "mid", "post"], ["1=high, or worse"])

    (tmp_path / "t.txt").write_text(f"grade,stage,{MEAN}\na,b,1\n")
    panel.widget.enter()
    panel.read()
    assert panel.control("model.outcome").currentText() == "grade"
    assert panel.control("model.batch").currentText() == "Scanner (not in this table)"
    assert "class_names" not in started(panel, "Train model")


def test_a_table_nodes_edits_and_a_clinical_tables_faults_reach_the_panel(open_panel, tmp_path):
    columns = {"patient": texts("ab"), "image": texts("12"), "mask": texts("34"), "outcome": texts(["", ""])}
    table = addTable(columns, "cohort")
    panel = open_panel("RadiomicsModel")
    assert panel.choices("model.outcome") == ["Choose…"]
    table.SetCellText(0, 3, "ill")
    assert panel.choices("model.outcome") == ["outcome"]
    for patients, said in (("ac", "No row in the clinical table for: b."), ("yz", "No patient of the clinical table")):
        write_table(pd.DataFrame({"patient": list(patients), "age": [50, 60]}), tmp_path / f"{patients}.csv")
        panel.browse("clinical_table", tmp_path / f"{patients}.csv")
        assert panel.choices("model.clinical") == ["age"]
        assert said in panel.text("about")

    loaded = addTable({"ID": texts("ba"), "stage": texts("12")}, "loaded")
    panel.choose("clinical_table:node", "loaded")
    assert (panel.choices("model.clinical"), panel.text("about")) == (["stage"], "")
    assert started(panel, "Run study")["clinical_table"] is loaded
    slicer.mrmlScene.RemoveNode(loaded)
    assert "clinical_table" not in started(panel, "Run study")


def test_another_tools_features_are_ticked_by_how_their_names_start(open_panel):
    names = [f"{family}_{name}" for family in ("Shape", "GLCM") for name in "abc"]
    addTable({name: texts("123") for name in [*names, "age"]}, "theirs")
    panel = open_panel("RadiomicsHarmonize")
    panel.unfold("More")
    assert panel.choices("model.features") == ["Shape_*", "GLCM_*", "age"]
    panel.tick_entry("model.features", "GLCM_*")
    assert started(panel, "Harmonise")["features"] == ["GLCM_*"]


def test_a_selector_offers_only_the_tables_that_fit(open_panel):
    addChart(
        {"title": "ROC", "x": "", "y": "", "lines": True, "series": [{"name": "a", "x": [0], "y": [0], "labels": [""]}]}
    )
    (plot_data,) = slicer.util.getNodesByClass("vtkMRMLTableNode")
    assert plot_data.GetHideFromEditors()
    plot_data.SetHideFromEditors(False)  # as in an older scene
    for name, columns in {
        "cohort": "Image Mask",
        "ours": f"image mask {MEAN}",
        "theirs": "f1 f2",
        "icc": "icc",
    }.items():
        table = addTable(dict.fromkeys(columns.split(), texts("1")), name)
    table.SetAttribute("RobustRadiomics.Name", "robustness")
    panel = open_panel("RadiomicsModel")
    assert panel.choices("input.cohort.table") == ["cohort", "ours"]
    panel.tab("Train")
    assert panel.choices("input.features.table") == ["ours", "theirs"]


def test_a_hidden_control_has_no_effect_and_comes_back_with_its_value(open_panel, tmp_path):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    panel.tick("extraction.imageType=Gabor")
    panel.numbers("extraction.setting.gaborSigma", 3, 6)
    panel.tick("extraction.setting.symmetricalGLCM")
    panel.tick("extraction.featureClass=gldm")
    panel.numbers("rings", 0, 5, -2, 0)
    panel.choose("extraction.setting.convention", "IBSI")
    panel.tick("extraction.imageType=Gabor")
    asked = started(panel, "Extract features")
    assert asked["params"] == {"setting": {"convention": "ibsi"}, "imageType": {"Original": {}}, "featureClass": {}}
    assert asked["rings"] == ["0:5", "-2:0"]
    panel.tick("extraction.imageType=Gabor")
    assert panel.control("extraction.setting.gaborSigma[1]").text() == "6.00 mm"

    panel.tick("extraction.suit")
    assert panel.control("extraction.setting.binWidth:unset").text() == "Suited to the scans"
    panel.type("extraction.setting.binWidth", 25)
    assert started(panel, "Extract features")["params"]["setting"]["binWidth"] == 25
    assert panel.control("more").text == "More settings (2 changed)"
    panel.press("Reset")
    assert started(panel, "Extract features")["params"]["imageType"] == {"Original": {}}


def test_a_change_from_survival_to_classes_leaves_the_time_behind(open_panel):
    addTable({MEAN: texts("1"), "grade": texts("a")}, "features")
    SceneSettings().set("model.time", ["months"])
    SceneSettings().set("model.event", "status")
    SceneSettings().set("model.outcome", "grade")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    assert panel.control("model.outcome_type").currentText() == "Survival"
    assert started(panel, "Train model").keys() == {"task", "source", "time", "event"}
    panel.choose("model.outcome_type", "Classes")
    assert started(panel, "Train model").keys() == {"task", "source", "outcome", "outcome_type"}


def test_what_was_typed_into_the_first_release_is_shown_whole_or_else_dropped(open_panel):
    addLesion("scan", 300)
    setting = {"binWidth": "2,5", "resampledPixelSpacing": [0.9765625, 1], "sigma": [1, 2.5], "normalizeScale": 1e-7}
    first_release_scene({f"extraction.setting.{key}": value for key, value in setting.items()} | {"seed": 2**40})
    SceneSettings().set("extraction.imageType", ["LoG"])
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    assert panel.control("extraction.setting.binWidth").value() == 25
    assert panel.control("extraction.setting.resampledPixelSpacing[0]").value() == 0.9765625
    assert panel.control("extraction.setting.normalizeScale").value() == 1e-7
    assert panel.control("seed").value() == 2**40
    del setting["binWidth"]
    passed = started(panel, "Extract features")["params"]["setting"]
    assert passed == setting | {"suv": "none"}
    assert repr(passed["sigma"]) == "[1, 2.5]"  # 1.0 would rename the columns


def test_predict_keeps_what_an_older_scene_knew_as_far_as_the_model_reads_it(open_panel):
    addLesion("scan", 300)
    model = FIXTURES / "model-1/logistic.robustrad"
    first_release_scene({"predict.model": str(model), "predict.known": ["Site=Elsewhere", "shoe size=44", "age=61"]})
    panel = open_panel("RadiomicsModel")
    panel.tab("Predict")
    panel.read()
    assert panel.control("predict.known.site").currentText() == "Elsewhere (new to the model)"
    assert started(panel, "Predict")["known"] == {"site": "Elsewhere", "age": "61"}

    addLesion("the next patient", 200)
    panel.choose("input.new.volume", "the next patient")
    assert panel.text("missing") == "The model needs the patient's age."
    assert panel.control("predict.known.site").currentText() == "Not given"


def test_another_volume_brings_its_own_segmentation_or_a_caution(open_panel):
    addLesion("A", 100)
    _, of_b = addLesion("B", 200)
    panel = open_panel("RadiomicsRobustness")
    panel.choose("input.cohort.volume", "B")
    assert started(panel, "Extract features")["source"].segmentation is of_b
    assert not panel.text("caution")
    panel.choose("input.cohort.segmentation", "A segmentation")
    assert "belongs to 'A', not to 'B'" in panel.text("caution")


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_maps_on_offer_are_those_that_can_be_made(convention):
    families = set(MAPPED_FAMILIES) & CONVENTIONS[convention].keys()
    offered = {name for family in families for name in mapsOf(convention, family, "original")}
    assert offered == set(mapped_names(read_extraction({"setting": {"convention": convention}}).common, 3))


@pytest.mark.parametrize("name", NAMES)
def test_every_tab_has_its_button_on_the_first_screen_in_plain_translatable_words(open_panel, name):
    addLesion("scan", 300)
    panel = open_panel(name)
    for tab in panel.widget.tabs:
        panel.tab(tab.title)
        screen, button = panel.picture(), panel.button(tab.actions[0].label)
        assert button.mapTo(panel.frame, QtCore.QPoint(0, button.height())).y() < 0.6 * screen.height()
        (bar,) = panel.shown(QtWidgets.QTabBar)
        assert bar.tabRect(bar.count() - 1).right() <= bar.width()
        panel.unfold()
        words = [each.text() for each in panel.shown((QtWidgets.QLabel, QtWidgets.QPushButton, QtWidgets.QCheckBox))]
        for combo in panel.shown(QtWidgets.QComboBox):
            if not isinstance(combo.parent(), widgets.qMRMLNodeComboBox) and combo.objectName() != "model.outcome":
                words += map(combo.itemText, range(combo.count()))
        assert {word for word in words if re.search(r"\w\w", word)} - i18n.offered == set()
        assert not [word for word in words if re.search(r"_|sitk|--|^[a-z]{3,}$", word)]
        typed = {box.objectName() for box in panel.shown(QtWidgets.QLineEdit)}
        for field in (field for group in tab.groups for field in group.fields if field.key in typed):
            assert field.kind in ("", "region") and (str in field.types or len(field.default) > 6), field.key
