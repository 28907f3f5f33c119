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

View = dict[str, Any]
"""What the worker says of a file of bare voxels."""

_PIECE_BYTES = 2**22


def readImages(answer: Mapping[str, Any]) -> Iterator[None]:
    """Reads the voxels of an answer's images into their views, in steps so short that Slicer keeps answering."""
    for view in (*(image["view"] for image in answer.get("images", ())), *answer.get("contours", {}).values()):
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
    return node
