"""The worker's images as nodes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import get_vtk_array_type, vtk_to_numpy

from robustrad.volume import Volume
from RobustRadiomicsLib.Nodes import Node, toRAS
from RobustRadiomicsLib.Views import OVERLAY

View = dict[str, Any]
"""What the worker says of a file of bare voxels."""

SEQUENTIAL, DIVERGING = "vtkMRMLColorTableNodeFileViridis.txt", "vtkMRMLColorTableNodeFileDivergingBlueRed.txt"
_PIECE_BYTES = 2**22


def readImages(answer: Mapping[str, Any]) -> Iterator[None]:
    """Reads the voxels of an answer's images into their views, in steps so short that Slicer keeps answering."""
    masks = [view for segments in answer.get("segmentations", {}).values() for view in segments.values()]
    for view in (*(image["view"] for image in answer.get("images", ())), *masks):
        view["data"] = data = vtk.vtkImageData()
        data.SetDimensions(view["shape"][::-1])
        data.AllocateScalars(get_vtk_array_type(np.dtype(view["dtype"])), 1)
        voxels = volumeIn(view).array.reshape(-1).view(np.uint8)
        with Path(view["path"]).open("rb", buffering=0) as file:
            while len(voxels) and (count := file.readinto(voxels[:_PIECE_BYTES].data)):
                voxels = voxels[count:]
                yield


def volumeIn(view: View) -> Volume:
    array = vtk_to_numpy(view["data"].GetPointData().GetScalars()).reshape(view["shape"])
    return Volume(array, *(tuple(view[part]) for part in ("spacing", "origin", "direction")))


def addImage(image: Mapping[str, Any], name: str) -> Node:
    """A scalar volume or a label map, which takes over the view's voxels."""
    className = "vtkMRMLLabelMapVolumeNode" if image["labels"] else "vtkMRMLScalarVolumeNode"
    node = slicer.mrmlScene.AddNewNodeByClass(className, name)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(toRAS(volumeIn(image["view"]))))
    node.CreateDefaultDisplayNodes()
    if not image["labels"]:
        node.GetDisplayNode().AutoWindowLevelOff()
        node.GetDisplayNode().SetWindowLevelMinMax(*image["window"])
    node.SetAndObserveImageData(image["view"]["data"])
    if overlay := image.get("overlay"):
        _colour(node, image["name"], **overlay)
    return node


def _colour(node: Node, title: str, window: list[float], extremes: list[float], signed: bool) -> None:
    """Makes a map an overlay with a legend. The threshold hides the NaN outside its region."""
    node.SetAttribute(OVERLAY, "1")
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID(DIVERGING if signed else SEQUENTIAL)
    display.SetWindowLevelMinMax(*window)
    display.InterpolateOff()  # It would spread the NaN into the region.
    margin = max(map(abs, extremes)) * 1e-3 + 1e-30  # A saved scene rounds the threshold.
    display.SetThreshold(extremes[0] - margin, extremes[1] + margin)
    display.ApplyThresholdOn()
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(node)
    legend.SetTitleText(title.removeprefix("original_"))
    legend.SetLabelFormat("%.3g")
