"""A DICOM series as one volume, with its slices checked and in order."""

import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue

from robustrad.errors import InputError
from robustrad.io.images.files import check_size, files_of, read_layers, sole_volume
from robustrad.volume import Volume
from robustrad.wording import listing

MASK_MODALITIES = ("RTSTRUCT", "SEG")

_ACQUISITION = {
    "dicom_modality": "Modality",
    "dicom_manufacturer": "Manufacturer",
    "dicom_scanner": "ManufacturerModelName",
    "dicom_kernel": "ConvolutionKernel",
    "dicom_slice_thickness": "SliceThickness",
    "dicom_units": "Units",
}

Header = pydicom.FileDataset


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """pydicom decodes a value when it is first used, so damage can show anywhere in the block."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except InputError:
        raise
    except (
        AttributeError,
        BytesLengthException,
        EOFError,
        InvalidDicomError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise InputError(f"Cannot read the DICOM data in {path} ({error}). Export it again, uncompressed.") from None


def headers(path: Path) -> list[Header]:
    """Of the DICOM files in a folder and below it, or of one file."""
    found = []
    for file in files_of(path):
        with parsing(file), file.open("rb") as stream:
            start = stream.read(132)
            # Old archives leave out the preamble, and begin with a tag of group 2 or 8.
            if start[128:] == b"DICM" or start[:2] in (b"\2\0", b"\x08\0") or file.suffix.lower() == ".dcm":
                stream.seek(0)
                header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
                kind = header.get("SOPClassUID")
                if kind and ("BitsStored" in header or "Image Storage" not in kind.name):
                    found.append(header)
                elif "DirectoryRecordSequence" not in header:
                    raise InputError(f"{file} is damaged or is not DICOM. Export it again.")
    return found


def read_series(path: Path) -> tuple[Volume, dict[str, str], str | None]:
    """The image, the columns that describe its acquisition, and its frame of reference."""
    with parsing(path):
        slices = _one_series(headers(path), path)
        first = slices[0]
        check_size((first.Columns, first.Rows, len(slices) * int(first.get("NumberOfFrames") or 1)), path)
        volume = _stack(slices, path) if len(slices) > 1 else _pixels(first)
        acquisition = {column: _text(first[tag].value) for column, tag in _ACQUISITION.items() if first.get(tag)}
        return volume, acquisition, first.get("FrameOfReferenceUID")


def _text(value: object) -> str:
    if isinstance(value, MultiValue):
        return " ".join(map(str, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value).strip()


def _one_series(found: list[Header], path: Path) -> list[Header]:
    series: dict[str, dict[object, Header]] = defaultdict(dict)
    images = [header for header in found if "Rows" in header and header.get("Modality") not in MASK_MODALITIES]
    for header in [header for header in images if not _is_accessory(header)] or images:
        # A file copied twice counts once.
        identity = header.get("SOPInstanceUID"), str(header.get("ImagePositionPatient")), header.get("InstanceNumber")
        series[header.get("SeriesInstanceUID", "")][identity] = header
    if not series and any(header.get("Modality") in MASK_MODALITIES for header in found):
        raise InputError(f"The image and the mask seem to be swapped: {path} is a segmentation. Give the image first.")
    if not series:
        raise InputError(
            f"The folder {path} holds no DICOM images. Give a series' folder, or the path of an image file."
        )
    groups = [list(slices.values()) for slices in series.values()]
    if len(groups) > 1:
        names = (
            f"{group[0].get('Modality', '')} '{group[0].get('SeriesDescription', '')}' ({len(group)} files)"
            for group in groups
        )
        raise InputError(f"{path} holds {len(groups)} series: {listing(names)}. Put each in a folder of its own.")
    return groups[0]


def _is_accessory(header: Header) -> bool:
    return header.get("Modality") == "RTDOSE" or "LOCALIZER" in (header.get("ImageType") or ())


def _pixels(header: Header) -> Volume:
    return sole_volume(read_layers(Path(str(header.filename)), "GDCMImageIO")[0])


def _stack(slices: list[Header], path: Path) -> Volume:
    if not all(header.get("ImagePositionPatient") and header.get("ImageOrientationPatient") for header in slices):
        raise InputError(f"The images in {path} have no positions, so they form no volume. Give one file of them.")
    grids = np.array(
        [[*one.ImageOrientationPatient, *one.PixelSpacing, one.Rows, one.Columns, one.get("NumberOfFrames") or 1]
         for one in slices], float
    )  # fmt: skip
    if np.ptp(grids, axis=0).max() > 1e-3 or grids[0, -1] > 1:
        raise InputError(f"The slices in {path} differ in size or orientation. Keep one stack of slices in the folder.")
    direction = orientation(grids[0, :6])
    positions = np.array([header.ImagePositionPatient for header in slices], float)
    order = np.argsort(positions @ direction[:, 2])
    spacing = (float(grids[0, 7]), float(grids[0, 6]))
    gap = _slice_gap((positions[order] - positions[order[0]]) @ direction, min(spacing), path)

    # Slice by slice, because PET gives each its own scale, and so perhaps its own number type.
    array = np.empty((len(slices), slices[0].Rows, slices[0].Columns), bool)
    for z, place in enumerate(order):
        pixels = _pixels(slices[place]).array
        if (wider := np.result_type(array, pixels)) != array.dtype:
            done, array = array[:z], np.empty(array.shape, wider)
            array[:z] = done
        array[z] = pixels
    return Volume(array, (*spacing, gap), tuple(positions[order[0]].tolist()), tuple(direction.ravel().tolist()))


def orientation(cosines: object) -> np.ndarray:
    """The direction matrix for DICOM's six cosines: along a row, down a column, and through the slices."""
    across, down = np.asarray(cosines, float).reshape(2, 3)
    direction = np.column_stack([across, down, np.cross(across, down)])
    return direction / np.linalg.norm(direction, axis=0)


def _slice_gap(offsets: np.ndarray, pixel: float, path: Path) -> float:
    """Offsets run from the first slice, in the slices' own axes."""
    depths = offsets[:, 2]
    gaps = np.diff(depths)
    if gaps.min() < 1e-3:
        raise InputError(
            f"{path} has several images at one position, as with time frames, echoes or b-values. "
            "Put the set to measure in a folder of its own."
        )
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    odd = int(np.abs(gaps - usual).argmax())
    # Positions are stored rounded, so gaps may wobble a little, as long as no slice ends up out of place.
    if np.abs(depths - np.linspace(0, depths[-1], len(depths))).max() > 0.1 * usual:
        cause = "A slice is missing" if round(gaps[odd] / usual) >= 2 else "The slices are unevenly spaced"
        raise InputError(
            f"{cause} in {path}: slices {odd + 1} and {odd + 2} are {gaps[odd]:.3g} mm apart, and others {usual:.3g} "
            "mm. Export the whole series again, or resample it to an even grid."
        )
    if (drift := np.linalg.norm(offsets[:, :2], axis=1).max()) > max(pixel / 2, 0.005 * depths[-1]):
        raise InputError(
            f"The slices in {path} are sheared by {np.degrees(np.arctan2(drift, depths[-1])):.1f} degrees, as by a "
            "tilted gantry. Resample the series to a straight grid, for example in 3D Slicer."
        )
    return float(depths[-1] / len(gaps))
