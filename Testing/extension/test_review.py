"""Stepping through a cohort, correcting a contour, and features that follow the brush."""

import json
import time

import numpy as np
import pandas as pd
import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from robustrad.io.tables.files import read_table, write_table
from robustrad.settings.model import ColumnSettings
from robustrad.tables.feature_table import FeatureTable
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Nodes import segmentNames
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import addTable, columnsOf
from support.scans import placed, saved
from support.slicer_host.panels import give_file
from support.slicer_host.services import services

MEAN, VOLUME = "original_firstorder_Mean", "original_shape_VoxelVolume"
SHAPE, LESION, LEAK = (8, 16, 20), np.s_[2:6, 3:9, 3:9], np.s_[2:6, 3:9, 9:15]
PARAMS = {"setting": {"binWidth": 10}, "featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}


@pytest.fixture
def leaky(tmp_path):
    """Ten lesions with the label 2, of 144 voxels of 1 mm³. That of p6 leaks into the air, and p8 has none."""
    rows = []
    for number in range(10):
        voxels, labels = np.full(SHAPE, -1000, np.int16), np.zeros(SHAPE, np.uint8)
        voxels[LESION] = 50 + number + np.resize([-100, 100], voxels[LESION].shape)
        labels[LESION], labels[1:7, 10:12, 3:9] = 2 * (number != 8), 5
        labels[LEAK] = 2 * (number == 6)
        rows.append({"patient": f"p{number}", "image": f"p{number}.nrrd", "mask": f"p{number}_mask.nrrd", "label": "2"})
        for role, array in (("image", voxels), ("mask", labels)):
            saved(placed(array), tmp_path / "scans" / rows[-1][role])
    write_table(pd.DataFrame(rows), tmp_path / "scans/cohort.csv")
    SceneSettings().set("jobs", 1)
    return tmp_path / "scans/cohort.csv"


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def test_by_clicks_the_suspect_cases_come_first_and_their_corrections_are_what_later_runs_use(open_panel, leaky):
    before, panel = contents(leaky.parent), open_panel("RadiomicsRobustness")
    give_file(panel, "cohort", leaky)
    panel.press("Extract features")
    panel.wait()
    first = read_table(panel.result.file("features.csv"))

    panel.run("Next case")
    assert panel.text("review").startswith("p8: 1 of 10 (2 suspect)\nThe mask has no label '2'")
    assert not panel.button("Save and run again").isEnabled()
    panel.press("Correct contour")
    assert services.selected == "SegmentEditor"
    services.editor.paint(LESION)
    panel.widget.enter()
    panel.run("Next case")  # The unsaved drawing must outlast a look at another case.
    assert "Unusually dark: a mean of -472," in panel.text("review")
    panel.run("Previous case")
    assert "not saved" in panel.text("review")
    panel.run("Save and run again")

    panel.run("Next case")
    panel.press("Correct contour")
    services.editor.paint(LEAK, erase=True)
    panel.widget.enter()
    panel.run("Save and run again")
    change = pd.DataFrame(columnsOf(panel.result.main)).set_index("feature")
    assert change.loc[VOLUME].tolist() == pytest.approx([288, 144, -50])
    assert read_table(panel.result.file("input/case.csv"))["patient"].tolist() == ["p6", "p8"]
    updated = FeatureTable.read(panel.result.file("features.csv"), ColumnSettings(), [])
    assert updated.frame()[MEAN].tolist() == list(range(50, 60))
    assert updated.origin.extraction  # so that a model of it can predict from scans
    assert panel.widget.logic.settings.node.GetNodeReference("features.table") is panel.result.nodes["features"]

    panel.run("Restore")
    assert columnsOf(panel.result.nodes["features"])[MEAN][6] == first[MEAN][6]
    assert not panel.button("Restore").isEnabled()
    slicer.mrmlScene.Clear(0)  # The corrections do not depend on the scene.
    give_file(panel, "cohort", leaky)
    panel.run("Extract features")
    assert "Contours corrected in Slicer are used for p8." in panel.text("summary")
    later = columnsOf(panel.result.main)
    assert (later[MEAN][8], later[VOLUME][6]) == pytest.approx((58, 288))
    assert ["corrected" in mask for mask in later["mask"]] == [number == 8 for number in range(10)]
    assert contents(leaky.parent) == before


def test_a_correction_serves_its_own_region_in_every_kind_of_run_until_the_mask_changes(leaky, tmp_path):
    write_table(read_table(leaky).drop(columns="label")[5:7], leaky)
    logic, asked = RadiomicsRobustnessLogic(), {"params": PARAMS, "jobs": 1}
    logic.showCase(logic.checkCohort(leaky, label=2, **asked), 1)
    logic.editCase()
    services.editor.paint(LEAK, erase=True)
    assert columnsOf(logic.saveCorrection().main)["voxels"].tolist() == [144]

    def volumes(table):
        return columnsOf(table)[VOLUME].round().tolist()

    assert volumes(logic.extractFeatures(leaky, labels="all", **asked)) == [144, 72, 144, 72]
    assert volumes(logic.extractFeatures(leaky, label="2+5", **asked)) == [216, 360]
    by_default = PARAMS | {"setting": {"binWidth": 10, "label": 2}}
    assert volumes(logic.extractFeatures(leaky, params=by_default, jobs=1)) == [144, 144]
    ringed = volumes(logic.extractFeatures(leaky, label=2, rings=["0:2"], ring_avoid="5", **asked))
    assert ringed[2:] == ringed[:2]
    study = {"version": 2, "cohort": "scans/cohort.csv", "label": "2", "steps": [], "extraction": PARAMS}
    (tmp_path / "study.json").write_text(json.dumps(study))
    assert volumes(logic.run("run", tmp_path / "study.json", jobs=1).main) == [144, 144]

    saved(placed(np.pad(np.full((2, 3, 4), 2, np.uint8), [(3, 3), (6, 7), (8, 8)])), leaky.with_name("p6_mask.nrrd"))
    assert volumes(logic.extractFeatures(leaky, label=2, **asked)) == [144, 24]
    assert "mask of p6 has changed" in logic.lastResult.summary[0]


def test_a_correction_serves_the_patients_other_sequence_but_not_another_patient(leaky):
    rows = [
        "patient,sequence,image,mask,label",
        *(f"{row},p6_mask.nrrd,2" for row in ("a,T1,p6.nrrd", "a,T2,p1.nrrd", "b,T1,p2.nrrd")),
    ]
    leaky.write_text("\n".join(rows))
    logic = RadiomicsRobustnessLogic()
    logic.showCase(logic.extractFeatures(leaky, params=PARAMS, jobs=1), 0)
    logic.editCase()
    services.editor.paint(LEAK, erase=True)
    assert columnsOf(logic.saveCorrection().nodes["features"])[VOLUME] == pytest.approx([144, 144, 288])


def test_a_segment_of_the_scene_is_corrected_where_it_is_and_may_not_be_emptied():
    scan, segmentation = addLesion("scan", 300)
    logic = RadiomicsRobustnessLogic()
    with pytest.raises(InputError, match="No case is on show"):
        logic.saveCorrection()
    logic.showCase(logic.extractFeatures(scan, segmentation, params=PARAMS), 0)
    logic.editCase()
    services.editor.paint(np.s_[5], erase=True)
    assert columnsOf(logic.saveCorrection().nodes["features"])[VOLUME] == [1200]
    assert columnsOf(logic.extractFeatures(scan, segmentation, params=PARAMS))[VOLUME] == [1200]
    services.editor.paint(np.s_[:], erase=True)
    with pytest.raises(InputError, match="contour is empty"):
        logic.saveCorrection()


def test_outliers_are_judged_within_their_sequence_and_each_lesion_is_listed_once():
    means = np.array([*range(10), *range(1000, 1010)], float)
    means[3], means[15] = 1003, 1500
    columns = {"patient": texts(f"p{row % 10}" for row in range(20)), "sequence": texts(["CT"] * 10 + ["MR"] * 10)}
    columns |= {"region": texts(["lesion"] * 20), f"{MEAN}_Q4LE": means, "outcome": texts("ab" * 10)}
    rings = columns | {"region": texts(["ring-0-5mm"] * 20), f"{MEAN}_Q4LE": means[::-1]}
    table = addTable({name: np.concatenate([columns[name], rings[name]]) for name in columns}, "features")
    cases = RadiomicsRobustnessLogic().suspectCases(table)
    assert [case.row for case in cases[:2]] == [3, 15]
    assert sorted(case.row for case in cases) == list(range(20))
    assert [len(case.reasons) for case in cases[:3]] == [1, 1, 0]


def live_values(table, wait):
    wait(lambda: "updating" not in table.GetName())
    columns = columnsOf(table)
    return columns["note"][0] if "note" in columns else pd.DataFrame(columns).set_index("feature").loc[VOLUME].tolist()


def test_features_follow_the_brush_and_the_segment_that_is_selected(open_panel):
    scan, segmentation = addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.tick("live")
    table = slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID())
    value, low, high = live_values(table, panel.wait)
    assert low < value == 1440 < high

    panel.widget.exit()
    services.select("SegmentEditor")
    services.editor.setSourceVolumeNode(scan)
    services.editor.setCurrentSegmentID(*segmentNames(segmentation))
    services.editor.paint(np.s_[5], erase=True)
    time.sleep(0.2)
    slicer.app.processEvents()
    services.editor.paint(np.s_[6], erase=True)  # while the first stroke is being measured
    assert live_values(table, panel.wait)[0] == 960
    services.editor.setCurrentSegmentID(segmentation.GetSegmentation().AddEmptySegment("second", "second"))
    assert "empty" in live_values(table, panel.wait)
    services.editor.paint(np.s_[1:3, 2:6, 2:7])
    assert live_values(table, panel.wait)[0] == 80
    assert table.GetName() == "Live features: second"
    assert [path.name for path in panel.widget.logic.resultsFolder().iterdir()] == ["scene"]
    assert len(list(panel.widget.logic.resultsFolder().glob("scene/*.mha"))) == 1

    slicer.mrmlScene.Clear(0)
    panel.widget.enter()
    assert not panel.control("live").isChecked()


def test_live_features_follow_a_transform_from_the_console(open_panel):
    scan, segmentation = addLesion("scan", 300)
    live, wait = (
        RadiomicsRobustnessLogic().liveFeatures(scan, segmentation, ranges=False),
        open_panel("RadiomicsModel").wait,
    )
    assert live_values(live.table, wait)[0] == 1440
    doubling = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    for node in (scan, segmentation):
        node.SetAndObserveTransformNodeID(doubling.GetID())
    live_values(live.table, wait)
    doubling.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(np.diag([2.0, 1, 1, 1])))
    assert live_values(live.table, wait)[0] == 2880
    slicer.mrmlScene.RemoveNode(live.table)
    assert not live.running
