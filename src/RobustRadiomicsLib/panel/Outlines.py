"""What the chosen table and model hold. The worker reads them, so that Slicer never waits and no rule is repeated."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

import qt

from robustrad.errors import InputError
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.wording import name_key
from RobustRadiomicsLib.Columns import Columns, saveColumns
from RobustRadiomicsLib.Installation import Installation
from RobustRadiomicsLib.Job import POLL_SECONDS, Job, JobError
from RobustRadiomicsLib.Nodes import FILE, Node, fileOf
from RobustRadiomicsLib.Result import COHORT
from RobustRadiomicsLib.SceneSettings import Choices
from RobustRadiomicsLib.TableNodes import columnNames, columnsOf

_COLUMNS_AT_ONCE = 50


@dataclass(frozen=True)
class Outline:
    """An answer of ``worker.outlines``. It is empty until one comes."""

    columns: dict[str, Any] = field(default_factory=dict)
    """Each column's classes."""
    features: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
    regions: dict[str, str] = field(default_factory=dict)
    """The name of each label in the masks."""
    notes: list[str] = field(default_factory=list)
    problem: str = ""
    read: bool = False

    def column(self, name: str) -> str:
        """The table's own spelling of a name, which a command finds in any letter case; else the name itself."""
        alike = (column for column in self.columns if name_key(column) in (name_key(name), role_of(name)))
        return name if name in self.columns else next(alike, name)

    def classes(self, name: str) -> list[str]:
        return self.columns.get(self.column(name)) or []


@dataclass(frozen=True)
class Facts:
    """What a control can offer. A table, a model or a mask is read only if a control asks for it."""

    settings: Choices
    table: Callable[[], Outline] = Outline
    model: Callable[[], Outline] = Outline
    masks: Callable[[], Outline] = Outline
    source: object = None
    """The tab's input."""


def isFile(path: str | None) -> bool:
    return _stamp(path) is not None


class Reader:
    """Keeps the outline of one table or model, and has it read again when that changes."""

    def __init__(self, task: str, installation: Installation, onAnswer: Callable[[], None]) -> None:
        self._task, self._installation, self._onAnswer = task, installation, onAnswer
        self._job: Job | None = None
        self._asked: object = None
        self._source: object = None
        self.outline = Outline()
        self._timer = qt.QTimer()
        self._timer.interval = round(1000 * POLL_SECONDS)
        self._timer.connect("timeout()", self._poll)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def of(self, source: Node | str | None, clinical: Node | str | None = None, **options: str | None) -> Outline:
        """The outline of a table node or a file, as far as it is known by now."""
        asked = _state(source) and self._installation.isReady() and (_state(source), _state(clinical), options)
        if asked != self._asked:
            # While the same table is read again after an edit, the drop-downs keep their entries.
            kept = self.outline if asked and source == self._source else Outline()
            self.forget()
            self._asked, self._source, self.outline = asked, source, kept
            if asked:
                self._start({"source": source} | ({"clinical": clinical} if _state(clinical) else {}), options)
        return self.outline

    def forget(self) -> None:
        if self._job:
            self._job.cancel()
        self._timer.stop()
        self._job, self._asked, self.outline = None, None, Outline()

    def _start(self, sources: dict[str, Node | str], options: dict[str, Any]) -> None:
        job, given = Job(), sources | options
        job.onLog = lambda line: None

        def before() -> Iterator[None]:
            for name, source in sources.items():
                if not isinstance(source, str):
                    given[name] = yield from _passing(source, job.folder / f"{name}.table")

        packages = [self._installation.folder]
        self._job = job.start(self._task, given, lambda answer: Outline(**answer, read=True), packages, before())
        self._timer.start()

    def _poll(self) -> None:
        if self._job and self._job.poll():
            self._timer.stop()
            try:
                self.outline = self._job.result()
            except (InputError, JobError, OSError) as error:
                self.outline = Outline(problem=str(error))
            self._job = None
            self._onAnswer()


def _passing(table: Node, path: Path) -> Generator[None, None, dict[str, Any]]:
    """Writes a node's columns for the worker, a few at a time. Of its features, only the names matter."""
    names = columnNames(table)
    columns: Columns = {}
    features = list(filter(is_radiomic, names))
    for batch in batched([name for name in names if not is_radiomic(name)] or names[:1], _COLUMNS_AT_ONCE):
        columns |= columnsOf(table, batch.__contains__)
        yield
    origin = table.GetAttribute(COHORT) or table.GetAttribute(FILE) or fileOf(table)
    return {"view": saveColumns(columns, path), "features": features, "origin": origin}


def _state(source: Node | str | None) -> object:
    return _stamp(source) if isinstance(source, str | None) else (source.GetID(), source.GetTable().GetMTime())


def _stamp(path: str | None) -> tuple[str, int, int] | None:
    """What changes when the file does, or None if there is no such file."""
    try:
        file = Path(path or "").expanduser()
        return (str(file), file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
    except (OSError, RuntimeError):  # A name that is too long, or the home of nobody, as while it is being typed.
        return None
