"""Maps, rings and habitats lie where they belong in patient space, on an oblique scan with three voxel sizes."""

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import slicer
import vtk
from RadiomicsModel import RadiomicsModelLogic
from RadiomicsRobustness import RadiomicsRobustnessLogic
from scipy.spatial import KDTree
from vtk.util.numpy_support import vtk_to_numpy

import robustrad
from RobustRadiomicsLib.Cases import caseAt
from RobustRadiomicsLib.Nodes import segmentNames
from RobustRadiomicsLib.TableNodes import columnsOf
from support.scans import placed, saved
from support.slicer_host import scene

MEAN = "original_firstorder_Mean"
SHAPE, BOX = (10, 24, 36), np.s_[3:7, 8:15, 10:24]
PARAMS = {"setting": {"binWidth": 10}, "featureClass": {"firstorder": ["Mean", "Range"]}}


@pytest.fixture
def oblique(tmp_path):
    """A scan and its segmentation. The lesion's right half is bright, and a vessel runs beside it."""
    voxels, labels = np.random.default_rng(0).integers(0, 20, SHAPE).astype(np.int16), np.zeros(SHAPE, np.uint8)
    labels[BOX], labels[:, 16, :] = 1, 2
    voxels[:, :, 17:] += 200
    voxels[3:7, 8:11, 10:13] = 5
    scan = scene.load_volume(saved(placed(voxels), tmp_path / "scan.nrrd"))
    segmentation = scene.load_segmentation(saved(placed(labels), tmp_path / "labels.nrrd"))
    for key, name in zip(segmentNames(segmentation), ("lesion", "vessel"), strict=True):
        segmentation.GetSegmentation().GetSegment(key).SetName(name)
    return scan, segmentation


def ras(node, *index):
    node.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    return matrix.MultiplyPoint([*index[::-1], 1])


def value_at(node, point):
    node.GetRASToIJKMatrix(matrix := vtk.vtkMatrix4x4())
    return slicer.util.arrayFromVolume(node)[tuple(np.rint(matrix.MultiplyPoint(point)[2::-1]).astype(int))]


def on_scan(segmentation, scan):
    """Each segment's voxels, as Slicer itself resamples them."""
    names = segmentNames(segmentation)
    return {
        name: slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, key, scan) > 0 for key, name in names.items()
    }


def opacity_at(overlay, point):
    """As a slice view through the point would draw it."""
    view = slicer.vtkMRMLSliceNode()
    view.SetDimensions(1, 1, 1)
    view.SetFieldOfView(0.01, 0.01, 0.01)
    for axis in range(3):
        view.GetSliceToRAS().SetElement(axis, 3, point[axis])
    view.UpdateMatrices()
    layer = slicer.vtkMRMLSliceLayerLogic()
    layer.SetMRMLScene(slicer.mrmlScene)
    layer.SetSliceNode(view)
    layer.SetVolumeNode(overlay)
    (drawing := layer.GetImageDataConnection().GetProducer()).Update()
    return vtk_to_numpy(drawing.GetOutputDataObject(0).GetPointData().GetScalars())[0, 3]


def test_a_map_lies_in_colour_over_its_scan_with_a_legend_and_survives_saving(oblique, tmp_path):
    scan, segmentation = oblique
    logic = RadiomicsRobustnessLogic()
    maps = logic.featureMaps(scan, segmentation, "lesion", params=PARAMS)
    assert list(maps) == [MEAN, "original_firstorder_Range"]
    view = slicer.util.getNode("vtkMRMLSliceCompositeNodeRed")
    assert (view.GetBackgroundVolumeID(), view.GetForegroundVolumeID()) == (scan.GetID(), maps[MEAN].GetID())
    assert view.GetForegroundOpacity() > 0
    assert value_at(maps["original_firstorder_Range"], ras(scan, 4, 9, 11)) == 0  # a true zero is not hidden

    voxels, name = slicer.util.arrayFromVolume(scan).copy(), maps[MEAN].GetName()
    scene.save_and_reopen(tmp_path / "scene.mrb")
    scan, mean = slicer.util.getNode("scan"), slicer.util.getNode(name)
    for z, y, x in [(4, 9, 11), (5, 13, 17), (4, 10, 22)]:
        assert value_at(mean, ras(scan, z, y, x)) == pytest.approx(
            voxels[z - 1 : z + 2, y - 1 : y + 2, x - 1 : x + 2].mean()
        )
    for index, opacity in {(3, 8, 10): 255, (6, 14, 23): 255, (3, 7, 10): 0, (6, 14, 24): 0}.items():
        assert opacity_at(mean, ras(scan, *index)) == opacity
    assert mean.GetDisplayNode().GetColorNodeID() == "vtkMRMLColorTableNodeFileViridis.txt"
    legend = slicer.modules.colors.logic().GetColorLegendDisplayNode(mean)
    assert (legend.GetTitleText(), legend.GetVisibility()) == ("firstorder_Mean", 1)


def test_rings_are_segments_that_avoid_another_segment_and_are_what_is_measured(oblique):
    scan, segmentation = oblique
    logic, drawn = RadiomicsRobustnessLogic(), on_scan(segmentation, scan)
    asked = {"rings": ["0:2.7"], "ring_avoid": "vessel", "params": PARAMS}
    points = np.indices(SHAPE).reshape(3, -1).T * scan.GetSpacing()[::-1]
    distance = KDTree(points[drawn["lesion"].ravel()]).query(points)[0].reshape(SHAPE)
    expected = (distance > 0) & (distance <= 2.7) & ~drawn["vessel"]
    assert ((distance <= 2.7) & drawn["vessel"]).any()
    np.testing.assert_array_equal(on_scan(logic.rings(scan, segmentation, **asked), scan)["ring-0-2.7mm"], expected)

    table = logic.extractFeatures(scan, segmentation, **asked)
    assert list(columnsOf(table)["region"]) == ["lesion", "ring-0-2.7mm"]
    assert columnsOf(table)[MEAN][1] == pytest.approx(slicer.util.arrayFromVolume(scan)[expected].mean())
    shown = logic.showCase(table, 1).nodes
    np.testing.assert_array_equal(on_scan(shown["rings"], scan)["ring-0-2.7mm"], expected)
    np.testing.assert_array_equal(on_scan(shown["contours"], scan)["lesion"], drawn["lesion"])


def test_a_click_on_a_cohorts_row_loads_that_rows_maps(tmp_path):
    mask = saved(placed(np.pad(np.ones((3, 4, 5), np.uint8), 2)), tmp_path / "mask.nrrd")
    for value in (30, 70):
        saved(placed(np.full(sitk.ReadImage(mask).GetSize()[::-1], value, np.int16)), tmp_path / f"{value}.nrrd")
    (tmp_path / "cohort.csv").write_text("patient,image,mask\na,30.nrrd,mask.nrrd\nb,70.nrrd,mask.nrrd")
    logic = RadiomicsRobustnessLogic()
    assert not logic.featureMaps(tmp_path / "cohort.csv", params=PARAMS, features=[MEAN])
    table = logic.lastResult.main
    for row, value in ((1, 70), (0, 30)):
        mean = logic.showCase(table, row).nodes[MEAN]
        assert (
            value_at(mean, ras(scene.background(), 3, 3, 3))
            == value_at(scene.background(), ras(mean, 2, 2, 2))
            == value
        )
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 2
    alone = logic.featureMaps(tmp_path / "cohort.csv", case=caseAt(table, 1), params=PARAMS)[MEAN]
    assert np.nanmax(slicer.util.arrayFromVolume(alone)) == 70


def test_habitats_are_segments_that_divide_the_lesion_where_its_brightness_changes(oblique):
    scan, segmentation = oblique
    logic, lesion = RadiomicsRobustnessLogic(), on_scan(segmentation, scan)["lesion"]
    asked = {"count": 2, "maps": [], "stability": False, "params": PARAMS, "jobs": 1}
    table = logic.habitats(scan, segmentation, "lesion", **asked)
    is_bright = slicer.util.arrayFromVolume(scan) > 100
    for shown in (logic.lastResult, logic.showCase(table, 1)):
        found = on_scan(shown.nodes["habitat segments"], scan)
        np.testing.assert_array_equal(found["habitat-1"], lesion & ~is_bright)
        np.testing.assert_array_equal(found["habitat-2"], lesion & is_bright)
    assert scene.background() is scan


def test_a_scan_that_was_moved_is_not_the_background_of_its_earlier_result(oblique):
    scan, segmentation = oblique
    logic = RadiomicsRobustnessLogic()
    table = logic.extractFeatures(scan, segmentation, "lesion", params=PARAMS)
    scan.SetOrigin(50, 50, 50)
    contours = logic.showCase(table, 0).nodes["contours"]
    inside = on_scan(contours, scene.background())["lesion"]
    assert slicer.util.arrayFromVolume(scene.background())[inside].mean() == pytest.approx(columnsOf(table)[MEAN][0])


def test_a_models_rings_avoid_the_segment_of_the_name_that_it_was_trained_with(oblique, tmp_path):
    scan, segmentation = oblique
    asked = {"rings": ["0:2.7"], "ring_avoid": "vessel", "params": PARAMS}
    table = RadiomicsRobustnessLogic().extractFeatures(scan, segmentation, **asked)
    ring = columnsOf(table)[MEAN][1]
    values = ring + np.repeat(np.linspace(-10, 10, 20), 2)
    training = {"patient": np.repeat(range(20), 2), "region": ["lesion", "ring-0-2.7mm"] * 20, "outcome": values}
    features = pd.DataFrame(training | {MEAN: values * np.tile([0, 1], 20) + np.tile([1, 0], 20)})
    params = PARAMS | {"rings": {"rings": ["0:2.7"], "ring_avoid": "vessel"}}
    robustrad.train(features, tmp_path / "model", params=params, outcome_type="continuous", repeats=1, jobs=1)
    predicted = RadiomicsModelLogic().predict(tmp_path / "model/model.robustrad", scan, segmentation, ranges=False)
    assert columnsOf(predicted)["prediction"] == pytest.approx([ring], abs=0.5)
