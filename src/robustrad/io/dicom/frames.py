"""One plane of pixels with its own tags, whether its file holds one such frame or many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pydicom

from robustrad.errors import InputError
from robustrad.io.dicom.files import items, values
from robustrad.io.dicom.references import Source, sources_in
from robustrad.io.images.layout import check_size

# Where an enhanced file keeps a tag that a single slice has at its top level (PS3.3 C.7.6.16).
_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    "ConvolutionKernel": "CTReconstructionSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "DiffusionBValue": "MRDiffusionSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "NominalPercentageOfRespiratoryPhase": "RespiratorySynchronizationSequence",
    "ReferencedSegmentNumber": "SegmentIdentificationSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept", "RescaleType"), "PixelValueTransformationSequence"),
    **dict.fromkeys(
        ("TemporalPositionIndex", "FrameAcquisitionDateTime", "FrameAcquisitionDuration"), "FrameContentSequence"
    ),
}
# A series that was converted to an enhanced file keeps its other tags here.
_CONVERTED = ("UnassignedPerFrameConvertedAttributesSequence", "UnassignedSharedConvertedAttributesSequence")
_AXIAL = (1, 0, 0, 0, 1, 0)
_CENTIMETRES, _TISSUE = 3, 1


@dataclass(eq=False)
class Frame:
    """The frame ``index`` of a file, counted from 0."""

    dataset: pydicom.FileDataset
    index: int

    @property
    def file(self) -> str:
        return str(self.dataset.filename)

    def get(self, keyword: str) -> Any:
        """A tag's value for this frame, or None if it is absent or empty."""
        for holder in self._holders(_GROUPS.get(keyword)):
            if values(value := holder.get(keyword)):
                return value
        return None

    def number(self, keyword: str) -> float | None:
        """A tag's first value as a number, or None if it is absent or empty."""
        return next(map(float, values(self.get(keyword))), None)

    def sequence(self, keyword: str) -> list[pydicom.Dataset]:
        """The items of a sequence, which may be one of the frame's functional groups."""
        return next(filter(None, (items(one, keyword) for one in (*self._groups, *self._holders(None)))), [])

    @cached_property
    def _groups(self) -> list[pydicom.Dataset]:
        per_frame = self.dataset.get("PerFrameFunctionalGroupsSequence")
        return ([per_frame[self.index]] if per_frame else []) + items(self.dataset, "SharedFunctionalGroupsSequence")

    def _holders(self, group: str | None) -> list[pydicom.Dataset]:
        names = (group, *_CONVERTED) if group else _CONVERTED
        return [*(item for name in names for groups in self._groups for item in items(groups, name)), self.dataset]

    @cached_property
    def identities(self) -> set[Source]:
        """The references that point to this frame."""
        uid = str(self.dataset.get("SOPInstanceUID"))
        return {(uid, None), (uid, self.index + 1)}

    @cached_property
    def sources(self) -> set[Source]:
        """The frames of the image that a segmentation's frame was drawn on."""
        derivations = self.sequence("DerivationImageSequence")
        return sources_in(item for one in derivations for item in items(one, "SourceImageSequence"))

    @cached_property
    def _plane(self) -> tuple[Any, Any]:
        """The stated position and orientation. Nuclear medicine keeps them with its detector."""
        keywords = ("ImagePositionPatient", "ImageOrientationPatient")
        detector = (items(self.dataset, "DetectorInformationSequence") or [pydicom.Dataset()])[0]
        position, cosines = (self.get(keyword) or detector.get(keyword) for keyword in keywords)
        return position, cosines

    @property
    def has_position(self) -> bool:
        return all(self._plane)

    @cached_property
    def direction(self) -> np.ndarray:
        """The unit vectors along a row, down a column and through the frame, as the columns of a matrix."""
        across, down = np.array(self._plane[1] or _AXIAL, float).reshape(2, 3)
        direction = np.column_stack([across, down, np.cross(across, down)])
        if not np.abs(direction.T @ direction - np.eye(3)).max() < 0.05:
            raise ValueError("ImageOrientationPatient is not two perpendicular unit vectors")
        return direction / np.linalg.norm(direction, axis=0)

    @cached_property
    def position(self) -> np.ndarray:
        """The centre of the first pixel in patient space. An image without a position starts at 0."""
        position = np.array(self._plane[0] or (0, 0, 0), float).reshape(3) + self._offset() * self.direction[:, 2]
        if not np.abs(position).max() < 1e6:
            raise ValueError("ImagePositionPatient is out of range")
        return position

    def _offset(self) -> float:
        """How far the frame lies from the first, in a file that states only the first one's position."""
        if any("PlanePositionSequence" in groups for groups in self._groups) or frame_count(self.dataset) == 1:
            return 0
        if offsets := values(self.get("GridFrameOffsetVector")):
            return float(offsets[self.index]) - float(offsets[0])
        gap = self.number("SpacingBetweenSlices") or self.number("SliceThickness") or 0
        if slices := values(self.get("SliceVector")):
            return (slices[self.index] - 1) * gap
        is_planar = {"STATIC", "DYNAMIC", "GATED", "WHOLE BODY", "TOMO"} & set(values(self.get("ImageType"))[2:3])
        is_cine = self.get("FrameTime") or self.get("FrameTimeVector")
        return 0 if is_cine or (is_planar and self.get("Modality") == "NM") else self.index * gap

    @cached_property
    def pixel(self) -> tuple[float, float] | None:
        """A pixel's width and height in mm, or None if the file does not say. A calibrated size comes first."""
        keywords = ("PixelSpacing", "ImagerPixelSpacing", "ImagePlanePixelSpacing", "NominalScannedPixelSpacing")
        stated = (values(self.get(keyword))[::-1] for keyword in keywords)
        sizes = self._ultrasound_pixel() or next(filter(any, stated), None)
        if sizes is None:
            return None
        width, height = map(float, sizes if len(sizes) > 1 else sizes * 2)
        if not (0 < width < 1e4 and 0 < height < 1e4):
            raise ValueError("the pixel spacing is out of range")
        return width, height

    def _ultrasound_pixel(self) -> list[float] | None:
        regions = [
            region
            for region in items(self.dataset, "SequenceOfUltrasoundRegions")
            if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        ]
        regions = [region for region in regions if region.get("RegionDataType") == _TISSUE] or regions
        sizes = 10 * np.abs([[region.PhysicalDeltaX, region.PhysicalDeltaY] for region in regions])
        if regions and not np.allclose(sizes, sizes[0], rtol=1e-3):
            raise InputError(
                f"{self.file} shows {len(regions)} ultrasound views with different pixel sizes. "
                "Save the view to measure as NRRD, with its pixel size."
            )
        return sizes[0].tolist() if regions else None

    @cached_property
    def layout(self) -> np.ndarray:
        """The numbers that frames must share to form one stack."""
        size = (self.dataset.Rows, self.dataset.Columns, self.has_position)
        return np.array([*self.direction[:, :2].ravel(), *(self.pixel or (1, 1)), *size], float)


def frame_count(dataset: pydicom.Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def frames_of(dataset: pydicom.FileDataset) -> list[Frame]:
    count, described = frame_count(dataset), len(dataset.get("PerFrameFunctionalGroupsSequence") or ())
    if count < 1 or described not in (0, count):
        raise ValueError(f"it claims {count} frames and describes {described}")
    if not described:
        check_size((max(dataset.Columns, 32), max(dataset.Rows, 32), count), dataset.filename)
    return [Frame(dataset, index) for index in range(count)]
