"""How a setting is declared. Panels, the study file and validation all read these declarations."""

from dataclasses import field
from typing import Any, ClassVar


class Settings:
    """Base of the frozen dataclasses that hold settings. Checks across fields go in ``__post_init__``."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "coerce_numbers_to_str": True, "allow_inf_nan": False}


def setting(default: Any, title: str, description: str, *, basic: bool = False, **bounds: float) -> Any:
    """A field with its label and help text. Bounds are ``gt``, ``ge``, ``lt`` and ``le``.

    A basic setting is always on show; panels fold the others away.
    """
    return field(default=default, metadata={"title": title, "description": description, "basic": basic, **bounds})
