"""Which scan in the scene a segmentation or label map belongs to."""

import re
from functools import cache
from itertools import product, takewhile
from pathlib import Path

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from robustrad.io.pairing import named_after, numbers_differ
from RobustRadiomicsLib.Nodes import MADE_HERE, Node, ancestors, hierarchy, inWorld, scalarVolumes

# What Slicer puts into names by itself: a DICOM series' number, and the count of new segmentations.
_AUTOMATIC = re.compile(r"^\d+: |(?<![^/])Segmentation_\d+(?=$|\.)")
_SAME_VOXEL = 0.01

Grid = tuple[np.ndarray, np.ndarray]
"""The matrix from a node's indices to the world, and the indices of its corners."""


class Pairing:
    """The user's scans and masks among ``nodes``, by default in the whole scene."""

    def __init__(self, nodes: list[Node] | None = None) -> None:
        everything = [*slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), *scalarVolumes()]
        self.images = [
            node
            for node in everything
            if (nodes is None or node in nodes) and not node.GetAttribute(MADE_HERE) and not node.GetHideFromEditors()
        ]
        self.scans = [node for node in self.images if node.GetClassName() == "vtkMRMLScalarVolumeNode"]
        self.masks = [
            node for node in self.images if node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLLabelMapVolumeNode")
        ]
        self._paths = _pathsOf(self.images)
        self._ancestors, self._grid = cache(ancestors), cache(_gridOf)

    def scanOf(self, mask: Node) -> Node:
        """By its source volume, then its place in the hierarchy, its name and its grid. None if they leave a doubt."""
        source = _sourceOf(mask)
        if source and source.GetClassName() == "vtkMRMLScalarVolumeNode":
            return source
        scans, areOfItsPatient = self._nearest(mask)
        if not areOfItsPatient:
            scans = [scan for scan in scans if not numbers_differ(*self._names(mask, scan))]
        if len(scans) > 1:
            scans = [scans[place] for place in named_after([self._names(mask, scan) for scan in scans])] or scans
        if len(scans) > 1 and (grid := _gridOf(mask)):
            fits = [_fit(grid, self._grid(scan)) for scan in scans]
            scans = [scan for scan, fit in zip(scans, fits, strict=True) if fit and fit == max(fits)]
        return scans[0] if len(scans) == 1 else None

    def _nearest(self, mask: Node) -> tuple[list[Node], bool]:
        """The scans in the mask's study, patient or folder; and whether that makes them its patient's."""
        above = ancestors(mask)
        patient = _patientItem(above)
        places = {scan: self._ancestors(scan) for scan in self.scans}
        scans = [scan for scan in self.scans if not patient or _patientItem(places[scan]) in (0, patient)]
        for item in above:
            if inside := [scan for scan in scans if item in places[scan]]:
                return inside, patient in above[above.index(item) :]
        return scans, False

    def _names(self, mask: Node, scan: Node) -> tuple[str, str]:
        """Their files' paths if both have one, since loading renames ``p2/image`` to ``image_1``."""
        if mask in self._paths and scan in self._paths:
            first, second = self._paths[mask], self._paths[scan]
        else:
            first, second = mask.GetName(), scan.GetName()
        return _AUTOMATIC.sub("", first), _AUTOMATIC.sub("", second)


def segmentationFor(volume: Node, current: Node = None) -> Node:
    """A segmentation or label map of this scan: the current one if it is, else the first. None if it has none.

    Those that were drawn on it come first, since one whose own scan was deleted fits the only scan that is left.
    """
    pairing = Pairing()
    candidates = sorted([*filter(None, [current]), *pairing.masks], key=lambda mask: _sourceOf(mask) is not volume)
    return next((mask for mask in candidates if volume and pairing.scanOf(mask) is volume), None)


def mismatch(volume: Node, segmentation: Node) -> str:
    """A caution if the segmentation belongs to another scan. That is no error: a CT's contour may serve its PET."""
    owner = volume and segmentation and Pairing().scanOf(segmentation)
    if not owner or owner is volume:
        return ""
    caution = _("'{segmentation}' belongs to '{owner}', not to '{volume}'. Check that the two scans are registered.")
    return caution.format(segmentation=segmentation.GetName(), owner=owner.GetName(), volume=volume.GetName())


def _sourceOf(mask: Node) -> Node:
    return mask.GetNodeReference(slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole())


def _patientItem(items: list[int]) -> int:
    return next((item for item in items if hierarchy().GetItemLevel(item) == "Patient"), 0)


def _pathsOf(nodes: list[Node]) -> dict[Node, str]:
    """The nodes' files, without the folders that all share."""
    files = {node: storage.GetFileName() for node in nodes if (storage := node.GetStorageNode())}
    parts = {node: Path(file).parts for node, file in files.items() if file}
    levels = zip(*(path[:-1] for path in parts.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {node: "/".join(path[shared:]) for node, path in parts.items()}


def _gridOf(node: Node) -> Grid | None:
    """No voxel is read."""
    matrix = vtk.vtkMatrix4x4()
    if node.IsA("vtkMRMLSegmentationNode"):
        image = slicer.vtkOrientedImageData()
        geometry = node.GetSegmentation().DetermineCommonLabelmapGeometry(
            slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS, None
        )
        if not geometry or not slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False):
            return None
        image.GetImageToWorldMatrix(matrix)
    else:
        image = node.GetImageData()
        node.GetIJKToRASMatrix(matrix)
    if not image or (toWorld := inWorld(node, matrix)) is None:
        return None
    return toWorld, np.array([[*corner, 1] for corner in product(*np.reshape(image.GetExtent(), (3, 2)))]).T


def _fit(grid: Grid, whole: Grid | None) -> int:
    """2 if the grid is the scan's, 1 if it is a part of that, and else 0."""
    if not whole:
        return 0
    toScan = np.linalg.solve(whole[0], grid[0])
    corners, last = (toScan @ grid[1])[:3], whole[1][:3].max(axis=1)
    isOnLattice = np.abs(corners - corners.round()).max() < _SAME_VOXEL and np.abs(toScan[:3, :3]).round(2).sum() == 3
    low, high = corners.round().min(axis=1), corners.round().max(axis=1)
    if not isOnLattice or (low < 0).any() or (high > last).any():
        return 0
    return 1 + int(not low.any() and (high == last).all())
