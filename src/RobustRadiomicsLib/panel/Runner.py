"""Runs a panel's jobs one at a time, with progress, Cancel and a log. It also looks after the first install."""

import traceback
from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib.Installation import Installation
from RobustRadiomicsLib.Job import POLL_SECONDS, Job, JobError
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget

LOG_LINES = 2000


class Runner:
    def __init__(
        self, parent: Widget, installation: Installation, onChange: Callable[[], None], reword: Callable[[str], str]
    ) -> None:
        self._installation, self._onChange, self._reword = installation, onChange, reword
        self._job: Job | None = None
        self._timer = qt.QTimer()
        self._timer.interval = round(2000 * POLL_SECONDS)
        self._timer.connect("timeout()", self._poll)

        self._bar = qt.QProgressBar()
        cancel = Widgets.button(
            _("Cancel"), _("Stops the work. Finished cases are kept for the next run."), self.cancel
        )
        self._working = Widgets.row(parent, self._bar, cancel)
        self._status = Widgets.note(parent, "status")
        online = _("Downloads the Python packages that the computations need into {folder}.")
        offline = _("Installs them without a network, from a folder of packages that another computer downloaded.")
        self._setup = Widgets.column(parent)
        self._setup.layout().addWidget(
            Widgets.label(_("Python packages must be installed before anything runs, or a table is read."))
        )
        Widgets.row(
            self._setup.layout(),
            Widgets.button(
                _("Install"),
                online.format(folder=installation.folder),
                lambda: self._begin(installation.start, self._installed),
            ),
            Widgets.button(_("Install from folder…"), offline, self._installOffline),
        )

    def addLog(self, parent: Widget) -> None:
        self._logSection = Widgets.section(parent, _("Log"), collapsed=True)
        self._log = Widgets.tip(qt.QPlainTextEdit(), _("What the worker reported."))
        self._log.objectName = "log"
        self._log.readOnly = True
        self._log.maximumBlockCount = LOG_LINES
        self._logSection.layout().addWidget(self._log)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def run(self, start: Callable[[], Job], onDone: Callable[[Any], None]) -> None:
        if self._installation.isReady():
            self._begin(start, onDone)
        else:
            self._begin(self._askAndInstall, lambda installed: self._begin(start, onDone))

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()
            self._poll()

    def say(self, text: str, alarm: bool = False) -> None:
        Widgets.say(self._status, text, alarm)

    def refresh(self) -> None:
        self._working.visible = self.busy
        self._setup.visible = not self.busy and not self._installation.isReady()

    def _askAndInstall(self) -> Job:
        self._installation.ask()
        return self._installation.start()

    def _installOffline(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self._setup, _("Folder of downloaded packages")):
            self._begin(lambda: self._installation.start(folder), self._installed)

    def _installed(self, result: None) -> None:
        self.say(_("The packages are installed."))

    def _begin(self, start: Callable[[], Job], onDone: Callable[[Any], None]) -> None:
        if self._job:
            return
        try:
            self._job = start()
        except Exception as error:
            self._explain(error)
            return
        self._job.onLog = lambda line: self._log.appendPlainText(line)
        self._onDone = onDone
        self._timer.start()
        self._poll()
        self._onChange()

    def _poll(self) -> None:
        if not (job := self._job):
            return
        if not job.poll():
            description, done, total = job.progress
            self._bar.setRange(0, total)
            self._bar.value = done
            self.say(
                _("{step}: {done} of {total}").format(step=description, done=done, total=total)
                if total
                else description
            )
            return
        self._timer.stop()
        self._job = None
        self.say("")
        try:
            self._onDone(job.result())
        except Exception as error:
            self._explain(error)
        self._onChange()

    def _explain(self, error: Exception) -> None:
        expected = isinstance(error, InputError | JobError | OSError)
        self._log.appendPlainText(str(error) if expected else "".join(traceback.format_exception(error)))
        self.say(self._reword(str(error)), alarm=True)
