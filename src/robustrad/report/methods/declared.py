"""Settings in words, from their declarations. This is what states a setting that has no sentence of its own."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from robustrad.settings.schema import Option, describe
from robustrad.wording import either

METHODS = "Methods"
"""The title of the section. A step's own section of this title is merged into it."""
CHECKLISTS = "Reporting checklists"
_PROPER_NAMES = ("Laws", "Gabor", "Riesz")


def number(value: float) -> str:
    return f"{value:.12g}"


def values(given: Any, word: str = "and") -> str:
    """One value or several, with every digit and never as '2.0'."""
    if given is None or given == ():
        return "none"
    if isinstance(given, bool):
        return "yes" if given else "no"
    several = given if isinstance(given, tuple | list) else [given]
    return either((number(one) if isinstance(one, float) else str(one) for one in several), word)


def phrases(settings: Any, keys: Iterable[str]) -> list[str]:
    """Such as 'margin: 10 voxels', for those of the keys that the settings declare."""
    keys = set(keys)
    return [
        _phrase(option, getattr(settings, key)) for key, option in _declared(settings.__class__).items() if key in keys
    ]


def changed(settings: Any) -> list[str]:
    """The keys whose values are not their defaults."""
    return [key for key, option in _declared(settings.__class__).items() if getattr(settings, key) != option.default]


def stateable(settings: Any) -> list[str]:
    """The keys that are neither sections nor paths."""
    return list(_declared(settings.__class__))


def further(settings: Any, told: Collection[str]) -> Iterator[str]:
    """A sentence with every changed setting, but for those that the prose has ``told`` wherever they matter."""
    if rest := phrases(settings, (key for key in changed(settings) if key not in told)):
        yield f"Further settings were {'; '.join(rest)}."


@cache
def _declared(kind: type) -> dict[str, Option]:
    return {one.key: one for one in describe(kind) if not one.section and one.kind not in ("table", "file")}


def _phrase(option: Option, value: Any) -> str:
    title, unit = option.title, option.unit if value not in (None, ()) else ""
    if title[1:].islower() and not title.startswith(_PROPER_NAMES):
        title = title.lower()
    return f"{title}: {values(value)}{' ' * (unit not in ('', '°', '%'))}{unit}"
