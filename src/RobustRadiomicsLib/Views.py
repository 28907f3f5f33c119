"""Puts nodes on show. All but the Segment Editor also works when Slicer has no main window."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

import qt
import slicer

from RobustRadiomicsLib.Nodes import Node

OVERLAY = "RobustRadiomics.Overlay"
"""Marks a feature map, which is shown in colour over its scan."""
OVERLAY_OPACITY = 0.7


def showTable(table: Node) -> None:
    layout = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")
    if layout:
        layout.SetViewArrangement(slicer.modules.tables.logic().GetLayoutWithTable(layout.GetViewArrangement()))
    slicer.app.applicationLogic().GetSelectionNode().SetActiveTableID(table.GetID())
    slicer.app.applicationLogic().PropagateTableSelection()


def showChart(chart: Node) -> None:
    slicer.modules.plots.logic().ShowChartInLayout(chart)


def showScan(volume: Node, centre: Sequence[float], labels: Node = None, overlay: Node = None) -> None:
    """The scan in every slice view, cut through a point in RAS."""
    opacity = OVERLAY_OPACITY if overlay else None
    slicer.util.setSliceViewerLayers(volume, overlay, labels, foregroundOpacity=opacity, fit=True)
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *centre, slicer.vtkMRMLSliceNode.CenteredJumpSlice)


def editSegment(volume: Node, segmentation: Node, segmentID: str) -> None:
    # Entering the module chooses nodes by itself, so ours are set afterwards.
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    editor.setSourceVolumeNode(volume)
    editor.setCurrentSegmentID(segmentID)


def openFile(path: Path, *linked: Path) -> None:
    """Opens a folder, or a report in the browser. Ubuntu's is a snap, which may read nothing in a hidden folder.

    ``linked`` are the pages beside it to which it links.
    """
    if sys.platform == "linux" and path.is_file() and any(part.startswith(".") for part in path.resolve().parts):
        (folder := Path.home() / "RobustRadiomics-reports").mkdir(mode=0o700, exist_ok=True)
        if linked:
            folder = Path(mkdtemp(prefix=f"{path.parent.name}_", dir=folder))
        for page in linked:
            shutil.copy(page, folder)
        path = shutil.copyfile(path, folder / (path.name if linked else f"{path.parent.name}_{path.name}"))
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
