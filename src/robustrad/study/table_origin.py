"""How a feature table was made, from the files that its command left beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.features.patches import dictionary as dictionaries
from robustrad.io.files import read_mapping, reading
from robustrad.io.parameters import read_extraction
from robustrad.model.file import Model
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction
from robustrad.settings.sources import TableSource
from robustrad.study.merging import separate_copies
from robustrad.study.output import record_beside

HARMONIZED = "harmonized"
"""The column that marks a table from ``harmonize``."""
# These choose the region or name the columns, and change no column's values.
_HARMLESS = ("label", "label_channel", "sigma", "level", "additionalInfo")


@dataclass(frozen=True)
class Origin:
    settings: dict[str, Any] = field(default_factory=dict)
    dictionary: bytes | None = None

    def difference(self, other: Extraction, sequences: Sequence[str] = ()) -> str | None:
        """The start of a sentence, if the other settings would give other values in the named or any sequence."""
        if "extraction" not in self.settings:
            return None
        own = read_extraction(self.settings["extraction"])
        sequences = sequences or [*own.sequences, *other.sequences] or [""]
        ours, theirs = _deciding(own, sequences), _deciding(other, sequences)
        for place in sorted(ours.keys() & theirs.keys()):
            for name in sorted(ours[place].keys() | theirs[place].keys()):
                first, second = (side[place].get(name, "the default") for side in (ours, theirs))
                if first != second:
                    return f"The table was extracted with {name} = {first}, but it is {second}"
        return None


def origin_of(source: TableSource, table: pd.DataFrame) -> Origin:
    if isinstance(source, pd.DataFrame) or HARMONIZED in table:
        return Origin()
    path = Path(source)
    shared = [path.with_name("settings.json")] if path.name.endswith("features.csv") else []
    records = [read_mapping(place) for place in (record_beside(path), *shared) if place.is_file()]
    settings: dict[str, Any] = next(
        (found["settings"] for found in records if {"versions", "settings"} <= set(found)), {}
    )
    dictionary = path.with_name("dictionary.npz")
    if not (any(str(name).startswith(PATCH_COLUMNS) for name in table) and dictionary.is_file()):
        return Origin(settings)
    with reading(dictionary):
        return Origin(settings, dictionary.read_bytes())


def require_same_origin(model: Model, source: TableSource, table: pd.DataFrame) -> None:
    """Columns of the same name can hold quite other numbers, and a model would take them without complaint."""
    harmonized = model.description.get("table_was_harmonized", False)
    if (HARMONIZED in table) != harmonized:
        wanted = "a table harmonised by the same ComBat fit" if harmonized else "the raw table"
        raise InputError(f"Of this table and the model's training table, only one was harmonised. Give {wanted}.")
    require_same_resampling(model.from_rotation, table)
    origin = origin_of(source, table)
    sequences = [part.get("sequence", "") for part in model.layout.parts.values()]
    if model.extraction and (difference := origin.difference(read_extraction(model.extraction), sequences)):
        raise InputError(f"{difference} in the model. Give the scans themselves, or extract them alike.")
    uses_patches = any(start in name for name in model.pipeline.needed.tolist() for start in PATCH_COLUMNS)
    if (
        uses_patches
        and model.dictionary
        and origin.dictionary
        and _plain(model.dictionary) != _plain(origin.dictionary)
    ):
        raise InputError(
            "The table's patch features come from another dictionary than the model's. Give the scans themselves."
        )


def require_same_resampling(from_rotation: bool, table: pd.DataFrame) -> None:
    """A rotation study resamples even its unrotated reference, whose values thus differ from a plain extraction's."""
    _, _, rotated = separate_copies(table)
    if (rotated is not None) != from_rotation:
        raise InputError(
            "Of this table and the model's training table, only one is from a rotation study, which resamples every "
            f"scan. Give the scans themselves, or a table from 'robustrad {'rotate' if from_rotation else 'extract'}'."
        )


def _plain(dictionary: bytes) -> bytes:
    """Written anew, since archives from two systems differ in their headers."""
    return dictionaries.to_bytes(dictionaries.from_bytes(dictionary))


def _deciding(extraction: Extraction, sequences: Sequence[str]) -> dict[tuple[str, str], dict[str, Any]]:
    """The settings in force for each sequence and image type."""
    deciding = {}
    for sequence in sequences:
        written = extraction.of(sequence).as_mapping()
        for image, own in written["imageType"].items():
            deciding[sequence, image] = {
                name: value for name, value in (written["setting"] | own).items() if name not in _HARMLESS
            }
    return deciding
