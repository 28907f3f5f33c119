"""What is measured from nodes is what the command line measures from their files."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from RadiomicsRobustness import RadiomicsRobustnessLogic
from scipy.spatial.transform import Rotation

from robustrad import InputError
from robustrad.cli.app import main
from robustrad.io.images.case import read_case
from robustrad.io.tables.files import read_table
from robustrad.settings.catalogue import split_name
from RobustRadiomicsLib.Nodes import addSegmentation, maskOf, segmentNames, volumeOf
from RobustRadiomicsLib.SceneCohort import Lesions, cohortRows, matchScene
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf
from support.slicer_host import scene


def command_line_features(folder, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["extract", *map(str, arguments), "-o", str(folder / "shell.csv"), "--jobs", "1"])
    assert not stop.value.code
    return read_table(folder / "shell.csv")


def assert_same_features(node, expected):
    columns = {name: values for name, values in columnsOf(node).items() if split_name(name)}
    assert list(columns) == list(filter(split_name, expected))
    np.testing.assert_allclose(np.transpose(list(columns.values())), expected[list(columns)], rtol=1e-9, atol=1e-9)


def transform(matrix, *nodes):
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def only_mask(volume, segmentation):
    """The voxels of the scan that the worker would measure."""
    (key,) = segmentNames(segmentation)
    return read_case(volumeOf(volume), maskOf(segmentation, key, volume)).mask


def test_an_oblique_volume_gives_the_command_lines_features(tmp_path):
    rng = np.random.default_rng(0)
    distance = np.linalg.norm(np.moveaxis(np.indices((14, 26, 30)), 0, -1) - (6, 12, 17), axis=-1)
    for name, array in (("scan", rng.normal(100, 60, distance.shape)), ("mask", distance < 5.5)):
        image = sitk.GetImageFromArray(array.astype(np.int16))
        image.SetSpacing((0.7, 0.9, 2.3))
        image.SetOrigin((-31.0, 12.5, 140.0))
        image.SetDirection(Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix().ravel())
        sitk.WriteImage(image, tmp_path / f"{name}.nrrd")
    params = tmp_path / "params.yaml"
    params.write_text("setting: {resampledPixelSpacing: [1, 1, 1]}\nimageType: {Original: {}, Wavelet: {}}")
    expected = command_line_features(tmp_path, tmp_path / "scan.nrrd", tmp_path / "mask.nrrd", "--params", params)

    volume, logic = scene.load_volume(tmp_path / "scan.nrrd"), RadiomicsRobustnessLogic()
    for mask in (scene.load_segmentation(tmp_path / "mask.nrrd"), scene.load_volume(tmp_path / "mask.nrrd", True)):
        assert_same_features(logic.extractFeatures(volume, mask, params=params), expected)


@pytest.mark.parametrize("name", ["Segmentation.seg.nrrd", "SegmentationOverlapping.seg.nrrd"])
def test_segments_saved_by_slicer_give_the_command_lines_features(data, tmp_path, name):
    image, mask = data / "files/slicer_seg_nrrd/CTChest4.nrrd", data / "files/slicer_seg_nrrd" / name
    volume, segmentation = scene.load_volume(image), scene.load_segmentation(mask)
    rows = [f"{image},{mask},{label}" for label in segmentNames(segmentation).values()]
    assert len(rows) >= 7
    (tmp_path / "cohort.csv").write_text("\n".join(["image,mask,label", *rows]))
    node = RadiomicsRobustnessLogic().extractFeatures(volume, segmentation, jobs=1)
    assert_same_features(node, command_line_features(tmp_path, tmp_path / "cohort.csv"))


def test_a_transform_of_the_segmentation_alone_moves_the_region():
    volume, segmentation = addLesion("scan", 300)
    before = only_mask(volume, segmentation)
    transform(np.array([[1, 0, 0, 3], [0, 1, 0, 0], [0, 0, 1, 4], [0, 0, 0, 1.0]]), segmentation)
    # Towards the right is down the first index, and 4 mm upwards is two slices.
    np.testing.assert_array_equal(only_mask(volume, segmentation), np.roll(before, (2, -3), axis=(0, 2)))


def test_a_shared_rigid_transform_changes_no_voxel():
    volume, segmentation = addLesion("scan", 300)
    before, matrix = only_mask(volume, segmentation), np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_euler("xz", (30, 70), degrees=True).as_matrix(), (5, -8, 13)])
    transform(matrix, volume, segmentation)
    np.testing.assert_array_equal(only_mask(volume, segmentation), before)
    np.testing.assert_allclose(volumeOf(volume).origin, (-5, 8, 13))


@pytest.mark.parametrize("warp", [False, True])
def test_a_sheared_or_warped_segment_is_where_slicer_shows_it_but_such_a_scan_is_refused(warp):
    volume, segmentation = addLesion("scan", 300)
    parent = transform(np.array([[1, 0.25, 0, 4], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]), segmentation)
    if warp:
        corners = np.array([[x, y, z] for x in (-40, 0) for y in (-40, 0) for z in (0, 32)], float)
        spline, points = vtk.vtkThinPlateSplineTransform(), (vtk.vtkPoints(), vtk.vtkPoints())
        for corner in corners:
            points[0].InsertNextPoint(corner)
            points[1].InsertNextPoint(corner + np.array([3, 0, 2]))
        spline.SetBasisToR()
        spline.SetSourceLandmarks(points[0])
        spline.SetTargetLandmarks(points[1])
        parent.SetAndObserveTransformToParent(spline)
    shown = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, *segmentNames(segmentation), volume) > 0
    measured = only_mask(volume, segmentation)
    assert 2 * (shown & measured).sum() / (shown.sum() + measured.sum()) > 0.97

    volume.SetAndObserveTransformNodeID(parent.GetID())
    with pytest.raises(InputError, match="warped or sheared"):
        volumeOf(volume)


def test_segments_of_one_name_stay_apart_and_a_misspelt_name_is_explained(tmp_path):
    volume, segmentation = addLesion("scan", 300)
    segmentation.GetSegmentation().AddEmptySegment("second", "lesion")
    rows = cohortRows([Lesions(volume, segmentation, "lesion")], tmp_path)
    assert len({row["case"] for row in rows}) == len({row["mask"] for row in rows}) == 2
    with pytest.raises(InputError, match="Did you mean 'lesion'"):
        cohortRows([Lesions(volume, segmentation, ["lesoin"])], tmp_path)


def test_the_scene_is_paired_by_source_volume_and_scans_keep_their_dicom_patient(tmp_path):
    first, second = addLesion("first", 100), addLesion("second", 200, seed=1)
    stray = addSegmentation({"stray": maskOf(first[1], *segmentNames(first[1]), first[0])}, "stray", first[0])
    stray.RemoveNodeReferenceIDs(stray.GetReferenceImageGeometryReferenceRole())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    study = hierarchy.CreateStudyItem(hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "P7"), "study")
    for volume, _ in (first, second):
        hierarchy.CreateItem(study, volume)
    pairs, unmatched = matchScene()
    assert (pairs, unmatched) == ([Lesions(*first), Lesions(*second)], ["stray"])
    assert [row["patient"] for row in cohortRows(pairs, tmp_path)] == ["P7", "P7"]
