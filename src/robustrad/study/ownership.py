"""Which existing files an output may replace: only those that robustrad wrote."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import file_digest
from itertools import count
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.tables.columns import has_our_status
from robustrad.io.tables.files import read_table
from robustrad.tables.record import FOLDER_RECORD, Record, other_formats, record_beside, record_of_stem

REPORT, REPORT_DATA = "report.html", "report.json"
_TABLES = (".csv", ".tsv", ".gz", ".xlsx")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def our_record(path: Path) -> Record | None:
    with suppress(InputError):  # What is not even JSON is not ours.
        return Record.at(path)
    return None


def is_our_table(path: Path) -> bool:
    """Whether the file is a table with the column 'status' that extraction and prediction add."""
    with suppress(InputError):
        return path.suffix.lower() in _TABLES and has_our_status(read_table(path))
    return False


def not_ours(path: Path) -> InputError:
    return InputError(
        f"'{path}' was not written by robustrad, or was changed since, and would be replaced. "
        "Choose another output, or move that file away."
    )


def edited_tables(folder: Path, names: Sequence[str]) -> dict[Path, Record]:
    """Refuse the files that are not ours. Of our tables, return those that the user has edited, with their records."""
    edited, shared = {}, our_record(folder / FOLDER_RECORD)
    # A table's own record also knows the files beside it, such as its dictionary.
    replaced = filter(None, (our_record(record_beside(folder / name)) for name in names))
    written = {name: digest for record in replaced for name, digest in record.digests.items()}
    for name in names:
        path = folder / name
        if not path.exists() or (path.is_file() and not path.stat().st_size):  # An empty file only reserves a name.
            continue
        if not path.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device. Choose another output.")
        if name.endswith(FOLDER_RECORD):
            if not our_record(path):
                raise not_ours(path)
        elif name in written and written[name] == digest_of(path):
            continue
        elif record := _record_if_edited(path, name, folder, shared):
            edited[path] = record
    return edited


def _record_if_edited(path: Path, name: str, folder: Path, shared: Record | None) -> Record | None:
    beside = filter(None, map(our_record, dict.fromkeys([record_beside(path), record_of_stem(path)])))
    records = [*beside, *filter(None, [shared])]
    knowing = [record for record in records if name in record.digests]
    if knowing and digest_of(path) in [record.digests[name] for record in knowing]:
        return None
    if knowing and is_our_table(path):
        return knowing[0]
    if not knowing and shared and not shared.is_tied and name in written_by_release(folder):
        return None
    if not knowing and any(record is not shared and not record.is_tied for record in records) and is_our_table(path):
        return None
    raise not_ours(path)


def written_by_release(folder: Path) -> list[str]:
    """The files that release 0.1 wrote to a results folder. It listed earlier runs' only in their tables' records."""
    records = filter(None, map(our_record, [folder / FOLDER_RECORD, *sorted(folder.glob(f"*.{FOLDER_RECORD}"))]))
    return list(dict.fromkeys([*(name for one in records if not one.is_tied for name in one.files), REPORT]))


def tables_sharing(table: Path) -> list[Path]:
    """Our tables of the same stem in other formats, whose only record is the one that goes by that stem."""
    lacking = (other for other in other_formats(table) if other.suffix == ".csv" or not record_beside(other).exists())
    return [other for other in lacking if other.is_file() and is_our_table(other)]


def backup_of(table: Path) -> Path:
    """A free name for an edited table, such as features.old1.csv."""
    stem, dot, suffixes = table.name.partition(".")
    names = (table.with_name(f"{stem}.old{number}{dot}{suffixes}") for number in count(1))
    return next(path for path in names if not (path.exists() or record_beside(path).exists()))
