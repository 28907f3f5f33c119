"""The core's settings as the panels show them: translated, and only where they have an effect."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate

from robustrad.commands import describe_command
from robustrad.settings.extraction import PreparationSettings
from robustrad.settings.rings import FARTHEST_MM
from robustrad.settings.schema import Option, describe
from RobustRadiomicsLib.panel.Names import WAVELETS
from RobustRadiomicsLib.SceneSettings import Choices

Condition = Callable[[Choices], object]


@dataclass(frozen=True)
class Field(Option):
    applies: Condition = lambda settings: True
    """Otherwise it is hidden, and its value is not passed on."""
    blank: str = ""
    """What it means to leave an optional one unset."""
    start: float | None = None
    """The number that an optional one gets when it is ticked."""
    count: int = 0
    """How many numbers a list has, if that is fixed."""
    follows: Callable[[Choices], Any] | None = None
    """Its default, where that depends on other settings."""


def _impliedOutcome(settings: Choices) -> str:
    return "survival" if settings.get("model.time") or settings.get("model.event") else "classes"


def outcomeKind(settings: Choices) -> str:
    return settings.get("model.outcome_type") or _impliedOutcome(settings)


def isSurvival(settings: Choices) -> bool:
    return outcomeKind(settings) == "survival"


def conventionOf(settings: Choices) -> str:
    return settings.get("extraction.setting.convention", PreparationSettings.convention)


def _fromFiles(settings: Choices) -> bool:
    return settings.get("input") != "scene"


def _hasRings(settings: Choices) -> bool:
    return bool(settings.get("rings"))


_CHANGES: dict[str, dict[str, Any]] = {
    "model.outcome_type": {"optional": False, "follows": _impliedOutcome, "basic": True},
    "model.outcome": {"applies": lambda settings: not isSurvival(settings)},
    "model.time": {"applies": isSurvival, "kind": "period"},
    "model.event": {"applies": isSurvival, "blank": _("Choose…")},
    "model.horizons": {"applies": isSurvival, "blank": _("Quartiles of the event times"), "start": 12},
    "model.keep_volume": {"applies": isSurvival},
    "model.positive": {"applies": lambda settings: outcomeKind(settings) != "continuous", "blank": _("Automatic")},
    "model.batch": {"blank": _("The column 'site', if there is one")},
    "model.patient_column": {"blank": _("Automatic")},
    "model.max_features": {"blank": _("No limit"), "start": 5},
    "model.reproducible_above": {"blank": _("Automatic"), "start": 0.75},
    "model.components": {"start": 10},
    "model.redundancy": {"start": 0.95, "least": 0, "most": 1},
    "model.test_share": {"applies": lambda settings: settings.get("model.validation") == "held-out"},
    "clustering.controls": {"blank": _("Choose…")},
    "perturbation.reader": {"blank": _("The column 'reader', if there is one")},
    "perturbation.draws": {"blank": _("Automatic")},
    "perturbation.noise": {"blank": _("As in each image")},
    "rotation.draws": {"blank": _("Automatic")},
    **{
        f"patches.{name}": {"blank": _("As in the grid"), "start": start}
        for name, start in {"ratios": 1, "patch_sizes": 3, "patterns": 64, "levels": 32}.items()
    },
    "patches.voxel_sizes": {"blank": _("As in the grid"), "unit": _("mm")},
    "patches.conventional_voxel_sizes": {"blank": _("As in the grid"), "unit": _("mm")},
    "extraction.setting.binWidth": {"applies": lambda settings: not settings.get("extraction.setting.binCount")},
    "extraction.setting.binMinimum": {"blank": _("Automatic")},
    "patches.window": {"count": 2, "blank": _("Each lesion's own")},
    "extraction.setting.resampledPixelSpacing": {"count": 3, "blank": _("As scanned"), "least": 0},
    "extraction.setting.binCount": {"start": 32},
    "extraction.setting.removeOutliers": {"start": 3},
    "label": {"applies": _fromFiles, "kind": "region", "blank": _("The only one")},
    "labels": {"applies": _fromFiles, "kind": "region"},
    "extraction.setting.label": {"applies": _fromFiles, "blank": _("The only one")},
    "extraction.setting.label_channel": {"applies": _fromFiles},
    "extraction.setting.wavelet": {"choices": tuple(WAVELETS), "description": _("The wavelet's family and order.")},
    "extraction.setting.bands": {"blank": _("All")},
    "extraction.setting.lawsKernels": {"blank": _("L5E5E5, or L5E5 within slices")},
    "extraction.setting.resegmentOutliers": {"start": 3, "unit": _("SD")},
    "model.class_names": {"applies": lambda settings: outcomeKind(settings) == "classes", "kind": "class names"},
    "clinical_table": {"kind": "clinical", "blank": _("None")},
    "delta": {"applies": _fromFiles},
    "timepoints": {"applies": lambda settings: _fromFiles(settings) and settings.get("delta"), "kind": "timepoint"},
    "maps.features": {"kind": "maps", "description": _("The maps to make. With none ticked, all are made.")},
    "habitats.count": {"title": _("Number of habitats")},
    "export.column_width": {"title": _("Small figures")},
    "export.page_width": {"title": _("Wide figures")},
    "maps.kernelRadius": {"unit": _("voxels")},
    "habitats.sequences": {"applies": _fromFiles, "kind": "sequence"},
    "habitats.maps": {"kind": "original maps", "description": _("Also use these features around each voxel.")},
    "rings": {"kind": "rings", "types": (float,), "unit": _("mm"), "least": -FARTHEST_MM, "most": FARTHEST_MM},
    "ring_range": {"applies": _hasRings, "blank": _("All; or a range, such as -150:200")},
    "ring_within": {"applies": lambda settings: _hasRings(settings) and _fromFiles(settings), "kind": "region"},
    "ring_avoid": {"applies": lambda settings: _hasRings(settings) and _fromFiles(settings), "kind": "region"},
}


def fieldOf(option: Option, key: str, **changes: Any) -> Field:
    texts = {name: translate("robustrad", getattr(option, name)) for name in ("title", "description", "unit")}
    given: dict[str, Any] = {**vars(option), **texts, "key": key, **_CHANGES.get(key, {}), **changes}
    return Field(**given)


def fieldsOf(kind: type, prefix: str = "", only: Sequence[str] = (), without: Iterable[str] = ()) -> list[Field]:
    """The settings of a class, under the keys that they have in a study file."""
    return [
        fieldOf(option, f"{prefix}.{option.key}".lstrip("."))
        for option in describe(kind)
        if (not only or option.key in only) and option.key not in without and not option.section
    ]


def parameterOf(command: str, key: str, title: str, **changes: Any) -> Field:
    """The parameter of a command that the last part of ``key`` names."""
    return fieldOf(describe_command(command).parameters[key.rpartition(".")[2]], key, title=title, **changes)


def showing(listed: Iterable[Field], *keys: str) -> list[Field]:
    """The same fields, of which these alone are on show at first, in this order."""
    fields = [replace(field, basic=field.key in keys) for field in listed]
    return sorted(fields, key=lambda field: keys.index(field.key) if field.basic else len(keys))


def onlyIf(condition: Condition, field: Field, **changes: Any) -> Field:
    return replace(field, applies=lambda settings: condition(settings) and field.applies(settings), **changes)


def unsetIf(condition: Condition, field: Field, blank: str) -> list[Field]:
    """Two controls for one key. Where something else supplies its value, it must not pretend to have its default."""
    unset = {"optional": True, "default": None, "blank": blank, "start": field.start or field.default}
    return [onlyIf(lambda settings: not condition(settings), field), onlyIf(condition, field, **unset)]
