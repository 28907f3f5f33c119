"""Cohorts from the DICOM database, from a folder of the subject hierarchy, and from Sample Data."""

from pathlib import Path

import numpy as np
import pytest
import slicer
from pydicom.uid import generate_uid
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf
from support.dicom import highdicom_seg, referring, written
from support.scans import SHAPE, dicom_slices, lesion, placed, rectangle, saved, saved_series, saved_structures
from support.slicer_host import scene
from support.slicer_host.services import services

MEAN = "original_firstorder_Mean"
PARAMS = {"setting": {"binWidth": 10}, "featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}


@pytest.fixture
def database(tmp_path):
    """All files in one folder. Each patient has two series in one space, whose values are 10 and 20, 30 and 40…"""
    folder, image = tmp_path / "dicom", placed(np.zeros(SHAPE, np.int16))
    outlines = [rectangle(image, z, (3, 8), (2, 6)) for z in (1, 2, 3)]
    for number, patient in enumerate(["by series", "by slices", "by space", "seg", "lost", "bare"]):
        tags = {"PatientID": patient, "StudyInstanceUID": generate_uid()}
        first, second = (dicom_slices(image + 20 * number + value, **tags) for value in (10, 20))
        saved_series(first + second * (patient != "lost"), folder)
        if patient == "seg":
            written(highdicom_seg(second, lesion(), names=["GTV"]), folder / "seg.dcm")
        elif patient != "bare":
            mask = saved_structures({"GTV": outlines, "Body": outlines[:2]}, folder / f"{patient}.dcm")
            refers = {"by slices": {"slices": second[1:3]}, "by space": {}}.get(patient, {"series": second})
            referring(mask, **refers, **tags, SeriesInstanceUID=generate_uid())
    slicer.dicomDatabase.addFolder(folder)


@pytest.mark.usefixtures("database")
def test_each_mask_in_the_database_gets_the_series_that_it_refers_to_and_nothing_is_loaded(open_panel):
    panel, logic = open_panel("RadiomicsRobustness"), RadiomicsRobustnessLogic()
    panel.run("Cohort from DICOM database")
    assert "GTV (3), Body (2)" in panel.text("summary")
    left = sorted(columnsOf(panel.result.nodes["unmatched"])["unmatched"])
    assert left == ["bare: no segmentation", "by space: RTSTRUCT", "lost: RTSTRUCT"]
    table = logic.extractFeatures(panel.result.main, label="GTV", params=PARAMS, jobs=1)
    found = columnsOf(table)
    assert dict(zip(found["patient"], found[MEAN], strict=True)) == {"by series": 20, "by slices": 40, "seg": 80}
    assert not slicer.util.getNodesByClass("vtkMRMLVolumeNode")

    for row in (0, 1):  # All share one folder, and each must show its own scan.
        logic.showCase(table, row)
        assert slicer.util.arrayFromVolume(scene.background()).mean() == found[MEAN][row]
    assert list(columnsOf(logic.cohortFromDicomDatabase("seg"))["patient"]) == ["seg"]
    with pytest.raises(InputError, match="no patient 'sag'"):
        logic.cohortFromDicomDatabase(["sag"])


@pytest.mark.usefixtures("database")
def test_a_corrected_structure_stays_with_the_series_that_it_was_drawn_on(tmp_path):
    (tmp_path / "cohort.csv").write_text("patient,image,mask,label\nA,dicom,dicom/by series.dcm,GTV")
    logic = RadiomicsRobustnessLogic()
    logic.showCase(logic.extractFeatures(tmp_path / "cohort.csv", params=PARAMS), 0)
    logic.editCase()
    services.editor.paint(np.s_[1], erase=True)
    logic.saveCorrection()
    found = columnsOf(logic.extractFeatures(tmp_path / "cohort.csv", params=PARAMS))
    assert (found["label"][0], found[MEAN][0], found["original_shape_VoxelVolume"][0]) == ("GTV", 20, pytest.approx(40))


def test_an_empty_database_is_explained():
    with pytest.raises(InputError, match="DICOM database is empty"):
        RadiomicsRobustnessLogic().cohortFromDicomDatabase()


def test_a_folder_of_the_hierarchy_is_a_cohort_and_a_scan_without_voxels_stays_unloaded(open_panel, tmp_path):
    hierarchy, logic = slicer.mrmlScene.GetSubjectHierarchyNode(), RadiomicsRobustnessLogic()
    unloaded = scene.load_volume(path := saved(placed(np.full(SHAPE, 70, np.int16)), tmp_path / "p2.nrrd"))
    unloaded.SetAndObserveImageData(None)
    mask = scene.load_segmentation(saved(placed(lesion()), tmp_path / "p2.seg.nrrd"))
    for name, nodes in {"Training": [*addLesion("p1", 30), unloaded, mask], "Test": addLesion("p3", 90)}.items():
        folder = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), name)
        for node in nodes:
            hierarchy.CreateItem(folder, node)
    panel = open_panel("RadiomicsRobustness")
    panel.press("Cohort from a folder in Data…")
    panel.choose("hierarchy", "Training")
    panel.wait()
    found = columnsOf(logic.extractFeatures(panel.result.main, params=PARAMS, jobs=1))
    assert dict(zip(found["patient"], found[MEAN].round(), strict=True)) == {"p1": 30, "p2": 70}
    assert str(path) in found["image"]
    assert unloaded.GetImageData() is None
    assert list(columnsOf(logic.cohortFromScene("Test"))["patient"]) == ["p3"]
    with pytest.raises(InputError, match="Did you mean 'Training'"):
        logic.cohortFromScene("Traning")


def test_sample_data_offers_the_demo(open_panel):
    for slot in services.on_startup:
        slot()
    (source,) = slicer.modules.sampleDataSources["RobustRadiomics"]
    assert Path(source.thumbnailFileName).is_file()
    panel = open_panel("RadiomicsModel")
    source.customDownloader(source)
    panel.wait()
    assert services.selected == "RadiomicsModel"
    assert SceneSettings().node.GetNodeReference("cohort.table").GetNumberOfRows() == 72
