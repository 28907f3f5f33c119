"""The arguments that commands share, and options made from a step's settings."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import typer

from robustrad.settings.fields import Settings
from robustrad.study.results import Results

Command = Callable[..., Results]

CohortArgument = Annotated[Path, typer.Argument(help="A table with an image and a mask in each row.")]
TableArgument = Annotated[Path, typer.Argument(help="A feature table.")]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Params = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A PyRadiomics parameter file. Default: PyRadiomics's defaults.")
]
Label = Annotated[str | None, typer.Option(help="The mask's value or the segment's name. Default: the only one.")]
ClinicalTable = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table of further columns, joined to the cohort by patient.")
]
Outcome = Annotated[str | None, typer.Option(metavar="COLUMN", help="The class of each row. Default: outcome.")]
Batch = Annotated[str | None, typer.Option(metavar="COLUMN", help="The scanner or site of each row. Default: site.")]
Ignore = Annotated[str, typer.Option(metavar="COLUMN,...", help="Numeric columns that are not features.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Worker processes. Default: one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same numbers.")]


def with_settings(kind: type[Settings], hide_sections: bool = False) -> Callable[[Command], Command]:
    """Give a command an option for each setting. Its ``**settings`` receives only those that the user gave.

    A nested setting ``a.b`` becomes ``--a-b``, and arrives as ``a={"b": ...}``; ``hide_sections`` keeps those off
    the help page. A setting that the command names as a parameter of its own is left to it.
    """

    def decorate(command: Command) -> Command:
        own = [given for given in inspect.signature(command).parameters.values() if given.kind != given.VAR_KEYWORD]
        taken = {given.name for given in own}
        leaves = {"_".join(leaf[0]): leaf for leaf in _leaves(kind(), ()) if leaf[0][0] not in taken}
        options = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=_option(name, hint, default, description, hide_sections and len(path) > 1),
            )
            for name, (path, hint, default, description) in leaves.items()
        ]

        @wraps(command)
        def with_options(**arguments: Any) -> Results:
            given = {name: arguments.pop(name) for name in leaves}
            for name, ((*parents, key), hint, *_) in leaves.items():
                if given[name] is not None:
                    section = arguments
                    for parent in parents:
                        section = section.setdefault(parent, {})
                    section[key] = _value(given[name], hint)
            return command(**arguments)

        with_options.__signature__ = inspect.Signature([*own, *options])  # type: ignore[attr-defined]
        with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *options]}
        return with_options

    return decorate


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _leaves(defaults: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any, str]]:
    """The path, type, default and description of every setting that is not itself a section."""
    hints = get_type_hints(type(defaults))
    for field in fields(defaults):
        hint, default = _required(hints[field.name]), getattr(defaults, field.name)
        if isinstance(hint, type) and is_dataclass(hint):
            yield from _leaves(default or hint(), (*path, field.name))
        else:
            yield (*path, field.name), hints[field.name], default, field.metadata["description"]


def _option(name: str, hint: Any, default: Any, description: str, hidden: bool) -> Any:
    flag = re.sub("_|(?<=[a-z])(?=[A-Z])", "-", name).lower()
    hint = _required(hint)
    if hint is bool:
        help_text = f"{description} Default: {'on' if default else 'off'}."
        return Annotated[
            bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text, show_default=False, hidden=hidden)
        ]
    listed = get_origin(hint) is tuple
    item = get_args(hint)[0] if listed else hint
    if get_origin(item) is Literal:
        description += f" Choices: {', '.join(map(str, get_args(item)))}."
    if default not in (None, (), ""):
        description += f" Default: {','.join(map(str, default)) if listed else default}."
    metavar = {int: "N", float: "NUMBER"}.get(item, "NAME") + (",..." if listed else "")
    return Annotated[str | None, typer.Option(f"--{flag}", metavar=metavar, help=description, hidden=hidden)]


def _value(text: Any, hint: Any) -> Any:
    """Lists are split and ``none`` clears a setting. Checking and converting is left to the settings' parser."""
    if hint != _required(hint) and text == "none":
        return None
    hint = _required(hint)
    if get_origin(hint) is tuple:
        return [_value(item, get_args(hint)[0]) for item in split_list(text)]
    if get_origin(hint) is Literal:
        return next((choice for choice in get_args(hint) if str(choice) == text), text)
    return text


def _required(hint: Any) -> Any:
    """``X`` for ``X | None``."""
    if get_origin(hint) in (Union, UnionType):
        return next(option for option in get_args(hint) if option is not NoneType)
    return hint
