"""How a feature table was made, from the files that its command left beside it."""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.io.files import reading
from robustrad.io.parameters import read_stored_extraction
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction
from robustrad.settings.sources import TableSource
from robustrad.tables.fingerprint import fingerprint, fits
from robustrad.tables.record import FOLDER_RECORD, record_of

HARMONIZED = "harmonized"
"""The column that marks a table from ``harmonize``."""
LEARNT_HABITATS = "learnt_habitats"
"""The entry of a table's settings that holds the habitats behind its rows."""
_SETTINGS, _DICTIONARY, _FINGERPRINT = "robustrad.settings", "robustrad.dictionary", "robustrad.fingerprint"
_DICTIONARY_FILE = "dictionary.npz"
# These choose the region or name the columns, and change no column's values. 'suv' changes only PET: see pet_units.
_HARMLESS = ("suv", "label", "label_channel", "sigma", "level", "additionalInfo")


@dataclass(frozen=True)
class Origin:
    """The settings that a table was made with, by section of the study file, and its patch dictionary."""

    settings: dict[str, Any] = field(default_factory=dict)
    dictionary: bytes | None = None
    doubts: tuple[str, ...] = ()
    """Which files beside the table belong to other values, and were passed over."""
    release: str = ""
    """The version that wrote the record, where that is also the one that extracted the table."""

    @property
    def extraction(self) -> Extraction | None:
        written = self.settings.get("extraction")
        return None if written is None else read_stored_extraction(written)

    def difference(self, other: Extraction, sequences: Sequence[str] = ()) -> str | None:
        """The start of a sentence, if the other settings would give other values in the named or any sequence."""
        if (extraction := self.extraction) is None:
            return None
        sequences = sequences or [*extraction.sequences, *other.sequences] or [""]
        ours, theirs = _deciding(extraction, sequences), _deciding(other, sequences)
        for place in sorted(ours.keys() & theirs.keys()):
            for name in sorted(ours[place].keys() | theirs[place].keys()):
                first, second = (side[place].get(name, "the default") for side in (ours, theirs))
                if first != second:
                    return f"The table was extracted with {name} = {first}, but it is {second}"
        for sequence in sequences:
            rings = {ring.name: ring for ring in other.rings.rings_of(sequence)}
            if any(rings.get(ring.name, ring) != ring for ring in extraction.rings.rings_of(sequence)):
                first, second = (_ring_limits(side) for side in (extraction, other))
                return f"The table's rings are limited by {first}, but by {second}"
        return None


def origin_of(source: TableSource, table: pd.DataFrame) -> Origin:
    """What the files beside a table say of it, as far as they belong to its values."""
    if isinstance(source, pd.DataFrame):
        return _stamped(source)
    record, doubts = record_of(path := Path(source), table)
    settings, dictionary = record.content["settings"] if record else {}, path.with_name(_DICTIONARY_FILE)
    if HARMONIZED in table:
        return Origin({"features": settings.get("features", [])})
    release = record.content["versions"].get("robustrad", "") if record and "model" not in settings else ""
    if doubts or not (any(str(name).startswith(PATCH_COLUMNS) for name in table) and dictionary.is_file()):
        return Origin(settings, doubts=tuple(doubts), release=release)
    with reading(dictionary):
        content = dictionary.read_bytes()
    if record and record.digests.get(dictionary.name) not in (None, sha256(content).hexdigest()):
        return Origin(settings, doubts=(f"{dictionary.name} is not the one that made the table, so it is not used.",))
    return Origin(settings, content, release=release)


def files_describing(table: Path) -> list[Path]:
    """The files that ``origin_of`` may read beside a table."""
    return [*sorted(table.parent.glob(f"*{FOLDER_RECORD}")), table.parent / _DICTIONARY_FILE]


def stamp(frame: pd.DataFrame, origin: Origin, features: Sequence[str]) -> pd.DataFrame:
    """Make a table carry its record. It is text, which pandas copies at no cost and can save in Parquet."""
    settings = {} if HARMONIZED in frame else origin.settings
    frame.attrs = {_SETTINGS: json.dumps(settings | {"features": list(features)})}
    if settings.get("extraction") and features:
        frame.attrs[_FINGERPRINT] = json.dumps(fingerprint(frame, features))
    if origin.dictionary and settings is origin.settings:
        frame.attrs[_DICTIONARY] = b64encode(origin.dictionary).decode()
    return frame


def recorded_features(frame: pd.DataFrame) -> list[str]:
    return json.loads(frame.attrs.get(_SETTINGS, "{}")).get("features", [])


def _stamped(frame: pd.DataFrame) -> Origin:
    """Pandas keeps ``attrs`` through arithmetic, so the record counts only for the values that it was made for."""
    if _FINGERPRINT in frame.attrs and not fits(json.loads(frame.attrs[_FINGERPRINT]), frame):
        doubt = "The DataFrame's feature values were changed after extraction, so its record is not used."
        return Origin({"features": recorded_features(frame)}, doubts=(doubt,))
    return Origin(json.loads(frame.attrs.get(_SETTINGS, "{}")), b64decode(frame.attrs.get(_DICTIONARY, "")) or None)


def _ring_limits(extraction: Extraction) -> str:
    limits = [f"{key} = {value}" for key, value in extraction.rings.ring_mapping().items() if key != "rings"]
    return " and ".join(limits) or "nothing"


def _deciding(extraction: Extraction, sequences: Sequence[str]) -> dict[tuple[str, str], dict[str, Any]]:
    """The settings in force for each sequence and image type."""
    deciding = {}
    for sequence in sequences:
        written = extraction.of(sequence).as_mapping()
        for image, changes in written["imageType"].items():
            deciding[sequence, image] = {
                name: value for name, value in (written["setting"] | changes).items() if name not in _HARMLESS
            }
    return deciding
