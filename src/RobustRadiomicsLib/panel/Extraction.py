"""The controls that stand for a parameter file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from slicer.i18n import tr as _

from robustrad.errors import InputError
from robustrad.settings.catalogue import CONVENTIONS, IMAGE_TYPES
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.extraction import ONLY_UNDER, ImageSettings, PreparationSettings
from robustrad.settings.filters import IBSI_FILTER_KEYS, FilterSettings
from robustrad.settings.rings import RingSettings
from robustrad.settings.study import StudySettings
from RobustRadiomicsLib.panel.Fields import Condition, Field, conventionOf, fieldsOf, onlyIf, showing, unsetIf
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.SceneSettings import Choices

LOG_WIDTHS = [1.0, 2.0, 3.0]
SETTING = "extraction.setting"

FILE = Field(
    "extraction.file",
    _("Parameter file"),
    _("A PyRadiomics parameter file. When one is given, it replaces the other feature settings."),
    kind="file",
    blank=_("None"),
)
FILTERS = Field(
    "extraction.imageType",
    _("Images to measure"),
    _("The scan itself (Original), and filtered copies of it. Simoncelli and Pooled wavelet tolerate rotation."),
    ("Original",),
    choices=IMAGE_TYPES,
    many=True,
)
# Each convention has families of its own, and so a choice of its own.
FAMILIES = {
    convention: Field(
        "extraction.featureClass"
        if convention == ImageSettings.convention
        else f"extraction.{convention}.featureClass",
        _("Feature families"),
        _("Shape, intensity statistics (first order) and kinds of texture."),
        tuple(name for name, family in families.items() if family.default and family.outline != 2),
        choices=tuple(families),
        many=True,
    )
    for convention, families in CONVENTIONS.items()
}
SUIT = Field(
    "extraction.suit",
    _("Suit grey levels and voxel size to the scans"),
    _(
        "Choose normalisation, bin width and voxel size from a sample of the input; what you set still wins. "
        "Advised for MR and PET. Only results of one run can then be compared."
    ),
    False,
    (bool,),
)
# What 'Suit' chooses, unless the user has.
_SUITED = """binWidth binCount resampledPixelSpacing normalize normalizeRegion normalizeScale floatingPoint force2D
    force2Ddimension""".split()  # noqa: SIM905
# The filters that read each setting.
_FILTERS_OF = {
    **{
        key: {name for name, keys in IBSI_FILTER_KEYS.items() if key in keys}
        for keys in IBSI_FILTER_KEYS.values()
        for key in keys
    },
    "boundary": set(IBSI_FILTER_KEYS),
    "start_level": {"Wavelet"},
    "gradientUseSpacing": {"Gradient"},
    **{key: {key[:5].upper()} for key in vars(FilterSettings) if key.startswith("lbp")},
}


def _withoutFile(settings: Choices) -> bool:
    return not settings.get(FILE.key)


def _under(convention: str, field: Field) -> Field:
    return onlyIf(lambda settings: conventionOf(settings) == convention, field)


def _variants(field: Field) -> list[Field]:
    """The controls of one key of ``setting``. One that 'Suit' would choose does not pretend to have its default."""
    name = field.key.removeprefix(f"{SETTING}.")
    if name == "suv":  # An older scene keeps its PET units, unless the file states them.
        return [onlyIf(lambda settings: _withoutFile(settings) or settings.get(field.key), field)]
    field = onlyIf(_withoutFile, replace(field, default=tuple(LOG_WIDTHS)) if name == "sigma" else field)
    if conventions := [convention for convention, keys in ONLY_UNDER.items() if name in keys]:
        return [_under(conventions[0], field)]
    if filters := _FILTERS_OF.get(name):
        return [onlyIf(lambda settings: filters.intersection(settings.get(FILTERS.key, ())), field)]
    if name not in _SUITED:
        return [field]
    return unsetIf(lambda settings: settings.get(SUIT.key), field, _("Suited to the scans"))


def _controls(fields: Iterable[Field]) -> list[Field]:
    return [variant for field in fields for variant in _variants(field)]


_ALL, _OF_FILTERS = fieldsOf(ImageSettings, SETTING), fieldsOf(FilterSettings, SETTING)
_PREPARING = [field for field in fieldsOf(PreparationSettings, SETTING) if not field.basic]
_FOLDS = {
    _("Features"): [
        FILE,
        onlyIf(_withoutFile, SUIT),
        *_controls(field for field in _ALL if field.basic),
        *(_under(convention, onlyIf(_withoutFile, field)) for convention, field in FAMILIES.items()),
        onlyIf(_withoutFile, FILTERS),
        *_controls(_OF_FILTERS),
    ],
    _("Preparing the scan"): _controls(_PREPARING),
    _("Grey levels and texture"): _controls(
        field for field in _ALL if not field.basic and field not in _PREPARING + _OF_FILTERS
    ),
}
REGIONS = showing(fieldsOf(StudySettings, only=["label", "labels"]))
RINGS, DELTA = showing(fieldsOf(RingSettings)), showing(fieldsOf(DeltaSettings))


def featureGroups(*first: str, visible: Condition = lambda settings: True, families: bool = True) -> list[Group]:
    """The settings of a parameter file, of which these keys are on the first screen."""
    barred = [] if families else [field.key for field in FAMILIES.values()]
    return [
        Group(showing((field for field in fields if field.key not in barred), *first), title, visible)
        for title, fields in _FOLDS.items()
    ]


def extractionArguments(settings: Choices) -> dict[str, Any]:
    chosen = settings.section("extraction")
    if "file" in chosen:
        suv = chosen.get("setting", {}).get("suv")
        return {"params": chosen["file"]} | ({"suv": suv} if suv else {})
    filters = chosen.get("imageType", FILTERS.default)
    if not filters:
        raise InputError(_("No image is ticked under Features. Tick Original, or a filter."))
    if (families := settings.get(FAMILIES[conventionOf(settings)].key)) == []:
        raise InputError(_("No feature family is ticked under Features. Tick at least one."))
    users = [*filters, *chosen.get("setting", {}).get("rieszOf", ())]
    params = {
        "setting": ({"sigma": LOG_WIDTHS} if "LoG" in users else {}) | chosen.get("setting", {}),
        "imageType": {name: {} for name in filters},
        "featureClass": {name: [] for name in families or ()},
    }
    return {"params": params, "suit": chosen.get("suit", False)}
