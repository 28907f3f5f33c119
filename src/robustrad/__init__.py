"""Radiomics from scans to an honestly validated model. The public names stand in __init__.pyi, and load when used."""

from functools import cache
from typing import Any

__version__ = "0.1.0"


@cache
def _attached() -> Any:
    import lazy_loader  # Not at the top: Slicer's own Python lacks it, and imports this package for the settings.

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    load, _, names = _attached()
    return names if name == "__all__" else load(name)


def __dir__() -> list[str]:
    return [*_attached()[2], "__version__"]
