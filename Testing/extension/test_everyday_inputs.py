"""Tables, masks and habits that are common in a clinic."""

import os

import numpy as np
import pandas as pd
import pytest
import pywt
import slicer

from robustrad.io.tables.files import write_table
from RobustRadiomicsLib.Columns import saveColumns, texts
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.panel.Names import inPanelWords
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import addTable, columnNames, columnsOf
from support.scans import placed, saved
from support.slicer_host import scene
from support.slicer_host.panels import give_file, plotted, started

MEAN = "original_firstorder_Mean"
SEX, GRADE, CENTRE = "Sexe (0=F, 1=M)", "Gleason; biopsie", "Hôpital, 1=ici"


def test_names_with_signs_go_by_clicks_from_a_spreadsheet_to_a_prediction(open_panel, tmp_path):
    signal = np.random.default_rng(0).normal(size=60) + [0, 8] * 30
    patients = [f"é {number}" for number in range(60)]
    write_table(pd.DataFrame({"patient": patients, MEAN: signal}), tmp_path / "données, 1.csv")
    clinical = {"Patient ID": patients, GRADE: ["<=6", ">=7"] * 30, SEX: [*"FFM"] * 20, CENTRE: [1] * 40 + [2] * 20}
    table = pd.DataFrame(clinical).to_csv(sep=";", index=False)
    (tmp_path / "suivi.csv").write_text(f"Suivi des patients;;;\n{table}", encoding="cp1252")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.choose("input.features.kind", "Feature table file")
    panel.browse("input.features.file", tmp_path / "données, 1.csv")
    panel.browse("clinical_table", tmp_path / "suivi.csv")
    panel.choose("model.outcome", GRADE)
    panel.tick_entry("model.clinical", SEX)
    panel.unfold()
    panel.choose("model.test_where", CENTRE)
    panel.choose("model.test_where:second", "2")
    panel.type("model.class_names.>=7", "high")
    panel.type("model.repeats", 1)
    panel.type("jobs", 1)
    assert panel.control("model.test_where").currentText() == CENTRE
    panel.run("Train model")

    addTable({"patient": texts(["new"]), MEAN: np.array([8.0])}, "new")
    panel.tab("Predict")
    panel.choose("input.new.kind", "Table in the scene")
    panel.choose("input.new.table", "new")
    panel.choose(f"predict.known.{SEX}", "M")
    panel.run("Predict")
    assert list(columnsOf(panel.result.main)["prediction"]) == ["high"]


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize("loaded", [False, True])
def test_the_regions_in_the_masks_are_offered(open_panel, tmp_path, loaded):
    labels = np.zeros((4, 6, 6), np.uint8)
    labels[1:3, :2], labels[1:3, 4:] = 1, 2
    names = {"Segment0_Name": "GTV, primary", "Segment1_Name": "node"}
    image = placed(labels)
    for place, (key, name) in enumerate(names.items()):
        for field, text in ((key, name), (f"Segment{place}_LabelValue", place + 1), (f"Segment{place}_Layer", 0)):
            image.SetMetaData(field, str(text))
    saved(image, tmp_path / "a.seg.nrrd")
    saved(placed(labels // 2 * 7), tmp_path / "b.nrrd")
    (tmp_path / "c.csv").write_text("image,mask\n1.nrrd,a.seg.nrrd\n2.nrrd,b.nrrd\n3.nrrd,lost.nrrd\n")
    panel = open_panel("RadiomicsRobustness")
    if loaded:
        scene.load_table(tmp_path / "c.csv")
        panel.choose("input.cohort.kind", "Cohort in the scene")
    else:
        give_file(panel, "cohort", tmp_path / "c.csv")
    panel.unfold("More")
    assert (panel.choices("label:offered"), panel.text("about")) == (["Choose…", "GTV, primary", "node", "7"], "")
    panel.choose("label:offered", "GTV, primary")
    assert panel.control("label").text() == started(panel, "Extract features")["label"] == "GTV, primary"
    panel.type("label", "")
    panel.type("labels", "1+2")
    for name in ("GTV, primary", "7", "7"):
        panel.choose("labels:offered", name)
    assert started(panel, "Extract features")["labels"] == ["1+2", "GTV, primary", "7"]
    panel.choose("labels:offered", "All that a mask has")
    assert started(panel, "Extract features")["labels"] == ["all"]


@pytest.mark.usefixtures("no_work")
def test_every_wavelet_is_offered(open_panel):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    panel.tick("extraction.imageType=Wavelet")
    offered = [text.partition("(")[2][:-1] for text in panel.choices("extraction.setting.wavelet")]
    assert sorted(offered) == sorted(pywt.wavelist(kind="discrete"))
    panel.choose("extraction.setting.wavelet", "Daubechies (db3)")
    assert started(panel, "Extract features")["params"]["setting"] == {"wavelet": "db3"}


@pytest.mark.usefixtures("no_work")
def test_a_patients_data_and_ticks_go_with_nodes_that_are_deleted_in_another_module(open_panel):
    first = addLesion("first", 100)
    panel = open_panel("RadiomicsModel")
    panel.tab("Predict")
    SceneSettings().set("predict.known", ["age=61"])
    panel.tick_entry("segments", "lesion")
    panel.widget.exit()
    for node in first:
        slicer.mrmlScene.RemoveNode(node)
    addLesion("second", 200)
    panel.widget.enter()
    assert not SceneSettings().values().keys() & {"predict.known", "input.new.segments"}


@pytest.mark.usefixtures("no_work")
def test_a_panel_that_was_reloaded_changes_no_setting(open_panel):
    _, first = addLesion("first", 100)
    addLesion("second", 200)
    open_panel("RadiomicsRobustness").widget.cleanup()  # Slicer's Reload only hides the old widgets.
    SceneSettings().set("input.cohort.segments", ["node"])
    slicer.mrmlScene.RemoveNode(first)
    assert SceneSettings().get("input.cohort.segments") == ["node"]


def add_result(folder, **parts):
    list(Result.loading({"title": "Model", "folder": str(folder), "cohort": None, **parts}, "RadiomicsRobustness"))


def test_nothing_asks_for_a_file_name_while_a_run_would_keep_it_from_being_written(open_panel, tmp_path):
    (tmp_path / "report.html").touch()
    add_result(tmp_path, tables=[{"name": "t", "view": saveColumns({"a": texts("1")}, tmp_path / "view"), "file": ""}])
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    buttons = [panel.button(text) for text in ("Export…", "Save table…")]
    panel.widget.logic.start = lambda *source, **arguments: Job().start("", {}, print, before=iter(object, None))
    panel.press("Extract features")
    assert not any(button.isEnabled() for button in buttons)
    panel.press("Cancel")
    assert all(button.isEnabled() for button in buttons)


def test_plots_outlast_a_scene_that_is_saved_as_separate_files(tmp_path):
    series = {"name": "a", "x": [0, 1], "y": [2, 3], "labels": ["", ""]}
    add_result(tmp_path, charts=[{"title": "ROC", "x": "", "y": "", "lines": True, "series": [series]}])
    scene.save_apart_and_reopen(tmp_path / "saved")
    assert plotted(Result.inScene()[0].main)["a"].tolist() == [[0, 1], [2, 3]]


@pytest.mark.usefixtures("no_work")
def test_a_saved_scene_keeps_its_clinical_table_when_it_is_added_to_another(open_panel, tmp_path):
    addTable({"patient": texts("ab"), "image": texts("12"), "mask": texts("34")}, "cohort")
    saved_id = addTable({"patient": texts("ab"), "stage": texts("12")}, "ours").GetID()
    panel = open_panel("RadiomicsModel")
    panel.choose("clinical_table:node", "ours")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    while not slicer.mrmlScene.GetNodeByID(saved_id):
        addTable({"patient": texts("ab"), "stage": texts("34")}, "another study's")
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), False)
    assert panel.control("clinical_table:node").currentText() == "ours"
    assert started(panel, "Run study")["clinical_table"].GetName() == "ours"


def paint_along(open_panel):
    panel = open_panel("RadiomicsRobustness")
    panel.tick("live")
    return panel, panel.widget._live.live


def test_live_features_are_not_those_of_a_deleted_segmentation(open_panel):
    _, segmentation = addLesion("scan", 300)
    panel, live = paint_along(open_panel)
    panel.wait(until=lambda: live.isCurrent)
    assert "note" not in columnNames(live.table)
    panel.widget.exit()
    slicer.mrmlScene.RemoveNode(segmentation)
    panel.wait(until=lambda: live.isCurrent)
    assert columnNames(live.table) == ["note"]


def test_live_features_say_that_the_results_folder_cannot_be_written_and_end_with_the_scene(open_panel, tmp_path):
    (tmp_path / "file").touch()
    SceneSettings().set("folder", str(tmp_path / "file"))
    addLesion("scan", 300)
    panel, live = paint_along(open_panel)
    panel.wait(until=lambda: live.isCurrent)
    assert "file" in columnsOf(live.table)["note"][0]
    panel.unfold("Folder")
    panel.type("folder", "")
    live.update()
    panel.wait(until=lambda: live._job)
    slicer.mrmlScene.Clear(0)
    addLesion("next", 100)
    assert not panel.control("live").isChecked()
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")


@pytest.mark.usefixtures("pyradiomics")
def test_a_button_compares_with_pyradiomics_whatever_python_paths_slicer_has(open_panel, tmp_path, monkeypatch):
    (tmp_path / "radiomics.py").write_text("raise ImportError('This one is for another Python.')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold("More")
    panel.run("Compare with PyRadiomics")
    assert "PyRadiomics" in panel.text("summary")
    assert (next(iter(panel.result.nodes)), panel.result.record["failed"]) == ("agreement", 0)


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize("in_front", [True, False])
def test_the_scan_that_follows_a_deleted_one_brings_its_own_segmentation(open_panel, in_front):
    first, _ = addLesion("A", 100)
    volume, segmentation = addLesion("B", 200)
    panel = open_panel("RadiomicsRobustness")
    if not in_front:
        panel.widget.exit()
    slicer.mrmlScene.RemoveNode(first)
    panel.widget.enter()
    source = started(panel, "Extract features")["source"]
    assert (source.volume, source.segmentation) == (volume, segmentation)


def test_a_message_about_the_label_names_the_control_that_lists_the_regions(open_panel):
    fields = [field for group in open_panel("RadiomicsRobustness").widget.tabs[1].groups for field in group.fields]
    assert inPanelWords("Name one in --label.", fields) == "Name one in 'Region to measure'."
