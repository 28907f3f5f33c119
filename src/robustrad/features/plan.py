"""From parameters to columns, and to the work that fills them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robustrad.errors import InputError
from robustrad.features.families import GROUPS, Group
from robustrad.features.filters.registry import FILTERS
from robustrad.settings.catalogue import FEATURES
from robustrad.settings.extraction import ImageSettings, Parameters

_SHAPES = ("shape", "shape2D")


@dataclass(frozen=True, eq=False)
class ImagePlan:
    """The groups to compute for one image, which of their joined values are kept, and in which columns."""

    groups: tuple[Group, ...]
    kept: np.ndarray
    columns: np.ndarray
    mcc: bool


@dataclass(frozen=True, eq=False)
class FilterPlan:
    image_type: str
    setting: ImageSettings
    images: dict[str, ImagePlan]


@dataclass(frozen=True, eq=False)
class Plan:
    columns: tuple[str, ...]
    shapes: dict[str, dict[str, int]]  # family -> feature -> column
    filters: tuple[FilterPlan, ...]


@lru_cache(maxsize=16)
def make_plan(parameters: Parameters, dimensions: int, wanted: frozenset[str] | None) -> Plan:
    families = _families(parameters, dimensions)
    columns: list[str] = []

    def place(image: str, family: str) -> dict[str, int]:
        names = [name for name in families.get(family, ()) if wanted is None or f"{image}_{family}_{name}" in wanted]
        columns.extend(f"{image}_{family}_{name}" for name in names)
        return {name: len(columns) - len(names) + number for number, name in enumerate(names)}

    shapes = {family: placed for family in _SHAPES if (placed := place("original", family))}
    filters = []
    for image_type in parameters.imageType:
        setting, images = parameters.setting_for(image_type), {}
        for image in FILTERS[image_type].names(setting, dimensions):
            places = {family: place(image, family) for family in families if family not in _SHAPES}
            if any(places.values()):
                images[image] = _image_plan(places)
        if images:
            filters.append(FilterPlan(image_type, setting, images))
    if wanted and (unknown := sorted(wanted.difference(columns))):
        raise InputError(f"These settings do not give the feature {unknown[0]} for a {dimensions}D image.")
    if not columns and wanted is None:
        raise InputError(f"These settings give no feature for a {dimensions}D image. Check imageType and featureClass.")
    return Plan(tuple(columns), shapes, tuple(filters))


def _families(parameters: Parameters, dimensions: int) -> dict[str, tuple[str, ...]]:
    chosen = parameters.featureClass or dict.fromkeys(FEATURES, ())
    applies = {"shape": dimensions == 3, "shape2D": dimensions == 2 or parameters.setting.force2D}
    return {family: names or FEATURES[family] for family, names in chosen.items() if applies.get(family, True)}


def _image_plan(places: dict[str, dict[str, int]]) -> ImagePlan:
    groups = tuple(group for group in GROUPS if not places.get(group.family, {}).keys().isdisjoint(group.names))
    joined = np.array([places[group.family].get(name, -1) for group in groups for name in group.names])
    kept = np.flatnonzero(joined >= 0)
    return ImagePlan(groups, kept, joined[kept], "MCC" in places.get("glcm", ()))
