"""Finished cases, kept under a digest of everything that their values depend on."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

import robustrad
from robustrad.errors import InputError
from robustrad.io.content_names import is_named_by_content
from robustrad.io.files import write_bytes
from robustrad.runtime.provenance import versions

_ENTRY = re.compile(r"(\.[0-9a-f]{8}-)?[0-9a-f]{40}")  # With the scratch files that a kill leaves.
_BLOCK = 4096  # The least that a file takes on disk.


@dataclass(frozen=True)
class Measured:
    """One case: a row of values and a note for each variant, and what its files say of the scanner."""

    values: np.ndarray
    notes: list[str]
    acquisition: dict[str, Any]
    pictures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Cache:
    """A file for each case, so that workers on any machine write without locks and a kill damages nothing."""

    folder: Path
    settings_digest: str
    most_bytes: float

    @classmethod
    def for_settings(cls, folder: Path, settings: object) -> Self:
        """A cache for values that depend on ``settings`` (plain data, dataclasses or arrays) and on this code."""
        text = json.dumps([settings, versions(), _code_digest()], default=_plain)
        return cls(folder.absolute(), hashlib.sha256(text.encode()).hexdigest(), _most_bytes())

    def entry(self, files: Iterable[Path], *details: object) -> Path:
        """The path of a case's entry, from the contents of its files and any further details."""
        digest = hashlib.sha256(repr((self.settings_digest, details)).encode())
        for path in files:
            digest.update(content_digest(path))
        return self.folder / digest.hexdigest()[:40]

    def trim(self) -> None:
        """Removes the entries that have been unused for longest, until the rest fit the limit. Other files stay."""
        entries = []
        with suppress(OSError), os.scandir(self.folder) as files:
            for file in files:
                with suppress(OSError):  # Another command may be trimming too.
                    if _ENTRY.fullmatch(file.name):
                        entries.append((file.stat().st_mtime_ns, max(file.stat().st_size, _BLOCK), file.name))
        room = self.most_bytes
        for _, size, name in sorted(entries, reverse=True):
            if (room := room - size) < 0:
                with suppress(OSError):
                    (self.folder / name).unlink()


def content_digest(path: Path) -> bytes:
    """Changes whenever the file's content does."""
    if is_named_by_content(path):
        return repr((path.name, path.stat().st_mtime_ns)).encode()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _most_bytes() -> float:
    written = os.environ.get("ROBUSTRAD_CACHE_GB") or "2"
    if not re.fullmatch(r"\d*\.?\d+", written):
        raise InputError(f"ROBUSTRAD_CACHE_GB cannot be '{written}'. Give the cache's limit in GB, such as 2 or 0.5.")
    return float(written) * 1e9


def load(entry: Path) -> Measured | None:
    """The kept case, or None if it is absent or damaged."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:32], stored[32:]
    if checksum != hashlib.sha256(content).digest():
        return None
    with suppress(OSError):
        os.utime(entry)  # It counts as used.
    header, _, values = content.partition(b"\n")
    notes, acquisition, pictures = json.loads(header)
    return Measured(np.frombuffer(values, "<f8").reshape(len(notes), -1), notes, acquisition, pictures)


def store(entry: Path, measured: Measured) -> None:
    header = json.dumps([measured.notes, measured.acquisition, measured.pictures]).encode()
    content = header + b"\n" + measured.values.astype("<f8").tobytes()
    write_bytes(hashlib.sha256(content).digest() + content, entry)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    return asdict(value)


@cache
def _code_digest() -> str:
    """A digest of the package's source, which can change while the version number stays."""
    package = Path(robustrad.__file__).parent
    sources = sorted([*package.rglob("*.py"), *package.rglob("*.html")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
