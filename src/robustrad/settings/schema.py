"""Settings and parameters as plain descriptions. Nothing else reads type hints."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from os import PathLike
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from robustrad.errors import InputError


@dataclass(frozen=True)
class Option:
    """One setting or parameter, as the command line, the study file, the panels and the manual see it."""

    key: str
    title: str
    description: str
    default: Any = None
    types: tuple[type, ...] = (str,)
    """Those of the value, or of each item of a list."""
    choices: tuple[Any, ...] = ()
    single: bool = True
    many: bool = False
    """Whether it takes a list. If it is ``single`` too, a lone value means something else than a list of one."""
    optional: bool = False
    basic: bool = True
    kind: str = ""
    """What the text names: one of ``setting``'s kinds, a ``file`` or a ``folder``; or ``pairs``, for COLUMN=VALUE."""
    unit: str = ""
    least: float | None = None
    most: float | None = None
    """The bounds of a number, whether or not it may equal them."""
    section: tuple["Option", ...] = ()
    """The settings under this one, if it is a section."""

    @property
    def help(self) -> str:
        """The description, with the choices."""
        return self.description + (f" Choices: {', '.join(map(str, self.choices))}." if self.choices else "")

    @property
    def shown_default(self) -> str:
        """The default as it would be typed, and empty if there is none."""
        if isinstance(self.default, bool):
            return "on" if self.default else "off"
        values = self.default if isinstance(self.default, tuple) else [self.default]
        return ",".join(str(value).removesuffix(".0") for value in values if value is not None)


def describe(settings: Any) -> tuple[Option, ...]:
    """The options of a settings class, or of an instance, whose values then stand as the defaults."""
    options = []
    for field in fields(settings):
        default = getattr(settings, field.name)
        declared = {key: field.metadata[key] for key in ("title", "description", "basic", "kind", "choices", "unit")}
        least, most = (field.metadata.get(f"{side}e", field.metadata.get(f"{side}t")) for side in "gl")
        option = Option(field.name, default=default, least=least, most=most, **declared)
        options.append(
            replace(option, section=describe(default)) if is_dataclass(default) else typed(option, field.type)
        )
    return tuple(options)


def typed(option: Option, hint: Any) -> Option:
    """The option, with what a type hint says of its values."""
    alternatives = _alternatives(hint)
    lists = [one for one in alternatives if get_origin(one) in (tuple, Sequence, Iterable)]
    singles = [one for one in alternatives if one is not NoneType and one not in lists]
    values = singles + [item for one in lists for item in _alternatives(get_args(one)[0])]
    origins = [get_origin(value) for value in values]
    literals = [choice for value in values if get_origin(value) is Literal for choice in get_args(value)]
    literals += [choice for mark in marks(hint) if isinstance(mark, tuple) for choice in mark]
    return replace(
        option,
        types=tuple(value for value in (bool, int, float, str) if value in values) or (str,),
        choices=option.choices or tuple(literals),
        single=bool(singles),
        many=bool(lists),
        optional=NoneType in alternatives,
        kind=option.kind or ("file" if PathLike in origins else "pairs" if Mapping in origins else ""),
    )


def marks(hint: Any) -> tuple[Any, ...]:
    """What an ``Annotated`` hint carries beside its type. A tuple among them lists the choices."""
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


def leaves(options: Iterable[Option], prefix: str = "") -> Iterator[Option]:
    """Every option that is not a section, under a dotted key such as ``model.folds``."""
    for option in options:
        if option.section:
            yield from leaves(option.section, f"{prefix}{option.key}.")
        else:
            yield replace(option, key=prefix + option.key)


def pair_text(name: str, value: str) -> str:
    """NAME=VALUE, with the name in quotes if it holds an equals sign itself."""
    return f'"{name}"={value}' if "=" in name else f"{name}={value}"


def split_pair(text: str) -> tuple[str, str]:
    """The name and the value in what ``pair_text`` writes. The value is empty if there is none."""
    quoted = re.fullmatch(r'\s*"([^=]*=.*?)"\s*=(.*)', text, re.DOTALL)
    name, value = quoted.groups() if quoted else text.partition("=")[::2]
    return name.strip(), value.strip()


def pairs_of(texts: Iterable[str]) -> dict[str, str]:
    """The value of an option of the kind ``pairs``, from texts such as ``site=GE``."""
    texts = list(texts)
    if faulty := [text for text in texts if "=" not in text or not split_pair(text)[0]]:
        raise InputError(f"Write '{faulty[0]}' as COLUMN=VALUE, such as site=GE.")
    return dict(map(split_pair, texts))


def paths_of(text: str) -> list[str]:
    """The paths in a comma-separated list. A file that exists may have commas in its own path."""
    if "," in text and os.path.exists(text):  # noqa: PTH110  (Path.exists raises at a long list.)
        return [text]
    return [name for part in text.split(",") if (name := part.strip().strip('"'))]


def _alternatives(hint: Any) -> list[Any]:
    hint = get_args(hint)[0] if marks(hint) else hint
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]
