"""Reads the voxels of a NIfTI file.

ITK gives the geometry. Its reading of the voxels would fill a file that is cut short with zeros, and turn NaN
into 0, both without a word.
"""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

from robustrad.errors import InputError

_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_HEADER_BYTES = 348
_CHUNK_BYTES = 2**22


def read_voxels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Reads and scales the voxels. As in ITK, scaled values are single precision unless stored as double."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            header = file.read(_HEADER_BYTES)
            order = "<" if int.from_bytes(header[:4], "little") == _HEADER_BYTES else ">"
            code, start, slope, intercept = struct.unpack_from(f"{order}70xh36x3f", header)
            array = np.empty(shape, order + _TYPES[code])
            file.seek(max(int(start), _HEADER_BYTES))
            # In pieces, because gzip would first unpack all into a copy.
            content = array.reshape(-1).view(np.uint8)
            pieces = range(0, len(content), _CHUNK_BYTES)
            if sum(file.readinto(content[at : at + _CHUNK_BYTES]) for at in pieces) < len(content):
                raise EOFError
            file.read(1)  # At the end, gzip compares its checksum.
    except (EOFError, OSError, zlib.error):
        raise InputError(f"Cannot read {path}: it is damaged or cut short. Copy or export it again.") from None
    except KeyError:
        raise InputError(f"{path} does not hold real numbers. Export it as a grey-level image.") from None
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    slope, intercept = slope if np.isfinite(slope) and slope else 1, intercept if np.isfinite(intercept) else 0
    if (slope, intercept) != (1, 0):
        array = array.astype(np.float64 if array.dtype == np.float64 else np.float32, copy=False)
        for plane in array:
            plane[...] = plane.astype(np.float64) * slope + intercept
    return array
