"""Each tab, by clicks, from its input to what appears in the scene."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

import robustrad
from robustrad.io.tables.files import read_table, write_table
from robustrad.settings.robustness import PerturbationSettings
from robustrad.study.file import load_study
from RobustRadiomicsLib.Nodes import maskOf, segmentNames, volumeOf
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf
from support.pet import activity, pet_cohort
from support.scans import placed, saved
from support.slicer_host import scene
from support.slicer_host.panels import active_chart, give_file, plotted

MEAN = "original_firstorder_Mean"


@pytest.fixture(autouse=True)
def one_process(user):
    SceneSettings().set("jobs", 1)


def test_a_folder_becomes_a_cohort_that_is_checked_edited_measured_and_browsed(open_panel, user, cohort, tmp_path):
    folder = tmp_path / "scans"
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
        for name in ["001", "002", "003", "004", "005", *["006"] * (kind == "images")]:
            shutil.copy(cohort.parent / kind / f"synthetic-{name}.nrrd", folder / kind)
    panel, user.picks = open_panel("RadiomicsRobustness"), str(folder)
    panel.run("Cohort from folder…")
    assert list(columnsOf(panel.result.nodes["unmatched"])["unmatched"]) == ["images/synthetic-006.nrrd"]
    table = panel.control("input.cohort.table").currentNode()
    assert table is panel.result.nodes["cohort"]
    panel.run("Check")
    assert "5 of 5 rows can be measured" in panel.text("summary")

    table.SetCellText(1, table.GetColumnIndex("outcome"), "=1+1")
    panel.run("Extract features")
    features = columnsOf(panel.result.main)
    assert list(features["outcome"]) == ["", "=1+1", "", "", ""]

    for row in (3, 1):
        panel.click_cell(row)
        (contours,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        scan = scene.background()
        inside = slicer.util.arrayFromSegmentBinaryLabelmap(contours, *segmentNames(contours), scan) > 0
        assert slicer.util.arrayFromVolume(scan)[inside].mean() == pytest.approx(features[MEAN][row])
    # Work on a contour must not vanish with the next click.
    slicer.util.updateSegmentBinaryLabelmapFromArray(np.uint8(~inside), contours, *segmentNames(contours), scan)
    panel.click_cell(0)
    assert slicer.mrmlScene.IsNodePresent(contours)


def test_export_keeps_every_digit_after_the_scene_is_saved_and_the_table_edited(open_panel, user, tmp_path):
    addLesion("first", 123456.789012)
    addLesion("second", 0.123456789012, seed=1)
    panel = open_panel("RadiomicsRobustness")
    panel.run("Cohort from scene")
    panel.run("Extract features")
    written = read_table(panel.result.file("features.csv"))

    scene.save_and_reopen(tmp_path / "scene.mrb")
    assert panel.choices("result") == ["Cohort", "Features"]
    table = slicer.util.getNode("Features: features")
    assert columnsOf(table)[MEAN][0] == 123457
    table.RemoveRow(0)
    table.SetCellText(0, table.GetColumnIndex("original_shape_VoxelVolume"), "7")
    user.picks = str(tmp_path / "exported.csv")
    panel.run("Save table…")
    expected = written[1:].assign(original_shape_VoxelVolume=7.0).reset_index(drop=True)
    pd.testing.assert_frame_equal(read_table(user.picks), expected, check_exact=True)


def test_a_cohort_is_perturbed_as_in_python_and_its_settings_make_a_study_file(open_panel, user, cohort, tmp_path):
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Perturb")
    give_file(panel, "cohort", cohort)
    panel.tick("perturbation.perturbations=contour")
    panel.type("perturbation.stable_above", "0.9")
    panel.run("Test perturbations")
    chosen = {"perturbations": ("erosion", "dilation", "translation"), "stable_above": 0.9}
    expected = robustrad.perturb(cohort, jobs=1, **chosen).tables["robustness"]
    np.testing.assert_array_equal(columnsOf(panel.result.main)["icc_erosion"], expected["icc_erosion"])

    panel.choose("part", "Plot: Stability against discrimination")
    chart = active_chart()
    unstable = expected[~expected["feature"].str.contains("_shape_") & ~expected["stable"]]
    assert len(unstable)
    np.testing.assert_array_equal(plotted(chart)["unstable"][0], unstable["icc_translation"])
    assert "glcm" in plotted(panel.result.nodes["How far each feature moves"])

    user.picks = str(tmp_path / "study.yaml")
    panel.run("Save study…")
    study = load_study(user.picks, None, None, {})
    assert (study.settings.steps, study.settings.perturbation) == (("perturbation",), PerturbationSettings(**chosen))
    assert len(study.cohort.rows) == 24


def test_the_ibsi_s_filters_are_shown_with_the_settings_that_were_typed(open_panel):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold("Features")
    for name in "Mean", "Laws", "Gabor", "Riesz":
        panel.tick(f"extraction.imageType={name}")
    panel.type("extraction.setting.lawsKernels", "L5E5E5, E3W5R5")
    panel.type("extraction.setting.rieszOrders", "yy")
    panel.run("Show filters")
    shown = {"laws-L5E5E5-max-energy7", "laws-E3W5R5-max-energy7", "gabor-sigma-5-lambda-4-gamma-1-mean"}
    assert shown | {"riesz-yy-simoncelli-1"} < set(panel.result.nodes)
    original, mean = (volumeOf(panel.result.nodes[name]).array for name in ("original", "mean-5"))
    assert mean[4, 9, 9] == pytest.approx(original[2:7, 7:12, 7:12].mean())


def test_one_lesion_is_shown_filtered_and_rotated_and_its_features_are_tested(open_panel):
    scan, segmentation = addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold("Features")
    panel.tick("extraction.imageType=Square")
    panel.run("Show filters")
    panel.choose("part", "Image: square")
    values, squares = (volumeOf(panel.result.nodes[name]).array for name in ("original", "square"))
    assert scene.background() is panel.result.nodes["square"]
    np.testing.assert_allclose(squares * np.abs(volumeOf(scan).array).max(), values**2)

    panel.tab("Rotate")
    panel.choose("rotation.sampling", "Exact")
    panel.type("preview.angle", 45)
    panel.run("Show rotated")
    rotated, contours = scene.background(), panel.result.nodes["contours"]
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(contours, *segmentNames(contours), rotated) > 0
    assert inside.sum() * np.prod(rotated.GetSpacing()) == pytest.approx(1440, rel=0.1)
    assert slicer.util.arrayFromVolume(rotated)[inside].mean() == pytest.approx(300, rel=0.15)
    assert inside.sum() < 0.7 * maskOf(contours, *segmentNames(contours), rotated).array.size  # no longer a box
    assert panel.control("input.cohort.segmentation").currentNode() is segmentation

    panel.type("rotation.angles", "10, 40")
    panel.run("Test rotations")
    spread = dict(zip(*(columnsOf(panel.result.main)[name] for name in ("feature", "iqr")), strict=True))
    assert 0 < spread[MEAN] < spread["original_glcm_ClusterShade"]
    assert list(plotted(panel.result.nodes["IQR against angle"])["shape"][0]) == [10, 40]


def test_patterns_cover_the_lesion_as_a_label_map_and_give_features(open_panel):
    scan, _ = addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Patches")
    panel.unfold("More")
    panel.type("patches.voxel_sizes", "1")
    panel.numbers("patches.patch_sizes", 3)
    panel.numbers("patches.patterns", 8)
    panel.run("Show patterns")
    view = slicer.util.getNode("vtkMRMLSliceCompositeNodeRed")
    labels = volumeOf(slicer.mrmlScene.GetNodeByID(view.GetLabelVolumeID()))
    assert scene.background() is scan
    assert set(np.unique(labels.array)) - {0} == set(range(1, 9))
    inside = np.argwhere(labels.array)[:, ::-1]
    np.testing.assert_allclose(labels.position(inside.mean(axis=0)), (15.5, 15.5, 15), atol=0.6)

    panel.run("Extract patch textures")
    assert sum(name.startswith("patch-R1-S1-P3-K8_") for name in columnsOf(panel.result.main)) == 39


def test_dicom_pet_becomes_suv_unless_the_panel_says_none(open_panel, tmp_path):
    panel = open_panel("RadiomicsRobustness")
    give_file(panel, "cohort", pet_cohort(tmp_path, patients=2))
    SceneSettings().set("extraction.setting.binWidth", 0.25)
    panel.run("Extract features")
    in_suv = columnsOf(panel.result.main)[MEAN]
    (tmp_path / "params.yaml").write_text("setting: {binWidth: 200}")
    SceneSettings().set("extraction.file", str(tmp_path / "params.yaml"))
    SceneSettings().set("extraction.setting.suv", "none")
    panel.run("Extract features")
    np.testing.assert_allclose(columnsOf(panel.result.main)[MEAN], in_suv * activity(), rtol=1e-6)


def test_pet_is_refused_at_the_default_bin_width_and_suited_as_by_auto(open_panel, tmp_path):
    panel, cohort = open_panel("RadiomicsRobustness"), pet_cohort(tmp_path, patients=2)
    give_file(panel, "cohort", cohort)
    panel.press("Extract features")
    panel.wait()
    assert "tick 'Suit grey levels and voxel size to the scans'" in panel.text("status")

    panel.tick("extraction.suit")
    panel.run("Extract features")

    suited, name = columnsOf(panel.result.main), "original_glcm_JointEntropy"
    in_console = columnsOf(RadiomicsRobustnessLogic().extractFeatures(cohort, params="auto", jobs=1))
    in_python = robustrad.extract(cohort, params="auto", jobs=1).table
    assert list(suited[name]) == list(in_console[name]) == list(in_python[name])
    assert min(suited[name]) > 3


def test_the_sarcoma_cohort_goes_through_the_panels_to_tables_plots_and_reports(open_panel, user, data):
    robustness, harmonize = open_panel("RadiomicsRobustness"), open_panel("RadiomicsHarmonize")
    give_file(robustness, "cohort", data / "sarcoma/cohort.csv")
    robustness.unfold("Features")
    robustness.tick("extraction.suit")
    robustness.numbers("extraction.setting.resampledPixelSpacing", 4, 4, 4)
    for family in ("shape", "glrlm", "glszm", "gldm", "ngtdm"):
        robustness.tick(f"extraction.featureClass={family}")
    robustness.run("Extract features")
    assert json.loads(robustness.result.file("settings.json").read_text())["settings"]["extraction"]["sequences"]

    harmonize.widget.enter()
    harmonize.run("Harmonise")
    assert active_chart().GetTitle().startswith("Sites after ComBat")
    before, after = columnsOf(robustness.result.main), columnsOf(harmonize.result.main)
    is_mr = before["sequence"] == "MR_T1"
    sites, sizes = np.unique(before["site"][is_mr], return_counts=True)
    tiny = is_mr & (before["site"] == sites[sizes == 2])
    assert set(after["harmonized"][tiny]) == {"no"}
    np.testing.assert_array_equal(after[MEAN][tiny], before[MEAN][tiny])
    assert (after[MEAN][is_mr & ~tiny] != before[MEAN][is_mr & ~tiny]).all()
    assert set(plotted(harmonize.result.nodes["Sites after ComBat (MR_T1)"])) == set(sites)
    harmonize.press("Open report")
    assert "MR_T1" in user.opened[0].read_text()

    harmonize.tab("Apply a fit")
    assert harmonize.text("missing") == "Choose a saved fit."
    harmonize.choose("apply.apply:result", "Harmonisation")
    harmonize.run("Apply fit")
    np.testing.assert_allclose(columnsOf(harmonize.result.main)[MEAN], after[MEAN])

    harmonize.tab("Cluster")
    harmonize.choose("clustering.controls", "outcome")
    harmonize.choose("clustering.controls:second", "no_lung_mets")
    harmonize.run("Find clusters")
    assert sum(points.shape[1] for points in plotted(harmonize.result.nodes["Clusters after ComBat"]).values()) == 51
    harmonize.click_cell(0)
    assert "STS_001" in scene.background().GetName()


def test_a_panel_measures_each_label_or_a_union_and_shows_the_row_that_is_clicked(open_panel, tmp_path):
    SceneSettings().set("extraction.setting.binWidth", 1)
    array = np.zeros((6, 12, 12), np.uint8)
    array[1:5, 1:5, 1:5], array[1:5, 6:11, 6:11] = 1, 4
    files = {"image": placed(array * np.int16(10)), "mask": placed(array)}
    paths = {role: [saved(image, tmp_path / f"{role}.nrrd")] for role, image in files.items()}
    write_table(pd.DataFrame(paths), tmp_path / "cohort.csv")
    panel = open_panel("RadiomicsRobustness")
    give_file(panel, "cohort", tmp_path / "cohort.csv")
    panel.unfold("More")
    panel.type("labels", "all")
    panel.run("Extract features")
    features = columnsOf(panel.result.main)
    assert (list(features["region"]), list(features[MEAN])) == (["1", "4"], [10, 40])
    panel.click_cell(0, 2)  # So few rows are shown on their side.
    (contours,) = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert [maskOf(contours, key, scene.background()).array.sum() for key in segmentNames(contours)] == [100]

    panel.type("labels", "")
    panel.type("label", "1+4")
    panel.run("Show filters")
    panel.run("Extract features")
    assert list(columnsOf(panel.result.main)[MEAN]) == pytest.approx([(64 * 10 + 100 * 40) / 164])
