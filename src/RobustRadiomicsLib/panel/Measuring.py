"""The fields and buttons that the tabs of Radiomics Robustness are made of."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from slicer.i18n import tr as _

from robustrad.settings.maps import MapSettings
from RobustRadiomicsLib.panel.Extraction import (
    DELTA,
    FILE,
    REGIONS,
    RINGS,
    SETTING,
    SUIT,
    extractionArguments,
    featureGroups,
)
from RobustRadiomicsLib.panel.Fields import Field, conventionOf, fieldsOf, onlyIf, parameterOf, unsetIf
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.MapChooser import mapsOf
from RobustRadiomicsLib.panel.Tabs import Action, Arguments, common, saveStudyAction, unless
from RobustRadiomicsLib.SceneSettings import Choices

ANGLE = Field(
    "preview.angle", _("Angle to show"), _("The angle for 'Show rotated'."), 30.0, (float,), unit="°", least=0, most=180
)


ROW_KEYS = tuple(field.key for field in RINGS + DELTA)


def measuringArguments(section: str = "", *keys: str) -> Arguments:
    keys += ("label", "labels")
    return lambda settings: extractionArguments(settings) | settings.section(section) | common(settings, *keys)


def dictionaryField(section: str) -> Field:
    """Each tab has its own, so that one chosen here does not change what another tab measures."""
    command = {"perturbation": "perturb", "rotation": "rotate"}.get(section, section)
    return replace(parameterOf(command, "dictionary", _("Patch dictionary"), basic=False), key=f"dictionary.{section}")


def unlessGiven(key: str, fields: list[Field]) -> list[Field]:
    """For the settings that a saved file replaces."""
    return [onlyIf(lambda settings: not settings.get(key), field) for field in fields]


def stepArguments(section: str, keys: tuple[str, ...] = ROW_KEYS) -> Arguments:
    def arguments(settings: Choices) -> dict[str, Any]:
        dictionary = settings.get(dictionaryField(section).key)
        return measuringArguments(section, "jobs", "seed", *keys)(settings) | {"dictionary": dictionary}

    return arguments


def rotatedArguments(settings: Choices) -> dict[str, Any]:
    return measuringArguments("rotation", "seed")(settings) | {"angle": settings.get(ANGLE.key, ANGLE.default)}


def saveStepAction(step: str = "", defaults: Any = None) -> Action:
    """A study's own defaults differ from those of one step alone, so all of the step's settings are spelt out."""

    def arguments(settings: Choices) -> dict[str, Any]:
        steps = {step: asdict(defaults) | settings.section(step)} if step else {}
        return measuringArguments("", "seed", *ROW_KEYS)(settings) | {"steps": list(steps), **steps}

    return saveStudyAction(arguments)


def mapFields() -> list[Field]:
    """One map is ticked to begin with, since all of them would fill the scene."""
    features, *window = fieldsOf(MapSettings, "maps")
    inFile = partial(unsetIf, lambda settings: settings.get(FILE.key), blank=_("As the parameter file says"))
    return [replace(features, follows=_firstMap), *(variant for field in window for variant in inFile(field))]


def _firstMap(settings: Choices) -> list[str]:
    return [name for name in mapsOf(conventionOf(settings), "glcm", "*") if "_JointEntropy" in name]


def mapArguments(settings: Choices) -> dict[str, Any]:
    chosen = {"features": _firstMap(settings)} | settings.section("maps")
    return extractionArguments(settings) | chosen | common(settings, "label", "labels", "jobs")


def habitatArguments(settings: Choices) -> dict[str, Any]:
    given = {"centres": settings.get(CENTRES.key)} if settings.get(CENTRES.key) else extractionArguments(settings)
    return given | settings.section("habitats") | common(settings, "label", "labels", "jobs", "seed")


CENTRES = parameterOf("habitats", "saved.centres", _("Saved habitats"), basic=False)
REGION_GROUP, FEATURE_GROUPS = Group(REGIONS + RINGS + DELTA), featureGroups()
FIRST_FEATURES = (
    f"{SETTING}.convention",
    SUIT.key,
    f"{SETTING}.binWidth",
    f"{SETTING}.resampledPixelSpacing",
    FILE.key,
)
CHECK = Action(
    _("Check"), _("Reads every case, and says what would fail or mislead."), "check", measuringArguments("", "jobs")
)
SHOW_RINGS = Action(
    _("Show rings"),
    _("Adds the rings as segments."),
    "rings",
    measuringArguments("", *(field.key for field in RINGS)),
    unless("rings", _("Add a ring first.")),
    oneCase=True,
)
