"""Lesions in the scene, as rows of a cohort. The worker reads them from files, as the command line would."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import vtk
from slicer.i18n import tr as _

from robustrad.errors import InputError, suggestion
from RobustRadiomicsLib.Nodes import (
    FILE,
    Node,
    ancestors,
    children,
    fileOf,
    hierarchy,
    inWorld,
    maskOf,
    scalarVolumes,
    segmentNames,
    volumeOf,
)
from RobustRadiomicsLib.SceneCopies import copyOf
from RobustRadiomicsLib.ScenePairing import Pairing

COPY = "RobustRadiomics.Copy"
"""The attribute of a volume that names the copy last made of it for the worker."""
_PLACE = "RobustRadiomics.Place"


@dataclass(frozen=True)
class Lesions:
    """Segments of one scan, by name or ID; by default all. The segmentation may be a label map."""

    volume: Node
    segmentation: Node
    segments: Sequence[str] | str | None = None

    def names(self) -> dict[str, str]:
        """The chosen segments' names, by ID."""
        if self.segmentation is None:
            raise InputError(_("Give a segmentation with the volume '{name}'.").format(name=self.volume.GetName()))
        names = segmentNames(self.segmentation)
        if not names:
            message = _("'{name}' has no segments. Draw one in the Segment Editor.")
            raise InputError(message.format(name=self.segmentation.GetName()))
        if self.segments is None:
            return names
        chosen: dict[str, str] = {}
        for wanted in [self.segments] if isinstance(self.segments, str) else self.segments:
            keys = [wanted] if wanted in names else [key for key, name in names.items() if name == wanted]
            if not keys:
                message = _("There is no segment '{name}'.").format(name=wanted)
                raise InputError(f"{message} {suggestion(wanted, names.values())}")
            chosen |= {key: names[key] for key in keys}
        return chosen


def cohortRows(scans: Iterable[Lesions], folder: Path) -> list[dict[str, str]]:
    """A cohort row for each segment. Each gets a different case name, since rows of one case would be averaged."""
    return list(eachRow(scans, folder))


def eachRow(
    scans: Iterable[Lesions], folder: Path, maskFolder: Path | None = None, limits: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    """As ``cohortRows``, but each scan and segment is copied only when its row is taken.

    ``limits`` name the segments, or unions of them, that limit rings. Those are no lesions unless they are chosen.
    """
    taken: set[str] = set()
    for lesions in scans:
        names, volume = lesions.names(), lesions.volume
        image, patient = _imageFile(volume, folder), _patient(volume)
        limiting = {label: _united(lesions, label) for label in limits}
        copies = {
            label: [copyOf(maskOf(lesions.segmentation, key, volume), folder) for key in keys]
            for label, keys in limiting.items()
        }
        if lesions.segments is None:
            names = {key: name for key, name in names.items() if not any(key in keys for keys in limiting.values())}
        for key, name in names.items():
            case = f"{volume.GetName()} {name}"
            while case.casefold() in taken:
                case += "'"
            taken.add(case.casefold())
            mask = copyOf(maskOf(lesions.segmentation, key, volume), maskFolder or folder)
            row = {"patient": patient, "case": case, "image": image, "mask": mask, "label": "1"}
            yield {**row, "limits": copies} if copies else row


def _united(lesions: Lesions, label: str) -> list[str]:
    """The IDs of the segments that a label names: one, or several as in ``bone+vessel``."""
    names = segmentNames(lesions.segmentation)
    parts = [label] if label in (*names, *names.values()) else [part.strip() for part in label.split("+")]
    return list(replace(lesions, segments=parts).names())


def matchScene(folder: int | None = None) -> tuple[list[Lesions], list[str]]:
    """Each segmentation with its volume, and the names of the nodes left. ``folder`` is an item of the hierarchy."""
    inside = None if folder is None else [hierarchy().GetItemDataNode(item) for item in children(folder, True)]
    pairing = Pairing(inside)
    found = (Lesions(pairing.scanOf(mask), mask) for mask in pairing.masks)
    pairs = [pair for pair in found if pair.volume in pairing.scans and segmentNames(pair.segmentation)]
    paired = {node for pair in pairs for node in (pair.volume, pair.segmentation)}
    return pairs, [node.GetName() for node in pairing.images if node not in paired]


def hierarchyFolders() -> dict[int, str]:
    """The folders, patients and studies that hold any of the user's scans, each with its path in the hierarchy."""
    folders: dict[int, str] = {}
    for scan in Pairing().scans:
        items = ancestors(scan)[::-1]
        names = list(map(hierarchy().GetItemName, items))
        folders |= {item: " / ".join(names[:depth]) for depth, item in enumerate(items, 1)}
    return folders


def folderItem(folder: int | str) -> int:
    """The item of a folder that is given by its ID, its name or its path."""
    folders = hierarchyFolders()
    found = [item for item, path in folders.items() if folder in (item, path)]
    found = found or [item for item in folders if hierarchy().GetItemName(item) == folder]
    if len(found) != 1:
        message = _("'{folder}' is not one folder with scans in the Data module.").format(folder=folder)
        raise InputError(f"{message} {suggestion(str(folder), folders.values())}")
    return found[0]


def loadedScans() -> dict[str, Node]:
    """The volumes that show a file of a cohort, by its path, unless they have been moved since."""
    return {
        path: node
        for node in scalarVolumes()
        for path in map(node.GetAttribute, (FILE, COPY))
        if path and node.GetAttribute(_PLACE) in (None, _placeOf(node))
    }


def markAsShowing(volume: Node, path: str, attribute: str = FILE) -> None:
    if volume.GetAttribute(_PLACE) not in (None, _placeOf(volume)):
        volume.RemoveAttribute(FILE)
    volume.SetAttribute(attribute, path)
    volume.SetAttribute(_PLACE, _placeOf(volume))


def _placeOf(volume: Node) -> str:
    volume.GetIJKToRASMatrix(toLocal := vtk.vtkMatrix4x4())
    matrix = inWorld(volume, toLocal)
    return "warped" if matrix is None else str((matrix.round(3) + 0).ravel().tolist())


def _imageFile(volume: Node, folder: Path) -> str:
    """A copy of the volume; or its own file, if its voxels were never loaded."""
    if not volume.GetImageData() and not volume.GetParentTransformNode() and Path(fileOf(volume)).is_file():
        return fileOf(volume)
    copy = copyOf(volumeOf(volume), folder, volume.GetAttribute(COPY))
    markAsShowing(volume, copy, COPY)
    return copy


def _patient(volume: Node) -> str:
    """The patient that a scan lies under in the hierarchy, as scans from DICOM do, so that folds keep them together."""
    item = hierarchy().GetItemByDataNode(volume)
    patient = item and hierarchy().GetItemAncestorAtLevel(item, "Patient")
    if not patient:
        return volume.GetName()
    return hierarchy().GetItemAttribute(patient, "DICOM.PatientID") or hierarchy().GetItemName(patient)
