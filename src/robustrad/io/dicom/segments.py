"""Reads the segments of a DICOM SEG."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.utils import get_expected_length

from robustrad.errors import InputError
from robustrad.io.dicom.frames import Frame, frames_of
from robustrad.io.dicom.pixels import stored_values
from robustrad.io.dicom.planes import on_lattice, slice_gap, stacked
from robustrad.io.dicom.references import References
from robustrad.io.dicom.selection import by_position
from robustrad.io.dicom.series import Scan
from robustrad.io.dicom.stack import slice_axis
from robustrad.io.images.labels import Segment
from robustrad.io.images.layout import check_size
from robustrad.volume import Volume


class Segmentation:
    """A SEG file: binary, fractional or a label map."""

    def __init__(self, dataset: pydicom.FileDataset) -> None:
        self.references = References(Path(str(dataset.filename)), dataset)
        self._dataset, self._frames, self._type = dataset, frames_of(dataset), dataset.SegmentationType
        if self._type not in ("BINARY", "FRACTIONAL", "LABELMAP"):
            raise ValueError(f"the segmentation has the unknown type {self._type!r}")
        if dataset.file_meta.TransferSyntaxUID in pydicom.uid.UncompressedTransferSyntaxes:
            held, needed = len(dataset.PixelData), get_expected_length(dataset)
            if held not in (needed, needed + needed % 2):
                cause = ", as when a faulty writer pads each frame to a whole byte" * (held > needed)
                raise ValueError(f"its pixel data have {held:,} bytes where its frames need {needed:,}{cause}")

    def segments(self, drawn_only: bool) -> list[Segment]:
        """A label map's background, segment 0, is left out."""
        described = self._dataset.SegmentSequence
        segments = [Segment(int(one.SegmentNumber), str(one.get("SegmentLabel") or "").strip()) for one in described]
        return [one for one in segments if one.number or self._type != "LABELMAP"]

    def frame_of_reference(self, segment: Segment) -> str | None:
        return self._dataset.get("FrameOfReferenceUID")

    def region(self, segment: Segment, image: Volume, scan: Scan | None, notes: list[str]) -> Volume:
        """The segment as a boolean volume that is not empty."""
        planes = self._planes(segment)
        if not planes:
            raise InputError(f"The segment {segment} is empty. Draw it, or name another.")
        frames = list(planes)
        if not all(frame.has_position for frame in frames):
            return _on_source_slices(planes, image, scan)
        piles = by_position(frames)
        if scan and len(piles) < len(frames):  # Drawn on several time frames, of which one is measured.
            piles = by_position([frame for frame in frames if not frame.sources.isdisjoint(scan.slices)] or frames)
        first, frames = piles[0][0], [frame for pile in piles for frame in pile]
        pixel = first.pixel or image.spacing[:2]
        axis = slice_axis(np.array([frame.position for frame in frames]), first.direction, min(pixel))
        if axis is None or any(np.abs(frame.layout - first.layout).max() > 1e-3 for frame in frames):
            raise InputError("The frames of the segmentation do not form one stack. Export it as NRRD or NIfTI.")
        direction, depths = axis[0], axis[1][np.cumsum([0, *map(len, piles[:-1])])]
        merged = [np.any([planes[frame] for frame in pile], axis=0) for pile in piles]
        grid = Volume(merged[0][None], (*pixel, 1.0), tuple(first.position.tolist()), tuple(direction.ravel().tolist()))
        thicknesses = _thicknesses([pile[0] for pile in piles], depths, slice_gap(image, direction), scan)
        return stacked(merged, depths, thicknesses, grid, image)

    def _planes(self, segment: Segment) -> dict[Frame, np.ndarray]:
        """The frames that hold a part of the segment, with that part."""
        frames = self._frames
        if self._type != "LABELMAP":
            numbers = [frame.get("ReferencedSegmentNumber") for frame in frames]
            if not set(numbers) <= {one.number for one in self.segments(False)}:
                raise ValueError("a frame belongs to no segment")
            frames = [frame for frame, number in zip(frames, numbers, strict=True) if number == segment.number]
        check_size((self._dataset.Columns, self._dataset.Rows, len(frames)), self._dataset.filename)
        planes, fractions = {}, set()
        for frame in frames:
            pixels = stored_values(frame)
            if (plane := pixels == segment.number if self._type == "LABELMAP" else pixels > 0).any():
                planes[frame] = plane
            if self._type == "FRACTIONAL":
                fractions.update(np.unique(pixels[plane]).tolist())
        # Some writers store a binary region as 0 and 1, whatever maximum they state.
        if fractions and fractions not in ({1}, {self._dataset.get("MaximumFractionalValue")}):
            raise InputError(f"The segment {segment} is fractional. Threshold it, and export a binary segmentation.")
        return planes


def _thicknesses(frames: list[Frame], depths: np.ndarray, image_gap: float, scan: Scan | None) -> np.ndarray:
    """How far each frame reaches. Empty frames are left out, so the gaps between the others do not tell."""
    spacing = abs(frames[0].number("SpacingBetweenSlices") or 0)
    if spacing and on_lattice(depths, spacing):
        return np.full(len(frames), spacing)
    stated = np.array([abs(frame.number("SliceThickness") or image_gap) for frame in frames])
    gaps = np.diff(depths)
    # Slices may overlap, so that a frame as thick as the image's slices still stands for one of them.
    image_thickness = max(image_gap, scan.thickness or 0) if scan else image_gap if len(gaps) else np.inf
    if on_lattice(depths, image_gap) and stated.max() < 1.1 * image_thickness:
        return np.full(len(frames), image_gap)
    if len(gaps) and gaps.min() < stated.min():
        return stated * gaps.min() / stated.min()
    return stated


def _on_source_slices(planes: dict[Frame, np.ndarray], image: Volume, scan: Scan | None) -> Volume:
    """Frames without a position lie pixel for pixel on the images that they refer to (PS3.3 A.51.5.1)."""
    array, slices = np.zeros(image.array.shape, bool), scan.slices if scan else {}
    files = {uid for uid, _ in slices}
    for frame, plane in planes.items():
        if plane.shape != array.shape[1:]:
            raise InputError("The segmentation has no position, and is not of the image's size. Check the pairing.")
        places = {slices[source] for source in frame.sources if source in slices}
        is_of_another_frame = not places and any(uid in files for uid, _ in frame.sources)
        if len(array) == 1 and not (scan and frame.sources):
            places = {0} if len(planes) == 1 else set()
        if len(places) == 1 and (scan is None or len(array) == len(scan.stack.depths)):
            array[places.pop()] |= plane
        elif not is_of_another_frame:
            array[:] = False
            break
    if not array.any():
        raise InputError(
            "The mask was drawn on another image: it has no position, and does not refer to this one. "
            "Check the pairing, and the column 'frame'."
        )
    return image.with_array(array)
