"""Reads the header of an NRRD file. ITK ignores its units, and does not say where its voxels are."""

import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from robustrad.io.images.layout import (
    NO_VOXEL_SIZE,
    Axis,
    Encoding,
    Header,
    Placement,
    Storage,
    header_lines,
    millimetres,
    numbered_files,
    placement,
)
from robustrad.wording import readable

SUFFIXES = (".nrrd", ".nhdr")

_SPELLINGS = {
    "i1": "signed char, int8",
    "u1": "uchar, unsigned char, uint8",
    "i2": "short, short int, signed short, signed short int, int16",
    "u2": "ushort, unsigned short, unsigned short int, uint16",
    "i4": "int, signed int, int32",
    "u4": "uint, unsigned int, uint32",
    "i8": "longlong, long long, long long int, signed long long, signed long long int, int64",
    "u8": "ulonglong, unsigned long long, unsigned long long int, uint64",
    "f4": "float",
    "f8": "double",
}
_TYPES = {name: code for code, names in _SPELLINGS.items() for name in names.split(", ")}
_ENCODINGS: dict[str, Encoding] = {"raw": "raw", "hex": "hex", "gz": "deflate", "gzip": "deflate"}
_ENCODINGS |= {"bz2": "bzip2", "bzip2": "bzip2", "txt": "text", "text": "text", "ascii": "text"}
_FIELD = re.compile(
    r"dimension|type|sizes|encoding|endian|content|number|blocksize|(old)?(min|max)|datafile|(line|byte)skip"
    r"|sampleunits|spacings|thicknesses|axis(min|max)s|center(ing)?s|labels|units|kinds|measurementframe"
    r"|space(dimension|units|origin|directions)?"
)
_LIST = re.compile(r"LIST(\s|$)")
_TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1), "lps": (1, 1, 1), "sx": (1, 1, 1), "3rh": (1, 1, 1), "3lh": (1, 1, 1)}
_SPACE_KINDS = ("domain", "space", "???", "none")

Fields = dict[str, str]


def files_of(path: Path) -> list[Path]:
    """The header and any voxel files that it names."""
    return list(dict.fromkeys([path, *_voxel_files(_fields(path)[0], path)]))


def read_header(path: Path) -> Header:
    fields, metadata, length = _fields(path)
    sizes = tuple(map(int, fields["sizes"].split()))
    if len(sizes) != int(fields["dimension"]):
        raise ValueError("its dimension and sizes disagree")
    encoding, dtype = (
        _ENCODINGS[fields["encoding"].lower()],
        np.dtype(_TYPES[fields["type"].lower().removesuffix("_t")]),
    )
    if dtype.itemsize > 1 and encoding != "text":
        dtype = np.dtype({"little": "<", "big": ">"}[fields["endian"].lower()] + dtype.str[1:])
    lines, skip = (int(fields.get(name, 0)) for name in ("lineskip", "byteskip"))
    storage = Storage(_voxel_files(fields, path), encoding, 0 if "datafile" in fields else length, lines, skip)

    kinds = _per_axis(fields, "kinds", "???", len(sizes))
    if "complex" in kinds:
        raise ValueError("it holds complex numbers")
    locate = _by_directions if "spacedirections" in fields else _by_spacings
    spatial, written, units = locate(fields, sizes, kinds)
    if len(spatial) < 2:
        raise ValueError("it has fewer than two axes in space")
    axes: list[Axis] = [
        "space" if axis in spatial else "frame" if kind in (*_SPACE_KINDS, "time", "list") else "channel"
        for axis, kind in enumerate(kinds)
    ]
    if len(written.spacing) > len(spatial):
        sizes, axes = (*sizes, 1), [*axes, "space"]
    # ITK ignores the units, so a mask drawn in a program built on it has the bare numbers.
    placements = (written,) if set(units) == {1} else (written.scaled(units), written)
    notes = () if fields.keys() & {"spacedirections", "spacings", "axismaxs"} else (NO_VOXEL_SIZE,)
    is_colour = bool({"rgb-color", "rgba-color", "3-color", "4-color"}.intersection(kinds))
    return Header(sizes, tuple(axes), dtype, storage, placements, metadata=metadata, notes=notes, is_colour=is_colour)


def _fields(path: Path) -> tuple[Fields, dict[str, str], int]:
    """The fields by their names without spaces, the key-value pairs, and the header's length in bytes."""
    fields: Fields = {}
    metadata = {}
    with path.open("rb") as file:
        if not re.fullmatch(rb"NRRD00(0\d|\.01)\s*", file.readline(16)):
            raise ValueError("it has no NRRD header")
        lines = header_lines(file)
        for line in takewhile(bool, lines):
            entry = re.fullmatch(r"(.*?):(=| |$)(.*)", line)
            if line.startswith("#"):
                continue
            if entry and entry[2] == "=":
                metadata[entry[1]] = readable(re.sub(r"\\([n\\])", lambda mark: mark[1].replace("n", "\n"), entry[3]))
            elif entry and _FIELD.fullmatch(name := entry[1].lower().replace(" ", "")):
                fields[name] = entry[3].strip()
                if name == "datafile" and _LIST.match(fields[name]):
                    fields[name] = "\n".join(["LIST", *lines])
            else:
                raise ValueError(f"its header has the line {line[:40]!a}")
        return fields, metadata, file.tell()


def _voxel_files(fields: Fields, path: Path) -> list[Path]:
    if (written := fields.get("datafile")) is None:
        return [path]
    if _LIST.match(written):
        names = list(filter(None, map(str.strip, written.split("\n")[1:])))
    elif series := re.fullmatch(r"(\S*%\S+)\s+(-?\d+)\s+(-?\d+)\s+(-?\d+)(\s+\d+)?", written):
        names = numbered_files(series[1], int(series[2]), int(series[3]), int(series[4]))
    else:
        names = [written]
    return [path.parent / name for name in names]


def _per_axis(fields: Fields, name: str, default: str, count: int) -> list[str]:
    values = fields[name].lower().split() if name in fields else [default] * count
    if len(values) != count:
        raise ValueError(f"its {name} are not one for each axis")
    return values


def _vector(text: str) -> np.ndarray:
    return np.array([] if text.lower() == "none" else [float(number) for number in text.strip("()").split(",")])


def _units(fields: Fields, name: str, axes: list[int]) -> list[float]:
    """The millimetres in each axis's unit. Time, which may follow, is not looked at."""
    units = re.findall(r'"([^"]*)"', fields.get(name, "")) or fields.get(name, "").split()
    return [millimetres(units[axis]) if units else 1.0 for axis in axes]


def _by_directions(
    fields: Fields, sizes: tuple[int, ...], kinds: list[str]
) -> tuple[list[int], Placement, list[float]]:
    """The axes that lie in space, their placement in the file's units, and the millimetres in those."""
    vectors = [_vector(one) for one in re.findall(r"none|\([^)]*\)", fields["spacedirections"], re.IGNORECASE)]
    if len(vectors) != len(sizes):
        raise ValueError("its space directions are not one for each axis")
    spatial = [axis for axis, one in enumerate(vectors) if np.nan_to_num(one[:3]).any() and kinds[axis] != "time"][:3]
    axes = np.column_stack([vectors[axis][:3] for axis in spatial])
    if axes.shape == (3, 2):  # A single slice, placed in 3D.
        normal = np.cross(*axes.T)
        axes = np.column_stack([axes, normal / (np.linalg.norm(normal) or 1)])
    space = len(axes)
    origin = np.nan_to_num(_vector(fields.get("spaceorigin", "none")), nan=0)[:space]
    name = fields.get("space", "lps").lower()
    words = re.split(r"[-_ ]", name)
    signs = np.array(_TO_LPS[("".join(word[0] for word in words if word != "time") if words[1:] else name)[:3]][:space])
    spacing = np.sqrt((axes * axes).sum(axis=0))
    origin = origin * signs if len(origin) else np.zeros(space)
    return (
        spatial,
        placement(spacing, origin, axes * (1 / spacing) * signs[:, None]),
        _units(fields, "spaceunits", [*range(space)]),
    )


def _by_spacings(fields: Fields, sizes: tuple[int, ...], kinds: list[str]) -> tuple[list[int], Placement, list[float]]:
    """The same for a file without space directions, which gives each axis its spacing or its two ends."""
    spacings, lows, highs = (
        np.array(_per_axis(fields, name, "nan", len(sizes)), float) for name in ("spacings", "axismins", "axismaxs")
    )
    centres = _per_axis(fields, "centers" if "centers" in fields else "centerings", "cell", len(sizes))
    is_cell = np.array(centres) != "node"
    spacings = np.where(np.isnan(spacings), (highs - lows) / np.maximum(np.array(sizes) - ~is_cell, 1), spacings)
    spatial = [axis for axis, kind in enumerate(kinds) if kind in _SPACE_KINDS]
    if len(spatial) > 3 and np.isfinite(spacings[spatial]).sum() >= 3:
        spatial = [axis for axis in spatial if np.isfinite(spacings[axis])]
    spatial = spatial[:3]
    spacings = np.nan_to_num(spacings, nan=1)
    origin = np.nan_to_num(lows + is_cell * spacings / 2, nan=0)
    return (
        spatial,
        placement(spacings[spatial], origin[spatial], np.eye(len(spatial))),
        _units(fields, "units", spatial),
    )
