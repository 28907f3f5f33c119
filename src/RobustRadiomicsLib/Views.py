"""Puts nodes on show. Every step here also works when Slicer has no main window."""

from collections.abc import Sequence

import slicer

from RobustRadiomicsLib.Nodes import Node


def showTable(table: Node) -> None:
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout:
        layout.SetViewArrangement(slicer.modules.tables.logic().GetLayoutWithTable(layout.GetViewArrangement()))
    slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
    slicer.app.applicationLogic().PropagateTableSelection()


def showChart(chart: Node) -> None:
    slicer.modules.plots.logic().ShowChartInLayout(chart)


def showScan(volume: Node, centre: Sequence[float], labels: Node = None) -> None:
    """The scan in every slice view, cut through a point in RAS."""
    slicer.util.setSliceViewerLayers(background=volume, foreground=None, label=labels, fit=True)
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *centre, slicer.vtkMRMLSliceNode.CenteredJumpSlice)
