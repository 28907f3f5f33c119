"""What the tests of several panels do alike."""

import numpy as np
import slicer
from vtk.util.numpy_support import vtk_to_numpy


def give_file(panel, role, path):
    (kind,) = [choice for choice in panel.choices(f"input.{role}.kind") if choice.endswith("file")]
    panel.choose(f"input.{role}.kind", kind)
    panel.type(f"input.{role}.file", path)


def active_chart():
    """The one that Slicer's plot view follows."""
    return slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID())


def plotted(chart):
    """By series, the x and y of its points."""
    series = map(chart.GetNthPlotSeriesNode, range(chart.GetNumberOfPlotSeriesNodes()))
    points = {}
    for each in series:
        table = each.GetTableNode().GetTable()
        both = np.array(
            [vtk_to_numpy(table.GetColumnByName(name)) for name in (each.GetXColumnName(), each.GetYColumnName())]
        )
        points[each.GetName()] = both[:, ~np.isnan(both[0])]
    return points


def started(panel, button):
    """The task, source and arguments behind a button, in a test with the fixture ``no_work``."""
    panel.widget.logic.asked = None
    panel.press(button)
    assert panel.widget.logic.asked, panel.text("status")
    return panel.widget.logic.asked
