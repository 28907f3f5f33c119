"""Between MRML images and the core's ``Volume``. Slicer's world is RAS; the core's, like ITK's, is LPS."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from robustrad.errors import InputError
from robustrad.io.images.itk import header_of
from robustrad.volume import Box, Volume, bounding_box

Node = Any
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
COLOURS = [
    [part / 255 for part in bytes.fromhex(code)]
    for code in ("56b4e9", "e69f00", "009e73", "cc79a7", "d55e00", "0072b2", "c8b800", "888888")
]
FILE = "RobustRadiomics.File"
"""The attribute of a table or volume node that names the file it shows."""
MADE_HERE = "RobustRadiomics.Preview"
"""Marks the images that results add, which are no part of a cohort."""


def hierarchy() -> Node:
    return slicer.mrmlScene.GetSubjectHierarchyNode()


def children(item: int, recursive: bool = False) -> list[int]:
    items = vtk.vtkIdList()
    hierarchy().GetItemChildren(item, items, recursive)
    return [items.GetId(index) for index in range(items.GetNumberOfIds())]


def ancestors(node: Node) -> list[int]:
    """The study, patient and folders that a node lies in, from the nearest."""
    items, item = [], hierarchy().GetItemByDataNode(node)
    while item and (item := hierarchy().GetItemParent(item)) not in (0, hierarchy().GetSceneItemID()):
        items.append(item)
    return items


def scalarVolumes() -> list[Node]:
    return slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def inWorld(node: Node, toLocal: vtk.vtkMatrix4x4) -> np.ndarray | None:
    """The matrix under the node's parent transforms, or None if those warp."""
    parent, toWorld = node.GetParentTransformNode(), vtk.vtkMatrix4x4()
    if parent and not (parent.IsTransformToWorldLinear() and parent.GetMatrixTransformToWorld(toWorld)):
        return None
    return slicer.util.arrayFromVTKMatrix(toWorld) @ slicer.util.arrayFromVTKMatrix(toLocal)


def volumeOf(node: Node) -> Volume:
    """The scan where the views show it, under its parent transforms. The array is a live view of the node's."""
    if node.GetImageData() is None:
        raise InputError(_("The volume '{name}' is empty. Choose a loaded scan.").format(name=node.GetName()))
    if node.GetImageData().GetNumberOfScalarComponents() > 1:
        message = _("'{name}' has several channels. Convert it with 'Vector to Scalar Volume'.")
        raise InputError(message.format(name=node.GetName()))
    toLocal = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(toLocal)
    matrix = inWorld(node, toLocal)
    if matrix is None or _isSheared(matrix):
        message = _(
            "'{name}' is warped or sheared, so its voxels are not those on show. Resample it with 'Crop Volume', or "
            "take it out of its transform."
        )
        raise InputError(message.format(name=node.GetName()))
    return _asStored(_placed(slicer.util.arrayFromVolume(node), matrix), fileOf(node))


def fileOf(node: Node) -> str:
    """The file that Slicer read the node from or saved it to, if any."""
    storage = node.GetStorageNode()
    return (storage and storage.GetFileName()) or ""


def segmentNames(node: Node) -> dict[str, str]:
    """The segments' names by ID. A label map's segments are its values."""
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}
    if not node.GetImageData():
        return {}
    labels = slicer.util.arrayFromVolume(node)
    values = labels[_drawn(labels)].ravel()
    starts = np.append(values[:1], values[1:][values[1:] != values[:-1]])  # Labels come in runs, so these are few.
    return {str(value): f"label {value}" for value in np.unique(starts[starts != 0]).tolist()}


def maskOf(node: Node, segmentID: str, volumeNode: Node) -> Volume:
    """One segment on its own grid. The core aligns it with the scan, as it does a file, and notes any overhang."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return _cropped(volumeOf(node), float(segmentID))
    node.CreateBinaryLabelmapRepresentation()
    image, layer = slicer.vtkOrientedImageData(), node.GetBinaryLabelmapInternalRepresentation(segmentID)
    if not layer or layer.IsEmpty():
        return _cropped(volumeOf(volumeNode).with_array(np.zeros((1, 1, 1), bool)))
    toWorld, value = vtk.vtkMatrix4x4(), node.GetSegmentation().GetSegment(segmentID).GetLabelValue()
    if inWorld(node, toWorld) is None:
        node.GetBinaryLabelmapRepresentation(segmentID, image)
        value = None
    else:
        image.ShallowCopy(layer)  # A linear transform changes no voxel, so none need be copied.
    slicer.vtkSlicerSegmentationsModuleLogic.ApplyParentTransformToOrientedImageData(node, image)
    image.GetImageToWorldMatrix(toWorld)
    matrix = slicer.util.arrayFromVTKMatrix(toWorld)
    if _isSheared(matrix):
        resampled = slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentID, volumeNode)
        return _cropped(volumeOf(volumeNode).with_array(resampled))
    matrix[:, 3] = matrix @ [*image.GetExtent()[::2], 1]
    array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return _cropped(_placed(array, matrix), value)


def addVolume(volume: Volume, name: str, className: str = "vtkMRMLScalarVolumeNode") -> Node:
    return slicer.util.addVolumeFromArray(volume.array, toRAS(volume), name, className)


def addSegmentation(masks: Mapping[str, Volume], name: str, volumeNode: Node, filled: bool = False) -> Node:
    """The masks, which share a grid and may overlap, as outlines. ``filled`` ones differ in colour from the first."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(filled)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    for (segmentName, mask), colour in zip(masks.items(), cycle(COLOURS[filled:])):
        mask = _cropped(mask)
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(mask.array.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(mask.array.ravel(), deep=True))
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(toRAS(mask)))
        node.AddSegmentFromBinaryLabelmapRepresentation(image, segmentName, colour)
    return node


def _placed(array: np.ndarray, matrix: np.ndarray) -> Volume:
    axes, origin = np.hsplit((FLIP @ matrix)[:3], [3])
    spacing = np.linalg.norm(axes, axis=0)
    return Volume(array, *(tuple(part.ravel().tolist()) for part in (spacing, origin, axes / spacing)))


def _asStored(volume: Volume, path: str) -> Volume:
    """Undoes the rounding in an oblique node's matrix, whose last digit can tip voxels when they are resampled."""
    stored = Path(path).is_file() and _gridInFile(Path(path), Path(path).stat().st_mtime_ns)
    if stored and np.allclose(sum(stored, ()), volume.spacing + volume.origin + volume.direction, rtol=1e-9, atol=1e-9):
        return Volume(volume.array, *stored)
    # A DICOM series states its spacing in a few decimals.
    spacing = tuple(round(size, 8) if abs(size - round(size, 8)) < 1e-13 else size for size in volume.spacing)
    return replace(volume, spacing=spacing)


@lru_cache(maxsize=64)
def _gridInFile(path: Path, modified: int) -> tuple[tuple[float, ...], ...]:
    with suppress(InputError), header_of(path) as header:
        if header.GetDimension() == 3:
            return header.GetSpacing(), header.GetOrigin(), header.GetDirection()
    return ()


def toRAS(volume: Volume) -> np.ndarray:
    return FLIP @ np.vstack([np.column_stack([volume.axes, volume.origin]), [0, 0, 0, 1]])


def _isSheared(matrix: np.ndarray) -> bool:
    directions = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)


def _drawn(labels: np.ndarray) -> Box:
    """The box around all that is not zero, which may be empty. Only the slices that hold any are searched twice."""
    bits = np.ascontiguousarray(labels).view(f"u{labels.itemsize}")
    filled = np.flatnonzero(bits.reshape(len(bits), -1).max(axis=1))
    if not len(filled):
        return (slice(0, 0),) * 3
    slices = slice(int(filled[0]), int(filled[-1]) + 1)
    return slices, *bounding_box(bits[slices].max(axis=0))


def _cropped(labels: Volume, value: float | None = None) -> Volume:
    """The voxels of this value, or else of any, as ones in their box. Without any, one voxel of zero."""
    outer = _drawn(labels.array)
    inside = labels.array[outer] > 0 if value is None else labels.array[outer] == value
    if not inside.any():
        return labels.with_array(np.zeros((1, 1, 1), np.uint8))
    inner = bounding_box(inside)
    box = tuple(slice(far.start + near.start, far.start + near.stop) for far, near in zip(outer, inner, strict=True))
    return labels.crop(box).with_array(inside[inner].astype(np.uint8))
