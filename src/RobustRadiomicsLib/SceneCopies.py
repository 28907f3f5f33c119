"""The files through which the worker sees the scene's scans and segments."""

import hashlib
import math
from pathlib import Path

import numpy as np

from robustrad.io.content_names import mark_named_by_content
from robustrad.volume import Volume

_BLOCK = 2**16
_TYPES = {"i1": "CHAR", "u1": "UCHAR", "i2": "SHORT", "u2": "USHORT", "i4": "INT", "u4": "UINT"}
_TYPES |= {"i8": "LONG_LONG", "u8": "ULONG_LONG", "f4": "FLOAT", "f8": "DOUBLE"}


def digest(volume: Volume) -> str:
    layout = (volume.array.shape, volume.array.dtype.str, volume.spacing, volume.origin, volume.direction)
    hashed = hashlib.sha256(repr(layout).encode())
    hashed.update(np.ascontiguousarray(volume.array).data)
    return hashed.hexdigest()[:16]


def copyOf(volume: Volume, folder: Path, earlier: str | None = None) -> str:
    """The path of a file that holds the volume. It is named by its content, so that it is stored once.

    ``earlier`` is the likely one. Comparing every voxel with it is quicker than a digest, and unlike a node's time of
    change it also notices edits through NumPy.
    """
    if earlier and Path(earlier).parent == folder and _holds(Path(earlier), volume):
        return earlier
    path = folder / f"{digest(volume)}.mha"
    if not _holds(path, volume):
        folder.mkdir(parents=True, exist_ok=True)
        mark_named_by_content(folder)
        with (partial := path.with_suffix(".partial")).open("wb") as file:
            file.write(_header(volume))
            file.write(np.ascontiguousarray(volume.array).data)
        partial.replace(path)
    return str(path)


def _holds(path: Path, volume: Volume) -> bool:
    header, voxels = _header(volume), np.ascontiguousarray(volume.array).reshape(-1).view(np.uint8)
    if not path.is_file() or path.stat().st_size != len(header) + len(voxels):
        return False
    stored = np.memmap(path, mode="r").view(np.ndarray)
    if stored[: len(header)].tobytes() != header:
        return False
    word = f"u{math.gcd(len(voxels), 8)}"  # Wide words compare faster, and as bits NaN equals NaN.
    ours, theirs = voxels.view(word), stored[len(header) :].view(word)
    return all(np.array_equal(ours[at:][:_BLOCK], theirs[at:][:_BLOCK]) for at in range(0, len(ours), _BLOCK))


def _header(volume: Volume) -> bytes:
    """MetaImage's. ITK would copy the voxels first, fail on some paths, and not align them for a memory map."""
    fields = {
        "ObjectType": ["Image"],
        "NDims": [3],
        "BinaryData": [True],
        "BinaryDataByteOrderMSB": [False],
        "TransformMatrix": np.reshape(volume.direction, (3, 3)).T.ravel().tolist(),
        "Offset": volume.origin,
        "ElementSpacing": volume.spacing,
        "DimSize": volume.array.shape[::-1],
        "ElementType": [f"MET_{_TYPES[volume.array.dtype.str[1:]]}"],
    }
    text = "\n".join(f"{name} = {' '.join(map(str, values))}" for name, values in fields.items())
    end = "\nElementDataFile = LOCAL\n"
    return (text + " " * (-len(text + end) % 64) + end).encode()
