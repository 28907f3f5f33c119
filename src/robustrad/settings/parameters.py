"""From a PyRadiomics parameter file's content to checked parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, get_args

from robustrad.errors import InputError, suggestion
from robustrad.settings.catalogue import CONVENTIONS, IMAGE_TYPES
from robustrad.settings.extraction import ImageSettings, Interpolator, Parameters, PreparationSettings
from robustrad.settings.parsing import parse

_SECTIONS = ("setting", "imageType", "featureClass", "voxelSetting")
# Masks are always aligned in patient space, and versions always go beside the table.
_WITHOUT_EFFECT = {"correctMask", "geometryTolerance", "additionalInfo"}
_ONCE_FOR_ALL = {known.name for known in fields(PreparationSettings)}
_SETTINGS = {known.name for known in fields(ImageSettings)}
_OF_THE_WINDOW = {"kernelRadius", "maskedKernel", "initValue", "voxelBatch"}
_INTERPOLATORS = dict(enumerate(get_args(Interpolator), start=1))


def parse_parameters(written: Mapping[str, Any] | None) -> Parameters:
    """Check every key and value. Nothing written gives PyRadiomics's defaults."""
    sections = _block(written, "The parameter file")
    common = _block(sections.get("setting"), "setting")
    if misplaced := sorted(sections.keys() & _SETTINGS):
        raise InputError(f"'{misplaced[0]}' is no section of a parameter file. Put it under 'setting'.")
    if misplaced := sorted(common.keys() & _OF_THE_WINDOW):
        raise InputError(f"'{misplaced[0]}' describes a map's window. Move it from 'setting' to 'voxelSetting'.")
    for section in sections:
        _require_known(section, _SECTIONS, "section")
    if isinstance(number := common.get("interpolator"), int):
        common["interpolator"] = _INTERPOLATORS.get(number, number)
    image_types = _block(sections.get("imageType"), "imageType") or {"Original": {}}
    families = _block(sections.get("featureClass"), "featureClass")
    setting = parse(ImageSettings, common, "setting")
    return Parameters(
        setting,
        {name: _overrides(name, given, common, setting) for name, given in image_types.items()},
        {family: _features(family, names, setting.convention) for family, names in families.items()},
    )


def _block(written: Any, what: str) -> dict[str, Any]:
    if written and not isinstance(written, Mapping):
        raise InputError(f"{what} must hold lines of the form 'key: value', not {written!r}.")
    return {key: value for key, value in (written or {}).items() if key not in _WITHOUT_EFFECT}


def _require_known(word: Any, choices: Iterable[str], what: str) -> None:
    if word not in choices:
        raise InputError(f"Unknown {what} '{word}'. {suggestion(str(word), choices)}")


def _overrides(image_type: str, written: Any, common: dict[str, Any], setting: ImageSettings) -> dict[str, Any]:
    _require_known(image_type, IMAGE_TYPES, "image type")
    where = f"imageType.{image_type}"
    given = _block(written, where)
    if misplaced := sorted(_ONCE_FOR_ALL.intersection(given)):
        raise InputError(
            f"'{misplaced[0]}' acts before any filter, so it has no effect in {where}. Move it to setting."
        )
    merged = parse(ImageSettings, common | given, where) if given else setting
    merged.check_section(image_type, given, merged.convention)
    return {key: getattr(merged, key) for key in given}


def _features(family: str, names: Any, convention: str) -> tuple[str, ...]:
    families = CONVENTIONS[convention]
    if family not in families and (others := [name for name, known in CONVENTIONS.items() if family in known]):
        raise InputError(
            f"The feature class '{family}' belongs to 'convention: {others[0]}'. "
            f"Under '{convention}' there are {', '.join(families)}."
        )
    _require_known(family, families, "feature class")
    if names and not isinstance(names, list | tuple):
        raise InputError(f"featureClass.{family} takes a list of features, or nothing for all of them.")
    for name in names or ():
        _require_known(name, families[family].names, f"{family} feature")
    return tuple(dict.fromkeys(names or ()))
