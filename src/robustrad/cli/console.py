"""What a command shows: one line of progress while it works, then its summary and where the results are."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from robustrad.study.progress import reporting_to
from robustrad.wording import in_reading_order

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[None]:
    """On the standard error stream. In a terminal, each stage replaces the last, and the line goes at the end."""
    with ExitStack() as stack:
        display = cache(lambda: stack.enter_context(_new_display()))
        last_line = time.monotonic()

        def in_terminal(description: str, done: int, total: int) -> None:
            progress = display()
            if done == 0:
                for task in progress.task_ids:
                    progress.remove_task(task)
                progress.add_task(description, total=total if total > 1 else None, count="")
            if total > 1:
                progress.update(progress.task_ids[0], completed=done, count=f"{done}/{total}")

        def in_log(description: str, done: int, total: int) -> None:
            nonlocal last_line
            if total == 0:
                typer.echo(description, err=True)
            elif total > 1 and (done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES):
                typer.echo(f"{description}: {done} of {total}", err=True)
                last_line = time.monotonic()

        with reporting_to(in_terminal if sys.stderr.isatty() else in_log):
            yield


def show_results(summary: Sequence[str], written: Sequence[Path]) -> None:
    """The summary, and the one path to open: the report's, or else the first file's."""
    from robustrad.study.ownership import REPORT

    for sentence in in_reading_order(summary):
        typer.echo(sentence)
    if written:
        report = next((path for path in written if path.name == REPORT), None)
        typer.echo(f"Report: {report}" if report else f"Wrote {written[0]}")


def _new_display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
    )
