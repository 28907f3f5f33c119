"""Image files, read and written through ITK."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.files import atomic
from robustrad.io.images.nifti import read_voxels
from robustrad.settings.sources import FilePath
from robustrad.volume import Volume

MAX_VOXELS = 2**30

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")

# Naming the format spares ITK from trying each of its readers on the file.
_FORMATS = {".nii": "Nifti", ".nii.gz": "Nifti", ".nrrd": "Nrrd", ".nhdr": "Nrrd", ".mha": "Meta", ".mhd": "Meta"}
_ITK_NEEDS_ASCII = os.name == "nt"


def check_size(size: tuple[int, ...], source: object) -> None:
    if math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"{source} claims {' x '.join(map(str, size))} voxels; the limit is {MAX_VOXELS:,}. "
            "If the header is right, crop the image around the region."
        )


def read_layers(source: Path | sitk.Image, format_name: str = "") -> tuple[list[Volume], dict[str, str]]:
    """The 2D or 3D volumes in an image (its colour channels, layers or time frames), and its named segments' header."""
    if isinstance(source, sitk.Image):
        segments = {key: source.GetMetaData(key) for key in source.GetMetaDataKeys() if key.startswith("Segment")}
        return _layers(Volume.from_sitk(source).array, source), segments
    with header_of(source, format_name) as header:
        channels = header.GetNumberOfComponents()
        size = header.GetSize() + (channels,) * (channels > 1)
        check_size(size, source)
        _check_length(source, math.prod(size), header)
        if header.GetImageIO() == "NiftiImageIO" and channels == 1:
            return _layers(read_voxels(source, size[::-1]), header), {}
        return read_layers(header.Execute())


def _check_length(path: Path, voxels: int, header: sitk.ImageFileReader) -> None:
    """Refuses a file too short for its voxels, before memory is taken. Deflate shrinks data 1,032 times at most."""
    if _suffix(path) not in (*_FORMATS, ".hdr", ".img"):
        return
    files, fewest = files_of(path), voxels / 1032
    if files[-1].suffix == ".img" and header.HasMetaDataKey("bitpix"):  # ITK would fill a short one with zeros.
        files, fewest = files[-1:], voxels * int(header.GetMetaData("bitpix")) / 8
    if sum(file.stat().st_size for file in files) < fewest:
        raise InputError(f"Cannot read {path}: it is cut short of the {voxels:,} voxels that it claims. Copy it again.")


@contextmanager
def header_of(path: Path, format_name: str = "") -> Iterator[sitk.ImageFileReader]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(format_name or (f"{_FORMATS[_suffix(path)]}ImageIO" if _suffix(path) in _FORMATS else ""))
    with _itk_name(path) as name:
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
            yield reader
        except RuntimeError as error:
            cause = re.sub(r"^.*ERROR: (\w+\(\w+\): )?", "", " ".join(str(error).split())).rstrip(".")
            raise InputError(
                f"Cannot read {path} as an image ({cause}). Export it again as NIfTI, NRRD, MetaImage or DICOM."
            ) from None


@contextmanager
def _itk_name(path: Path) -> Iterator[str]:
    """Yields a name by which ITK can open the file. On Windows it must be ASCII, so the folder is entered."""
    if not _ITK_NEEDS_ASCII or str(path).isascii():
        yield str(path)
    elif path.name.isascii():
        with chdir(path.parent):
            yield path.name
    else:
        with TemporaryDirectory() as folder:
            copy = shutil.copyfile(path, Path(folder, "image" + _suffix(path)))
            with chdir(folder):
                yield copy.name


def _suffix(path: Path) -> str:
    return "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else path.suffixes[-1:]).lower()


def write_volume(volume: Volume, path: FilePath) -> None:
    """Writes a format that is one file: .nii, .nii.gz, .nrrd or .mha."""
    with atomic(path) as scratch, TemporaryDirectory(dir=scratch.parent, prefix=".") as folder:
        plain = Path(folder, "volume" + _suffix(scratch))
        with _itk_name(plain) as name:
            sitk.WriteImage(volume.to_sitk(), name, useCompression=True, compressionLevel=1)
        plain.replace(scratch)


def write_image(image: sitk.Image, path: Path) -> None:
    """Writes an uncompressed scratch copy, with all channels and metadata. The file name must be ASCII."""
    with _itk_name(path) as name:
        sitk.WriteImage(image, name)


def files_of(path: Path) -> list[Path]:
    """Every file that reading this path depends on: a folder's files, or a header and its separate voxels."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        return sorted(file for file in files if not any(part[0] == "." for part in file.relative_to(path).parts))
    suffix = _suffix(path)
    if suffix in (".hdr", ".img", ".img.gz"):
        stem = path.name[: -len(suffix)]
        return [file for end in (".hdr", ".img", ".img.gz") if (file := path.with_name(stem + end)).exists()] or [path]
    if suffix in (".mhd", ".nhdr") and path.exists():
        named = re.search(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+)", path.read_bytes(), re.MULTILINE | re.DOTALL)
        names = [os.fsdecode(line.strip()) for line in named[1].splitlines()] if named else []
        pattern = re.sub(r"%\d*d(\S*).*", r"*\1", names[0]) if names and "%" in names[0] else None
        files = path.parent.glob(pattern) if pattern else (path.parent / name for name in names)
        return [path, *sorted(filter(os.path.isfile, files))]
    return [path]


def _layers(array: np.ndarray, image: sitk.Image | sitk.ImageFileReader) -> list[Volume]:
    dimension = image.GetDimension()
    if array.dtype.kind == "c":
        raise InputError("The image holds complex numbers. Export its magnitude.")
    space = min(dimension, 3)
    if array.ndim > dimension:
        array = np.moveaxis(array, -1, 0)
    direction = np.reshape(image.GetDirection(), (dimension, dimension))[:space, :space]
    geometry = image.GetSpacing()[:space], image.GetOrigin()[:space], tuple(direction.ravel().tolist())
    return [Volume(layer, *geometry) for layer in array.reshape(-1, *array.shape[-space:])]


def without_colour(layers: list[Volume]) -> list[Volume]:
    """Drops a constant opacity and empty channels, and reduces equal channels to one."""
    if len(layers) in (2, 4) and np.ptp(layers[-1].array) == 0:
        layers = layers[:-1]
    layers = [layer for layer in layers if len(layers) == 1 or layer.array.any()] or layers
    return layers[:1] if all(np.array_equal(layer.array, layers[0].array) for layer in layers[1:]) else layers


def sole_volume(layers: list[Volume]) -> Volume:
    volume, *others = without_colour(layers)
    if others:
        raise InputError(
            f"The image has {len(layers)} colour channels or time frames that differ. "
            "Save the one to measure as an image of its own."
        )
    return volume.with_array(np.ascontiguousarray(volume.array))
