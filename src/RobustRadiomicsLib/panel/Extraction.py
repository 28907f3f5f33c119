"""The controls that stand for a parameter file."""

from dataclasses import replace
from typing import Any

from robustrad.errors import InputError
from robustrad.settings.catalogue import CONVENTIONS, IMAGE_TYPES
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.schema import Option
from robustrad.settings.study import StudySettings
from RobustRadiomicsLib.panel.Forms import Group, fieldsOf, showing
from RobustRadiomicsLib.SceneSettings import SceneSettings

LOG_WIDTHS = [1.0, 2.0, 3.0]

FILE = Option(
    "extraction.file",
    "Parameter file",
    "A PyRadiomics parameter file. When one is given, it replaces the other feature settings.",
    kind="file",
)
FILTERS = Option(
    "extraction.imageType",
    "Images to measure",
    "The scan itself (Original), and filtered copies of it. Simoncelli and PooledWavelet tolerate rotation.",
    ("Original",),
    choices=IMAGE_TYPES,
    many=True,
)
FAMILIES = Option(
    "extraction.featureClass",
    "Feature families",
    "Shape, intensity statistics (firstorder) and five kinds of texture. With none ticked, all are measured.",
    (),
    choices=tuple({name: None for families in CONVENTIONS.values() for name in families}),
    many=True,
    basic=False,
)
SUIT = Option(
    "extraction.suit",
    "Suit grey levels and voxel size to the scans",
    "Choose normalisation, bin width and voxel size from a sample of the input; what you set below still wins. "
    "Advised for MR and PET. Only results of one run can then be compared.",
    False,
    (bool,),
)
_SETTINGS = [
    replace(field, default=tuple(LOG_WIDTHS)) if field.key.endswith(".sigma") else field
    for field in fieldsOf(ImageSettings, "extraction.setting")
]
REGIONS = showing(fieldsOf(StudySettings, only=["label", "labels"]), "label", "labels")
FEATURE_GROUP = Group([FILTERS, SUIT, FAMILIES, *_SETTINGS, FILE], "Features")


def extractionArguments(settings: SceneSettings) -> dict[str, Any]:
    chosen = settings.section("extraction")
    if "file" in chosen:
        suv = chosen.get("setting", {}).get("suv")  # An older scene keeps its PET units, unless the file states them.
        return {"params": chosen["file"]} | ({"suv": suv} if suv else {})
    filters = chosen.get("imageType", FILTERS.default)
    if not filters:
        raise InputError("No image is ticked under Features. Tick Original, or a filter.")
    if chosen.get("suit") and chosen.get("setting", {}).get("binWidth") == ImageSettings.binWidth:
        del chosen["setting"]["binWidth"]  # An older scene states the default, which nobody chose.
    params = {
        "setting": ({"sigma": LOG_WIDTHS} if "LoG" in filters else {}) | chosen.get("setting", {}),
        "imageType": {name: {} for name in filters},
        "featureClass": {name: [] for name in chosen.get("featureClass", ())},
    }
    return {"params": params, "suit": chosen.get("suit", False)}
