"""Slicer writes a table's text unquoted, and reads it as quoted. No cell may move or change for that."""

import numpy as np
import pandas as pd
import pytest
import slicer
from RadiomicsRobustness import RadiomicsRobustnessLogic

from robustrad import InputError
from robustrad.io.tables.files import read_table, write_table
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Nodes import FILE
from RobustRadiomicsLib.TableNodes import addChart, addTable, columnsOf
from support.slicer_host import scene
from support.slicer_host.panels import plotted

AWKWARD = ['5" wide', '"quoted"', "a\tb", "a\nb", "a\r\nb", "", " leading", "a,b", "plain"]


def cells(name):
    return {title: values.tolist() for title, values in columnsOf(slicer.util.getNode(name)).items()}


def test_any_text_survives_saving_the_scene_twice(tmp_path):
    table = {'the "first"': AWKWARD, "value\tin mm": [1.5 + row for row in range(len(AWKWARD))], "last": AWKWARD[::-1]}
    addTable({title: np.array(values) for title, values in table.items()}, "table")
    series = {"name": 'Site "A"', "x": [1, 2], "y": [3, 4], "labels": ['p"1', "p\n2"]}
    addChart({"title": "chart", "x": "x", "y": "y", "series": [series], "lines": False})
    for name in ("once.mrb", "twice.mrb"):
        scene.save_and_reopen(tmp_path / name)
        assert cells("table") == table
        assert plotted(slicer.util.getNode("chart"))['Site "A"'].tolist() == [[1, 2], [3, 4]]


def test_text_that_is_typed_into_a_table_survives_too(tmp_path):
    RadiomicsRobustnessLogic()
    addTable({"note": texts("ab"), "value": np.array([1.5, 2.5])}, "table")
    for row in (0, 1):  # The second is typed into the reopened table.
        slicer.util.getNode("table").SetCellText(row, 0, f'{row}" wide')
        scene.save_and_reopen(tmp_path / f"{row}.mrb")
    assert cells("table") == {"note": ['0" wide', '1" wide'], "value": [1.5, 2.5]}


@pytest.fixture
def garbled(tmp_path):
    """A table as the first release put it in a scene, after that was saved and opened; and what it should hold."""
    notes = ["fine", '5" wide', "a\tb", "two\nlines", "fine"]
    table = pd.DataFrame({"patient": list("abcde"), "remark": notes, "size": np.arange(5) + 0.123456789})
    write_table(table, tmp_path / "table.csv")
    node = addTable({"patient": texts("abcde"), "remark": texts("....."), "size": table["size"].to_numpy()}, "table")
    old = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", "old")
    old.GetTable().DeepCopy(node.GetTable())
    for row, note in enumerate(notes):
        old.GetTable().GetColumn(1).SetValue(row, note)
    old.SetAttribute(FILE, str(tmp_path / "table.csv"))
    scene.save_and_reopen(tmp_path / "scene.mrb")
    assert cells("old")["size"].count(0) >= 3
    return slicer.util.getNode("old"), table


def test_rows_that_an_older_scene_garbled_come_from_the_file_and_other_edits_stay(garbled, tmp_path):
    node, table = garbled
    node.SetCellText(0, 2, "7")
    RadiomicsRobustnessLogic().exportTable(node, tmp_path / "exported.csv")
    table.loc[0, "size"] = 7
    pd.testing.assert_frame_equal(read_table(tmp_path / "exported.csv"), table, check_exact=True)


def test_a_garbled_table_whose_pieces_cannot_be_told_from_edits_is_refused(garbled, tmp_path):
    node, _ = garbled
    node.RemoveRow(4)  # the second half of the row with a line break
    with pytest.raises(InputError, match=r"garbled.*table\.csv"):
        RadiomicsRobustnessLogic().exportTable(node, tmp_path / "exported.csv")


def test_a_users_own_table_keeps_its_quote_marks_and_every_edit(tmp_path):
    rows = ["patient,remark,site,grade", 'a,"5"" wide",X,1', ",plain,X,2", 'c,"two\nlines",Y,3', "d,plain,Y,4"]
    (tmp_path / "own.csv").write_text("\n".join(rows))
    node, logic = scene.load_table(tmp_path / "own.csv"), RadiomicsRobustnessLogic()
    node.SetCellText(0, 3, "9")
    node.SetCellText(1, 0, "b")
    said = logic.run("export", node, path=tmp_path / "exported.csv")
    expected = read_table(tmp_path / "own.csv").assign(patient=list("abcd"), grade=[9, 2, 3, 4])
    assert read_table(tmp_path / "exported.csv").to_numpy().tolist() == expected.to_numpy().tolist()
    assert "read from own.csv" in said
