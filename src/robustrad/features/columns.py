"""Lists the columns that parameters ask for, and the filters and families that fill them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.features.filters.registry import FILTERS
from robustrad.settings.catalogue import CONVENTIONS, Family, ImageType, default_features
from robustrad.settings.extraction import ImageSettings, Parameters
from robustrad.settings.filters import IBSI_ONLY_TYPES
from robustrad.settings.ibsi import AGGREGATIONS, Aggregation, aggregation_word


class FamilyColumns(NamedTuple):
    """One family of one image: the wanted features, their places among the family's values, and their columns."""

    compute: Callable[..., Sequence[float]]
    wanted: frozenset[str]
    places: np.ndarray
    columns: slice
    name: str
    family: Family
    aggregation: Aggregation | None = None


class FilterColumns(NamedTuple):
    image_type: ImageType
    setting: ImageSettings
    images: dict[str, dict[str, FamilyColumns]]

    @property
    def is_uncropped(self) -> bool:
        """Whether the filter reads the scan as far as it reaches, and not PyRadiomics's crop of it."""
        return self.setting.is_ibsi or self.image_type.name in IBSI_ONLY_TYPES


class Columns(NamedTuple):
    names: tuple[str, ...]
    shapes: dict[str, FamilyColumns]
    filters: tuple[FilterColumns, ...]
    # Whether the parameters ask for a family that looks around the region. Some filters' last digits depend on how
    # much of them is computed, so this holds even if those columns are not wanted.
    has_peaks: bool


@lru_cache(maxsize=16)
def list_columns(parameters: Parameters, dimensions: int, wanted: frozenset[str] | None) -> Columns:
    """All the columns that the parameters give for images of these dimensions, or only the ``wanted`` ones."""
    convention = parameters.setting.convention
    families = CONVENTIONS[convention]
    chosen = parameters.featureClass or {name: () for name, family in families.items() if family.default}
    columns: list[str] = []

    def add_columns(image: str, outline: int, setting: ImageSettings) -> dict[str, FamilyColumns]:
        added = {}
        for name, family in ((name, families[name]) for name in chosen if families[name].outline == outline):
            if (family.unfiltered and image != ImageType.Original) or (family.solid and dimensions == 2):
                continue
            for word, aggregation in _aggregations(family, setting, dimensions).items():
                offered = chosen[name] or default_features(convention, name)
                named = {feature: f"{image}_{name}_{family.ending(feature, word)}" for feature in offered}
                if named := {
                    feature: column for feature, column in named.items() if wanted is None or column in wanted
                }:
                    compute = import_module(f"robustrad.features.families.{family.source or name}").compute
                    places, filled = (
                        np.array(list(map(family.place, named))),
                        slice(len(columns), len(columns) + len(named)),
                    )
                    added[name + word] = FamilyColumns(
                        compute, frozenset(named), places, filled, name, family, aggregation
                    )
                    columns.extend(named.values())
        return added

    common = parameters.setting
    shapes = add_columns(ImageType.Original, 3, common) if dimensions == 3 else {}
    if dimensions == 2 or (common.force2D and (parameters.featureClass or not common.is_ibsi)):
        shapes |= add_columns(ImageType.Original, 2, common)
    filters = []
    for name in parameters.imageType:
        image_type, setting = ImageType[name], parameters.setting_for(name)
        images = FILTERS[image_type].names(setting, dimensions)
        if by_image := {image: found for image in images if (found := add_columns(image, 0, setting))}:
            filters.append(FilterColumns(image_type, setting, by_image))
    if "Original" not in parameters.imageType and (
        lost := [name for name in parameters.featureClass if families[name].unfiltered]
    ):
        raise InputError(f"The feature class '{lost[0]}' describes the unfiltered image. Add Original to imageType.")
    if wanted and (unknown := sorted(wanted.difference(columns))):
        raise InputError(f"These settings do not give the feature {unknown[0]} for a {dimensions}D image.")
    if not columns and wanted is None:
        raise InputError(f"These settings give no feature for a {dimensions}D image. Check imageType and featureClass.")
    return Columns(tuple(columns), shapes, tuple(filters), dimensions == 3 and bool(chosen.keys() & {"local", "pet"}))


def _aggregations(family: Family, setting: ImageSettings, dimensions: int) -> dict[str, Aggregation | None]:
    """The ways in which a family's matrices are combined, by the word that each adds to a column's name."""
    if family.directed is None:
        return {"": None}
    names = setting.aggregation or ("2D-averaged" if setting.force2D or dimensions == 2 else "3D-averaged",)
    if dimensions == 2 and (solid := [name for name in names if not AGGREGATIONS[name].in_slices]):
        raise InputError(f"The aggregation '{solid[0]}' needs 3D images. Choose '2D-averaged' or '2D-slice-merged'.")
    return {
        aggregation_word(name, family.directed): AGGREGATIONS[name]
        if family.directed
        else AGGREGATIONS[name].undirected
        for name in names
    }
