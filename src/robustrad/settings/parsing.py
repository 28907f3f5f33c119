"""From what users wrote to checked settings."""

from collections.abc import Iterable, Mapping
from functools import cache
from os import PathLike, fspath
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from robustrad.errors import InputError, suggestion
from robustrad.settings.fields import Settings
from robustrad.settings.schema import Option, describe

S = TypeVar("S", bound=Settings)

_LONGEST = 200
_adapter: Any = cache(TypeAdapter)
_options: Any = cache(describe)


def parse(kind: type[S], written: Mapping[str, Any], where: str = "") -> S:
    """Settings of the given kind. ``where`` is the path of keys that leads to them, for messages."""
    try:
        return _adapter(kind).validate_python(_tidied(_options(kind), written))
    except ValidationError as error:
        raise InputError(_explain(kind, error.errors()[0], where)) from None


def take(kind: type[Settings], keywords: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings of one kind from a function's keywords, and return those that are not None."""
    taken = {option.key: keywords.pop(option.key, None) for option in _options(kind)}
    return {key: value for key, value in taken.items() if value is not None}


def take_checked(keywords: dict[str, Any], *kinds: type[Settings]) -> dict[str, Any]:
    """Remove the settings of these kinds from a function's keywords, and return them all, checked."""
    return {key: value for kind in kinds for key, value in vars(parse(kind, take(kind, keywords))).items()}


def _tidied(options: Iterable[Option], written: Any) -> Any:
    """One value where a list belongs becomes a list of one, and a path becomes text."""
    if not isinstance(written, Mapping):
        return written
    given = dict(written)
    for option in (option for option in options if option.key in given):
        value = given[option.key]
        if option.section:
            given[option.key] = _tidied(option.section, value)
        elif option.many and option.kind != "column" and isinstance(value, list | tuple) and len(value) > _LONGEST:
            raise InputError(f"The setting '{option.key}' has {len(value):,} entries; the limit is {_LONGEST}.")
        elif not option.single and isinstance(value, str | int | float | PathLike):
            given[option.key] = [_as_text(value)] if value != "" or option.kind != "table" else []
        else:
            given[option.key] = list(map(_as_text, value)) if isinstance(value, list | tuple) else _as_text(value)
    return given


def _as_text(value: Any) -> Any:
    return fspath(value) if isinstance(value, PathLike) else value


def _explain(kind: type, fault: Mapping[str, Any], where: str) -> str:
    keys = [key for key in fault["loc"] if isinstance(key, str) and key.isidentifier()]
    if fault["type"] == "unexpected_keyword_argument":
        unknown, options = str(fault["loc"][-1]), _options(kind)
        within = keys[:-1] if unknown.isidentifier() else keys
        for key in within:
            options = next(option.section for option in options if option.key == key)
        place = ".".join(filter(None, [where, *within, unknown]))
        return f"Unknown setting '{place}'. {suggestion(unknown, [option.key for option in options])}"
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"The setting '{'.'.join(filter(None, [where, *keys]))}' cannot be {fault['input']!r}. {fault['msg']}."
