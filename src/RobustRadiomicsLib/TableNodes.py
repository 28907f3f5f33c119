"""Table and plot nodes. Slicer saves a table's numbers with six digits, so a node is only a view of its file."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from robustrad.errors import InputError
from RobustRadiomicsLib.Columns import Columns, texts
from RobustRadiomicsLib.Nodes import COLOURS, Node


def addTable(columns: Columns, name: str) -> Node:
    table = vtk.vtkTable()
    for title, values in columns.items():
        if values.dtype.kind == "U":
            array = vtk.vtkStringArray()
            for text in values.tolist():
                array.InsertNextValue(text)
        else:
            array = numpy_to_vtk(values, deep=True)
        array.SetName(title)
        table.AddColumn(array)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTableNode", slicer.mrmlScene.GenerateUniqueName(name))
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)
    return node


def columnNames(node: Node) -> list[str]:
    return [node.GetColumnName(index) for index in range(node.GetNumberOfColumns())]


def columnsOf(node: Node) -> Columns:
    columns: Columns = {}
    for index, name in enumerate(columnNames(node)):
        if name in columns:
            raise InputError(f"The table '{node.GetName()}' has two columns named '{name}'. Rename one.")
        array = node.GetTable().GetColumn(index)
        if array.IsNumeric() and not array.IsA("vtkBitArray"):
            columns[name] = vtk_to_numpy(array)
        else:
            columns[name] = texts(map(str, map(array.GetValue, range(node.GetNumberOfRows()))))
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
    nodes = [node, table := addTable(columns, f"Plot data: {chart['title']}")]
    for series, colour in zip(chart["series"], cycle(COLOURS)):
        plot = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", series["name"])
        plot.SetAndObserveTableNodeID(table.GetID())
        plot.SetXColumnName(f"{series['name']} x")
        plot.SetYColumnName(f"{series['name']} y")
        plot.SetLabelColumnName(f"{series['name']} label")
        plot.SetPlotType(plot.PlotTypeScatter)
        plot.SetLineStyle(plot.LineStyleSolid if chart["lines"] else plot.LineStyleNone)
        plot.SetMarkerStyle(plot.MarkerStyleNone if chart["lines"] else plot.MarkerStyleCircle)
        plot.SetColor(*colour)
        node.AddAndObservePlotSeriesNodeID(plot.GetID())
        nodes.append(plot)
    return nodes
