"""The settings file beside results: how they were made, which files they are, and which values it belongs to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from robustrad.io.files import read_mapping
from robustrad.settings.sources import Document
from robustrad.tables.fingerprint import fits
from robustrad.wording import Remark

FOLDER_RECORD = "settings.json"
_FORMATS = (".csv", ".tsv", ".xlsx", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True)
class Record:
    path: Path
    content: Document

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """None if there is no such file, or if another program wrote it."""
        content = read_mapping(path) if path.is_file() else {}
        return cls(path, content) if "versions" in content and isinstance(content.get("settings"), dict) else None

    @property
    def is_tied(self) -> bool:
        """False for a record of release 0.1, which has neither digests nor fingerprints."""
        return "digests" in self.content

    @property
    def files(self) -> list[str]:
        """The names of the results that these settings made."""
        return [str(name) for name in self.content.get("files") or ()]

    @property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of those files, and of the ones that earlier runs left in the folder."""
        return self.content.get("digests") or {}

    @property
    def fingerprints(self) -> dict[str, dict[str, str]]:
        return self.content.get("fingerprints") or {}


def record_beside(table: Path) -> Path:
    """Where a table's own settings are kept: t.settings.json for t.csv, and t.xlsx.settings.json for t.xlsx."""
    name = table.stem if table.suffix == ".csv" else table.name if table.suffix else f"{table.name}.table"
    return table.with_name(f"{name}.{FOLDER_RECORD}")


def record_of_stem(table: Path) -> Path:
    """The record of the CSV file with the table's stem. Release 0.1 used it for every format."""
    return table.with_name(table.name.removesuffix(".gz")).with_suffix(f".{FOLDER_RECORD}")


def other_formats(table: Path) -> list[Path]:
    """The names that the same table would have in the other formats that are written."""
    stem = record_of_stem(table).name.removesuffix(f".{FOLDER_RECORD}")
    return [other for suffix in _FORMATS if (other := table.with_name(stem + suffix)) != table]


def record_of(path: Path, table: pd.DataFrame) -> tuple[Record | None, list[str]]:
    """The record that belongs to the table's values; or none, with a note if the one beside it belongs to others."""
    places = [record_beside(path), record_of_stem(path)]
    if record_of_stem(path).name.endswith(f"features.{FOLDER_RECORD}"):
        # Once a later command has used the folder, the record of its feature table stands beside that table.
        places += [path.with_name(FOLDER_RECORD), record_beside(path.with_name("features.csv"))]
    saved_from = map(record_beside, other_formats(path))
    records = list(filter(None, map(Record.at, dict.fromkeys([*places, *saved_from]))))
    for record in records:
        if any(fits(stored, table) for stored in record.fingerprints.values()):
            return record, []
    for record in (record for record in records if record.path in places):
        if record.fingerprints:
            doubt = f"{record.path.name} was written for other feature values than those in {path.name}"
            shared = "The settings file beside the table was written for other feature values"
            ending = "so it is not used, and how the table was extracted is unknown."
            return None, [Remark(f"{doubt}, {ending}", "caution", shared=f"{shared}, {ending}")]
        if not record.is_tied and (record.path.name != FOLDER_RECORD or path.suffix == ".csv"):
            return record, []
    return None, []
