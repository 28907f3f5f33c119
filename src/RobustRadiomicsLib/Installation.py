"""The private folder of Python packages that only the worker sees."""

import hashlib
import os
import sysconfig
import tomllib
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib.Job import Job

_HERE = Path(__file__).resolve().parent
# An installed extension carries copies of the pins. In a checkout they lie at the top.
PINS = _HERE if (_HERE / "constraints.txt").exists() else _HERE.parents[1]


def home() -> Path:
    """Where the packages, the compiled code and, by default, the results are kept."""
    userData = qt.QStandardPaths.writableLocation(qt.QStandardPaths.AppLocalDataLocation)
    return Path(os.environ.get("ROBUSTRAD_SLICER_HOME") or Path(userData, "RobustRadiomics"))


class Installation:
    def __init__(self) -> None:
        project = tomllib.loads((PINS / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        self._pins = {"requirements": project["dependencies"], "constraints": PINS / "constraints.txt"}
        pinned = self._pins["constraints"].read_text(encoding="utf-8")
        identity = repr([project["dependencies"], pinned, sysconfig.get_python_version(), sysconfig.get_platform()])
        self.folder = home() / f"packages-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
        """Exists only once it is complete. Other pins lead to another folder."""

    def isReady(self) -> bool:
        return self.folder.is_dir()

    def ask(self) -> None:
        question = _(
            "RobustRadiomics needs Python packages that Slicer does not include. Download them now?\n\n"
            "They take about 1 GB in {folder}. Slicer's own packages are not changed, and none of your data is sent."
        )
        if not slicer.util.confirmOkCancelDisplay(question.format(folder=self.folder), "RobustRadiomics"):
            raise InputError(
                _(
                    "Nothing was installed. RobustRadiomics cannot compute without its packages: "
                    "use 'Install' when ready."
                )
            )

    def start(self, wheels: str | Path | None = None) -> Job:
        """Installs from the package index, or without a network from a folder that ``download`` filled."""
        arguments = {**self._pins, "target": self.folder, "wheels": wheels}
        return Job().start("packages.install", arguments, lambda answer: None)

    def ensure(self) -> None:
        if not self.isReady():
            self.ask()
            self.start().result()

    def download(self, wheels: str | Path) -> None:
        """Fills a folder to carry to a computer without a network, which has the same system and Slicer."""
        Job().start("packages.download", {**self._pins, "wheels": wheels}, lambda answer: None).result()
