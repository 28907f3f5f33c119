"""Reads a DICOM series as one image in real units."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom.multival import MultiValue

from robustrad.errors import InputError
from robustrad.io.dicom.files import PIXEL_DATA, parsing, read_image_file, values
from robustrad.io.dicom.folder import Series, describe, find_series, look_up
from robustrad.io.dicom.frames import Frame, frame_count, frames_of
from robustrad.io.dicom.pixels import stored_values
from robustrad.io.dicom.references import References, Source
from robustrad.io.dicom.scaling import real_values, refuse_lost_scale
from robustrad.io.dicom.selection import by_position, content, one_stack
from robustrad.io.dicom.stack import Stack, slice_axis
from robustrad.io.dicom.suv import conversion
from robustrad.io.images.files import sole_volume
from robustrad.io.images.layout import check_size
from robustrad.io.row import Choice
from robustrad.volume import Volume

_ACQUISITION = {
    "dicom_modality": "Modality",
    "dicom_manufacturer": "Manufacturer",
    "dicom_scanner": "ManufacturerModelName",
    "dicom_kernel": "ConvolutionKernel",
    "dicom_slice_thickness": "SliceThickness",
    "dicom_units": "Units",
}


@dataclass(frozen=True, eq=False)
class Scan:
    """A series that has been read.

    Args:
        stack: Its slices.
        acquisition: The table's columns that describe the scanner and the units.
        uid: Its Series Instance UID.
        frame_of_reference: The UID of its patient space.
        thickness: The slice thickness that its header states.
        slices: The index of the slice that each reference to the series points to.
    """

    stack: Stack
    acquisition: dict[str, str]
    uid: str | None
    frame_of_reference: str | None
    thickness: float | None
    slices: dict[Source, int]


def read_series(path: Path, choice: Choice, references: References | None, suv: str, notes: list[str]) -> Scan:
    """Reads the series in a folder, or one file. Where there are several images, the choice or the mask decides."""
    references = references or References()
    with parsing(path):
        frames = one_stack(_frames_of_series(path, choice, references, notes), choice, references, path, notes)
        first = frames[0]
        check_size((first.dataset.Columns, first.dataset.Rows, len(frames)), path)
        if "MOSAIC" in values(first.get("ImageType")):
            raise InputError(f"{path} is a Siemens mosaic, with all slices in one picture. Convert it with dcm2niix.")
        refuse_lost_scale(frames)
        acquisition = {column: _text(value) for column, tag in _ACQUISITION.items() if (value := first.get(tag))}
        factors = [1.0] * len(frames)
        if first.get("Modality") == "PT":
            factors, acquisition["dicom_units"] = conversion(frames, suv, notes)
        stack = _stack(frames, _voxels(frames, factors), choice, path)
        notes.extend(_remarks(first))
        slices = {source: z for z, frame in enumerate(frames) for source in frame.identities}
        uid, frame_of_reference = first.get("SeriesInstanceUID"), first.get("FrameOfReferenceUID")
        return Scan(stack, acquisition, uid, frame_of_reference, first.number("SliceThickness"), slices)


def series_in(path: Path, choice: Choice, references: References) -> list[Series]:
    """The files of the series to read, or of each series that fits if several do."""
    return look_up(path, lambda index: find_series(index, choice.series, references))


def _frames_of_series(path: Path, choice: Choice, references: References, notes: list[str]) -> list[Frame]:
    found = series_in(path, choice, references)
    could_be_copies = len({(len(series), series[0].modality, series[0].patient) for series in found}) == 1
    frames = _frames(found[0]) if could_be_copies else []
    if not could_be_copies or not all(_are_copies(frames, _frames(series)) for series in found[1:]):
        raise InputError(
            f"{path} holds {len(found)} series: {describe(found)}. "
            "Choose one in the column 'series', by its number, description, modality or UID."
        )
    if len(found) > 1:
        notes.append(f"Copies of the whole series were passed over: {len(found) - 1}.")
    first = frames[0]
    if (parts := first.number("InConcatenationTotalNumber")) and len(found[0]) < parts:
        raise InputError(
            f"{path} has {len(found[0])} of the {parts:g} files of one image. Give the folder of them all."
        )
    return frames


def _frames(series: Series) -> list[Frame]:
    frames = []
    for entry in series:
        with parsing(entry.path):
            frames += frames_of(read_image_file(entry.path))
    return frames


def _are_copies(first: list[Frame], second: list[Frame]) -> bool:
    ordered = ([frame for pile in by_position(frames) for frame in pile] for frames in (first, second))
    return len(first) == len(second) and all(content(a) == content(b) for a, b in zip(*ordered, strict=True))


def _text(value: object) -> str:
    if isinstance(value, MultiValue):
        return " ".join(map(str, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value).strip()


def _voxels(frames: list[Frame], factors: list[float]) -> np.ndarray:
    """Frame by frame, because each has its own scale, and so perhaps its own number type."""
    array = np.empty(0, bool)
    for z, (frame, factor) in enumerate(zip(frames, factors, strict=True)):
        with parsing(frame.file):
            pixels = real_values(frame, stored_values(frame))
        pixels = pixels if factor == 1 else pixels * factor
        if (wider := np.result_type(array, pixels)) != array.dtype:
            done, array = array[:z], np.empty((len(frames), *pixels.shape), wider)
            array[:z] = done.reshape(z, *pixels.shape)
        array[z] = pixels
        if frame_count(frame.dataset) == 1:
            for keyword in PIXEL_DATA:  # Or the series would be in memory twice.
                frame.dataset.pop(keyword, None)
    return array


def _stack(frames: list[Frame], array: np.ndarray, choice: Choice, path: Path) -> Stack:
    first = frames[0]
    pixel, origin = first.pixel or (1.0, 1.0), first.position
    axis = slice_axis(np.array([frame.position for frame in frames]), first.direction, min(pixel))
    if axis is None:
        raise InputError(f"The slices in {path} do not lie along one line. Put one stack in a folder of its own.")
    direction, depths = axis
    if len(frames) > 1:
        gap = float(depths[-1] / (len(frames) - 1))
    elif first.has_position:
        gap = abs(first.number("SpacingBetweenSlices") or first.number("SliceThickness") or 1.0)
    else:
        # As ITK stacks a cine loop, so that a mask drawn on the whole loop meets the chosen frame.
        gap, origin = 1.0, origin + first.index * direction[:, 2]
    geometry = (*pixel, gap), tuple(origin.tolist()), tuple(direction.ravel().tolist())
    channels = [Volume(one, *geometry) for one in (np.moveaxis(array, -1, 0) if array.ndim == 4 else [array])]
    chosen = choice.channel_index(len(channels))
    return Stack(sole_volume(channels if chosen is None else [channels[chosen]]), depths, first.has_position, path)


def _remarks(frame: Frame) -> list[str]:
    remarks = []
    if frame.pixel is None:
        remarks.append("The DICOM header gives no pixel size; 1 mm was assumed.")
    elif frame.get("ImagerPixelSpacing") and not frame.get("PixelSpacing"):
        remarks.append("The pixel size is the detector's, and is not corrected for magnification.")
    if frame.get("PhotometricInterpretation") == "MONOCHROME1":
        remarks.append("The image is shown inverted (MONOCHROME1). Its values were not inverted.")
    return remarks
