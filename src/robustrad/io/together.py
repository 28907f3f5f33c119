"""Replaces several files of a folder as one, and leaves the folder and its other files where they are.

The new files are written to ``new`` in a hidden staging folder. Each place in the real folder then becomes a symbolic
link that leads through ``shown`` to ``old``, which holds the file that was there. One rename turns ``shown`` to
``new``, and the links are replaced by the new files. So at every moment all places are old, or all are new.

Where there are no links, as on Windows, all old files are moved out before any new one is moved in. A kill between
those renames leaves some files absent, but none of two runs side by side, and the next writer finishes the job.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from robustrad.errors import InputError

_HAS_LINKS = os.name == "posix"  # Windows cannot replace a link to a folder in one step.


@contextmanager
def replacing_together(folder: Path, writer: str, removed: Iterable[str] = ()) -> Iterator[Path]:
    """Yields an empty folder. If the block succeeds, its files replace those of ``folder``, and ``removed`` go.

    Commands with different names as ``writer`` may work in one folder at the same time.
    """
    stage = folder / f"{_prefix(writer)}{os.urandom(4).hex()}"
    try:
        try:
            (stage / "new").mkdir(parents=True)
            yield stage / "new"
            _set_aside(stage, _in_order([*_files_in(stage / "new"), *removed]))
            (stage / "complete").mkdir()
        finally:
            _settle(stage)
    except OSError as error:
        with suppress(OSError):  # A virus scanner may have held a file for a moment.
            _settle(stage)
        raise InputError(
            f"Cannot write {error.filename or folder}: {error.strerror}. "
            "Close it if a program has it open, or choose another output."
        ) from None


def finish_interrupted(folder: Path, writer: str) -> None:
    """Completes or undoes what a killed writer of this name left in the folder."""
    for stage in folder.glob(f"{_prefix(writer)}*"):
        _settle(stage)


def _prefix(writer: str) -> str:
    return f".robustrad-writing-{sha256(os.fsencode(writer)).hexdigest()[:8]}-"


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()]


def _in_order(names: Iterable[str]) -> list[str]:
    """Files leave in this order and arrive in its reverse, so that no table is ever without its settings."""
    return sorted(set(names), key=lambda name: (name.endswith("settings.json"), name))


def _set_aside(stage: Path, names: list[str]) -> None:
    if _HAS_LINKS:
        with suppress(OSError):
            (stage / "next").symlink_to("new")
            (stage / "shown").symlink_to("old")
    for name in names:
        place, old = stage.parent / name, stage / "old" / name
        place.parent.mkdir(parents=True, exist_ok=True)
        old.parent.mkdir(parents=True, exist_ok=True)
        if not _link_through(stage, name) and os.path.lexists(place):
            old.unlink(missing_ok=True)
            place.replace(old)


def _link_through(stage: Path, name: str) -> bool:
    """Turns a place into a link that shows the same content, and tells whether the file system allowed it."""
    place, link = stage.parent / name, stage / "link"
    if place.is_symlink() or not (stage / "shown").is_symlink():
        return False
    try:
        if place.exists():
            os.link(place, stage / "old" / name)
        link.symlink_to(_target(stage, name))
        link.replace(place)
    except OSError:
        return False
    return True


def _target(stage: Path, name: str) -> Path:
    return Path("../" * name.count("/"), stage.name, "shown", name)


def _settle(stage: Path) -> None:
    """Puts the new files in place if they are complete, and else the old ones. Safe to repeat at any time."""
    is_complete = (stage / "complete").exists()
    if is_complete and (stage / "next").is_symlink():
        (stage / "next").replace(stage / "shown")
    for name in reversed(_in_order([*_files_in(stage / "new"), *_files_in(stage / "old")])):
        place, kept = stage.parent / name, stage / ("new" if is_complete else "old") / name
        is_our_link = place.is_symlink() and place.readlink() == _target(stage, name)
        if os.path.lexists(kept) and (is_our_link or not os.path.lexists(place)):
            kept.replace(place)
        elif is_our_link:
            place.unlink()
    with suppress(OSError):
        if (stage / "old").exists():  # First, or the old files would come back once the mark 'complete' is gone.
            shutil.rmtree(stage / "old")
        shutil.rmtree(stage)
