"""One case: an image, and a mask on its grid."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.io.files import reading
from robustrad.io.images.alignment import align, as_drawn
from robustrad.io.images.files import Readable, chosen_volume, dimensions_in, read_layers
from robustrad.io.images.labels import Segment
from robustrad.io.images.layout import Placement
from robustrad.io.images.masks import LabelMaps
from robustrad.io.images.pictures import is_picture
from robustrad.io.images.shear import straightened
from robustrad.io.row import NO_CHOICE, NO_PATH, Choice
from robustrad.settings.sources import FilePath
from robustrad.volume import Volume, is_sitk_image

ImageSource = FilePath | Readable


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

    def region_on(grid: Volume, notes: list[str], other_placements: tuple[Placement, ...] = ()) -> Volume:
        if dicom_mask:
            if other_placements:
                notes.append("The image's header gives two positions. The usual one was taken.")
            return dicom_mask.region(wanted, label is None, scan, grid, notes)
        maps = LabelMaps(mask, choice)
        region = maps.region(wanted, grid, notes)
        return region if by_pixel else as_drawn(region, maps.other_placements, grid, other_placements, notes)

    by_pixel = is_picture(mask) or is_picture(image)
    put_on_grid = _pixel_for_pixel if by_pixel else align
    if scan:
        volume, aligned = scan.stack.with_mask(region_on, put_on_grid, notes)
        return Case(volume, aligned, tuple(notes), scan.acquisition)
    layers = read_layers(image)
    notes += layers.notes
    volume = chosen_volume(layers, choice)
    aligned = put_on_grid(region_on(volume, notes, layers.other_placements), volume, notes)
    return Case(*straightened(volume, aligned, notes), tuple(notes))


def segments_in(mask: Path, choice: Choice = NO_CHOICE) -> list[Segment]:
    """The regions that are drawn in a mask of any format."""
    if not is_dicom(mask):
        return LabelMaps(mask, choice).segments()
    from robustrad.io.dicom.masks import DicomMask

    return DicomMask(mask).segments()


def dimensions_of(path: Path) -> int | None:
    """2 or 3, as ``read_case`` would find, from the header alone. None if the file cannot be read."""
    try:
        if is_dicom(path):
            return 3 if path.exists() else None
        return dimensions_in(path)
    except InputError:
        return None


def _wanted(label: str | int | None, default: str | int | None) -> str | None:
    """A label that gives only the layer takes its number from the default."""
    text, fallback = ("" if value is None else str(value).strip() for value in (label, default))
    return (fallback.partition("@")[0] + text if text.startswith("@") else text or fallback) or None


def _existing(source: ImageSource, role: str) -> Readable:
    if isinstance(source, Volume) or is_sitk_image(source):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The {role} must be a path or a SimpleITK image, which knows its voxel size and position.")
    if source == NO_PATH:
        raise InputError(f"The column '{role}' is empty in this row. Give the {role}'s path, or delete the row.")
    if not os.path.exists(source):  # noqa: PTH110
        raise InputError(f"The {role} does not exist: {Path(source).absolute()}. Check the path.")
    return Path(source)


def is_dicom(source: Path) -> bool:
    if source.name.endswith((".nii", ".nii.gz", ".nrrd")):
        return False
    if source.is_dir():
        return not is_picture(source)
    if source.suffix.lower() == ".dcm":
        return True
    with reading(source), source.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _pixel_for_pixel(region: Volume, image: Volume, notes: list[str]) -> np.ndarray:
    sizes = [" x ".join(map(str, volume.array.squeeze().shape[::-1])) for volume in (region, image)]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The mask has {sizes[0]} pixels and the image {sizes[1]}. A picture file has no position by which to "
            "align them. Save both at the same size."
        )
    notes.append("A picture file has no position, so the image and the mask were paired pixel for pixel.")
    return region.array.reshape(image.array.shape)
