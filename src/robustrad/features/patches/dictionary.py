"""The patterns that patches are matched to, with the settings they hold for, and their file."""

import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from io import BytesIO
from statistics import geometric_mean, median
from typing import Any, TypeVar
from zipfile import BadZipFile

import numpy as np

from robustrad.archives import unpack
from robustrad.errors import InputError
from robustrad.settings.catalogue import PATCH, QUANTIZED
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings

# What a parameter file may do to the scan and mask first. Resampling and normalising are the method's own.
CORRECTIONS = ("suv", "minimumIslandSize", "denoiseSigma", "biasCorrection")

T = TypeVar("T")

_VERSION = 1
_MOST_BYTES = 2**30
_MOST_SEQUENCES = 200
_ROUND_SIZES = np.outer(10.0 ** np.arange(-3, 2), [1, 1.5, 2, 3, 4, 5, 7]).ravel().round(4)


@dataclass(frozen=True)
class Dictionary:
    """One sequence's patterns for each image name, darkest first. A size at which no lesion was left has none."""

    settings: PatchSettings
    corrections: dict[str, Any]
    fine: float  # What the voxel size of that name is, in mm.
    patterns: dict[str, np.ndarray] = field(default_factory=dict)


def patch_name(ratio: float, voxel_size: str, patch_size: int, patterns: int) -> str:
    return f"{PATCH}R{ratio:g}-S{voxel_size}-P{patch_size}-K{patterns}"


def quantized_name(ratio: float, voxel_size: str, quantizer: str, levels: int) -> str:
    return f"{QUANTIZED}R{ratio:g}-S{voxel_size}-{quantizer}-Ng{levels}"


def fine_size(spacings: Iterable[Iterable[float]]) -> float:
    """The round size of a cube with about the volume of the typical voxel."""
    typical = median(map(geometric_mean, spacings))
    return float(min(_ROUND_SIZES, key=lambda size: abs(math.log(size / typical))))


def of_sequence(dictionaries: Mapping[str, T], sequence: str | None) -> T:
    """The sequence's entry; or the only entry, if either the cohort or the dictionary names no sequence."""
    name = (sequence or "").casefold()
    if name in dictionaries:
        return dictionaries[name]
    if len(dictionaries) == 1 and (not name or "" in dictionaries):
        return next(iter(dictionaries.values()))
    raise InputError(
        f"There is no patch dictionary for the sequence '{sequence or ''}'. "
        f"Give a 'sequence' column with one of: {', '.join(dictionaries)}."
    )


def suv_by_sequence(dictionaries: Mapping[str, Dictionary]) -> dict[str, Any]:
    """The PET units that each dictionary was learnt in. A lone dictionary also serves rows without a sequence."""
    found = {name: dictionary.corrections["suv"] for name, dictionary in dictionaries.items()}
    return {"": next(iter(found.values()))} if len(found) == 1 else found


def to_bytes(dictionaries: Mapping[str, Dictionary]) -> bytes:
    """Writes a NumPy .npz archive: ``about`` is JSON, and ``0/patch-...`` are the patterns of its first sequence."""
    settings = asdict(next(iter(dictionaries.values())).settings)
    if not settings["conventional_voxel_sizes"]:  # Stored tables know their dictionary by these bytes.
        del settings["conventional_voxel_sizes"]
    about = {
        "version": _VERSION,
        "settings": settings,
        "sequences": [
            {"name": name, "corrections": each.corrections, "fine": each.fine} for name, each in dictionaries.items()
        ],
    }
    arrays: dict[str, Any] = {
        f"{number}/{name}": patterns
        for number, dictionary in enumerate(dictionaries.values())
        for name, patterns in dictionary.patterns.items()
    }
    file = BytesIO()
    np.savez(file, about=json.dumps(about), **arrays)
    return file.getvalue()


def from_bytes(content: bytes) -> dict[str, Dictionary]:
    """Reads the dictionaries, by their sequence's name in lower case, which is empty if the cohort named none."""
    try:
        members = unpack(content, _MOST_BYTES, "about.npy").items()
        arrays = {name.removesuffix(".npy"): np.load(BytesIO(member), allow_pickle=False) for name, member in members}
        about = json.loads(arrays.pop("about").item())
        if about["version"] > _VERSION:
            raise InputError("This patch dictionary was saved by a later release. Update RobustRadiomics to use it.")
        if len(about["sequences"]) > _MOST_SEQUENCES:
            raise ValueError(f"it has over {_MOST_SEQUENCES} sequences")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some patterns are not numbers")
        settings, dictionaries = parse(PatchSettings, about["settings"]).filled(), {}
        for number, saved in enumerate(about["sequences"]):
            corrections = {"suv": "none"} | saved["corrections"]  # The first release did not convert PET.
            parse(ImageSettings, corrections)
            patterns = {
                name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{number}/")
            }
            dictionaries[saved["name"]] = Dictionary(settings, corrections, float(saved["fine"]), patterns)
        return dictionaries
    except InputError:
        raise
    except (BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, TypeError, ValueError, MemoryError) as error:
        raise InputError(
            f"That is not a whole patch dictionary ({error}). Give the dictionary.npz that 'patches' wrote."
        ) from None
