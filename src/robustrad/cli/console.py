"""Progress on the standard error stream: a bar in a terminal, and a line for every tenth in a log."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import typer

from robustrad.study.progress import reporting_to

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def showing_progress() -> Iterator[None]:
    with ExitStack() as stack:
        bar: Progress | None = None

        def show(description: str, done: int, total: int) -> None:
            nonlocal bar
            if total == 0:
                print(description, file=sys.stderr)  # While a bar is live, Rich puts this above it.
            elif total == 1:
                return
            elif not sys.stderr.isatty():
                if 10 * done // total != 10 * (done - 1) // total:
                    typer.echo(f"{description}: {done} of {total}", err=True)
            else:
                if bar is None or done == 0:
                    stack.close()
                    bar = stack.enter_context(_new_bar(description, total))
                bar.update(bar.task_ids[0], completed=done)
                if done == total:
                    stack.close()

        with reporting_to(show):
            yield


def _new_bar(description: str, total: int) -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
    )
    bar.add_task(description, total=total)
    return bar
