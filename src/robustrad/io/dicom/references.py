"""The images that an RTSTRUCT or SEG says it was drawn on."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pydicom

from robustrad.io.dicom.files import items, parsing, read_mask_file, values

# An image's SOP Instance UID, and a frame's number in it. None stands for all of its frames.
Source = tuple[str, int | None]

_SERIES = ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence", "RTReferencedSeriesSequence")
_DERIVATION = ("DerivationImageSequence", "SourceImageSequence")


class References:
    """The series, frames and frames of reference that a mask names. Without a mask, there are none.

    Args:
        file: The RTSTRUCT or SEG. It is read only if a reference is asked for.
        dataset: Its content, if that has been read already.
    """

    def __init__(self, file: Path | None = None, dataset: pydicom.Dataset | None = None) -> None:
        self._file, self._dataset = file, dataset

    @cached_property
    def _mask(self) -> pydicom.Dataset:
        return self._dataset or (read_mask_file(self._file) if self._file else pydicom.Dataset())

    @cached_property
    def series(self) -> set[str]:
        with parsing(self._file):
            found = items(self._mask, *_SERIES) + items(self._mask, "ReferencedSeriesSequence")
            return _uids(found, "SeriesInstanceUID")

    @cached_property
    def sources(self) -> set[Source]:
        """The frames that hold a contour or a part of a segment, else all those that the file lists."""
        mask = self._mask
        with parsing(self._file):
            return sources_in(
                items(mask, "ROIContourSequence", "ContourSequence", "ContourImageSequence")
                or items(mask, "PerFrameFunctionalGroupsSequence", *_DERIVATION)
                or items(mask, "SharedFunctionalGroupsSequence", *_DERIVATION)
                or items(mask, *_SERIES, "ContourImageSequence")
                or items(mask, "ReferencedSeriesSequence", "ReferencedInstanceSequence")
            )

    @cached_property
    def patient(self) -> str | None:
        with parsing(self._file):
            return str(self._mask.get("PatientID") or "").strip() or None

    @cached_property
    def instances(self) -> set[str]:
        return {uid for uid, _ in self.sources}

    @cached_property
    def frames_of_reference(self) -> set[str]:
        with parsing(self._file):
            of_structures = _uids(items(self._mask, "StructureSetROISequence"), "ReferencedFrameOfReferenceUID")
            return of_structures | _uids([self._mask], "FrameOfReferenceUID")


def sources_in(references: Iterable[pydicom.Dataset]) -> set[Source]:
    """The frames that the items of a sequence of references point to."""
    return {
        (str(item.ReferencedSOPInstanceUID), None if number is None else int(number))
        for item in references
        if item.get("ReferencedSOPInstanceUID")
        for number in values(item.get("ReferencedFrameNumber")) or [None]
    }


def _uids(datasets: Iterable[pydicom.Dataset], keyword: str) -> set[str]:
    return {str(uid) for dataset in datasets if (uid := dataset.get(keyword))}
