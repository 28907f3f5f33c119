"""How a setting is declared. Options, panels, the study file and the manual all come from these declarations."""

from collections.abc import Iterable
from dataclasses import field
from typing import Any, ClassVar, Literal


class Settings:
    """Base of the frozen dataclasses that hold settings. Checks across fields go in ``__post_init__``."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "coerce_numbers_to_str": True, "allow_inf_nan": False}


def setting(
    default: Any,
    title: str,
    description: str,
    *,
    basic: bool = False,
    kind: Literal["", "column", "patterns", "table", "site", "class", "condition"] = "",
    unit: str = "",
    choices: Iterable[str] = (),
    **bounds: float,
) -> Any:
    """A field with its label and help text.

    Panels fold away all but the ``basic`` ones. ``kind`` says what the text names, so that a panel can offer what
    the table has; a ``condition`` is COLUMN=VALUE. ``unit`` follows a number, ``choices`` serves where a ``Literal``
    cannot, and the bounds are ``gt``, ``ge``, ``lt`` and ``le``.
    """
    declared = {"title": title, "description": description, "basic": basic, "kind": kind, "choices": tuple(choices)}
    return field(default=default, metadata=declared | {"unit": unit} | bounds)
