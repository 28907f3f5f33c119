"""What differs on Windows, and with a browser that is a snap."""

import os
import sys

import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from RobustRadiomicsLib.Nodes import segmentNames
from RobustRadiomicsLib.SelfTest import addLesion

# As on Windows, where ITK opens only ASCII names, and the core knows it.
ASCII_ONLY = """
import SimpleITK as sitk
from robustrad.io.images import itk

def refusing(function, place):
    def call(*arguments, **keywords):
        if not str(arguments[place]).isascii():
            raise RuntimeError(f"ITK cannot open {arguments[place]}")
        return function(*arguments, **keywords)
    return call

replace(itk, "_NEEDS_ASCII", True)
replace(sitk, "WriteImage", refusing(sitk.WriteImage, 1))
replace(sitk, "ReadImage", refusing(sitk.ReadImage, 0))
"""


def test_previews_work_under_an_accented_user_name(tmp_path, monkeypatch):
    (home := tmp_path / "Zoë").mkdir()
    (tmp_path / "sitecustomize.py").write_text(f"replace = setattr\n{ASCII_ONLY}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *filter(None, sys.path)]))
    monkeypatch.setattr(slicer.app, "temporaryPath", str(home))
    exec(ASCII_ONLY, {"replace": monkeypatch.setattr})
    logic = RadiomicsRobustnessLogic()
    monkeypatch.setattr(logic, "resultsFolder", lambda: home)
    contours = logic.perturbedContours(*addLesion("scan", 300), perturbations=["erosion"])
    assert list(segmentNames(contours).values()) == ["original", "erosion"]


@pytest.mark.skipif(sys.platform != "linux", reason="snaps are Linux's")
def test_a_report_in_a_hidden_folder_is_opened_from_one_that_a_snap_can_read(open_panel, user, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    monkeypatch.setattr(panel.widget.logic, "resultsFolder", lambda: tmp_path / ".local/share/results")
    panel.run("Extract features")
    panel.press("Open report")
    (opened,) = user.opened
    assert not opened.relative_to(tmp_path).as_posix().startswith(".")
    assert opened.read_bytes() == panel.result.file("report.html").read_bytes()
