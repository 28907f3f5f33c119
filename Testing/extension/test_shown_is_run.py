"""What a panel shows is what runs, and what it remembers is what the user expects."""

from pathlib import Path

import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from RobustRadiomicsLib import SelfTest
from RobustRadiomicsLib.Columns import saveColumns, texts
from RobustRadiomicsLib.Logic import RadiomicsLogic
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from support.slicer_host import scene
from support.slicer_host.binding import QtCore
from support.slicer_host.panels import give_file, started

pytestmark = pytest.mark.usefixtures("no_work")
GENERAL = "Folder"


@pytest.mark.parametrize("second", ["C.CSV", "cohort.txt", "cohort.xls", "cohort", "a.csv.bak"])
@pytest.mark.parametrize("how", ["browse", "type"])
def test_the_file_in_the_box_is_the_one_that_runs(open_panel, tmp_path, second, how):
    panel = open_panel("RadiomicsRobustness")
    for name in ("c.csv", second):
        (tmp_path / name).touch()
    give_file(panel, "cohort", tmp_path / "c.csv")
    getattr(panel, how)("input.cohort.file", tmp_path / second)
    assert started(panel, "Extract features")["source"] == str(tmp_path / second)
    panel.browse("input.cohort.file", "")
    assert not panel.button("Extract features").isEnabled()


def test_a_cleared_parameter_file_or_folder_is_no_longer_in_force(open_panel, tmp_path):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    usual = panel.widget.logic.resultsFolder()
    panel.unfold()
    panel.browse("extraction.file", tmp_path / "params.yaml")
    assert "no such file" in panel.text("missing")
    (tmp_path / "params.yaml").touch()
    panel.browse("folder", tmp_path)
    assert started(panel, "Extract features")["params"] == str(tmp_path / "params.yaml")
    for name in ("extraction.file", "folder"):
        panel.type(name, "")
    assert started(panel, "Extract features")["params"]["imageType"] == {"Original": {}}
    assert panel.widget.logic.resultsFolder() == usual


def test_the_results_folder_and_the_processes_outlast_the_scene_and_stay_out_of_it(open_panel, tmp_path):
    panel = open_panel("RadiomicsRobustness")
    panel.unfold(GENERAL)
    panel.browse("folder", tmp_path / "secure, shared")
    panel.type("jobs", 3)
    slicer.mrmlScene.Clear(0)
    addLesion("next patient", 300)
    assert RadiomicsRobustnessLogic().resultsFolder() == tmp_path / "secure, shared"
    assert panel.control("folder").currentPath == str(tmp_path / "secure, shared")
    assert started(panel, "Extract features")["jobs"] == 3
    assert "secure" not in SceneSettings().node.GetParameter("settings")


def test_an_older_scenes_folder_holds_while_it_is_open_or_until_it_is_changed(open_panel, tmp_path):
    settings, logic = SceneSettings(), RadiomicsRobustnessLogic()
    settings.set("folder", str(tmp_path / "mine"))
    for leave in (lambda: slicer.mrmlScene.Clear(0), lambda: settings.set("folder", str(tmp_path / "mine"))):
        settings.node.SetParameter("settings", '{"version": 1, "values": {"folder": "/study"}}')
        assert logic.resultsFolder() == Path("/study")
        leave()
        assert logic.resultsFolder() == tmp_path / "mine"


def test_a_self_test_that_never_ends_leaves_the_users_folder_alone(tmp_path):
    SceneSettings().set("folder", str(tmp_path))
    (case := SelfTest.SelfTestCase()).setUp()
    assert RadiomicsLogic().resultsFolder() != tmp_path
    slicer.mrmlScene.Clear(0)
    case.folder.cleanup()
    assert RadiomicsLogic().resultsFolder() == tmp_path


@pytest.mark.parametrize("opened_first", [True, False])
def test_ticks_outlast_a_rename_and_a_saved_scene_but_not_another_segmentation(open_panel, tmp_path, opened_first):
    panel = open_panel("RadiomicsRobustness") if opened_first else None
    scan, segmentation = addLesion("scan", 300)
    segmentation.GetSegmentation().AddEmptySegment("body", "body")
    panel = panel or open_panel("RadiomicsRobustness")
    panel.control("segments").item(0).setCheckState(QtCore.Qt.CheckState.Unchecked)
    segmentation.SetName("renamed")
    scan.SetName("also renamed")
    assert started(panel, "Extract features")["source"].segments == ["body"]
    scene.save_and_reopen(tmp_path / "scene.mrb")
    assert started(panel, "Extract features")["source"].segments == ["body"]

    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "other")
    for name in ("tumour", "body"):
        other.GetSegmentation().AddEmptySegment(name, name)
    panel.choose("input.cohort.segmentation", "other")
    assert started(panel, "Extract features")["source"].segments == ["tumour", "body"]


def test_the_results_follow_edits_renames_and_removals(open_panel, tmp_path):
    view = saveColumns({"patient": texts("ab"), "outcome": texts(["", ""])}, tmp_path / "view")
    tables = [{"name": "cohort", "view": view, "file": ""}]
    answer = {"title": "Cohort", "folder": str(tmp_path), "tables": tables, "cohort": None}
    list(Result.loading(answer, "RadiomicsRobustness"))
    (result,) = Result.inScene()
    panel = open_panel("RadiomicsRobustness")
    result.main.GetTable().SetValue(1, 1, "benign")  # These two lines are what the table view does.
    result.main.GetTable().Modified()
    assert panel.control("grid").item(1, 1).text() == "benign"
    result.main.RemoveRow(0)
    assert (panel.control("grid").rowCount(), panel.control("grid").item(0, 0).text()) == (1, "b")
    slicer.mrmlScene.GetSubjectHierarchyNode().SetItemName(result.item, "Training")
    assert panel.choices("result") == ["Training"]
    result.remove()
    assert not [widget for widget in panel.shown() if widget.objectName() == "grid"]
