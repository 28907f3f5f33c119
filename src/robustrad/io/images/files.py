"""Reads and writes image files of every format but DICOM."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from robustrad.errors import InputError
from robustrad.io.files import atomic, reading
from robustrad.io.images import metaimage, nifti, nrrd, pictures
from robustrad.io.images.itk import header_of, layers_of, read_with_itk, write_with_itk
from robustrad.io.images.layout import Layers
from robustrad.io.images.voxels import read_voxels
from robustrad.io.row import NO_CHOICE, Choice
from robustrad.settings.sources import FilePath
from robustrad.volume import Volume

if TYPE_CHECKING:
    import SimpleITK as sitk

Readable: TypeAlias = Union[Path, "sitk.Image", Volume]


def read_layers(source: Readable) -> Layers:
    """The 2D or 3D volumes in an image: its time frames, colour channels or layers."""
    if isinstance(source, Volume):
        return Layers([source])
    if not isinstance(source, Path):
        return layers_of(source)
    with _parsing(source):
        if pictures.is_picture(source):
            return pictures.read_picture(source)
        form = _format_of(source)
        return read_voxels(form.read_header(source), source) if form else read_with_itk(source)


def dimensions_in(path: Path) -> int:
    """2 or 3, from the header alone where the format allows."""
    with _parsing(path):
        if path.is_dir():
            return 3
        if form := _format_of(path):
            return form.read_header(path).axes.count("space")
        if pictures.is_picture(path):
            return pictures.dimensions_in(path)
        with header_of(path) as header:
            return min(header.GetDimension(), 3)


def files_of(path: Path) -> list[Path]:
    """Every file that reading this path depends on: a folder's files, or a header and its separate voxels."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        return sorted(file for file in files if not any(part[0] == "." for part in file.relative_to(path).parts))
    form = _format_of(path)
    with suppress(InputError), _parsing(path):
        # ITK also reads Stimulate's pair, and Bruker's 2dseq with its parameters.
        others = {".spr": path.with_suffix(".sdt"), "2dseq": path.with_name("visu_pars")}
        named = form.files_of(path) if form else [path, others.get(path.suffix or path.name, path)]
        return [file for file in dict.fromkeys(named) if file == path or file.is_file()]
    return [path]


def write_volume(volume: Volume, path: FilePath) -> None:
    """Writes a format that is one file: .nii, .nii.gz, .nrrd or .mha."""
    with atomic(path) as scratch, TemporaryDirectory(dir=scratch.parent, prefix=".") as folder:
        suffixes = scratch.suffixes[-2:] if scratch.suffix.lower() == ".gz" else [scratch.suffix]
        plain = Path(folder, "volume" + "".join(suffixes).lower())
        write_with_itk(volume.to_sitk(), plain, compress=True)
        plain.replace(scratch)


def write_image(image: "sitk.Image", path: Path) -> None:
    """Writes an uncompressed scratch copy, with all channels and metadata. The file name must be ASCII."""
    write_with_itk(image, path)


def chosen_volume(layers: Layers, choice: Choice = NO_CHOICE) -> Volume:
    """The volume that a row's ``frame`` and ``channel`` choose, or else the only one that differs from the others."""
    frames, channels = len(layers.volumes) // layers.channels, layers.channels
    # Formats differ in what they call a lone fourth axis, so either column chooses along it.
    if not layers.is_colour and (choice.frame is None) != (choice.channel is None) and 1 in (frames, channels):
        frames, channels = (1, frames * channels) if choice.frame is None else (frames * channels, 1)
    frame, channel = choice.frame_index(frames), choice.channel_index(channels)
    return sole_volume(
        [
            volume
            for place, volume in enumerate(layers.volumes)
            if frame in (None, place // channels) and channel in (None, place % channels)
        ]
    )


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
            f"The image has {len(layers)} colour channels or time frames that differ. Choose one in the cohort's "
            "column 'channel' or 'frame', or save it as an image of its own."
        )
    return volume.with_array(np.ascontiguousarray(volume.array))


def _format_of(path: Path) -> ModuleType | None:
    """The module that reads this file's header, with the functions ``read_header`` and ``files_of``."""
    return next((form for form in (nifti, nrrd, metaimage) if path.name.lower().endswith(form.SUFFIXES)), None)


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file makes a parser raise into an InputError."""
    with reading(path), np.errstate(all="ignore"):
        try:
            yield
        except InputError:
            raise
        except (EOFError, zlib.error, struct.error):
            raise InputError(f"Cannot read {path}: it is damaged or cut short. Copy or export it again.") from None
        except (LookupError, ValueError, TypeError, ArithmeticError, RuntimeError) as error:
            cause = f"its header has a missing or unknown entry, {error}" if isinstance(error, KeyError) else error
            raise InputError(f"Cannot read {path}: {cause}. Export it again.") from None
