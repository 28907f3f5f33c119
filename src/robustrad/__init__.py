"""Radiomics from scans to an honestly validated model. Importing this package loads nothing heavy."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "check": "study.check.command",
    "cluster": "study.steps.clustering",
    "demo": "study.demo",
    "extract": "study.steps.features",
    "harmonize": "study.steps.harmonization",
    "init": "study.init",
    "patches": "study.steps.patches",
    "perturb": "study.steps.perturbation",
    "predict": "study.predict.command",
    "rotate": "study.steps.rotation",
    "run": "study.run",
    "train": "study.steps.model",
    "verify": "study.verify.command",
    "ComBat": "harmonization.combat",
    "FeatureSelector": "model.selectors.estimator",
    "PatchDictionary": "study.patch_estimator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robustrad' has no attribute {name!r}")
    return getattr(import_module(f"robustrad.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
