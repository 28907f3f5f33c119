"""Reads the header of a MetaImage file. ITK ignores its units and scale, and does not say where its voxels are."""

import re
from pathlib import Path

import numpy as np

from robustrad.io.images.layout import (
    NO_VOXEL_SIZE,
    Axis,
    Encoding,
    Header,
    Storage,
    header_lines,
    millimetres,
    numbered_files,
    placement,
)
from robustrad.wording import readable

SUFFIXES = (".mha", ".mhd")

_TYPES = {"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4"}
_TYPES |= {"ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"}

Fields = dict[str, str]


def files_of(path: Path) -> list[Path]:
    """The header and any voxel files that it names."""
    return list(dict.fromkeys([path, *_voxel_files(_fields(path)[0], path)]))


def read_header(path: Path) -> Header:
    fields, length = _fields(path)
    rank = int(fields["NDims"])
    if not 2 <= rank <= 10:
        raise ValueError(f"it has {rank} dimensions")
    sizes, space = tuple(map(int, fields["DimSize"].split()[:rank])), min(rank, 3)
    if len(sizes) < rank:
        raise ValueError("its dimension and sizes disagree")
    axes: tuple[Axis, ...] = ("channel", *("space" if axis < 3 else "frame" for axis in range(rank)))
    is_big_endian = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "")))
    code = _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")]

    spacing = _numbers(fields, ("ElementSpacing", "ElementSize"), np.ones(rank))
    origin = _numbers(fields, ("Origin", "Offset", "Position"), np.zeros(rank))
    direction = _numbers(fields, ("TransformMatrix", "Rotation", "Orientation"), np.eye(rank)).T
    written = placement(
        spacing[:space], origin[:space], direction[:space, :space] if direction.any() else np.eye(space)
    )
    unit = millimetres(fields.get("DistanceUnits", ""))
    return Header(
        (int(fields.get("ElementNumberOfChannels", 1)), *sizes),
        axes,
        np.dtype("><"[not is_big_endian] + code),
        _storage(fields, path, length),
        (written,) if unit == 1 else (written.scaled([unit] * space), written),
        float(fields.get("ElementToIntensityFunctionSlope", 1)) or 1,
        float(fields.get("ElementToIntensityFunctionOffset", 0)),
        {name: readable(value) for name, value in fields.items() if name.startswith("Segment")},
        () if fields.keys() & {"ElementSpacing", "ElementSize"} else (NO_VOXEL_SIZE,),
    )


def _fields(path: Path) -> tuple[Fields, int]:
    """The fields, of which ElementDataFile is the last, and the header's length in bytes."""
    fields = {}
    with path.open("rb") as file:
        lines = header_lines(file)
        for line in lines:
            if entry := re.match(r"([^=:]*)[=:](.*)", line):
                fields[entry[1].strip()] = entry[2].strip()
            if "ElementDataFile" in fields:
                if re.match(r"LIST(\s|$)", fields["ElementDataFile"]):
                    fields["ElementDataFile"] = "\n".join(["LIST", *lines])
                return fields, file.tell()
    raise ValueError("it has no whole MetaImage header")


def _voxel_files(fields: Fields, path: Path) -> list[Path]:
    written = fields["ElementDataFile"]
    if written.upper() == "LOCAL":
        return [path]
    if written.startswith("LIST\n"):
        names = list(filter(None, map(str.strip, written.split("\n")[1:])))
    elif series := re.fullmatch(r'"?(.*%\d*(?:\.\d)?[diu].*?)"?((?:\s+-?\d+){0,3})', written):
        given, slices = [int(number) for number in series[2].split()], int(fields["DimSize"].split()[-1])
        first = given[0] if given else 1
        last, step = given[1] if given[1:] else first + slices - 1, given[2] if given[2:] else 1
        names = numbered_files(series[1], first, last, step)[:slices]
    else:
        names = [written]
    # As in ITK, a voxel file may have been gzipped since the header was written.
    files = [(path.parent / name, path.parent / f"{name}.gz") for name in names]
    return [packed if not plain.exists() and packed.exists() else plain for plain, packed in files]


def _storage(fields: Fields, path: Path, length: int) -> Storage:
    files, start = _voxel_files(fields, path), int(fields.get("HeaderSize", 0))
    was_gzipped = files[0].suffix == ".gz" and ".gz" not in fields["ElementDataFile"]
    encoding: Encoding = "deflate" if was_gzipped or _is_true(fields.get("CompressedData", "")) else "raw"
    if encoding == "raw" and not _is_true(fields.get("BinaryData", "True")):
        encoding = "text"
    offset = start if start > 0 else length if files == [path] else 0
    return Storage(files, encoding, offset, skip=-1 if start == -1 else 0)


def _is_true(value: str) -> bool:
    return value[:1] in ("T", "t", "1")


def _numbers(fields: Fields, names: tuple[str, ...], default: np.ndarray) -> np.ndarray:
    """The numbers under the first of several names for one field."""
    written = next((fields[name] for name in names if name in fields), None)
    return default if written is None else np.array(written.split()[: default.size], float).reshape(default.shape)
