"""Work that is cancelled, fails or is never allowed to start."""

import os
import signal
import sys
import time
from pathlib import Path

import psutil
import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from RobustRadiomicsLib.Installation import Installation
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf
from support.slicer_host.binding import QtWidgets


def workers():
    """The processes below the launcher, which is the one child that was given a job's folder."""
    launchers = [child for child in psutil.Process().children() if "Bootstrap.py" in " ".join(command_of(child))]
    return [process for launcher in launchers for process in launcher.children(recursive=True)]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.fixture
def long_run(open_panel, cohort, tmp_path, monkeypatch):
    """A panel in the middle of a long study, started as in Slicer through a launcher that passes on no signal."""
    launcher = tmp_path / "PythonSlicer"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Rotate")
    panel.choose("input.cohort.kind", "Cohort file")
    panel.type("input.cohort.file", cohort)
    panel.unfold()
    panel.type("rotation.draws", 500)
    panel.type("jobs", 2)
    panel.read()  # Or the masks would be read by a second worker.
    panel.press("Test rotations")
    panel.wait(until=lambda: "Rotating lesions: 0 of 24" in panel.text("status") and len(workers()) >= 3)
    assert not panel.button("Test rotations").isEnabled()
    return panel


@pytest.mark.parametrize("how", ["cancel", "close the scene", "quit"])
def test_a_run_that_is_stopped_leaves_no_process_and_no_result(long_run, how):
    processes = workers()
    {
        "cancel": lambda: long_run.press("Cancel"),
        "close the scene": lambda: slicer.mrmlScene.Clear(0),
        "quit": long_run.widget.cleanup,
    }[how]()
    long_run.wait(until=lambda: long_run.text("status") == "Cancelled.")
    deadline = time.monotonic() + 30
    while any(map(command_of, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not Result.inScene("RadiomicsRobustness")
    assert not list(Path(slicer.app.temporaryPath).glob("RobustRadiomics-*"))
    assert how == "quit" or not long_run.shown(QtWidgets.QProgressBar)


def test_a_worker_that_dies_is_reported_and_the_panel_is_free_again(long_run):
    os.kill(workers()[0].pid, signal.SIGKILL)
    long_run.wait()
    assert "may have run out of memory" in long_run.text("status")
    assert long_run.button("Test rotations").isEnabled()


def test_a_failing_case_keeps_the_others_and_a_wrong_setting_is_named(open_panel):
    addLesion("scan", 300)[1].GetSegmentation().AddEmptySegment("empty", "never drawn")
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    panel.type("jobs", 1)
    panel.press("Extract features")
    panel.wait()
    table = columnsOf(panel.result.main)
    assert list(table["status"]) == ["ok", "failed"]
    assert "empty" in table["note"][1]
    assert table["note"][1] in panel.text("summary")
    assert "1 row failed" in panel.text("status")

    panel.type("extraction.setting.binWidth", "0")
    panel.press("Extract features")
    panel.wait()
    assert "The setting 'Bin width' cannot be 0" in panel.text("status")


def test_declining_or_failing_to_install_leaves_a_message_and_a_way_to_retry(open_panel, user, tmp_path, monkeypatch):
    Installation().folder.rmdir()
    lesion = addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    assert not user.questions

    user.agrees = False
    panel.press("Extract features")
    assert str(Installation().folder) in user.questions[0]
    assert "Nothing was installed" in panel.text("status")
    with pytest.raises(InputError, match="Nothing was installed"):
        RadiomicsRobustnessLogic().extractFeatures(*lesion)

    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path), "PIP_CONFIG_FILE": os.devnull}.items():
        monkeypatch.setenv(name, value)  # as without a network
    user.agrees, user.picks = True, str(tmp_path)
    for button in ("Extract features", "Install", "Install from folder…"):
        panel.press(button)
        panel.wait()
        assert "could not be installed" in panel.text("status")
    assert panel.log.count("ERROR") >= 3
    assert not Installation().isReady()
