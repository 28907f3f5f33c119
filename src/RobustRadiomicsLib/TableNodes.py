"""Table and plot nodes. Slicer saves a table's numbers with six digits, so a node is only a view of its file.

Slicer also writes text without escaping it, so that a quote mark, tab or line break would shift the cells after it.
A node holds a look-alike of each, and is saved as CSV, since TSV also loses an empty first cell.
"""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from robustrad.errors import InputError
from RobustRadiomicsLib.Columns import Columns, texts
from RobustRadiomicsLib.Nodes import COLOURS, Node, fileOf

_ESCAPED = "RobustRadiomics.Escaped"
_UNSAFE, _LOOK_ALIKES = '"\t\n\r', "\u02ba\u2409\u240a\u240d"
_ESCAPE, _UNESCAPE = str.maketrans(_UNSAFE, _LOOK_ALIKES), str.maketrans(_LOOK_ALIKES, _UNSAFE)


def vtkTableOf(columns: Columns) -> vtk.vtkTable:
    table = vtk.vtkTable()
    for title, values in columns.items():
        if values.dtype.kind == "U":
            array = vtk.vtkStringArray()
            for text in values.tolist():
                array.InsertNextValue(text.translate(_ESCAPE))
        else:
            array = numpy_to_vtk(values, deep=True)
        array.SetName(title.translate(_ESCAPE))
        table.AddColumn(array)
    return table


def addTable(columns: Columns, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.SetAndObserveTable(vtkTableOf(columns))
    node.SetUseColumnTitleAsColumnHeader(True)
    node.SetAttribute(_ESCAPED, "1")
    node.AddDefaultStorageNode()
    node.GetStorageNode().SetDefaultWriteFileExtension("csv")
    _escapeEdits(node)
    return node


@cache
def watchTables() -> None:
    """From now on, text that is typed into our tables is escaped in scenes that are opened, too."""

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def onAdded(scene: Node, event: str, node: Node) -> None:
        if node.GetAttribute(_ESCAPED):
            _escapeEdits(node)

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, onAdded)
    for node in slicer.util.getNodesByClass("vtkMRMLTableNode"):
        onAdded(slicer.mrmlScene, "", node)


def garblingFormat(node: Node) -> str:
    """The extension of the node's file if Slicer may have garbled it, as a user's table or an older scene's."""
    suffix = Path(fileOf(node)).suffix.lower()
    return "" if node.GetAttribute(_ESCAPED) and suffix == ".csv" else suffix


def _escapeEdits(node: Node) -> None:
    checked = node.GetTable().GetMTime()

    def escape(changed: Node, event: str) -> None:
        nonlocal checked
        if not (table := changed.GetTable()) or table.GetMTime() == checked:
            return
        for array in map(table.GetColumn, range(table.GetNumberOfColumns())):
            array.SetName((array.GetName() or "").translate(_ESCAPE))
            for row in range(array.GetNumberOfValues() if array.IsA("vtkStringArray") else 0):
                if isinstance(text := array.GetValue(row), str) and text != (safe := text.translate(_ESCAPE)):
                    array.SetValue(row, safe)
        checked = table.GetMTime()

    node.AddObserver(vtk.vtkCommand.ModifiedEvent, escape)


def cellText(node: Node, row: int, column: int) -> str:
    return node.GetCellText(row, column).translate(_UNESCAPE)


def columnNames(node: Node, most: int | None = None) -> list[str]:
    return [node.GetColumnName(index).translate(_UNESCAPE) for index in range(node.GetNumberOfColumns())[:most]]


def columnsOf(node: Node, wanted: Callable[[str], bool] | None = None) -> Columns:
    columns: Columns = {}
    for index, name in enumerate(columnNames(node)):
        if wanted and not wanted(name):
            continue
        if name in columns:
            message = _("The table '{table}' has two columns named '{column}'. Rename one.")
            raise InputError(message.format(table=node.GetName(), column=name))
        array = node.GetTable().GetColumn(index)
        if array.IsNumeric() and not array.IsA("vtkBitArray"):
            columns[name] = vtk_to_numpy(array)
        else:
            columns[name] = texts(
                str(array.GetValue(row)).translate(_UNESCAPE) for row in range(node.GetNumberOfRows())
            )
    return columns


def addChart(chart: Mapping[str, Any]) -> list[Node]:
    """The chart, then the nodes behind it. Its series share a table, in which NaN pads the shorter ones."""
    longest = max(len(series["x"]) for series in chart["series"])
    columns: Columns = {}
    for series in chart["series"]:
        padding = longest - len(series["x"])
        columns[f"{series['name']} x"] = np.array(series["x"] + [np.nan] * padding, float)
        columns[f"{series['name']} y"] = np.array(series["y"] + [np.nan] * padding, float)
        columns[f"{series['name']} label"] = texts(series["labels"] + [""] * padding)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotChartNode", chart["title"])
    node.SetTitle(chart["title"])
    node.SetXAxisTitle(chart["x"])
    node.SetYAxisTitle(chart["y"])
    nodes = [node, table := addTable(columns, _("Plot data: {title}").format(title=chart["title"]))]
    table.SetHideFromEditors(True)
    for series, colour in zip(chart["series"], cycle(COLOURS)):
        plot = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", series["name"])
        plot.SetAndObserveTableNodeID(table.GetID())
        plot.SetXColumnName(f"{series['name']} x".translate(_ESCAPE))
        plot.SetYColumnName(f"{series['name']} y".translate(_ESCAPE))
        plot.SetLabelColumnName(f"{series['name']} label".translate(_ESCAPE))
        plot.SetPlotType(plot.PlotTypeScatter)
        plot.SetLineStyle(plot.LineStyleSolid if chart["lines"] else plot.LineStyleNone)
        plot.SetMarkerStyle(plot.MarkerStyleNone if chart["lines"] else plot.MarkerStyleCircle)
        plot.SetColor(*colour)
        node.AddAndObservePlotSeriesNodeID(plot.GetID())
        nodes.append(plot)
    return nodes
