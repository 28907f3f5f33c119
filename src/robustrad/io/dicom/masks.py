"""Masks stored as DICOM: an RTSTRUCT, a SEG, or a series of label images."""

from functools import reduce
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.io.dicom.files import parsing, read_mask_file
from robustrad.io.dicom.folder import Index, Series, distinct_masks, look_up, refuse_damage
from robustrad.io.dicom.references import References
from robustrad.io.dicom.segments import Segmentation
from robustrad.io.dicom.series import Scan, read_series
from robustrad.io.dicom.structures import Structures
from robustrad.io.images import labels
from robustrad.io.images.alignment import align
from robustrad.io.row import NO_CHOICE
from robustrad.volume import Volume
from robustrad.wording import listing


class DicomMask:
    """The mask in a DICOM file or folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, mask_file(path)
        self._drawing: Structures | Segmentation | None = None
        if self.file:
            with parsing(self.file):
                dataset = read_mask_file(self.file)
                self._drawing = Segmentation(dataset) if dataset.Modality == "SEG" else Structures(dataset)
        self.references = self._drawing.references if self._drawing else References()

    def region(self, label: str | None, is_default: bool, scan: Scan | None, image: Volume, notes: list[str]) -> Volume:
        """The chosen region as a boolean volume that is not empty. ``scan`` is the image's series, if it is DICOM."""
        drawing = self._drawing
        if drawing is None:
            return labels.select([self._label_map()], [], label, image, notes)
        if image.array.ndim != 3:
            raise InputError("A DICOM segmentation needs an image with a position in 3D. Give the DICOM image.")
        # Parameter files say 'label: 1' by habit, and structure 1 is often the outline of the body.
        label = None if is_default and isinstance(drawing, Structures) else label
        with parsing(self.file):
            chosen = labels.choose(drawing.segments(drawn_only=label is None), label, notes)
            drawn = [one for one in drawing.segments(drawn_only=True) if one in chosen] or chosen
            notes.extend(f"The segment {one} is empty, and adds nothing." for one in chosen if one not in drawn)
            for theirs in {drawing.frame_of_reference(segment) for segment in drawn}:
                self._check_frame_of_reference(theirs, scan, notes)
            parts = [drawing.region(segment, image, scan, notes) for segment in drawn]
        if len(parts) == 1:
            return parts[0]
        united = image.with_array(reduce(np.logical_or, (align(part, image, notes) for part in parts)))
        notes[:] = dict.fromkeys(notes)
        return united

    def segments(self) -> list[labels.Segment]:
        """The regions that are drawn."""
        if self._drawing is None:
            return labels.drawn_segments([self._label_map()], [])
        with parsing(self.path):
            return self._drawing.segments(drawn_only=True)

    def _label_map(self) -> Volume:
        return read_series(self.path, NO_CHOICE, self.references, "none", []).stack.even_slices()

    def _check_frame_of_reference(self, theirs: str | None, scan: Scan | None, notes: list[str]) -> None:
        if not (scan and scan.frame_of_reference and theirs) or scan.frame_of_reference == theirs:
            return
        if self.references.sources.isdisjoint(scan.slices):
            raise InputError(
                "The mask was drawn on another scan: its DICOM frame of reference is not the image's. Check the "
                "pairing. If the two scans are registered, export the mask as NRRD or NIfTI."
            )
        notes.append("The mask states another frame of reference, but it refers to this series' own slices.")


def mask_file(path: Path) -> Path | None:
    """The one RTSTRUCT or SEG that a path holds, or None if it holds neither."""
    found = look_up(path, _masks_in)
    if len(found) > 1:
        names = listing(repr(entry.path.name) for (entry,) in found)
        raise InputError(f"{path} holds several segmentations: {names}. Give the path of one file.")
    return found[0][0].path if found else None


def _masks_in(index: Index) -> list[Series]:
    if index.masks:
        refuse_damage(index, index.masks)
    return [[entry] for entry in distinct_masks(index.masks)]
