"""The logic classes without a panel."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import slicer
from RadiomicsModel import RadiomicsModelLogic
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from robustrad.io.tables.files import read_table
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Nodes import segmentNames
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import addTable, columnsOf
from support.slicer_host.services import services

MEAN = "original_firstorder_Mean"


def test_the_scripts_in_the_manual_run(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(cohort.parent, tmp_path / "work"))
    addLesion("CT", 90)[1].SetName("Segmentation")
    manual = (Path(__file__).parents[2] / "docs/slicer-console.md").read_text(encoding="utf-8")
    console = {"slicer": slicer}
    for script in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(script, console)

    assert console["mean"] == pytest.approx(90)
    assert read_table("lesion.xlsx")[MEAN][0] == console["mean"]
    before, after = (columnsOf(console[name]) for name in ("features", "harmonised"))
    spread = [
        np.ptp([table[MEAN][table["site"] == site].mean() for site in set(table["site"])]) for table in (before, after)
    ]
    assert spread[1] < spread[0] / 2
    assert columnsOf(console["prediction"])["prediction"][0] in ("coarse", "fine")
    assert "data:image/" in console["page"].read_text(encoding="utf-8")
    assert np.isfinite(console["contrast"]).sum() == 720
    assert list(segmentNames(console["rings"]).values()) == ["ring-0-5mm", "ring--2-0mm"]
    assert list(segmentNames(console["habitats"]).values()) == ["habitat-1", "habitat-2"]
    assert columnsOf(console["ibsi"])[f"{MEAN}_Q4LE"] == pytest.approx([90])
    assert services.selected == "SegmentEditor"


def test_a_study_file_runs_and_its_cases_can_be_shown(cohort, tmp_path):
    logic = RadiomicsModelLogic()
    logic.saveStudyFile(cohort, tmp_path / "study.yaml", steps=[], params={"featureClass": {"firstorder": ["Mean"]}})
    table = logic.runStudy(tmp_path / "study.yaml", jobs=1)
    case = logic.showCase(table, 5).nodes
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(case["contours"], *segmentNames(case["contours"]), case["scan"])
    assert slicer.util.arrayFromVolume(case["scan"])[inside > 0].mean() == pytest.approx(columnsOf(table)[MEAN][5])


def test_an_export_replaces_no_image(cohort, tmp_path):
    (mask := tmp_path / "mask.nii.gz").write_bytes(b"voxels")
    with pytest.raises(InputError, match="is not a table"):
        RadiomicsRobustnessLogic().exportTable(cohort, mask)
    assert mask.read_bytes() == b"voxels"


def test_a_results_folder_becomes_a_submission(tmp_path):
    (tmp_path / "results").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures/report-1.json", tmp_path / "results/report.json")
    RadiomicsModelLogic().exportPaper(tmp_path / "results", tmp_path / "paper", column_width=90)
    assert (tmp_path / "paper/manuscript.docx").is_file()
    assert 'width="255.118' in (tmp_path / "paper/figures/figure-01.svg").read_text()  # 90 mm in points.


def test_input_that_cannot_be_used_is_refused_before_a_worker_starts():
    scan, segmentation = addLesion("scan", 300)
    logic = RadiomicsRobustnessLogic()
    with pytest.raises(InputError, match="Give a segmentation"):
        logic.extractFeatures(scan)
    with pytest.raises(InputError, match="Give the volume first"):
        logic.extractFeatures(segmentation, scan)
    assert not list(Path(slicer.app.temporaryPath).glob("RobustRadiomics-*"))


def test_rings_and_their_change_between_two_scans_reach_the_console(cohort, tmp_path):
    logic, params = RadiomicsRobustnessLogic(), {"featureClass": {"firstorder": ["Mean"]}}
    table = columnsOf(logic.extractFeatures(*addLesion("CT", 90), params=params, rings=["-2:0"]))
    assert (list(table["region"]), table[MEAN][1]) == (["lesion", "ring--2-0mm"], pytest.approx(90, abs=1))

    visits = read_table(cohort)[:2].assign(patient="one", timepoint=["pre", "post"])
    visits = visits.assign(**{role: [cohort.parent / path for path in visits[role]] for role in ("image", "mask")})
    visits.to_csv(tmp_path / "visits.csv", index=False)
    table = columnsOf(logic.extractFeatures(tmp_path / "visits.csv", params=params, rings="0:3", delta="absolute"))
    assert table[f"delta-absolute__{MEAN}"][2:] == pytest.approx(table[MEAN][2:] - table[MEAN][:2])


def test_the_ibsis_tests_run_from_the_console(data, tmp_path):
    (tmp_path / "ibsi").mkdir()
    (tmp_path / "ibsi/digital_phantom").symlink_to(data / "ibsi/digital_phantom")
    rows = [
        "config,feature,ibsi_code,aggregation,value,tolerance",
        "digital,Mean,Q4LE,,2.15,",
        "digital,Volume,YEKZ,,9,",
    ]
    (tmp_path / "ibsi/reference_values.csv").write_text("\n".join(rows))
    table = RadiomicsRobustnessLogic().verify(tmp_path / "ibsi", ibsi=True)
    assert list(columnsOf(table)["result"]) == ["pass", "fail"]


def test_the_change_between_time_points_follows_a_corrected_contour():
    for visit, brightness in (("pre", 200), ("post", 100)):
        addLesion(visit, brightness)
    logic = RadiomicsRobustnessLogic()
    cohort = columnsOf(logic.cohortFromScene())
    visits = {
        "patient": texts("aa"),
        "timepoint": texts(["pre", "post"]),
        "image": cohort["image"],
        "mask": cohort["mask"],
    }
    asked = {"params": {"featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}, "jobs": 1}
    table = logic.extractFeatures(addTable(visits, "visits"), delta="relative", timepoints=["pre", "post"], **asked)
    assert columnsOf(table)[f"delta-relative__{MEAN}"][1] == pytest.approx(-0.5)
    logic.showCase(table, 1)
    logic.editCase()
    services.editor.paint(np.s_[5:8], erase=True)
    changes = columnsOf(logic.saveCorrection().nodes["features"])["delta-relative__original_shape_VoxelVolume"]
    assert changes[1] == pytest.approx(-0.5)
