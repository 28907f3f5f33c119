"""What the chosen table and model hold. The worker reads them, so that Slicer never waits and no rule is repeated."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import qt

from robustrad.errors import InputError
from robustrad.io.tables.roles import role_of
from robustrad.wording import name_key
from RobustRadiomicsLib.Columns import saveColumns
from RobustRadiomicsLib.Installation import Installation
from RobustRadiomicsLib.Job import POLL_SECONDS, Job, JobError
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.SceneSettings import Choices
from RobustRadiomicsLib.TableNodes import columnsOf


@dataclass(frozen=True)
class Outline:
    """An answer of ``worker.outlines``. It is empty until one comes."""

    columns: dict[str, Any] = field(default_factory=dict)
    """Each column's classes."""
    rows: int = 0
    features: list[str] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)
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
    """What a control can offer. A table or a model is read only if a control asks for it."""

    settings: Choices
    table: Callable[[], Outline] = Outline
    model: Callable[[], Outline] = Outline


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

    def of(self, source: Node | str | None, **options: str | None) -> Outline:
        """The outline of a table node or a file, as far as it is known by now."""
        state = _stamp(source) if isinstance(source, str | None) else (source.GetID(), source.GetTable().GetMTime())
        asked = state and self._installation.isReady() and (state, options, _stamp(options.get("clinical")))
        if asked != self._asked:
            # While the same table is read again after an edit, the drop-downs keep their entries.
            kept = self.outline if asked and source == self._source else Outline()
            self.forget()
            self._asked, self._source, self.outline = asked, source, kept
            if asked:
                self._start(source, options)
        return self.outline

    def forget(self) -> None:
        if self._job:
            self._job.cancel()
        self._timer.stop()
        self._job, self._asked, self.outline = None, None, Outline()

    def _start(self, source: Any, options: dict[str, Any]) -> None:
        try:
            columns = None if isinstance(source, str) else columnsOf(source)
        except InputError as error:
            self.outline = Outline(problem=str(error))
            return
        job = Job()
        job.onLog = lambda line: None
        given = {"file": source} if columns is None else {"view": saveColumns(columns, job.folder / "input.table")}
        packages = [self._installation.folder]
        self._job = job.start(self._task, given | options, lambda answer: Outline(**answer, read=True), packages)
        self._timer.start()

    def _poll(self) -> None:
        if self._job and self._job.poll():
            self._timer.stop()
            try:
                self.outline = self._job.result()
            except (InputError, JobError) as error:
                self.outline = Outline(problem=str(error))
            self._job = None
            self._onAnswer()


def _stamp(path: str | None) -> tuple[str, int, int] | None:
    """What changes when the file does, or None if there is no such file."""
    try:
        file = Path(path or "").expanduser()
        return (str(file), file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
    except (OSError, RuntimeError):  # A name that is too long, or the home of nobody, as while it is being typed.
        return None
