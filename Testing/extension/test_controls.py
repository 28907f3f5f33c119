"""The panels before any work: these tests and test_proxy.py run on both Qt versions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import slicer

from RobustRadiomicsLib.panel.Extraction import extractionArguments
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from support.slicer_host import binding, scene, widgets
from support.slicer_host.application import PANEL_WIDTH
from support.slicer_host.binding import QtCore, QtWidgets

NAMES = ["RadiomicsRobustness", "RadiomicsHarmonize", "RadiomicsModel"]
CONTROLS = (
    QtWidgets.QPushButton,
    QtWidgets.QCheckBox,
    QtWidgets.QLineEdit,
    QtWidgets.QComboBox,
    QtWidgets.QListWidget,
    QtWidgets.QDoubleSpinBox,
)


@pytest.mark.parametrize("name", NAMES)
def test_a_module_has_its_classes_icon_and_help(modules, name):
    assert all(hasattr(sys.modules[name], name + part) for part in ("Widget", "Logic", "Test"))
    assert Path(modules[name].path).with_name("Resources").joinpath("Icons", f"{name}.png").is_file()
    assert "not a medical device" in modules[name].helpText


@pytest.mark.parametrize("name", NAMES)
def test_every_control_has_a_tooltip_and_fits_the_panel(open_panel, name):
    panel = open_panel(name)
    assert all(section.collapsed for section in panel.shown(widgets.ctkCollapsibleButton))
    for tab in panel.widget.tabs:
        panel.tab(tab.title)
        panel.unfold()
        for control in panel.shown(CONTROLS):
            assert control.toolTip() or control.parent().toolTip(), control.objectName()
        assert panel.frame.minimumSizeHint().width() <= PANEL_WIDTH


def test_a_disabled_button_says_what_is_missing(open_panel):
    panel = open_panel("RadiomicsRobustness")
    assert not panel.button("Extract features").isEnabled()
    assert "Load a scan" in panel.button("Extract features").toolTip()
    _, segmentation = addLesion("scan", 300)
    assert panel.button("Extract features").isEnabled()
    panel.control("segments").item(0).setCheckState(QtCore.Qt.CheckState.Unchecked)
    assert panel.text("missing") == "Tick at least one segment."
    segmentation.GetSegmentation().AddEmptySegment("new", "drawn later")
    assert panel.control("segments").item(1).text() == "drawn later"
    slicer.mrmlScene.RemoveNode(segmentation)
    assert "Load a segmentation" in panel.text("missing")


def test_typed_settings_become_a_parameter_file(open_panel):
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    panel.tick("extraction.imageType=LoG")
    panel.tick("extraction.imageType=Wavelet")
    for family in ("firstorder", "shape", "glrlm", "glszm", "gldm", "ngtdm"):
        panel.tick(f"extraction.featureClass={family}")
    panel.numbers("extraction.setting.resampledPixelSpacing", 1, 0.9765625, 2.5)
    panel.type("extraction.setting.binWidth", "0.000125")
    panel.numbers("extraction.setting.level", 2)
    panel.type("extraction.setting.binCount", "32")
    panel.tick("extraction.setting.binCount:unset")
    panel.choose("extraction.setting.weightingNorm", "Manhattan")
    assert extractionArguments(SceneSettings())["params"] == {
        "setting": {
            "sigma": [1.0, 2.0, 3.0],
            "resampledPixelSpacing": [1, 0.9765625, 2.5],
            "binWidth": 0.000125,
            "level": 2,
            "weightingNorm": "manhattan",
        },
        "imageType": {"Original": {}, "Wavelet": {}, "LoG": {}},
        "featureClass": {"glcm": []},
    }


def test_settings_and_inputs_survive_the_scene_and_go_when_it_is_closed(open_panel, tmp_path):
    addLesion("first", 100)
    addLesion("second", 200)
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Perturb")
    panel.choose("input.cohort.volume", "second")
    panel.type("perturbation.stable_above", "0.9")
    panel.tick("perturbation.perturbations=noise")

    scene.save_and_reopen(tmp_path / "scene.mrb")
    assert panel.control("input.cohort.volume").currentNode().GetName() == "second"
    assert panel.control("perturbation.stable_above").value() == 0.9
    assert panel.control("perturbation.perturbations=noise").isChecked()
    slicer.mrmlScene.Clear(0)
    assert panel.control("perturbation.stable_above").value() == 0.75


def test_a_scene_saved_by_the_first_release_opens_with_its_settings_and_results(open_panel):
    panel = open_panel("RadiomicsRobustness")
    assert slicer.mrmlScene.ReadFromMRB(str(Path(__file__).parents[1] / "fixtures/scene-1.mrb"), True)
    panel.tab("Perturb")
    assert panel.control("perturbation.stable_above").value() == 0.9
    assert panel.text("summary") == '• 1 matched | of 1 "patient".'
    assert panel.control("grid").item(0, 0).text() == "007"
    assert panel.button("Test perturbations").isEnabled()
    assert "no report on this computer" in panel.button("Open report").toolTip()


@pytest.mark.parametrize(("version", "sizes"), [(1, ["pixel", "1", "1.3", "1.5", "1.7", "2"]), (2, None)])
def test_only_a_scene_of_the_first_release_keeps_the_breast_grids_old_sizes(version, sizes):
    settings = SceneSettings()
    settings.node.SetParameter("settings", f'{{"version": {version}, "values": {{"patches.grid": "full-breast"}}}}')
    assert settings.section("patches").get("conventional_voxel_sizes") == sizes


@pytest.mark.parametrize(("version", "suv"), [(1, "none"), (2, None)])
def test_only_a_scene_of_the_first_release_keeps_pet_unconverted(open_panel, version, suv):
    open_panel("RadiomicsRobustness")
    assert slicer.mrmlScene.ReadFromMRB(str(Path(__file__).parents[1] / f"fixtures/scene-{version}.mrb"), True)
    settings = SceneSettings()
    assert settings.get("perturbation.stable_above") == 0.9
    settings.set("extraction.setting.binWidth", 5)
    assert extractionArguments(settings)["params"]["setting"].get("suv") == suv
    settings.set("extraction.file", "params.yaml")
    assert extractionArguments(settings).get("suv") == suv


def test_one_button_gives_a_result_and_another_its_report(open_panel, user):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.run("Extract features")
    grid = panel.control("grid")
    shown = {grid.item(row, 0).text(): grid.item(row, 1).text() for row in range(grid.rowCount())}
    assert (shown["original_firstorder_Mean"], shown["original_shape_VoxelVolume"]) == ("300", "1440")
    panel.press("Open report")
    assert "107 features" in user.opened[0].read_text()
    assert slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID() == panel.result.main.GetID()


if binding.NAME == "PyQt5":

    def test_the_same_holds_on_qt_6():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        command.append(str(Path(__file__).with_name("test_proxy.py")))
        run = subprocess.run(command, env=os.environ | {"ROBUSTRAD_QT": "PySide6"}, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
