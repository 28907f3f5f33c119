"""Reads the voxels that a header describes, and verifies their length and checksum.

ITK would measure a file whose checksum fails, fill one that is cut short with zeros, and turn a NIfTI's NaN into 0.
"""

import bz2
import math
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from robustrad.errors import InputError
from robustrad.io.content_names import is_named_by_content
from robustrad.io.images.layout import MAX_HEADER_BYTES, Header, Layers, Storage, check_size
from robustrad.volume import Volume

GZIP_MAGIC = b"\x1f\x8b"

_CHUNK_BYTES = 2**18
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def read_voxels(header: Header, path: Path) -> Layers:
    """As in ITK, scaled values are single precision unless stored as double."""
    check_size(header.sizes, path, header.dtype.itemsize)
    files = header.storage.files
    if min(header.sizes) < 1 or not files or math.prod(header.sizes) % len(files):
        raise ValueError(f"{len(files)} files cannot hold {' x '.join(map(str, header.sizes))} voxels")
    array = _mapped(header, path) if _can_be_mapped(header, path) else _read(header, path)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    is_scaled = (header.slope, header.intercept) != (1, 0)
    if is_scaled:
        array = array.astype(np.float64 if array.dtype == np.float64 else np.float32, copy=False)
        for plane in array:
            plane[...] = plane.astype(np.float64) * header.slope + header.intercept

    axes = header.axes[::-1]
    array = array.transpose(sorted(range(len(axes)), key=lambda axis: ("frame", "channel", "space").index(axes[axis])))
    space = array.shape[-axes.count("space") :]
    return Layers(
        [Volume(layer, *header.placements[0]) for layer in array.reshape(-1, *space)],
        math.prod(size for size, axis in zip(header.sizes, header.axes, strict=True) if axis == "channel"),
        header.placements[1:],
        abs(header.slope) if is_scaled and header.dtype.kind != "f" else 0.0,
        header.metadata,
        header.notes,
        header.is_colour,
    )


def _read(header: Header, path: Path) -> np.ndarray:
    array, files = np.empty(header.sizes[::-1], header.dtype), header.storage.files
    for part, file in zip(array.reshape(len(files), -1), files, strict=True):
        if not file.is_file():
            raise InputError(f"Cannot read {path}: its voxel file '{file.name}' is missing. Copy the two together.")
        _fill(part, file, header.storage, array[0].nbytes)
    return array


def _can_be_mapped(header: Header, path: Path) -> bool:
    """Only a file that never changes, since a process dies if its mapped file is cut short."""
    start = path.stat().st_size - math.prod(header.sizes) * header.dtype.itemsize
    is_plain = header.storage == Storage([path], "raw", start) and start % header.dtype.itemsize == 0
    return is_plain and is_named_by_content(path)


def _mapped(header: Header, path: Path) -> np.ndarray:
    """Only the voxels that are used are then read. Writing to the array leaves the file as it is."""
    return np.memmap(path, header.dtype, "c", header.storage.offset, header.sizes[::-1]).view(np.ndarray)


def inflated(file: BinaryIO, chunk_bytes: int = _CHUNK_BYTES) -> Iterator[bytes]:
    """The pieces of a zlib or gzip stream. Its checksum is verified once the last has been taken."""
    stream, packed = zlib.decompressobj(_ZLIB_OR_GZIP), b""
    while True:
        packed = packed or file.read(chunk_bytes)
        piece = stream.decompress(packed, chunk_bytes)
        if not (piece or packed or stream.eof):
            raise EOFError
        yield piece
        packed = stream.unconsumed_tail
        if stream.eof:
            # Parallel compressors write one gzip stream after another.
            packed = stream.unused_data + file.read(2)
            if not packed.startswith(GZIP_MAGIC):
                return
            stream = zlib.decompressobj(_ZLIB_OR_GZIP)


def _fill(voxels: np.ndarray, path: Path, storage: Storage, slice_bytes: int) -> None:
    if not (0 <= storage.lines <= MAX_HEADER_BYTES and storage.offset >= 0 and storage.skip >= -1):
        raise ValueError("its voxels start outside the file")
    with path.open("rb") as file:
        file.seek(storage.offset)
        for _ in range(storage.lines):
            file.readline()
        skip = storage.skip
        if skip == -1:
            unpacked = _unpacked_length(file, storage, voxels.nbytes + MAX_HEADER_BYTES)
            skip = max(unpacked - voxels.nbytes, 0)
        if storage.encoding in ("raw", "text", "hex"):
            file.seek(skip, os.SEEK_CUR)
        if storage.encoding == "text":
            numbers = file.read().replace(b",", b" ").split()
            if len(numbers) != len(voxels):
                raise EOFError
            voxels[:] = np.array(numbers).astype(voxels.dtype)
        elif storage.encoding == "raw":
            if file.readinto(voxels.view(np.uint8).data) < voxels.nbytes:
                raise EOFError
            _check_rest(b"", _pieces(file, storage), slice_bytes)
        else:
            pieces = _pieces(file, storage)
            rest = _copy(pieces, voxels.view(np.uint8).data, 0 if storage.encoding == "hex" else skip)
            _check_rest(rest, pieces, slice_bytes)


def _pieces(file: BinaryIO, storage: Storage) -> Iterator[bytes]:
    if storage.encoding == "deflate":
        return inflated(file)
    if storage.encoding == "hex":
        return iter([bytes.fromhex(b"".join(file.read().split()).decode())])
    source = bz2.BZ2File(file) if storage.encoding == "bzip2" else file
    return iter(lambda: source.read(_CHUNK_BYTES), b"")


def _unpacked_length(file: BinaryIO, storage: Storage, most: int) -> int:
    start, length = file.tell(), 0
    for piece in _pieces(file, storage):
        if (length := length + len(piece)) > most:
            raise ValueError("it holds far more data than its header describes")
    file.seek(start)
    return length


def _copy(pieces: Iterator[bytes], target: memoryview, skip: int) -> bytes:
    """Fills the target from the pieces, after ``skip`` bytes. Returns what is left of the last piece."""
    if skip > 16 * MAX_HEADER_BYTES:
        raise ValueError(f"its voxels start after {skip:,} bytes")
    for piece in pieces:
        usable, skip = memoryview(piece)[skip:], max(skip - len(piece), 0)
        taken = min(len(usable), len(target))
        target[:taken] = usable[:taken]
        if not (target := target[taken:]):
            return bytes(usable[taken:])
    raise EOFError


def _check_rest(rest: bytes, pieces: Iterator[bytes], slice_bytes: int) -> None:
    """Reads on to the checksum. Writers may pad a file, but another slice of values means that the header is wrong."""
    for piece in pieces:
        if len(rest := rest + piece) > MAX_HEADER_BYTES:
            break
    if len(rest) > MAX_HEADER_BYTES or (len(rest) >= slice_bytes and rest.strip(b"\0 \r\n")):
        raise ValueError("it holds more voxels than its header describes")
