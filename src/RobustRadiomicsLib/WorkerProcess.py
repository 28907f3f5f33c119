"""The process that does the jobs. One is kept between them, since loading its libraries takes seconds."""

import atexit
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import slicer

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_HERE = Path(__file__).resolve().parent

_idle: list["WorkerProcess"] = []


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


class WorkerProcess:
    def __init__(self, command: list[str], identity: object) -> None:
        self._identity, self._worked = identity, 0.0
        self.log = GrowingFile(Path(slicer.app.temporaryPath, f"RobustRadiomicsWorker-{uuid4().hex}.log"))
        with self.log.path.open("ab") as log:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=slicer.app.temporaryPath,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1"},
                start_new_session=True,
                creationflags=NO_WINDOW,
            )

    @classmethod
    def forJob(cls, folder: Path, packages: Sequence[Path]) -> "WorkerProcess":
        """Gives a job to the idle worker, if that lives and is what a new one would be; or else to a new one."""
        command = [sys.executable, str(_HERE / "Bootstrap.py"), *map(str, packages)]
        identity = (*_setup(packages), _codeStamp())
        if _idle and (_idle[0]._identity != identity or _idle[0].exitCode() is not None):
            stopIdleWorker()
        worker = _idle.pop() if _idle else cls(command, identity)
        assert worker._process.stdin
        with suppress(OSError):  # It has just died, which the job will report.
            worker._process.stdin.write(f"{json.dumps(str(folder))}\n".encode())
        return worker

    def exitCode(self) -> int | None:
        return self._process.poll()

    def rest(self, seconds: float) -> None:
        """Keeps it for the next job after one of this length. Of two, the longer serving has loaded more."""
        self._worked += seconds
        if _idle and _idle[0]._identity == self._identity and _idle[0]._worked > self._worked:
            self.stop()
        else:
            stopIdleWorker()
            _idle.append(self)

    def stop(self) -> None:
        """Ends the whole tree of processes: PythonSlicer is only a launcher, and the worker has workers."""
        if sys.platform == "win32":
            if self.exitCode() is None:
                command = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
        else:
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended
                os.killpg(self._process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=1)
        with suppress(OSError):
            self.log.path.unlink()


@atexit.register
def stopIdleWorker() -> None:
    while _idle:
        _idle.pop().stop()


def _setup(packages: Sequence[Path]) -> tuple[str, list[Path], dict[str, str]]:
    """What a worker is started with, and cannot change afterwards."""
    return sys.executable, list(packages), dict(os.environ)


def _codeStamp() -> int:
    """When the extension's code last changed, as by an update. A worker must not mix the old with the new."""
    return max(
        file.stat().st_mtime_ns
        for package in ("robustrad", "RobustRadiomicsLib")
        for file in (_HERE.parent / package).rglob("*.py")
    )
