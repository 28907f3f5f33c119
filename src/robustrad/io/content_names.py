"""Folders whose files are named by a digest of their content and never changed, as Slicer's copies of scans are."""

from pathlib import Path

_MARKER = ".named-by-content"


def mark_named_by_content(folder: Path) -> None:
    (folder / _MARKER).touch()


def is_named_by_content(file: Path) -> bool:
    return (file.parent / _MARKER).exists()
