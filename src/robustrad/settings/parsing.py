"""From what users wrote to checked settings."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from robustrad.errors import InputError, suggestion
from robustrad.settings.fields import Settings

S = TypeVar("S", bound=Settings)

_adapter: Any = cache(TypeAdapter)
_hints: Any = cache(get_type_hints)


def parse(kind: type[S], written: Mapping[str, Any], where: str = "") -> S:
    """Settings of the given kind. ``where`` is the path of keys that leads to them, for messages."""
    try:
        return _adapter(kind).validate_python(_with_lists(kind, written))
    except ValidationError as error:
        raise InputError(_explain(kind, error.errors()[0], where)) from None


def _with_lists(kind: type, written: Any) -> Any:
    """One value where a list belongs is a list of one."""
    if not isinstance(written, Mapping):
        return written
    given = dict(written)
    for key, hint in _hints(kind).items():
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        wanted, *others = (option for option in options if option is not NoneType)
        if key in given and is_dataclass(wanted):
            given[key] = _with_lists(wanted, given[key])  # type: ignore[arg-type]
        elif not others and get_origin(wanted) is tuple and isinstance(given.get(key), str | int | float):
            given[key] = [given[key]]
    return given


def _explain(kind: type, fault: Mapping[str, Any], where: str) -> str:
    keys = [key for key in fault["loc"] if isinstance(key, str) and key.isidentifier()]
    place = ".".join(filter(None, [where, *keys]))
    if fault["type"] == "unexpected_keyword_argument":
        unknown = str(fault["loc"][-1])
        within = keys[:-1] if unknown.isidentifier() else keys
        return f"Unknown setting '{'.'.join(filter(None, [where, *within, unknown]))}'. " + suggestion(
            unknown, _known(kind, within)
        )
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"The setting '{place}' cannot be {fault['input']!r}. {fault['msg']}."


def _known(kind: Any, keys: Iterable[str]) -> list[str]:
    for key in keys:
        hint = _hints(kind)[key]
        kind = next(option for option in (hint, *get_args(hint)) if is_dataclass(option))
    return [known.name for known in fields(kind)]
