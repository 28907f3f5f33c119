"""Reads and writes through ITK, which cannot open every name and prints warnings of its own."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.layout import Layers, check_size
from robustrad.volume import Volume
from robustrad.wording import readable

if TYPE_CHECKING:
    import SimpleITK as sitk

_NEEDS_ASCII = os.name == "nt"
# The working folder and the standard streams belong to the whole process.
_ONE_AT_A_TIME = threading.RLock()


def read_with_itk(path: Path, format_name: str = "") -> Layers:
    with header_of(path, format_name) as header:
        channels = header.GetNumberOfComponents()
        check_size(header.GetSize() + (channels,) * (channels > 1), path)
        return layers_of(header.Execute())


def layers_of(image: "sitk.Image") -> Layers:
    """The volumes in a SimpleITK image, which share its memory."""
    array, dimension = Volume.from_sitk(image).array, image.GetDimension()
    if array.dtype.kind == "c":
        raise InputError("The image holds complex numbers. Export its magnitude.")
    space = min(dimension, 3)
    if array.ndim > dimension:
        array = np.moveaxis(array, -1, -1 - space)
    direction = np.reshape(image.GetDirection(), (dimension, dimension))[:space, :space]
    geometry = image.GetSpacing()[:space], image.GetOrigin()[:space], tuple(direction.ravel().tolist())
    return Layers(
        [Volume(layer, *geometry) for layer in array.reshape(-1, *array.shape[-space:])],
        image.GetNumberOfComponentsPerPixel(),
        metadata={
            key: readable(image.GetMetaData(key)) for key in image.GetMetaDataKeys() if key.startswith("Segment")
        },
    )


@contextmanager
def header_of(path: Path, format_name: str = "") -> Iterator["sitk.ImageFileReader"]:
    """Yields a reader that has read the file's header, and turns its errors into an InputError."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO(format_name)
    with quietly(), _usable_name(path) as name:
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
            yield reader
        except RuntimeError as error:
            cause = re.sub(r"^.*ERROR: (\w+\(\w+\): )?", "", " ".join(str(error).split())).rstrip(".")
            raise InputError(
                f"Cannot read {path} as an image ({cause}). Export it again as NIfTI, NRRD, MetaImage or DICOM."
            ) from None


def write_with_itk(image: "sitk.Image", path: Path, compress: bool = False) -> None:
    """Writes to a file whose name is ASCII, in any folder."""
    import SimpleITK as sitk

    with quietly(), _usable_name(path) as name:
        sitk.WriteImage(image, name, useCompression=compress, compressionLevel=1)


@contextmanager
def quietly() -> Iterator[None]:
    """Hides the warnings of ITK, and those that the libraries within it write straight to the standard error."""
    import SimpleITK as sitk

    with Path(os.devnull).open("wb") as nowhere, redirected(2, nowhere):
        was_on = sitk.ProcessObject.GetGlobalWarningDisplay()
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        try:
            yield
        finally:
            sitk.ProcessObject.SetGlobalWarningDisplay(was_on)


@contextmanager
def redirected(descriptor: int, file: IO[bytes]) -> Iterator[None]:
    """Sends what compiled code writes to the standard output (1) or error (2) into a file."""
    with _ONE_AT_A_TIME, ExitStack() as undo:
        with suppress(OSError):  # A windowed program has neither.
            undo.callback(os.close, original := os.dup(descriptor))
            undo.callback(os.dup2, original, descriptor)
            os.dup2(file.fileno(), descriptor)
        yield


@contextmanager
def _usable_name(path: Path) -> Iterator[str]:
    """Yields a name by which ITK can open the file. One that is not UTF-8 would end the process."""
    if _is_usable(str(path)):
        yield str(path)
    elif _is_usable(path.name):
        with chdir(path.parent):
            yield path.name
    else:
        with TemporaryDirectory() as folder:
            suffix = "".join(filter(str.isascii, path.suffixes[-2:]))
            copy = shutil.copyfile(path, Path(folder, "image" + suffix))
            with chdir(folder):
                yield copy.name


def _is_usable(name: str) -> bool:
    return name.isascii() or (not _NEEDS_ASCII and readable(name) == name)
