"""Opens single DICOM files, and turns damage into a message."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.uid import DeflatedExplicitVRLittleEndian

from robustrad.errors import InputError

MAX_INFLATED_BYTES = 2**29
PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")

_UNDEFINED_LENGTH = 0xFFFFFFFF
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


@contextmanager
def parsing(path: object) -> Iterator[None]:
    """Reports any failure in the block as damage to the file, because pydicom decodes a value on its first use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"Cannot read the DICOM data in {path}: it is damaged or cut short ({cause}). Export it again."
        ) from None


def read_header(file: Path) -> pydicom.Dataset | None:
    """The tags up to those that describe the pixels, or None if the file is not DICOM."""
    with parsing(file), file.open("rb") as stream:
        start = stream.read(1024)
        if not _looks_like_dicom(start) and file.suffix.lower() != ".dcm":
            return None
        if DeflatedExplicitVRLittleEndian.encode() in start:
            stream.seek(144 + int.from_bytes(start[140:144], "little"))  # The file's meta group is not deflated.
            _check_inflated_size(iter(lambda: stream.read(2**12), b""), file)
        stream.seek(0)
        return read_partial(stream, lambda tag, *_: tag >> 16 > 0x0028, force=True)


def _looks_like_dicom(start: bytes) -> bool:
    is_cut_preamble = 0 < len(start) < 132 and b"DICM".startswith(start.lstrip(b"\0")) and start[0] == 0
    # Old archives leave out the preamble, and begin with a tag of group 2 or 8.
    return (
        start[128:132] == b"DICM"
        or start[132:138] == b"\2\0\0\0UL"
        or start[:2] in (b"\2\0", b"\x08\0")
        or is_cut_preamble
    )


def _check_inflated_size(chunks: Iterator[bytes], file: Path) -> None:
    """pydicom inflates a file in one piece, however large it grows."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    for chunk in chunks:
        size += len(inflater.decompress(chunk))
        if size > MAX_INFLATED_BYTES:
            raise InputError(f"{file} expands to over 512 MB, the limit for deflated DICOM. Export it uncompressed.")


def read_image_file(file: Path) -> pydicom.FileDataset:
    """All tags of an image. Large pixel data stay on disk until they are decoded."""
    with parsing(file):
        dataset = pydicom.dcmread(file, defer_size=2**14, force=True)
        if not any(keyword in dataset for keyword in PIXEL_DATA):
            raise EOFError("it has no pixel data")
        if "TransferSyntaxUID" not in dataset.file_meta:
            is_implicit, is_little_endian = dataset.original_encoding
            explicit = pydicom.uid.ExplicitVRLittleEndian if is_little_endian else pydicom.uid.ExplicitVRBigEndian
            dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian if is_implicit else explicit
        return dataset


def read_mask_file(file: Path) -> pydicom.FileDataset:
    """All tags of an RTSTRUCT or SEG. pydicom alone would read a file that is cut short as far as it goes."""
    with parsing(file):
        dataset = pydicom.dcmread(file, force=True)
        for element in dataset.values():
            if isinstance(element, RawDataElement) and element.length not in (
                len(element.value or b""),
                _UNDEFINED_LENGTH,
            ):
                raise EOFError(f"it ends inside tag {element.tag}")
        return read_image_file(file) if "Rows" in dataset and "TransferSyntaxUID" not in dataset.file_meta else dataset


def items(dataset: pydicom.Dataset, *keywords: str) -> list[pydicom.Dataset]:
    """Every item at the end of a path through nested sequences, any of which may be absent."""
    found = [dataset]
    for keyword in keywords:
        found = [item for parent in found for item in parent.get(keyword) or ()]
    return found


def values(value: Any) -> list[Any]:
    """A tag's value as a list, whether it holds none, one or several."""
    return list(value) if isinstance(value, MultiValue | list) else [] if value in (None, "") else [value]


def private_text(dataset: pydicom.Dataset, tag: int, vendor: str) -> str | None:
    """The first value of a vendor's private tag. Anonymisers often remove the tag that names the vendor."""
    if tag not in dataset:
        return None
    creator = dataset.get((tag >> 16, 0x0010))
    if creator and f" {vendor}" not in f" {creator.value} {dataset.get('Manufacturer')}".upper():
        return None
    value = dataset[tag].value
    parts = value.decode("latin-1").split("\\") if isinstance(value, bytes) else values(value)
    return str(parts[0]).strip("\0 ") or None if parts else None
