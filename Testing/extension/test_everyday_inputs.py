"""Tables, masks and habits that are common in a clinic."""

import numpy as np
import pandas as pd

from robustrad.io.tables.files import write_table
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.TableNodes import addTable, columnsOf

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
