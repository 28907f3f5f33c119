"""Runs pip. Only the standard library is at hand here."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from robustrad.errors import InputError
from RobustRadiomicsLib.worker.news import tell


def install(folder: Path, requirements: list[str], constraints: str, target: str, wheels: str | None) -> dict:
    if Path(target).is_dir():
        return {}
    tell(folder, "Installing the packages. This takes a few minutes, once.")
    partial = Path(f"{target}-{folder.name}")  # Another panel may be installing too.
    try:
        partial.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{error}. Set ROBUSTRAD_SLICER_HOME to a folder that you can write to.") from None
    source = ["--no-index", "--find-links", wheels] if wheels else []
    try:
        _pip(folder, ["install", "--no-compile", "--target", str(partial), *source], requirements, constraints)
        if not Path(target).is_dir():
            partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return {}


def download(folder: Path, requirements: list[str], constraints: str, wheels: str) -> dict:
    _pip(folder, ["download", "--dest", wheels], requirements, constraints)
    return {}


def _pip(folder: Path, command: list[str], requirements: list[str], constraints: str) -> None:
    options = ["--only-binary=:all:", "--constraint", constraints, "--no-input", "--progress-bar=off", "--retries=2"]
    environment = os.environ | {"TMPDIR": str(folder)}  # so that Cancel leaves no downloads behind
    if subprocess.run([sys.executable, "-m", "pip", *command, *options, *requirements], env=environment).returncode:
        raise InputError(
            "The packages could not be installed; the log has pip's reason. Check the network and the free disk "
            "space and try again. Without a network, use 'Install from folder'."
        )
