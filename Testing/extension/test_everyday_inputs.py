"""Tables, masks and habits that are common in a clinic."""

import numpy as np
import pandas as pd
import pytest
import pywt

from robustrad.io.tables.files import write_table
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.SelfTest import addLesion
from RobustRadiomicsLib.TableNodes import addTable, columnsOf
from support.scans import placed, saved
from support.slicer_host import scene
from support.slicer_host.panels import give_file, started

MEAN = "original_firstorder_Mean"
SEX, GRADE, CENTRE = "Sexe (0=F, 1=M)", "Gleason; biopsie", "Hôpital, 1=ici"


def test_names_with_signs_go_by_clicks_from_a_spreadsheet_to_a_prediction(open_panel, tmp_path):
    signal = np.random.default_rng(0).normal(size=60) + [0, 8] * 30
    patients = [f"é {number}" for number in range(60)]
    write_table(pd.DataFrame({"patient": patients, MEAN: signal}), tmp_path / "données, 1.csv")
    clinical = {"Patient ID": patients, GRADE: ["<=6", ">=7"] * 30, SEX: [*"FFM"] * 20, CENTRE: [1] * 40 + [2] * 20}
    table = pd.DataFrame(clinical).to_csv(sep=";", index=False)
    (tmp_path / "suivi.csv").write_text(f"Suivi des patients;;;\n{table}", encoding="cp1252")
    panel = open_panel("RadiomicsModel")
    panel.tab("Train")
    panel.choose("input.features.kind", "Feature table file")
    panel.browse("input.features.file", tmp_path / "données, 1.csv")
    panel.browse("clinical_table", tmp_path / "suivi.csv")
    panel.choose("model.outcome", GRADE)
    panel.tick_entry("model.clinical", SEX)
    panel.unfold()
    panel.choose("model.test_where", CENTRE)
    panel.choose("model.test_where:second", "2")
    panel.type("model.class_names.>=7", "high")
    panel.type("model.repeats", 1)
    panel.type("jobs", 1)
    assert panel.control("model.test_where").currentText() == CENTRE
    panel.run("Train model")

    addTable({"patient": texts(["new"]), MEAN: np.array([8.0])}, "new")
    panel.tab("Predict")
    panel.choose("input.new.kind", "Table in the scene")
    panel.choose("input.new.table", "new")
    panel.choose(f"predict.known.{SEX}", "M")
    panel.run("Predict")
    assert list(columnsOf(panel.result.main)["prediction"]) == ["high"]


@pytest.mark.usefixtures("no_work")
@pytest.mark.parametrize("loaded", [False, True])
def test_the_regions_in_the_masks_are_offered(open_panel, tmp_path, loaded):
    labels = np.zeros((4, 6, 6), np.uint8)
    labels[1:3, :2], labels[1:3, 4:] = 1, 2
    names = {"Segment0_Name": "GTV, primary", "Segment1_Name": "node"}
    image = placed(labels)
    for place, (key, name) in enumerate(names.items()):
        for field, text in ((key, name), (f"Segment{place}_LabelValue", place + 1), (f"Segment{place}_Layer", 0)):
            image.SetMetaData(field, str(text))
    saved(image, tmp_path / "a.seg.nrrd")
    saved(placed(labels // 2 * 7), tmp_path / "b.nrrd")
    (tmp_path / "c.csv").write_text("image,mask\n1.nrrd,a.seg.nrrd\n2.nrrd,b.nrrd\n3.nrrd,lost.nrrd\n")
    panel = open_panel("RadiomicsRobustness")
    if loaded:
        scene.load_table(tmp_path / "c.csv")
        panel.choose("input.cohort.kind", "Cohort in the scene")
    else:
        give_file(panel, "cohort", tmp_path / "c.csv")
    panel.unfold("More")
    assert (panel.choices("label:offered"), panel.text("about")) == (["Choose…", "GTV, primary", "node", "7"], "")
    panel.choose("label:offered", "GTV, primary")
    assert panel.control("label").text() == started(panel, "Extract features")["label"] == "GTV, primary"
    panel.type("label", "")
    panel.type("labels", "1+2")
    for name in ("GTV, primary", "7", "7"):
        panel.choose("labels:offered", name)
    assert started(panel, "Extract features")["labels"] == ["1+2", "GTV, primary", "7"]
    panel.choose("labels:offered", "All that a mask has")
    assert started(panel, "Extract features")["labels"] == ["all"]


@pytest.mark.usefixtures("no_work")
def test_every_wavelet_is_offered(open_panel):
    addLesion("scan", 300)
    panel = open_panel("RadiomicsRobustness")
    panel.unfold()
    panel.tick("extraction.imageType=Wavelet")
    offered = [text.partition("(")[2][:-1] for text in panel.choices("extraction.setting.wavelet")]
    assert sorted(offered) == sorted(pywt.wavelist(kind="discrete"))
    panel.choose("extraction.setting.wavelet", "Daubechies (db3)")
    assert started(panel, "Extract features")["params"]["setting"] == {"wavelet": "db3"}
