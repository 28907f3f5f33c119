"""Which segmentation belongs to which scan."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from RobustRadiomicsLib.SceneCohort import matchScene
from RobustRadiomicsLib.SelfTest import addLesion
from support.slicer_host import scene


def load(folder, name, origin=0.0):
    """Loads a scan, a segmentation or a label map, as the name says. All have one grid unless ``origin`` differs."""
    is_mask = "seg" in name or "label" in name
    image = sitk.GetImageFromArray(np.pad(np.ones((3, 3, 3), np.uint8), 2) * np.uint8(1 if is_mask else 50))
    image.SetOrigin((origin, 0, 0))
    (path := folder / name).parent.mkdir(exist_ok=True)
    sitk.WriteImage(image, path)
    return scene.load_segmentation(path) if "seg" in name else scene.load_volume(path, label_map=is_mask)


def paired():
    return [(pair.volume, pair.segmentation) for pair in matchScene()[0]]


@pytest.mark.parametrize(
    "names",
    [
        "p1.nrrd p2.nrrd p1.seg.nrrd p2.seg.nrrd",
        "p1.nrrd p11.nrrd p1-label.nrrd p11-label.nrrd",
        "ann/image.nrrd bob/image.nrrd ann/mask.seg.nrrd bob/mask.seg.nrrd",
        "p1_T1.nrrd p1_T2.nrrd p1_T1_tumour.seg.nrrd p1_T2_tumour.seg.nrrd",
    ],
)
def test_files_of_one_grid_pair_by_their_names_in_whatever_order_they_were_loaded(tmp_path, names):
    first, second, first_mask, second_mask = names.split()
    nodes = {name: load(tmp_path, name) for name in (first, second_mask, second, first_mask)}
    assert paired() == [(nodes[second], nodes[second_mask]), (nodes[first], nodes[first_mask])]


def test_the_source_volume_decides_before_the_study_and_the_study_before_the_name(tmp_path):
    first, second, third, mask = (load(tmp_path, name) for name in ("p1.nrrd", "p2.nrrd", "p3.nrrd", "p1.seg.nrrd"))
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "P"), "study")
    assert paired() == [(first, mask)]
    for node in (second, mask):
        hierarchy.CreateItem(study, node)
    assert paired() == [(second, mask)]
    mask.SetReferenceImageGeometryParameterFromVolumeNode(third)
    assert paired() == [(third, mask)]


def test_the_grid_decides_where_names_say_nothing_and_a_doubtful_segmentation_is_left(tmp_path):
    _, second = load(tmp_path, "chest.nrrd"), load(tmp_path, "belly.nrrd", 0.4)
    mask = load(tmp_path, "Segmentation_1.seg.nrrd", 0.4)
    assert paired() == [(second, mask)]
    load(tmp_path, "pelvis.nrrd", 0.4)
    assert paired() == []


def test_a_segmentation_is_not_given_to_another_patients_scan_because_its_own_is_missing(tmp_path):
    scan, mask, stray = (load(tmp_path, name) for name in ("p1.nrrd", "p1.seg.nrrd", "p2.seg.nrrd"))
    assert paired() == [(scan, mask)]
    assert matchScene()[1] == [stray.GetName()]


def test_measuring_a_scan_within_the_segmentation_of_another_is_said():
    (first, drawn), (second, _) = addLesion("first", 100), addLesion("second", 200)
    logic = RadiomicsRobustnessLogic()
    logic.extractFeatures(second, drawn)
    assert "'first segmentation' belongs to 'first', not to 'second'" in logic.lastResult.summary[0]
    logic.extractFeatures(first, drawn)
    assert "belongs to" not in " ".join(logic.lastResult.summary)


def test_choosing_another_volume_brings_its_segmentation_or_says_that_it_has_none(open_panel):
    addLesion("A", 100)
    _, of_b = addLesion("B", 200)
    slicer.mrmlScene.RemoveNode(addLesion("C", 300)[1])
    panel = open_panel("RadiomicsRobustness")
    panel.choose("input.cohort.volume", "B")
    assert panel.control("input.cohort.segmentation").currentNode() is of_b
    assert not panel.text("caution")
    panel.choose("input.cohort.volume", "C")
    assert "'B segmentation' belongs to 'B', not to 'C'" in panel.text("caution")
