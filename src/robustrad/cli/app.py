"""The frame around every subcommand: progress, messages and exit codes."""

import gc
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import robustrad
from robustrad.cli.console import show_results, showing_progress
from robustrad.cli.options import keywords_of, signature_of
from robustrad.commands import COMMANDS, describe_command, summary_of
from robustrad.errors import InputError
from robustrad.runtime.tasks import collect_seldom

SOME_FAILED, UNUSABLE_INPUT, OWN_FAULT = 1, 2, 3


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command with these arguments, or with those of the process."""
    owns_process = arguments is None
    if arguments is None:
        arguments = sys.argv[1:]
        gc.disable()  # Imports leave no garbage worth looking for.
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_overview)
    # Building every command's options would slow the start of each.
    if (named := next((word for word in arguments if word != "--"), "")) in COMMANDS:
        _add_command(app, named, owns_process)
    else:
        for name in COMMANDS:
            app.command(name, help=summary_of(name))(lambda: None)
    app(arguments, prog_name="robustrad")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"robustrad {robustrad.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Radiomics from scans to an honestly validated model. Start with 'robustrad demo'.

    Exits with 0 on success, 1 if some cases failed (the rest are written), and 2 for unusable input.
    """


def _add_command(app: typer.Typer, name: str, owns_process: bool) -> None:
    command = describe_command(name)

    def call(**typed: Any) -> None:
        try:
            function = getattr(robustrad, name)
            if owns_process:
                collect_seldom()
            with showing_progress():
                returned = function(**keywords_of(command, typed))
            results = getattr(returned, "results", returned)  # One lesion's features carry theirs.
        except (InputError, OSError, MemoryError) as error:
            typer.echo(f"Error: {str(error) or 'Out of memory.'}", err=True)
            raise typer.Exit(UNUSABLE_INPUT) from None
        except Exception:  # Python's own exit code would say that the results were written.
            typer.echo(f"{traceback.format_exc()}This is a fault in robustrad. Please report it.", err=True)
            raise typer.Exit(OWN_FAULT) from None
        if results.reused:
            typer.echo("The data and settings are unchanged, so the results in the folder were kept.", err=True)
        show_results(results.summary, results.written)
        raise typer.Exit(SOME_FAILED if results.failed else 0)

    call.__signature__ = signature = signature_of(command)  # type: ignore[attr-defined]
    call.__annotations__ = {key: parameter.annotation for key, parameter in signature.parameters.items()}
    app.command(name, help=command.help)(call)
