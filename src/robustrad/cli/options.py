"""A command's description as Typer's parameters, and what was typed as the keywords of its function."""

import re
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from robustrad.commands import Command
from robustrad.settings.schema import Option, pairs_of, paths_of


def signature_of(command: Command) -> Signature:
    """Every option is None unless it is typed, so that the function's defaults, a preset or a study file decide."""
    parameters = []
    for option in (*command.parameters.values(), *command.settings):
        hint = Annotated[_type(option, command) | None, _typer_parameter(option, command)]  # type: ignore[valid-type]
        default = ... if option.key in command.required else None
        parameters.append(Parameter(_name(option), Parameter.KEYWORD_ONLY, default=default, annotation=hint))
    return Signature(parameters)


def keywords_of(command: Command, typed: dict[str, Any]) -> dict[str, Any]:
    """The keywords for the options that were typed. ``--model-folds 3`` becomes ``model={"folds": "3"}``."""
    keywords: dict[str, Any] = {}
    for option in (*command.parameters.values(), *command.settings):
        if (text := typed[_name(option)]) is not None:
            section, _, key = option.key.rpartition(".")
            cleared = text in ("none", ["none"]) and option.optional and option.key not in command.parameters
            (keywords.setdefault(section, {}) if section else keywords)[key] = None if cleared else _value(option, text)
    return keywords


def flag_of(option: Option) -> str:
    return "--" + re.sub("[_.]|(?<=[a-z])(?=[A-Z])", "-", option.key).lower()


def is_argument(option: Option, command: Command) -> bool:
    return option.key == "mask" or option.key in command.required - {"output"}


def _name(option: Option) -> str:
    return option.key.replace(".", "_")


def _type(option: Option, command: Command) -> Any:
    """Settings stay text, for their parser to convert and to explain."""
    if option.kind == "pairs" or (option.kind == "table" and option.many):
        return list[str]
    plain = option.types == (bool,) or (option.key in command.parameters and len(option.types) == 1 and option.single)
    return option.types[0] if plain else str


def _typer_parameter(option: Option, command: Command) -> Any:
    if is_argument(option, command):
        return typer.Argument(help=option.help, show_default=False)
    flags = [flag_of(option), *(["-o"] if option.key == "output" else [])]
    if option.types == (bool,):
        flags = [f"{flags[0]}/--no-{flags[0][2:]}"]
    kinds = {"column": "COLUMN", "table": "FILE", "file": "PATH", "pairs": "COLUMN=VALUE"}
    metavar = kinds.get(option.kind) or {(int,): "N", (float,): "NUMBER"}.get(option.types, "NAME")  # type: ignore[arg-type]
    return typer.Option(
        *flags,
        metavar=None if option.types == (bool,) else metavar + ",..." * option.many,
        help=option.help + (option.shown_default and f" Default: {option.shown_default}."),
        show_default=False,
        hidden="." in option.key,
    )


def _value(option: Option, text: Any) -> Any:
    if option.kind == "pairs":
        return pairs_of(text)
    if option.kind == "table" and option.many:
        return [path for each in text for path in paths_of(each)]
    choices = {str(choice): choice for choice in option.choices}
    if option.many:
        return [choices.get(item, item) for item in map(str.strip, text.split(",")) if item]
    return choices.get(text, text)
