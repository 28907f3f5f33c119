"""Lesions in the scene, as rows of a cohort. The worker reads them from files, as the command line would."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk
import slicer

from robustrad.errors import InputError, suggestion
from robustrad.volume import Volume
from RobustRadiomicsLib.Nodes import FILE, Node, digest, maskOf, segmentNames, volumeOf

MADE_HERE = "RobustRadiomics.Preview"
"""Marks the images that previews add, which are no part of a cohort."""


@dataclass(frozen=True)
class Lesions:
    """Segments of one scan, by name or ID; by default all. The segmentation may be a label map."""

    volume: Node
    segmentation: Node
    segments: Sequence[str] | str | None = None

    def names(self) -> dict[str, str]:
        """The chosen segments' names, by ID."""
        if self.segmentation is None:
            raise InputError(f"Give a segmentation with the volume '{self.volume.GetName()}'.")
        names = segmentNames(self.segmentation)
        if not names:
            raise InputError(f"'{self.segmentation.GetName()}' has no segments. Draw one in the Segment Editor.")
        if self.segments is None:
            return names
        chosen: dict[str, str] = {}
        for wanted in [self.segments] if isinstance(self.segments, str) else self.segments:
            keys = [wanted] if wanted in names else [key for key, name in names.items() if name == wanted]
            if not keys:
                raise InputError(f"There is no segment '{wanted}'. {suggestion(wanted, names.values())}")
            chosen |= {key: names[key] for key in keys}
        return chosen


def cohortRows(scans: Iterable[Lesions], folder: Path) -> list[dict[str, str]]:
    """A cohort row for each segment. Each gets a different case name, since rows of one case would be averaged."""
    rows: dict[str, dict[str, str]] = {}
    for lesions in scans:
        names = lesions.names()
        image = _write(volumeOf(lesions.volume), folder)
        lesions.volume.SetAttribute(FILE, image)
        for key, name in names.items():
            case = f"{lesions.volume.GetName()} {name}"
            while case.casefold() in rows:
                case += "'"
            mask = _write(maskOf(lesions.segmentation, key, lesions.volume), folder)
            patient = _patient(lesions.volume)
            rows[case.casefold()] = {"patient": patient, "case": case, "image": image, "mask": mask, "label": "1"}
    return list(rows.values())


def matchScene() -> tuple[list[Lesions], list[str]]:
    """Each segmentation with the volume it was drawn on, or with the only one; and the names of the nodes left."""
    images = [*slicer.util.getNodesByClass("vtkMRMLSegmentationNode"), *scalarVolumes()]
    images = [node for node in images if not node.GetAttribute(MADE_HERE) and not node.GetHideFromEditors()]
    scans = [node for node in images if node.GetClassName() == "vtkMRMLScalarVolumeNode"]
    role = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
    pairs = []
    for node in images:
        scan = node.GetNodeReference(role) or (scans[0] if len(scans) == 1 else None)
        isMask = node.IsA("vtkMRMLSegmentationNode") or node.IsA("vtkMRMLLabelMapVolumeNode")
        if isMask and scan in scans and segmentNames(node):
            pairs.append(Lesions(scan, node))
    paired = [node for pair in pairs for node in (pair.volume, pair.segmentation)]
    return pairs, [node.GetName() for node in images if node not in paired]


def scalarVolumes() -> list[Node]:
    return slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def _patient(volume: Node) -> str:
    """The patient that a scan lies under in the hierarchy, as scans from DICOM do, so that folds keep them together."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    patient = item and hierarchy.GetItemAncestorAtLevel(item, "Patient")
    if not patient:
        return volume.GetName()
    return hierarchy.GetItemAttribute(patient, "DICOM.PatientID") or hierarchy.GetItemName(patient)


def _write(volume: Volume, folder: Path) -> str:
    """Writes a volume to a file named by its content, so that it is stored once. NRRD would round the spacing."""
    path = folder / f"{digest(volume)}.mha"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial.mha")
        sitk.WriteImage(volume.to_sitk(), str(partial))
        partial.replace(path)
    return str(path)
