"""Radiomics from scans to an honestly validated model. Importing this package loads nothing heavy."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "check": "study.commands.check",
    "cluster": "study.commands.cluster",
    "demo": "study.commands.demo",
    "extract": "study.commands.extract",
    "harmonize": "study.commands.harmonize",
    "init": "study.commands.init",
    "patches": "study.commands.patches",
    "perturb": "study.commands.perturb",
    "predict": "study.commands.predict",
    "rotate": "study.commands.rotate",
    "run": "study.commands.run",
    "train": "study.commands.train",
    "verify": "study.commands.verify",
    "ComBat": "harmonization.combat",
    "FeatureSelector": "model.estimator",
    "PatchDictionary": "study.patch_estimator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robustrad' has no attribute {name!r}")
    return getattr(import_module(f"robustrad.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
