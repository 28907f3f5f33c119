"""One case: an image, and a mask on its grid."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.files import reading
from robustrad.io.images import labels
from robustrad.io.images.alignment import align
from robustrad.io.images.files import PICTURES, header_of, read_layers, sole_volume, without_colour
from robustrad.io.row import NO_CHOICE, Choice
from robustrad.settings.sources import FilePath
from robustrad.volume import Volume

ImageSource = FilePath | sitk.Image | Volume


@dataclass(frozen=True, eq=False)
class Case:
    """``notes`` say what was done to bring the two together. ``acquisition`` has columns from the DICOM header."""

    image: Volume
    mask: np.ndarray
    notes: tuple[str, ...] = ()
    acquisition: dict[str, str] = field(default_factory=dict)


def read_case(
    image: ImageSource,
    mask: ImageSource,
    label: str | int | None = None,
    default_label: str | int | None = None,
    choice: Choice = NO_CHOICE,
    suv: str = "bw",
) -> Case:
    """Reads an image, and puts one region of a mask on its grid.

    Args:
        image: A file, a folder of DICOM files, or an image in memory.
        mask: Likewise.
        label: The region. Without it or a default one, the mask must have a single region.
        default_label: The parameter file's label.
        choice: Which image to read, where the file or folder holds several.
        suv: What DICOM PET is converted to: ``bw``, ``lbm``, ``bsa`` or ``none``.

    Example:
        >>> case = read_case("ct.nii.gz", "tumour.seg.nrrd", "GTV")  # doctest: +SKIP
    """
    notes: list[str] = []
    image, mask = _existing(image, "image"), _existing(mask, "mask")
    wanted = _wanted(label, default_label)
    scan = dicom_mask = None
    if isinstance(mask, Path) and is_dicom(mask):
        from robustrad.io.dicom.masks import DicomMask

        dicom_mask = DicomMask(mask)
    if isinstance(image, Path) and is_dicom(image):
        from robustrad.io.dicom.series import read_series

        scan = read_series(image, choice, dicom_mask.references if dicom_mask else None, suv, notes)

    def region_on(grid: Volume, notes: list[str]) -> Volume:
        if dicom_mask:
            return dicom_mask.region(wanted, label is None, scan, grid, notes)
        layers, header = _layers(mask)
        layers = without_colour(layers) if _is_picture(mask) else layers
        return labels.select(layers, labels.named_segments(header), wanted, grid, notes)

    put_on_grid = _pixel_for_pixel if _is_picture(mask) or _is_picture(image) else align
    if scan:
        volume, aligned = scan.stack.with_mask(region_on, put_on_grid, notes)
        return Case(volume, aligned, tuple(notes), scan.acquisition)
    volume = sole_volume(_layers(image)[0])
    if _is_picture(image):
        notes.append(f"A picture file has no reliable pixel size; {volume.spacing[0]:.4g} mm was assumed.")
    aligned = put_on_grid(region_on(volume, notes), volume, notes)
    return Case(volume, aligned, tuple(notes))


def dimensions_of(path: Path) -> int | None:
    """2 or 3, as ``read_case`` would find, from the header alone. None if the file cannot be read."""
    try:
        if is_dicom(path):
            return 3 if path.exists() else None
        with header_of(path) as header:
            return min(header.GetDimension(), 3)
    except InputError:
        return None


def _wanted(label: str | int | None, default: str | int | None) -> str | None:
    """A label that gives only the layer takes its number from the default."""
    text, fallback = ("" if value is None else str(value).strip() for value in (label, default))
    return (fallback.partition("@")[0] + text if text.startswith("@") else text or fallback) or None


def _existing(source: ImageSource, role: str) -> Path | sitk.Image | Volume:
    if isinstance(source, sitk.Image | Volume):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The {role} must be a path or a SimpleITK image, which knows its voxel size and position.")
    if not os.path.exists(source):  # noqa: PTH110
        raise InputError(f"The {role} does not exist: {Path(source).absolute()}. Check the path.")
    return Path(source)


def is_dicom(source: Path) -> bool:
    if source.name.endswith((".nii", ".nii.gz", ".nrrd")):
        return False
    if source.is_dir() or source.suffix.lower() == ".dcm":
        return True
    with reading(source), source.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _is_picture(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in PICTURES


def _layers(source: Path | sitk.Image | Volume) -> tuple[list[Volume], dict[str, str]]:
    return ([source], {}) if isinstance(source, Volume) else read_layers(source)


def _pixel_for_pixel(region: Volume, image: Volume, notes: list[str]) -> np.ndarray:
    sizes = [" x ".join(map(str, volume.array.squeeze().shape[::-1])) for volume in (region, image)]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The mask has {sizes[0]} pixels and the image {sizes[1]}. A picture file has no position by which to "
            "align them. Save both at the same size."
        )
    notes.append("A picture file has no position, so the image and the mask were paired pixel for pixel.")
    return region.array.reshape(image.array.shape)
