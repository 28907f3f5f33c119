"""The one place where results are written to disk."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import protect, write_bytes, write_json
from robustrad.io.images.files import files_of, write_volume
from robustrad.io.tables.files import write_table
from robustrad.io.tables.roles import is_radiomic
from robustrad.io.together import finish_interrupted, replacing_together
from robustrad.report.html import render, retitled
from robustrad.runtime.progress import announce
from robustrad.runtime.provenance import versions
from robustrad.settings.sources import Document, FilePath
from robustrad.study import ownership
from robustrad.study.ownership import REPORT, REPORT_DATA, digest_of, our_record
from robustrad.study.results import Results
from robustrad.tables.column_dictionary import column_dictionary, dictionary_name
from robustrad.tables.fingerprint import fingerprint
from robustrad.tables.origin import recorded_features
from robustrad.tables.record import FOLDER_RECORD, record_beside, record_of_stem
from robustrad.volume import Volume
from robustrad.wording import Remark, detail, listing, number_of, printable

CACHE = ".robustrad-cache"


def cache_of(folder: Path) -> Path:
    return Path(os.environ.get("ROBUSTRAD_CACHE") or folder / CACHE)


@dataclass
class _Plan:
    """What one command changes in a folder. Files go by their names within it."""

    results: dict[str, object]
    report: Callable[[], dict[str, bytes]] | None = None
    kept: dict[str, Path] = field(default_factory=dict)
    """Copies to make, so that an edited table or a table's settings outlive the files that are replaced."""
    removed: list[str] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """The digests of earlier results that stay."""


class Output:
    """Where results go. Made before the work, so that a place that cannot be used is refused at once.

    Without a folder nothing is written or cached. ``record`` names the settings file. ``inputs`` are the command's
    arguments; those that are paths are never overwritten.
    """

    def __init__(self, folder: Path | None, record: str, inputs: Iterable[object], writes: Iterable[str]) -> None:
        self._folder, self._record = folder, record
        self._inputs = list(dict.fromkeys(Path(given) for given in inputs if isinstance(given, str | os.PathLike)))
        self.cache = folder and cache_of(folder)
        if folder:
            require_writable(folder)
            finish_interrupted(folder, record)
            self._protect(folder, [*writes, record])
            ownership.edited_tables(folder, [record, *writes])

    def write(self, results: Results) -> Results:
        """Write all the results, or change nothing."""
        if not (folder := self._folder):
            return results
        plan = self._plan(folder, results)
        names = [*plan.results, self._record, *([REPORT_DATA, REPORT] if plan.report else [])]
        self._protect(folder, [*names, *plan.removed])
        _keep_what_would_be_lost(folder, names, plan, results.summary)
        fault = None
        with replacing_together(folder, self._record, [*plan.removed, *names]) as staged:
            contents = plan.results | plan.kept
            for name, content in contents.items():
                write_staged(content, staged, name, folder)
            try:
                page = plan.report() if plan.report else {}
            except OSError:
                raise
            except Exception as error:  # A fault in a figure must not cost the tables.
                page, fault = {}, error
            for name, content in page.items():
                write_staged(content, staged, name, folder)
            ties = {
                "files": list(plan.results),
                "digests": plan.left | {name: digest_of(staged / name) for name in (*plan.results, *page)},
                "fingerprints": _fingerprints(plan.results),
            }
            write_staged(_settings_and_versions(results) | ties, staged, self._record, folder)
        if fault:
            raise fault
        results.written = [folder / name for name in names]
        return results

    def _plan(self, folder: Path, results: Results) -> _Plan:
        raise NotImplementedError

    @cached_property
    def _input_files(self) -> list[Path]:
        # A folder of inputs may hold our own earlier results. Its other files are refused as not ours.
        return [file for given in self._inputs if given.is_file() for file in files_of(given)]

    def _protect(self, folder: Path, names: Iterable[str]) -> None:
        if taken := [path for name in names if (path := folder / name).is_file()]:
            protect(self._input_files, taken)
        for path in taken:
            _require_closed(path)


class FolderOutput(Output):
    """Every table and file, and the report. ``writes`` names files to check before the work."""

    def __init__(self, path: FilePath | None, inputs: Iterable[object], title: str, writes: Iterable[str] = ()) -> None:
        super().__init__(None if path is None else Path(path), FOLDER_RECORD, inputs, [*writes, REPORT, REPORT_DATA])
        self._title = title

    def retitle(self) -> None:
        """Put this output's title on the report that the folder holds, and change nothing else."""
        from robustrad.report.export.stored import retitled_report

        if not ((folder := self._folder) and (record := our_record(folder / FOLDER_RECORD))):
            return
        report = {
            REPORT: printable(retitled((folder / REPORT).read_bytes().decode(), self._title)).encode(),
            REPORT_DATA: retitled_report((folder / REPORT_DATA).read_bytes(), self._title),
        }
        with replacing_together(folder, FOLDER_RECORD, [*report, FOLDER_RECORD]) as staged:
            for name, content in report.items():
                write_staged(content, staged, name, folder)
            digests = record.digests | {name: digest_of(staged / name) for name in report}
            write_staged(record.content | {"digests": digests}, staged, FOLDER_RECORD, folder)

    def _plan(self, folder: Path, results: Results) -> _Plan:
        def report() -> dict[str, bytes]:
            from robustrad.report.export.stored import stored_report

            announce("Drawing the report.")
            shared = results.anonymous()
            parts = self._title, shared.summary, shared.sections, _settings_and_versions(shared)
            return {REPORT: printable(render(*parts)).encode(), REPORT_DATA: stored_report(*parts)}

        tables = {f"{name}.csv": table for name, table in results.tables.items()}
        contents = _with_dictionaries(tables) | results.files
        plan = _Plan(contents | ({"metrics.json": results.metrics} if results.metrics else {}), report)
        stale = (record_beside(folder / f"{name}.csv") for name in results.tables)
        plan.removed = [path.name for path in stale if our_record(path)]
        if not (earlier := our_record(folder / FOLDER_RECORD)):
            return plan
        known = earlier.digests if earlier.is_tied else ownership.written_by_release(folder)
        left = [
            name for name in known if name not in (*plan.results, REPORT, REPORT_DATA) and (folder / name).is_file()
        ]
        plan.left = {name: earlier.digests.get(name) or digest_of(folder / name) for name in left}
        # A model takes its extraction settings from a table's record, so a table that stays keeps the earlier one.
        for name in set(left).intersection(earlier.files):
            has_features = name in earlier.fingerprints if earlier.is_tied else name.endswith("features.csv")
            if has_features and not (record := record_beside(folder / name)).exists():
                plan.kept[record.name] = earlier.path
        if left:
            opening = "Left in the folder from an earlier run:"
            results.summary.append(
                Remark(f"{opening} {listing(left)}.", "detail", shared=f"{opening} {number_of(len(left), 'file')}.")
            )
        return plan


class TableOutput(Output):
    """The main table as one file, with the settings and any further files beside it."""

    def __init__(self, path: FilePath | None, inputs: Iterable[object]) -> None:
        if path is None:
            super().__init__(None, "", inputs, [])
            return
        table = Path(path)
        if table.is_dir():
            raise InputError(f"'{path}' is a folder. Give a file's name, such as '{table / 'table.csv'}'.")
        if table.name.lower().endswith(FOLDER_RECORD):
            raise InputError(f"'{path}' is the name of a settings file. Give a table's, such as 'features.csv'.")
        super().__init__(table.parent, record_beside(table).name, inputs, [table.name])
        self._name = table.name

    def _plan(self, folder: Path, results: Results) -> _Plan:
        table, plan = folder / self._name, _Plan(_with_dictionaries({self._name: results.table}) | results.files)
        # Release 0.1 kept the record of t.xlsx under the name of t.csv's, where it would outlive its values.
        earlier = our_record(record_of_stem(table))
        if earlier and not earlier.is_tied and table.exists() and not ownership.tables_sharing(table):
            plan.removed.append(earlier.path.name)
        if replaced := our_record(record_beside(table)):
            others = (name for name in replaced.digests if name not in plan.results and (folder / name).is_file())
            plan.left = {name: replaced.digests[name] for name in others if "/" in name}
        if plan.left:
            results.summary.append(f"Left in the folder from an earlier run: {listing(plan.left, 3)}.")
        return plan


def _keep_what_would_be_lost(folder: Path, names: list[str], plan: _Plan, summary: list[str]) -> None:
    for table, record in ownership.edited_tables(folder, names).items():
        backup = ownership.backup_of(table)
        plan.kept |= {backup.name: table, record_beside(backup).name: record.path}
        summary.append(detail(f"{table.name} had been edited, and is kept as {backup.name}."))
    for table in (folder / name for name in plan.results if name.endswith(".csv")):
        if replaced := our_record(record_beside(table)):
            plan.kept |= {record_beside(other).name: replaced.path for other in ownership.tables_sharing(table)}


def _settings_and_versions(results: Results) -> Document:
    settings = {
        name: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
        for name, value in results.settings.items()
    }
    if features := [name for table in results.tables.values() for name in recorded_features(table)]:
        settings["features"] = list(dict.fromkeys(features))
    return {"versions": versions(), "settings": settings}


def _with_dictionaries(tables: Mapping[str, pd.DataFrame]) -> dict[str, object]:
    """The tables and, for each that has features, the table that explains them."""
    found = {dictionary_name(name): column_dictionary(table.columns) for name, table in tables.items()}
    return {**tables, **{name: dictionary for name, dictionary in found.items() if len(dictionary)}}


def _fingerprints(contents: Mapping[str, object]) -> Document:
    found = {}
    for name, table in contents.items():
        if isinstance(table, pd.DataFrame):
            listed = set(recorded_features(table))
            numeric = (column for column, dtype in table.dtypes.items() if dtype.kind in "fiu")
            if features := [column for column in numeric if column in listed or is_radiomic(column)]:
                found[name] = fingerprint(table, features)
    return found


def write_staged(content: object, staged: Path, name: str, folder: Path) -> None:
    """Write one file to the staging folder. A failure names the place in ``folder`` that it was meant for."""
    path, content = staged / name, content() if callable(content) else content
    try:
        if isinstance(content, Path):
            shutil.copyfile(content, path)
        elif isinstance(content, bytes):
            write_bytes(content, path)
        elif isinstance(content, Volume):
            write_volume(content, path)
        elif isinstance(content, dict | list):
            write_json(content, path)
        else:
            write_table(content, path)
    except InputError as error:
        raise InputError(str(error).replace(str(path), str(folder / name))) from None


def require_writable(folder: Path) -> None:
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"'{nearest}' is a file, so results cannot go into it. Give a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder '{nearest}' is read-only. Choose another place for the results.")


def _require_closed(path: Path) -> None:
    """On Windows a file that a spreadsheet has open cannot be replaced, which is better known before the work."""
    try:
        if os.access(path, os.W_OK):
            path.open("r+b").close()
    except PermissionError:
        raise InputError(f"Cannot write {path}: another program has it open. Close it there.") from None
