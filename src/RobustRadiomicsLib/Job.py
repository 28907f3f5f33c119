"""One task in a worker process. Slicer and the worker speak through files in a temporary folder."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib.WorkerProcess import GrowingFile, WorkerProcess

POLL_SECONDS = 0.005
_TURN_SECONDS = 0.05
"""How long a poll goes on with the steps that Slicer's own thread must take."""
_LONG_SECONDS = 120
"""After a longer job the worker is ended, which frees its memory."""
_WAITING = object()


class JobError(RuntimeError):
    """The work was cancelled, or failed for a reason other than its input."""


class Job:
    """Call ``start``, then ``poll`` until it is true, then read ``result``. Closing the scene cancels the job."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="RobustRadiomics-", dir=slicer.app.temporaryPath))
        self.onLog: Callable[[str], None] = print
        self.progress = (_("Starting…"), 0, 0)
        """What is being done, how many steps are done, and of how many."""
        self._events = GrowingFile(self.folder / "progress.jsonl")
        self._worker: WorkerProcess | None = None
        self._lastLine = ""
        self._finished = False
        self._value: Any = None
        self._error: Exception | None = None

    def start(
        self,
        task: str,
        arguments: Mapping[str, Any],
        finish: Callable[[dict[str, Any]], Any],
        path: Sequence[Path] = (),
        before: Iterable[object] = (),
    ) -> "Job":
        """``task`` is ``module.function`` in the worker package. ``finish`` turns its answer into the result.

        Long work in Slicer's own thread comes in steps, between which Slicer answers: those of ``before`` complete
        the arguments, and ``finish`` may be a generator.
        """
        request = {"task": task, "arguments": arguments, "directory": Path.cwd()}

        def steps() -> Generator[object, None, Any]:
            yield from before
            (self.folder / "request.json").write_text(json.dumps(request, default=plain), encoding="utf-8")
            self._worker = WorkerProcess.forJob(self.folder, path)
            value = finish((yield from self._answer(self._worker)))
            return (yield from value) if isinstance(value, Generator) else value

        self._steps = steps()
        scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda caller, event: self.cancel())
        self.poll()
        return self

    def poll(self) -> bool:
        """Passes on the worker's news, and says whether the job is over. It never waits."""
        deadline = time.monotonic() + _TURN_SECONDS
        try:
            while not self._finished and not self._steps.gi_running:  # type: ignore[attr-defined]
                if next(self._steps) is _WAITING or time.monotonic() > deadline:
                    break
        except StopIteration as end:
            self._value = end.value
            self._end()
        except Exception as error:
            self._error = error
            self._end()
        return self._finished

    def cancel(self) -> None:
        """Ends the worker and all its processes. The next job starts a new one."""
        if not self._finished:
            self._error = JobError(_("Cancelled."))
            self._end()

    def result(self) -> Any:
        """Waits, with Slicer still answering, and gives the result or raises the reason for its absence."""
        try:
            while not self.poll():
                slicer.app.processEvents()
                time.sleep(POLL_SECONDS)
        finally:
            self.cancel()
        if self._error:
            raise self._error
        return self._value

    def _answer(self, worker: WorkerProcess) -> Generator[object, None, dict[str, Any]]:
        file, began, code, answered = self.folder / "answer.json", time.monotonic(), None, False
        while code is None and not answered:
            yield _WAITING
            code, answered = worker.exitCode(), file.exists()
            self._readNews(worker)
        if not answered:
            message = _("The worker ended with code {code}; it may have run out of memory.").format(code=code)
            raise JobError(f"{message} {self._lastLine}")
        answer = json.loads(file.read_text(encoding="utf-8"))
        if "failure" in answer:  # Nobody knows what state that has left the worker in.
            raise JobError(answer["failure"])
        if code is None and time.monotonic() - began < _LONG_SECONDS:
            self._worker = None
            worker.rest(time.monotonic() - began)
        if "refusal" in answer:
            raise InputError(answer["refusal"])
        return answer

    def _readNews(self, worker: WorkerProcess) -> None:
        for line in self._events.newLines():
            description, done, total = json.loads(line)
            if not total or description != self.progress[0]:
                self.onLog(description)
            self.progress = (description, done, total)
        for line in worker.log.newLines():
            self._lastLine = line.strip() or self._lastLine
            self.onLog(line)

    def _end(self) -> None:
        self._finished = True
        slicer.mrmlScene.RemoveObserver(self._observer)
        if self._worker:
            self._worker.stop()
        if not self._steps.gi_running:  # type: ignore[attr-defined]
            self._steps.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def plain(value: Any) -> Any:
    """Turns the paths and NumPy values that console users pass into plain values for JSON."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
