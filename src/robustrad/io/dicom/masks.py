"""Regions stored as DICOM: RTSTRUCT and SEG."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import iter_pixels

from robustrad.errors import InputError
from robustrad.io.dicom.contours import rasterize
from robustrad.io.dicom.series import MASK_MODALITIES, headers, orientation, parsing, read_series
from robustrad.io.images import labels
from robustrad.io.images.files import check_size
from robustrad.volume import Volume
from robustrad.wording import listing


def read_dicom_mask(
    path: Path, label: str | None, is_default: bool, image: Volume, frame: str | None, notes: list[str]
) -> Volume:
    """The chosen region as a boolean volume that is not empty. ``frame`` is the image's frame of reference."""
    with parsing(path):
        found = [header for header in headers(path) if header.get("Modality") in MASK_MODALITIES]
        if len(found) > 1:
            names = listing(Path(str(header.filename)).name for header in found)
            raise InputError(f"{path} holds several segmentations: {names}. Give the path of one file.")
        if not found:
            return labels.select([read_series(path)[0]], [], label, image, notes)
        if image.array.ndim != 3:
            raise InputError("A DICOM segmentation needs an image with a position in 3D. Give the DICOM image.")
        if found[0].Modality == "SEG":
            return _segment(found[0], label, image, frame)
        # Parameter files say 'label: 1' by habit, and structure 1 is often the outline of the body.
        return _structure(found[0], None if is_default else label, image, frame, notes)


def _check_frame(ours: str | None, theirs: str | None) -> None:
    if ours and theirs and ours != theirs:
        raise InputError(
            "The mask was drawn on another scan: its DICOM frame of reference is not the image's. Check the pairing. "
            "If the two scans are registered, export the mask as NRRD or NIfTI."
        )


def _structure(
    header: pydicom.Dataset, label: str | None, image: Volume, frame: str | None, notes: list[str]
) -> Volume:
    outlines = {
        int(roi.ReferencedROINumber): [
            contour
            for contour in roi.get("ContourSequence") or ()
            if contour.ContourGeometricType.startswith("CLOSED") and int(contour.NumberOfContourPoints) > 2
        ]
        for roi in header.get("ROIContourSequence") or ()
    }
    rois = {int(roi.ROINumber): roi for roi in header.StructureSetROISequence}
    segments = [labels.Segment(number, str(roi.get("ROIName") or "").strip()) for number, roi in rois.items()]
    # Planning systems add empty structures and marker points, which are no choice of region.
    segment = labels.choose([one for one in segments if label or outlines.get(one.number)], label)
    _check_frame(frame, rois[segment.number].get("ReferencedFrameOfReferenceUID"))
    if not outlines.get(segment.number):
        raise InputError(f"The structure {segment} has no closed contours. Draw it, or name another.")
    region = rasterize([_points(contour) for contour in outlines[segment.number]], image, notes)
    if not region.array.any():
        raise InputError(f"The structure {segment} is too small to cover the centre of any voxel. Draw it larger.")
    return region


def _points(contour: pydicom.Dataset) -> np.ndarray:
    """Straight from the stored text: pydicom would make an object of each number."""
    return np.array(contour.get_item("ContourData").value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3)


def _segment(header: pydicom.FileDataset, label: str | None, image: Volume, frame: str | None) -> Volume:
    is_label_map = header.SegmentationType == "LABELMAP"
    segments = [labels.Segment(int(one.SegmentNumber), str(one.SegmentLabel).strip()) for one in header.SegmentSequence]
    segment = labels.choose([one for one in segments if one.number or not is_label_map], label)
    _check_frame(frame, header.get("FrameOfReferenceUID"))

    def group(number: int, name: str) -> Any:
        per_frame = header.PerFrameFunctionalGroupsSequence[number]
        return (per_frame.get(name) or getattr(header.SharedFunctionalGroupsSequence[0], name))[0]

    frames = [
        number
        for number in range(len(header.PerFrameFunctionalGroupsSequence))
        if is_label_map or group(number, "SegmentIdentificationSequence").ReferencedSegmentNumber == segment.number
    ]
    check_size((header.Columns, header.Rows, len(frames)), header.filename)
    planes = defaultdict(list)
    for number, pixels in zip(frames, iter_pixels(str(header.filename), indices=frames), strict=False):
        if header.SegmentationType == "FRACTIONAL" and ((pixels > 0) & (pixels < header.MaximumFractionalValue)).any():
            raise InputError(f"The segment {segment} is fractional. Threshold it, and export a binary segmentation.")
        if (plane := pixels == segment.number if is_label_map else pixels > 0).any():
            planes[tuple(map(float, group(number, "PlanePositionSequence").ImagePositionPatient))].append(plane)
    if not planes:
        raise InputError(f"The segment {segment} is empty. Draw it, or name another.")

    measures = group(frames[0], "PixelMeasuresSequence")
    direction = orientation(group(frames[0], "PlaneOrientationSequence").ImageOrientationPatient)
    positions = np.array(list(planes))
    origin = positions[(positions @ direction[:, 2]).argmin()]
    offsets = (positions - origin) @ direction
    gap = _frame_gap(offsets[:, 2], measures, direction[:, 2], image)
    spacing = (float(measures.PixelSpacing[1]), float(measures.PixelSpacing[0]), gap)
    if np.abs(offsets[:, :2] / spacing[:2]).max() > 0.5:
        raise InputError("The frames of the segmentation do not form a straight stack. Export it as NRRD or NIfTI.")
    places = np.rint(offsets[:, 2] / gap).astype(int)
    check_size((header.Columns, header.Rows, int(places.max()) + 1), header.filename)
    array = np.zeros((places.max() + 1, header.Rows, header.Columns), bool)
    for place, stacked in zip(places, planes.values(), strict=True):
        array[place] |= np.any(stacked, axis=0)
    return Volume(array, spacing, tuple(origin.tolist()), tuple(direction.ravel().tolist()))


def _frame_gap(depths: np.ndarray, measures: pydicom.Dataset, normal: np.ndarray, image: Volume) -> float:
    """Empty frames are left out of the file, so the distance between those that remain may be too large."""
    image_gap = np.abs(normal @ image.axes).max()
    for stated in (measures.get("SpacingBetweenSlices"), image_gap, measures.get("SliceThickness")):
        if stated and np.abs(depths / stated - np.rint(depths / stated)).max() < 0.1:
            return abs(float(stated))
    return float(np.diff(np.unique(depths.round(3))).min())
