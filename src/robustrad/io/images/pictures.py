"""Reads PNG, JPEG, BMP and TIFF files, and folders of such slices. ITK gives the values, and others check them."""

import io
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import unescape
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.itk import quietly, read_with_itk, redirected
from robustrad.io.images.layout import Layers, check_size, millimetres
from robustrad.io.images.voxels import inflated
from robustrad.volume import Volume
from robustrad.wording import listing

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")

# By content, because pictures are often renamed.
_READERS = {
    b"\x89P": "PNGImageIO",
    b"\xff\xd8": "JPEGImageIO",
    b"BM": "BMPImageIO",
    b"II": "TIFFImageIO",
    b"MM": "TIFFImageIO",
}
_TIFF_DEFLATE = (8, 32946)


def is_picture(source: object) -> bool:
    """Whether this is a picture file, or a folder of slices in such files."""
    return isinstance(source, Path) and (
        bool(slices_in(source)) if source.is_dir() else source.suffix.lower() in SUFFIXES
    )


def is_jpeg(path: Path) -> bool:
    return _reader(slices_in(path)[0] if path.is_dir() else path) == "JPEGImageIO"


def slices_in(folder: Path) -> list[Path]:
    """A folder's pictures in the order of their numbers, or none if it holds DICOM files or other folders."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    pictures = {entry for entry in entries if entry.suffix.lower() in SUFFIXES}
    if pictures and any(entry.is_dir() or _may_be_dicom(entry) for entry in entries if entry not in pictures):
        return []
    return sorted(pictures, key=lambda path: (_numbers_in(path), path.name))


def read_picture(path: Path) -> Layers:
    """The grey levels or colour channels of a picture, or of a folder of slices."""
    if not path.is_dir():
        return _read_file(path)
    files = _numbered_slices(path)
    first = _read_file(files[0])
    pixels = first.volumes[0]
    check_size((*pixels.array.shape[::-1], len(files), len(first.volumes)), path, pixels.array.itemsize)
    array = np.empty((len(first.volumes), len(files), *pixels.array.shape), pixels.array.dtype)
    for z, file in enumerate(files):
        planes = np.array([layer.array for layer in (_read_file(file) if z else first).volumes])
        if planes.ndim != 3 or planes.shape != array[:, z].shape or planes.dtype != array.dtype:
            raise InputError(
                f"{file} is not one slice of the size and type of '{files[0].name}'. Keep one stack in the folder."
            )
        array[:, z] = planes
    direction = tuple(np.eye(3).ravel().tolist())
    volumes = [Volume(layer, (*pixels.spacing, 1.0), (0.0, 0.0, 0.0), direction) for layer in array]
    note = f"Pictures have no reliable size; pixels of {pixels.spacing[0]:.4g} mm and slices of 1 mm were assumed."
    return replace(first, volumes=volumes, notes=(note,))


def dimensions_in(path: Path) -> int:
    if _reader(path) != "TIFFImageIO":
        return 2
    import tifffile

    with quietly(), tifffile.TiffFile(path) as tiff:
        return 3 if tiff.pages.is_multipage else 2


def palette_indices(path: Path) -> np.ndarray | None:
    """Each pixel's place in the picture's palette, or None if it has no palette."""
    planes = []
    for file in slices_in(path) if path.is_dir() else [path]:
        with _opened(file) as picture:
            if picture.mode != "P":
                return None
            planes += _pages(picture, "P")
    return np.array(planes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Yields the picture as Pillow opens it."""
    from PIL import Image

    try:
        with quietly(), warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            yield picture
    except Image.DecompressionBombError:
        raise InputError(f"{path} is over the limit of 178 million pixels for a picture. Crop it.") from None
    except (SyntaxError, OSError):
        raise InputError(f"Cannot read {path}: it is damaged or cut short. Copy or export it again.") from None


def _pages(picture: Any, mode: str) -> list[np.ndarray]:
    from PIL import ImageSequence

    return [np.array(page.convert(mode)) for page in ImageSequence.Iterator(picture)]


def _may_be_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or start[:2] in (b"\2\0", b"\x08\0") or path.suffix.lower() == ".dcm"


def _numbers_in(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]


def _numbered_slices(folder: Path) -> list[Path]:
    """The slices, if their names differ in one number that rises in equal steps."""
    files = slices_in(folder)
    is_one_name = len({re.sub(r"\d+", "0", file.name.lower()) for file in files}) == 1
    counters = [numbers for numbers in zip(*map(_numbers_in, files), strict=False) if len(set(numbers)) > 1]
    if len(files) > 1 and (not is_one_name or len(counters) != 1 or len(set(counters[0])) < len(files)):
        raise InputError(
            f"The pictures in {folder} are not one numbered stack: {listing((repr(file.name) for file in files), 5)}. "
            "Keep only the slices there, named alike but for their number."
        )
    if counters and np.ptp(steps := np.diff(counters[0])):
        raise InputError(
            f"A slice is missing in {folder}, after '{files[steps.argmax()].name}'. Copy the whole stack again."
        )
    return files


def _reader(path: Path) -> str:
    with path.open("rb") as file:
        if (start := file.read(2)) not in _READERS:
            raise ValueError("it is no PNG, JPEG, BMP or TIFF picture")
    return _READERS[start]


def _read_file(path: Path) -> Layers:
    reader = _reader(path)
    with quietly(), warnings.catch_warnings(action="ignore"):
        layers = _read_tiff(path) if reader == "TIFFImageIO" else _read_checked(path, reader)
    note = f"A picture file has no reliable pixel size; {layers.volumes[0].spacing[0]:.4g} mm was assumed."
    return replace(layers, notes=layers.notes or (note,))


def _read_checked(path: Path, reader: str) -> Layers:
    """ITK would fill in a JPEG or BMP that is cut short, and pass over some of a PNG's checksums."""
    with _opened(path) as picture:
        picture.verify()
    with _opened(path) as picture:
        picture.load()
        # ITK reads neither grey with opacity, nor a BMP of under eight bits.
        if picture.mode == "LA" or (reader == "BMPImageIO" and path.read_bytes()[28] < 8):
            return _coloured(_plain_layers(np.moveaxis(_pages(picture, "RGBA")[0], -1, 0)))
    if reader != "JPEGImageIO":
        return _coloured(read_with_itk(path, reader))
    # A JPEG has no checksum. Where its decoder notices damage, it prints a line and goes on.
    with TemporaryFile() as complaints:
        with redirected(1, complaints):
            layers = read_with_itk(path, reader)
        if complaints.tell():
            raise EOFError
    return _coloured(layers)


def _coloured(layers: Layers) -> Layers:
    return replace(layers, is_colour=1 < layers.channels <= 4 and layers.volumes[0].array.dtype.kind == "u")


def _plain_layers(array: np.ndarray) -> Layers:
    space = array.ndim - 1
    geometry = (1.0,) * space, (0.0,) * space, tuple(np.eye(space).ravel().tolist())
    return Layers([Volume(layer, *geometry) for layer in array], len(array))


def _read_tiff(path: Path) -> Layers:
    """Adds what ITK leaves out: checksums, and the axes and voxel size that ImageJ and OME store."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        if not pages:
            raise EOFError
        check_size((*pages[0].shape, len(pages)), path, max(pages[0].bitspersample // 8, 1))
        _verify_tiff(tiff, pages)
        sizes = (
            dict(zip(tiff.series[0].axes, tiff.series[0].shape, strict=True)) if tiff.is_imagej or tiff.is_ome else {}
        )
        spacing = _stated_spacing(tiff, pages[0])
    if pages[0].bitspersample == 1:
        with _opened(path) as picture:
            planes = np.array(_pages(picture, "L"))
        layers = _plain_layers(planes if len(planes) == 1 else planes[None])
    else:
        layers = _coloured(read_with_itk(path, "TIFFImageIO"))
    if stacked := {axis: size for axis, size in sizes.items() if axis in "TZC"}:
        layers = _unstacked(layers, stacked)
    if spacing is None:
        return layers
    volumes = [replace(one, spacing=spacing[: one.array.ndim]) for one in layers.volumes]
    size = " x ".join(f"{side:.4g}" for side in volumes[0].spacing)
    return replace(layers, volumes=volumes, notes=(f"The voxel size, {size} mm, is from the TIFF's description.",))


def _verify_tiff(tiff: Any, pages: list[Any]) -> None:
    file = tiff.filehandle
    file.seek(tiff.pages.next_page_offset)
    if struct.unpack(tiff.tiff.offsetformat, file.read(tiff.tiff.offsetsize)) != (0,):  # A page is out of reach.
        raise EOFError
    for page in pages:
        for start, length in zip(page.dataoffsets, page.databytecounts, strict=True):
            if start + length > file.size:
                raise EOFError
            if page.compression in _TIFF_DEFLATE and length:
                file.seek(start)
                unpacked = 0
                for piece in inflated(io.BytesIO(file.read(length))):
                    if (unpacked := unpacked + len(piece)) > page.nbytes + 2**24:
                        raise ValueError("it holds more pixels than its header describes")


def _stated_spacing(tiff: Any, page: Any) -> tuple[float, ...] | None:
    if tiff.is_ome:
        written = dict(re.findall(r'PhysicalSize(\w+)="([^"]*)"', tiff.ome_metadata))
        units = {axis: millimetres(unescape(written.get(f"{axis}Unit", "um"))) for axis in "XYZ"}
        sides = [float(written[axis]) * units[axis] if axis in written else 1.0 for axis in "XYZ"]
        return tuple(sides) if "X" in written else None
    unit = str((tiff.imagej_metadata or {}).get("unit", "pixel")).replace("\\u00B5", "u")
    if unit.startswith("pixel"):
        return None
    sides = [1 / page.resolution[0], 1 / page.resolution[1], abs(tiff.imagej_metadata.get("spacing", 1))]
    return tuple(side * millimetres(unit) for side in sides)


def _unstacked(layers: Layers, sizes: dict[str, int]) -> Layers:
    """Sorts pages into time frames, channels and slices. ``sizes`` has the axes T, C and Z in the file's order."""
    first = layers.volumes[0]
    if len(layers.volumes) > 1 and sizes.keys() <= {"Z", "C"} and first.array.ndim == 2:
        return layers
    sizes |= {axis: 1 for axis in "TCZ" if axis not in sizes}
    array = np.array([one.array for one in layers.volumes]).reshape(-1, *sizes.values(), *first.array.shape[-2:])
    order = [1 + list(sizes).index(axis) for axis in "TCZ"]
    array = array.transpose(order[0], order[1], 0, order[2], 4, 5).reshape(-1, sizes["Z"], *first.array.shape[-2:])
    volumes = [first.with_array(one if first.array.ndim == 3 else one[0]) for one in array]
    return replace(layers, volumes=volumes, channels=len(array) // sizes["T"])
