"""What the tests of several panels do alike."""

import numpy as np
from vtk.util.numpy_support import vtk_to_numpy


def give_file(panel, role, path):
    (kind,) = [choice for choice in panel.choices(f"input.{role}.kind") if choice.endswith("file")]
    panel.choose(f"input.{role}.kind", kind)
    panel.type(f"input.{role}.file", path)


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
