"""What a header says of an image: its axes, its place in patient space, and where its voxels are stored."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.volume import Volume

MAX_VOXELS = 2**30
MAX_BYTES = 2**32
MAX_HEADER_BYTES = 2**24
NO_VOXEL_SIZE = "The file states no voxel size; 1 mm was assumed."

_MILLIMETRES = {"": 1.0, "?": 1.0, "???": 1.0, "pixel": 1.0, "voxel": 1.0, "inch": 25.4, "micron": 1e-3} | {
    prefix + metre: size
    for prefixes, size in [("", 1e3), ("c centi", 10.0), ("m milli", 1.0), ("u μ micro", 1e-3), ("n nano", 1e-6)]
    for prefix in prefixes.split(" ")
    for metre in ("m", "meter", "metre")
}

Axis = Literal["space", "frame", "channel"]
Encoding = Literal["raw", "deflate", "bzip2", "text", "hex"]


class Placement(NamedTuple):
    """A grid's place in patient space, as in ``Volume``."""

    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]

    def scaled(self, factors: Sequence[float]) -> "Placement":
        """The placement after each axis of patient space is multiplied by its factor."""
        axes = np.reshape(self.direction, (len(self.spacing), -1)) * np.reshape(factors, (-1, 1))
        lengths = np.linalg.norm(axes, axis=0) if np.ptp(factors) else factors[0]
        return placement(np.multiply(self.spacing, lengths), np.multiply(self.origin, factors), axes / lengths)


@dataclass(frozen=True)
class Storage:
    """The files among which the voxels are divided equally.

    In each, ``offset`` bytes and then ``lines`` lines are passed over. After unpacking, so are ``skip`` bytes; a
    ``skip`` of -1 means that the voxels end the file.
    """

    files: list[Path]
    encoding: Encoding
    offset: int = 0
    lines: int = 0
    skip: int = 0


@dataclass(frozen=True)
class Header:
    """A NIfTI, NRRD or MetaImage header. ``sizes`` and ``axes`` start with the axis that runs fastest.

    ``placements`` starts with the true one. Any others are those that another program may have taken from the file.
    """

    sizes: tuple[int, ...]
    axes: tuple[Axis, ...]
    dtype: np.dtype
    storage: Storage
    placements: tuple[Placement, ...]
    slope: float = 1.0
    intercept: float = 0.0
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_colour: bool = False


@dataclass(frozen=True, eq=False)
class Layers:
    """The 2D or 3D volumes in an image: each time frame in turn, and within it each of its ``channels``.

    ``step`` is the distance between the values that the file can store, if it scales whole numbers.
    """

    volumes: list[Volume]
    channels: int = 1
    other_placements: tuple[Placement, ...] = ()
    step: float = 0.0
    metadata: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_colour: bool = False


def placement(
    spacing: Sequence[float] | np.ndarray, origin: Sequence[float] | np.ndarray, axes: np.ndarray
) -> Placement:
    """Checks a grid whose directions are the columns of ``axes``. A negative spacing reverses its axis."""
    direction = axes * np.sign(spacing) + 0.0
    found = Placement(
        tuple(abs(float(one)) for one in spacing), tuple(map(float, origin)), tuple(direction.ravel().tolist())
    )
    if not all(1e-9 < size < 1e9 for size in found.spacing):
        raise ValueError(f"its voxels measure {sizes_text(found.spacing)}")
    if not all(abs(one) < 1e12 for one in found.origin + found.direction) or abs(np.linalg.det(direction)) < 1e-3:
        raise ValueError("its origin and axes give no place in space")
    return found


def millimetres(unit: str) -> float:
    """How many millimetres a unit of length has. Without a unit, lengths are in millimetres."""
    name = unit.strip().casefold().removesuffix("s")
    if name not in _MILLIMETRES:
        raise ValueError(f"'{unit}' is no known unit of length")
    return _MILLIMETRES[name]


def sizes_text(sizes: Sequence[float] | np.ndarray) -> str:
    return " x ".join(f"{size:.5g}" for size in sizes)


def check_size(size: tuple[int, ...], source: object, voxel_bytes: int = 1) -> None:
    """Refuses an image past the limits, before memory is taken for it."""
    if math.prod(size) > (most := min(MAX_VOXELS, MAX_BYTES // voxel_bytes)):
        raise InputError(
            f"{source} claims {' x '.join(map(str, size))} voxels; the limit is {most:,}. "
            "If the header is right, crop the image around the region."
        )


def header_lines(file: BinaryIO) -> Iterator[str]:
    """The lines of a text header, read one by one so that the file stays just after the last one taken."""
    while line := file.readline(MAX_HEADER_BYTES):
        if file.tell() > MAX_HEADER_BYTES:
            raise ValueError("its header does not end")
        yield line.decode(errors="surrogateescape").rstrip("\r\n")


def numbered_files(pattern: str, first: int, last: int, step: int) -> list[str]:
    """The names that a pattern such as 'slice%03d.raw' stands for."""
    numbers = range(first, last + (1 if step > 0 else -1), step)
    if len(numbers) > 100_000 or not re.fullmatch(r"[^%]*%0?\d{0,2}(\.\d)?[diu][^%]*", pattern.replace("%%", "")):
        raise ValueError(f"'{pattern}' does not name a series of files")
    return [pattern % number for number in numbers]
