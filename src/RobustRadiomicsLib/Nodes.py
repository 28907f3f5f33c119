"""Between MRML images and the core's ``Volume``. Slicer's world is RAS; the core's, like ITK's, is LPS."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from robustrad.errors import InputError
from robustrad.volume import Volume, bounding_box

Node = Any
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
COLOURS = [
    [part / 255 for part in bytes.fromhex(code)]
    for code in ("56b4e9", "e69f00", "009e73", "cc79a7", "d55e00", "0072b2", "c8b800", "888888")
]
FILE = "RobustRadiomics.File"
"""The attribute of a table or volume node that names the file it shows."""


def volumeOf(node: Node) -> Volume:
    """The scan where the views show it, under its parent transforms. The array is a live view of the node's."""
    if node.GetImageData() is None:
        raise InputError(f"The volume '{node.GetName()}' is empty. Choose a loaded scan.")
    if node.GetImageData().GetNumberOfScalarComponents() > 1:
        raise InputError(f"'{node.GetName()}' has several channels. Convert it with 'Vector to Scalar Volume'.")
    toLocal, toWorld = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(toLocal)
    parent = node.GetParentTransformNode()
    linear = parent is None or (parent.IsTransformToWorldLinear() and parent.GetMatrixTransformToWorld(toWorld))
    matrix = slicer.util.arrayFromVTKMatrix(toWorld) @ slicer.util.arrayFromVTKMatrix(toLocal)
    if not linear or _isSheared(matrix):
        raise InputError(
            f"'{node.GetName()}' is warped or sheared, so its voxels are not those on show. Resample it with "
            "'Crop Volume', or take it out of its transform."
        )
    storage = node.GetStorageNode()
    return _asStored(_placed(slicer.util.arrayFromVolume(node), matrix), (storage and storage.GetFileName()) or "")


def segmentNames(node: Node) -> dict[str, str]:
    """The segments' names by ID. A label map's segments are its values."""
    if node.IsA("vtkMRMLSegmentationNode"):
        segmentation = node.GetSegmentation()
        return {key: segmentation.GetSegment(key).GetName() for key in segmentation.GetSegmentIDs()}
    labels = slicer.util.arrayFromVolume(node) if node.GetImageData() else np.zeros(0)
    return {str(value): f"label {value}" for value in np.unique(labels[labels != 0]).tolist()}


def maskOf(node: Node, segmentID: str, volumeNode: Node) -> Volume:
    """One segment on its own grid. The core aligns it with the scan, as it does a file, and notes any overhang."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        labels = volumeOf(node)
        return _cropped(labels.with_array(labels.array == float(segmentID)))
    node.CreateBinaryLabelmapRepresentation()
    image = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(segmentID, image)
    if image.IsEmpty():
        scan = volumeOf(volumeNode)
        return _cropped(scan.with_array(np.zeros((1, 1, 1), bool)))
    slicer.vtkSlicerSegmentationsModuleLogic.ApplyParentTransformToOrientedImageData(node, image)
    toWorld = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(toWorld)
    matrix = slicer.util.arrayFromVTKMatrix(toWorld)
    if _isSheared(matrix):
        resampled = slicer.util.arrayFromSegmentBinaryLabelmap(node, segmentID, volumeNode)
        return _cropped(volumeOf(volumeNode).with_array(resampled > 0))
    matrix[:, 3] = matrix @ [*image.GetExtent()[::2], 1]
    array = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return _cropped(_placed(array > 0, matrix))


def digest(volume: Volume) -> str:
    layout = (volume.array.shape, volume.array.dtype.str, volume.spacing, volume.origin, volume.direction)
    hashed = hashlib.sha256(repr(layout).encode())
    hashed.update(np.ascontiguousarray(volume.array).data)
    return hashed.hexdigest()[:16]


def addVolume(volume: Volume, name: str, className: str = "vtkMRMLScalarVolumeNode") -> Node:
    return slicer.util.addVolumeFromArray(volume.array, _toRAS(volume), name, className)


def addSegmentation(masks: Mapping[str, Volume], name: str, volumeNode: Node) -> Node:
    """The masks, which share a grid and may overlap, as outlines."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetVisibility2DFill(False)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    node.SetReferenceImageGeometryParameterFromVolumeNode(volumeNode)
    for (segmentName, mask), colour in zip(masks.items(), cycle(COLOURS)):
        mask = _cropped(mask)
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(mask.array.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(mask.array.ravel(), deep=True))
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(_toRAS(mask)))
        node.AddSegmentFromBinaryLabelmapRepresentation(image, segmentName, colour)
    return node


def _placed(array: np.ndarray, toRAS: np.ndarray) -> Volume:
    axes, origin = np.hsplit((FLIP @ toRAS)[:3], [3])
    spacing = np.linalg.norm(axes, axis=0)
    return Volume(array, *(tuple(part.ravel().tolist()) for part in (spacing, origin, axes / spacing)))


def _asStored(volume: Volume, path: str) -> Volume:
    """Undoes the rounding in an oblique node's matrix, whose last digit can tip voxels when they are resampled."""
    header = sitk.ImageFileReader()
    header.SetFileName(path)
    with suppress(RuntimeError):
        header.ReadImageInformation()
        stored = header.GetSpacing(), header.GetOrigin(), header.GetDirection()
        current = volume.spacing + volume.origin + volume.direction
        if header.GetDimension() == 3 and np.allclose(sum(stored, ()), current, rtol=1e-9, atol=1e-9):
            return Volume(volume.array, *stored)
    # A DICOM series states its spacing in a few decimals.
    spacing = tuple(round(size, 8) if abs(size - round(size, 8)) < 1e-13 else size for size in volume.spacing)
    return replace(volume, spacing=spacing)


def _toRAS(volume: Volume) -> np.ndarray:
    return FLIP @ np.vstack([np.column_stack([volume.axes, volume.origin]), [0, 0, 0, 1]])


def _isSheared(matrix: np.ndarray) -> bool:
    directions = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    return not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)


def _cropped(mask: Volume) -> Volume:
    mask = mask.crop(bounding_box(mask.array)) if mask.array.any() else mask
    return mask.with_array(mask.array.astype(np.uint8))
