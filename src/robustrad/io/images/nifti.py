"""Reads the header of a NIfTI-1, NIfTI-2 or Analyze file.

ITK reads neither NIfTI-2 nor a sheared sform, and importing nibabel takes as long as reading 200 small scans.
"""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.layout import Axis, Encoding, Header, Placement, Storage, millimetres, placement, sizes_text
from robustrad.io.images.voxels import GZIP_MAGIC, inflated

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz")

# For each length of header, each field's offset and type.
_FIELDS = {
    348: {
        "dim": (40, "8h"),
        "analyze_unit": (56, "4s"),
        "datatype": (70, "h"),
        "pixdim": (76, "8f"),
        "vox_offset": (108, "f"),
        "scale": (112, "2f"),
        "units": (123, "B"),
        "codes": (252, "2h"),
        "quaternion": (256, "6f"),
        "sform": (280, "12f"),
        "magic": (344, "4s"),
    },
    540: {
        "magic": (4, "4s"),
        "datatype": (12, "h"),
        "dim": (16, "8q"),
        "pixdim": (104, "8d"),
        "vox_offset": (168, "q"),
        "scale": (176, "2d"),
        "codes": (344, "2i"),
        "quaternion": (352, "6d"),
        "sform": (400, "12d"),
        "units": (500, "i"),
    },
}
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_COLOUR_TYPES = {128: 3, 2304: 4}
_MAGIC = (b"n+1\0", b"ni1\0", b"n+2\0", b"ni2\0")
_MILLIMETRES = {1: 1e3, 3: 1e-3}
_RAS_TO_LPS = np.array([[-1.0], [-1.0], [1.0]])


def files_of(path: Path) -> list[Path]:
    """The file itself, or the header and the voxel file of a pair, in any letter case and gzipped or not."""
    name = path.name.lower()
    if not (suffix := next((one for one in SUFFIXES[2:] if name.endswith(one)), None)):
        return [path]
    other, packed = ".img" if suffix.startswith(".hdr") else ".hdr", suffix.endswith(".gz")
    ends = (
        kind + gz for gz in sorted(("", ".gz", ".GZ"), reverse=packed) for kind in (other, other.upper(), other.title())
    )
    partner = next((one for end in ends if (one := path.with_name(path.name[: -len(suffix)] + end)).is_file()), None)
    return [path] if partner is None else [path, partner] if other == ".img" else [partner, path]


def read_header(path: Path) -> Header:
    files = files_of(path)
    is_pair = not path.name.lower().endswith(SUFFIXES[:2])
    if is_pair and len(files) == 1:
        raise InputError(f"Cannot read {path}: it needs both a .hdr and an .img file. Copy the two together.")
    start, encoding = _start_of(files[0])
    order = "<" if int.from_bytes(start[:4], "little") in _FIELDS else ">"
    (length,) = struct.unpack_from(f"{order}i", start)
    if length not in _FIELDS:
        raise ValueError("it has no NIfTI or Analyze header")
    fields = {name: struct.unpack_from(order + kind, start, at) for name, (at, kind) in _FIELDS[length].items()}

    rank, (code,), offset = fields["dim"][0], fields["datatype"], int(fields["vox_offset"][0])
    if code not in _TYPES and code not in _COLOUR_TYPES:
        raise InputError(f"{path} does not hold real numbers. Export it as a grey-level image.")
    if not 2 <= rank <= 7:
        raise ValueError(f"it has {rank} dimensions")
    # Some writers leave an unused size at 0.
    sizes = tuple(size or int(axis > 1) for axis, size in enumerate(fields["dim"][1 : rank + 1]))
    axes: tuple[Axis, ...] = ("space", "space", "space", "frame", "channel", "frame", "frame")
    axes = axes[:rank]
    if rank == 5 and sizes[2:4] == (1, 1) and sizes[4] > 1:  # A 2D image with channels.
        sizes, axes = (*sizes[:2], sizes[4]), ("space", "space", "channel")
    placements = _placements(fields, sizes[: axes.count("space")], path)
    slope, intercept = fields["scale"]
    if not math.isfinite(slope) or slope == 0 or code in _COLOUR_TYPES:
        slope, intercept = 1, 0
    if code in _COLOUR_TYPES:
        sizes, axes = (_COLOUR_TYPES[code], *sizes), ("channel", *axes)
    if is_pair:
        storage = Storage(files[1:], "deflate" if _is_gzip(files[1]) else "raw", skip=offset)
    else:
        storage = Storage(files, encoding, skip=offset if offset >= length else length + 4)
    dtype = np.dtype(order + _TYPES.get(code, "u1"))
    intercept = intercept if math.isfinite(intercept) else 0
    return Header(sizes, axes, dtype, storage, placements, slope, intercept, is_colour=code in _COLOUR_TYPES)


def _start_of(path: Path) -> tuple[bytes, Encoding]:
    """The header's bytes. The content says whether they are gzipped: a browser may unpack a file and keep its name."""
    with path.open("rb") as file:
        start = file.read(540)
        if not start.startswith(GZIP_MAGIC):
            return start, "raw"
        file.seek(0)
        start = b""
        for piece in inflated(file, 1024):
            if len(start := start + piece) >= 540:
                break
    return start, "deflate"


def _is_gzip(path: Path) -> bool:
    """Bare voxels may start with gzip's two bytes by chance, so the method and the flags are checked too."""
    with path.open("rb") as file:
        start = file.read(4)
    return start[:3] == GZIP_MAGIC + b"\x08" and start[3:] < b"\x20"


def _placements(fields: dict[str, Any], sizes: tuple[int, ...], path: Path) -> tuple[Placement, ...]:
    """The grid in LPS and millimetres: by the sform, else the qform, else pixdim. Then the forms that differ."""
    is_nifti, space = fields["magic"][0] in _MAGIC, len(sizes)
    has_qform, has_sform = (is_nifti and code > 0 for code in fields["codes"])
    pixdim = np.abs(fields["pixdim"][1:4]) * (1, 1, space == 3)
    # An axis with one voxel, or none, often has no size.
    is_flat = np.array([*(size == 1 for size in sizes), True][:3])
    is_stated = (pixdim > 0) & np.isfinite(pixdim)
    qform = _qform(fields, np.where(is_stated, pixdim, 1)) if has_qform else np.eye(3, 4)
    forms = [(np.where(is_flat & ~is_stated, 1, pixdim), qform)]
    if has_sform:
        sform = np.reshape(fields["sform"], (3, 4)) * _RAS_TO_LPS
        for axis in np.flatnonzero(is_flat & ~sform[:, :3].any(axis=0)):
            normal = np.cross(sform[:, (axis + 1) % 3], sform[:, (axis + 2) % 3])
            sform[:, axis] = normal / (np.linalg.norm(normal) or 1) * forms[0][0][axis]
        if has_sform := np.isfinite(sform).all() and np.linalg.det(sform[:, :3]):
            forms = _with_sform(sform, pixdim, is_flat, qform if has_qform else None, fields["codes"][1], path)
    # A negative pixdim is not in the standard. ITK takes it to reverse the axis, and other programs ignore the sign.
    if min(written := fields["pixdim"][1:4]) < 0:
        reversed_forms = [(spacing, form * (*np.copysign(1, written), 1)) for spacing, form in forms]
        forms = forms + reversed_forms if has_sform else reversed_forms + forms

    if is_nifti:
        unit = _MILLIMETRES.get(fields["units"][0] & 7, 1.0)
    else:
        name = fields.get("analyze_unit", [b""])[0].strip(b"\0. ")
        unit = millimetres(name.decode()) if name in (b"um", b"cm") else 1.0
    found = [_placement(spacing * unit, form * unit, space) for spacing, form in forms]
    return found[0], *(one for one in found[1:] if not np.allclose(np.hstack(one), np.hstack(found[0]), atol=1e-3))


def _qform(fields: dict[str, Any], pixdim: np.ndarray) -> np.ndarray:
    """The 3 x 4 matrix of the quaternion, rounded to single precision as the reference library rounds it."""
    b, c, d, x, y, z = fields["quaternion"]
    a, length = 1 - (b * b + c * c + d * d), math.sqrt(b * b + c * c + d * d)
    a, b, c, d = (0, b / length, c / length, d / length) if a < 1e-7 else (math.sqrt(a), b, c, d)
    form = np.array(
        [
            [a * a + b * b - c * c - d * d, 2 * (b * c - a * d), 2 * (b * d + a * c), x],
            [2 * (b * c + a * d), a * a + c * c - b * b - d * d, 2 * (c * d - a * b), y],
            [2 * (b * d - a * c), 2 * (c * d + a * b), a * a + d * d - c * c - b * b, z],
        ]
    )
    form *= (*pixdim[:2], -pixdim[2] if fields["pixdim"][0] < 0 else pixdim[2], 1)
    return form.astype(np.float32) * _RAS_TO_LPS


def _with_sform(
    sform: np.ndarray, pixdim: np.ndarray, is_flat: np.ndarray, qform: np.ndarray | None, code: int, path: Path
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The spacing and matrix to go by, and then those that another program may have gone by."""
    lengths = np.linalg.norm(sform[:, :3], axis=0)
    is_stated = (pixdim > 0) & np.isfinite(pixdim)
    pixdim = np.where(is_stated, pixdim, lengths)
    by_pixdim = (pixdim, sform if qform is None else qform)
    if np.allclose(pixdim, lengths, rtol=1e-3, atol=0):
        return [(pixdim, sform), by_pixdim]
    # With a tilt, pixdim may be the distance between the slices, and not that between their centres.
    distances = 1 / np.linalg.norm(np.linalg.inv(sform[:, :3]), axis=1)
    agrees = np.isclose(pixdim, [lengths, distances], rtol=1e-3, atol=0).any(axis=0)
    if (agrees | (is_flat & (pixdim == 1))).all() or (pixdim[is_stated] == 1).all():
        return [(lengths, sform), by_pixdim]
    if (agrees | (is_flat & (lengths == 1))).all() or np.allclose(lengths, 1, rtol=0, atol=1e-6):
        return [(pixdim, sform) if code == 1 else by_pixdim, (pixdim, sform), (lengths, sform)]
    raise InputError(
        f"{path} gives two voxel sizes: {sizes_text(lengths)} in its sform, and {sizes_text(pixdim)} in pixdim. "
        "Convert the scan again, or save it with the right size in both."
    )


def _placement(spacing: np.ndarray, form: np.ndarray, space: int) -> Placement:
    axes = form[:space, :space]
    if space == 2 and abs(np.linalg.det(axes)) < 1e-3 * spacing[:2].prod():  # An upright slice has no place in 2D.
        axes = np.eye(2)
    return placement(spacing[:space], form[:space, 3], axes / np.linalg.norm(axes, axis=0))
