"""The one place where results are written to disk."""

import os
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.files import protect, read_mapping, write_bytes, write_json
from robustrad.io.images.files import write_volume
from robustrad.io.tables.files import write_table
from robustrad.report.html import render
from robustrad.runtime.progress import announce
from robustrad.runtime.provenance import versions
from robustrad.settings.sources import Document, FilePath
from robustrad.study.results import Results
from robustrad.tables.origin import record_beside, recorded_features
from robustrad.volume import Volume
from robustrad.wording import listing

CACHE = ".robustrad-cache"


class Output:
    """Where results go. Made before the work, so that a place that cannot be used is refused at once.

    Without a path nothing is written or cached. ``inputs`` are the command's arguments; those that are paths
    are never overwritten.
    """

    def __init__(self, folder: Path | None, inputs: Iterable[object]) -> None:
        self._folder = folder
        self._inputs = [Path(given) for given in inputs if isinstance(given, str | os.PathLike)]
        shared = os.environ.get("ROBUSTRAD_CACHE")
        self.cache = folder and (Path(shared) if shared else folder / CACHE)
        if folder:
            _require_writable(folder)

    def write(self, results: Results) -> Results:
        if self._folder:
            contents = self._contents(self._folder, results)
            self._protect(contents)
            self._make_way(self._folder, contents, results)
            refusals = []
            for path, content in contents.items():
                try:
                    _write(content, path)
                except InputError as error:  # A file that is open in a spreadsheet must not cost the others.
                    refusals.append(str(error))
            if refusals:
                raise InputError(" ".join(refusals))
            results.written = list(contents)
        return results

    def _contents(self, folder: Path, results: Results) -> dict[Path, object]:
        raise NotImplementedError

    def _make_way(self, folder: Path, contents: dict[Path, object], results: Results) -> None:
        pass

    def _protect(self, paths: Iterable[Path]) -> None:
        protect(self._inputs, paths)


class FolderOutput(Output):
    """Every table and file, and the report. ``writes`` names files to check against the inputs before the work."""

    def __init__(self, path: FilePath | None, inputs: Iterable[object], title: str, writes: Iterable[str] = ()) -> None:
        super().__init__(None if path is None else Path(path), inputs)
        self._title = title
        if path is not None:
            self._protect(Path(path, name) for name in (*writes, "settings.json"))
            _earlier_record(Path(path))

    def _contents(self, folder: Path, results: Results) -> dict[Path, object]:
        record = _record(results)

        def report() -> bytes:
            announce("Drawing the report.")
            return render(self._title, results.summary, results.sections, record).encode()

        contents = {f"{name}.csv": table for name, table in results.tables.items()} | results.files
        if results.metrics:
            contents["metrics.json"] = results.metrics
        # The report comes last, so that a fault in a figure loses no table.
        contents |= {"settings.json": record | {"files": list(contents)}, "report.html": report}
        return {folder / name: content for name, content in contents.items()}

    def _make_way(self, folder: Path, contents: dict[Path, object], results: Results) -> None:
        """Keep each table with the settings that made it, since a model takes its extraction settings from them."""
        for path in contents:
            if path.suffix == ".csv":
                record_beside(path).unlink(missing_ok=True)
        earlier = _earlier_record(folder)
        left = [path for name in earlier.get("files", ()) if (path := folder / name) not in contents and path.is_file()]
        for path in left:
            if path.name.endswith("features.csv") and not record_beside(path).exists():
                write_json(earlier, record_beside(path))
        if left:
            results.summary.append(f"Left in the folder from an earlier run: {listing(path.name for path in left)}.")


class TableOutput(Output):
    """The main table as one file, with the settings beside it."""

    def __init__(self, path: FilePath | None, inputs: Iterable[object]) -> None:
        if path is not None and Path(path).is_dir():
            raise InputError(f"'{path}' is a folder. Give a file's name, such as '{Path(path, 'table.csv')}'.")
        super().__init__(None if path is None else Path(path).parent, inputs)
        if path is not None:
            self._table = Path(path)
            self._record = record_beside(self._table)
            self._protect([self._table, self._record])

    def _contents(self, folder: Path, results: Results) -> dict[Path, object]:
        return {self._table: results.table, self._record: _record(results)}


def _earlier_record(folder: Path) -> Document:
    path = folder / "settings.json"
    record = read_mapping(path) if path.is_file() else None
    if record is not None and not {"versions", "settings"} <= record.keys():
        raise InputError(f"'{path}' was not written by robustrad, and would be replaced. Choose another folder.")
    return record or {}


def _record(results: Results) -> dict[str, object]:
    settings = {
        name: asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
        for name, value in results.settings.items()
    }
    if features := [name for table in results.tables.values() for name in recorded_features(table)]:
        settings["features"] = list(dict.fromkeys(features))
    return {"versions": versions(), "settings": settings}


def _write(content: object, path: Path) -> None:
    if callable(content):
        content = content()
    if isinstance(content, bytes):
        write_bytes(content, path)
    elif isinstance(content, Volume):
        write_volume(content, path)
    elif isinstance(content, dict | list):
        write_json(content, path)
    else:
        write_table(content, path)


def _require_writable(folder: Path) -> None:
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"'{nearest}' is a file, so results cannot go into it. Give a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"The folder '{nearest}' is read-only. Choose another place for the results.")
