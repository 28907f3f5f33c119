"""Maps, habitats, the export and the IBSI's tests, by clicks."""

import shutil

import numpy as np
import pandas as pd
import pytest
import slicer
from scipy.ndimage import maximum_filter

from robustrad.io.tables.files import write_table
from RobustRadiomicsLib.Nodes import segmentNames, volumeOf
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import columnsOf
from support.slicer_host import scene
from support.slicer_host.panels import active_chart, plotted


@pytest.fixture(autouse=True)
def one_process(user):
    SceneSettings().set("jobs", 1)


def test_clicks_lead_from_a_loaded_scan_to_a_feature_map_and_to_rings(open_panel):
    scan, _ = addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Maps")
    panel.tick_entry("maps.features", "Joint entropy (co-occurrence texture)")
    panel.tick_entry("maps.features", "Maximum")
    panel.type("maps.kernelRadius", 2)
    panel.run("Make maps")
    assert panel.control("part").currentText() == "Map: Maximum (intensity statistics)"
    view = slicer.util.getNode("vtkMRMLSliceCompositeNodeRed")
    shown = volumeOf(slicer.mrmlScene.GetNodeByID(view.GetForegroundVolumeID())).array
    lesion = volumeOf(scan).array[5:11, 11:21, 10:22]
    assert scene.background() is scan
    np.testing.assert_allclose(shown[np.nan_to_num(shown) != 0], maximum_filter(lesion, 5).ravel(), rtol=1e-6)

    panel.tab("Extract")
    assert panel.button("Show rings").toolTip() == "<p>Add a ring first.</p>"
    panel.tick("rings:more")
    panel.run("Show rings")
    assert list(segmentNames(panel.result.nodes["rings"]).values()) == ["ring-0-5mm"]


def test_habitats_of_a_segment_share_its_voxels(open_panel):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.tab("Habitats")
    panel.type("habitats.count", 2)
    panel.unfold("More")
    panel.choose("habitats.maps:family", "Intensity statistics")
    panel.tick_entry("habitats.maps", "Mean")
    panel.tick("habitats.stability")
    panel.run("Find habitats")
    shares = columnsOf(panel.result.nodes["features"])["habitat_share"]
    assert np.nansum(shares[-2:]) == pytest.approx(1)
    assert "original_firstorder_Mean" in panel.result.file("habitats.json").read_text()


def test_a_model_of_an_amount_is_plotted_at_once_and_exported(open_panel, user, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["f1", "f2", "f3"])
    write_table(table.assign(size=table["f1"] + table.pop("f3") / 3), tmp_path / "features.csv")
    scene.load_table(tmp_path / "features.csv")
    SceneSettings().set("model.repeats", 1)
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.choose("model.outcome_type", "An amount")
    panel.choose("model.outcome", "size")
    panel.run("Train model")
    ((predicted, observed),) = plotted(active_chart()).values()
    rows = columnsOf(panel.result.main)
    assert sorted(zip(predicted, observed, strict=True)) == sorted(zip(rows["prediction"], rows["size"], strict=True))

    user.picks = str(tmp_path / "paper")
    panel.run("Export…")
    assert str(tmp_path / "paper") in panel.text("status")
    assert list((tmp_path / "paper").rglob("*.docx"))


def test_the_ibsis_tests_take_a_folder_and_no_other_input(open_panel, user, data, tmp_path):
    shutil.copytree(data / "ibsi/digital_phantom", tmp_path / "ibsi/digital_phantom", copy_function=shutil.copyfile)
    rows = "config,feature,ibsi_code,aggregation,value,tolerance\ndigital,Mean,Q4LE,,2.15,"
    (tmp_path / "ibsi/reference_values.csv").write_text(rows)
    panel, user.picks = open_panel("RadiomicsRobustness"), str(tmp_path / "ibsi")
    panel.unfold("More")
    panel.run("Test against the IBSI…")
    assert list(columnsOf(panel.result.main)["result"]) == ["pass"]
