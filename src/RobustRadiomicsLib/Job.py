"""One task in a worker process. Slicer and the worker speak through files in a temporary folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer

from robustrad.errors import InputError

POLL_SECONDS = 0.05
NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class JobError(RuntimeError):
    """The work was cancelled, or failed for a reason other than its input."""


class GrowingFile:
    """Reads the lines that another process appends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read = 0
        path.touch()

    def newLines(self) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(self._read)
            complete, end, _ = file.read().rpartition(b"\n")
        self._read += len(complete + end)
        return complete.decode(errors="replace").splitlines()


class Job:
    """Call ``start``, then ``poll`` until it is true, then read ``result``. Closing the scene cancels the job."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="RobustRadiomics-", dir=slicer.app.temporaryPath))
        self.onLog: Callable[[str], None] = print
        self.progress = ("Starting…", 0, 0)
        """What is being done, how many steps are done, and of how many."""
        self._log = GrowingFile(self.folder / "log.txt")
        self._events = GrowingFile(self.folder / "progress.jsonl")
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
        environment: Mapping[str, str] = os.environ,
    ) -> "Job":
        """``task`` is ``module.function`` in the worker package. ``finish`` turns its answer into the result."""
        request = {"task": task, "arguments": arguments, "path": path}
        (self.folder / "request.json").write_text(json.dumps(request, default=_plain), encoding="utf-8")
        self._finish = finish
        with self._log.path.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, str(Path(__file__).with_name("Bootstrap.py")), str(self.folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**environment, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"},
                start_new_session=True,
                creationflags=NO_WINDOW,
            )
        scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.cancel())
        return self

    def poll(self) -> bool:
        """Passes on the worker's news, and says whether the job is over. It never waits."""
        if self._finished:
            return True
        code = self._process.poll()
        self._readNews()
        if code is not None:
            self._end(lambda: self._finish(self._answer(code)))
        return self._finished

    def cancel(self) -> None:
        """Ends the whole tree of processes: PythonSlicer is only a launcher, and the worker has workers."""
        if self._finished:
            return
        if sys.platform == "win32":
            command = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
        else:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended
                os.killpg(self._process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._error = JobError("Cancelled.")
        self._end(lambda: None)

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

    def _readNews(self) -> None:
        for line in self._events.newLines():
            description, done, total = json.loads(line)
            if not total or description != self.progress[0]:
                self.onLog(description)
            self.progress = (description, done, total)
        for line in self._log.newLines():
            self._lastLine = line.strip() or self._lastLine
            self.onLog(line)

    def _answer(self, code: int) -> dict[str, Any]:
        file = self.folder / "answer.json"
        if not file.exists():
            raise JobError(f"The worker ended with code {code}; it may have run out of memory. {self._lastLine}")
        answer = json.loads(file.read_text(encoding="utf-8"))
        if "refusal" in answer:
            raise InputError(answer["refusal"])
        if "failure" in answer:
            raise JobError(answer["failure"])
        return answer

    def _end(self, produce: Callable[[], Any]) -> None:
        self._finished = True
        slicer.mrmlScene.RemoveObserver(self._observer)
        try:
            self._value = produce()
        except Exception as error:
            self._error = error
        shutil.rmtree(self.folder, ignore_errors=True)


def _plain(value: Any) -> Any:
    """Turns the paths and NumPy values that console users pass into plain values for JSON."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
