"""Lists the columns that parameters ask for, and the filters and families that fill them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.features.filters.registry import FILTERS
from robustrad.settings.catalogue import FAMILIES, FEATURES, ImageType
from robustrad.settings.extraction import ImageSettings, Parameters


class FamilyColumns(NamedTuple):
    """One family of one image: the wanted features, their places among the family's values, and their columns."""

    compute: Callable[..., Sequence[float]]
    wanted: frozenset[str]
    places: np.ndarray
    columns: slice


class FilterColumns(NamedTuple):
    image_type: ImageType
    setting: ImageSettings
    images: dict[str, dict[str, FamilyColumns]]


class Columns(NamedTuple):
    names: tuple[str, ...]
    shapes: dict[str, FamilyColumns]
    filters: tuple[FilterColumns, ...]


@lru_cache(maxsize=16)
def list_columns(parameters: Parameters, dimensions: int, wanted: frozenset[str] | None) -> Columns:
    """All the columns that the parameters give for images of these dimensions, or only the ``wanted`` ones."""
    chosen = parameters.featureClass or {name: () for name, family in FAMILIES.items() if family.default}
    columns: list[str] = []

    def add_columns(image: str, outline: int) -> dict[str, FamilyColumns]:
        added = {}
        for family in [name for name in chosen if FAMILIES[name].outline == outline]:
            offered = chosen[family] or FEATURES[family]
            if names := [name for name in offered if wanted is None or f"{image}_{family}_{name}" in wanted]:
                compute = import_module(f"robustrad.features.families.{family}").compute
                places = np.array([FAMILIES[family].names.index(name) for name in names])
                added[family] = FamilyColumns(
                    compute, frozenset(names), places, slice(len(columns), len(columns) + len(names))
                )
                columns.extend(f"{image}_{family}_{name}" for name in names)
        return added

    shapes = add_columns(ImageType.Original, 3) if dimensions == 3 else {}
    shapes |= add_columns(ImageType.Original, 2) if dimensions == 2 or parameters.setting.force2D else {}
    filters = []
    for name in parameters.imageType:
        image_type, setting = ImageType[name], parameters.setting_for(name)
        images = FILTERS[image_type].names(setting, dimensions)
        if by_image := {image: families for image in images if (families := add_columns(image, 0))}:
            filters.append(FilterColumns(image_type, setting, by_image))
    if wanted and (unknown := sorted(wanted.difference(columns))):
        raise InputError(f"These settings do not give the feature {unknown[0]} for a {dimensions}D image.")
    if not columns and wanted is None:
        raise InputError(f"These settings give no feature for a {dimensions}D image. Check imageType and featureClass.")
    return Columns(tuple(columns), shapes, tuple(filters))
