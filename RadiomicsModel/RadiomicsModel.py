"""The Slicer module for training and validating models, running whole studies, and predicting for new lesions."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they are in src/.
if (_source := Path(__file__).resolve().parents[1] / "src").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.presets import PRESETS
from robustrad.settings.schema import describe, pairs_of
from robustrad.settings.study import StepSettings, StudySettings
from RobustRadiomicsLib import About, SelfTest
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Logic import RadiomicsLogic, Segments, Source, sourceOf
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel.Extraction import DELTA, REGIONS, extractionArguments, featureGroups
from RobustRadiomicsLib.panel.Fields import Field, fieldsOf, isSurvival, onlyIf, parameterOf, showing
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.Names import choiceName
from RobustRadiomicsLib.panel.Panel import RadiomicsPanel
from RobustRadiomicsLib.panel.Sources import COHORT, FEATURE_TABLE, Input
from RobustRadiomicsLib.panel.Tabs import Action, Tab, common, saveStudyAction, unless
from RobustRadiomicsLib.SceneSettings import Choices
from RobustRadiomicsLib.TableNodes import addTable, columnsOf


class RadiomicsModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        About.describe(
            self.parent,
            _("Radiomics Model"),
            _(
                "Takes a cohort of scans, or a feature table, to a model whose performance is estimated on patients "
                "it has not seen, and applies that model to a segment in the scene. For a first look, choose <b>Load "
                "demo cohort</b> under <b>New cohort</b>, and then press <b>Run study</b>."
            ),
        )
        About.offerDemo(self.parent, _loadDemo)


def _loadDemo() -> None:
    """The panel runs it, and so shows the installation, the progress and the next step."""
    slicer.util.selectModule("RadiomicsModel")
    slicer.util.getModuleWidget("RadiomicsModel").loadDemo()


class RadiomicsModelLogic(RadiomicsLogic):
    """After ``train`` or ``runStudy``, the model is ``lastResult.file("model.robustrad")``."""

    def runStudy(self, study: Source, **more: Any) -> Node:
        """The out-of-fold predictions of a whole study, from a cohort's node or path, or from a study file."""
        return self.run("run", study, **more).main

    def train(self, table: Source, **more: Any) -> Node:
        """The out-of-fold predictions for a feature table's node or path."""
        return self.run("train", table, **more).main

    def predict(
        self, model: str | Path, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any
    ) -> Node:
        """A table of predictions for a volume's segments, a cohort or a feature table."""
        return self.run("predict", sourceOf(source, segmentationNode, segments), model=model, **more).main

    def compare(self, first: str | Path, second: str | Path, **more: Any) -> Node:
        """A table of the paired differences between two result folders, the second less the first."""
        return self.run("compare", first=first, second=second, **more).main


STEPS = describe(StepSettings)
PRESET = Field(
    "preset",
    _("Preset"),
    " ".join(f"{choiceName('preset', name)}: {_(preset.description)}" for name, preset in PRESETS.items()),
    "default",
    choices=tuple(PRESETS),
)
OWN_FEATURES = Field(
    "study.own_features",
    _("Choose the features myself"),
    _("Otherwise the preset's features are measured, with grey levels and a voxel size that suit the scans."),
    False,
    (bool,),
    basic=False,
)
FIRST = (
    "clinical_table",
    *(f"model.{name}" for name in ("outcome_type", "outcome", "time", "event", "clinical", "batch")),
)
STUDY = showing(fieldsOf(StudySettings, without=["cohort", "seed"]), *FIRST)
STUDY.sort(key=lambda field: field.key != "steps")
TRAINING = fieldsOf(StudySettings, only=["clinical_table"]) + fieldsOf(ModelSettings, "model")
NEW_CASES = Input(
    "new",
    _("Table in the scene"),
    _("Table file"),
    _("A cohort, or a feature table made with the model's settings."),
    _("Load a cohort or a feature table, or choose another input."),
    ("scans", "features"),
    scene=True,
    aboutTheCase=("predict.known",),
)
MODEL = parameterOf("predict", "predict.model", _("Model"), kind="model")
NO_MODEL = unless(MODEL.key, _("Train a model, or choose a model file."))
KNOWN = parameterOf("predict", "predict.known", _("Site and clinical data"), kind="patient", default=(), optional=False)
RANGES = parameterOf("predict", "predict.ranges", _("Test how reliable each prediction is"))
PAGES = parameterOf("predict", "predict.report", _("Write a page for each case"))
NEW_SITES = parameterOf("predict", "predict.new_sites", _("New sites"), basic=False)
CLINICAL_TABLE = onlyIf(
    lambda settings: settings.get("input") != "scene",
    parameterOf("predict", "predict.clinical_table", _("Clinical table"), kind="clinical", blank=_("None")),
)
RESULTS = [
    parameterOf("compare", "compare.first", _("First result"), kind="result"),
    parameterOf("compare", "compare.second", _("Second result"), kind="result"),
]


def _preset(settings: Choices) -> StudySettings:
    return PRESETS[settings.get(PRESET.key, PRESET.default)].study


def _stepGroup(name: str, title: str) -> Group:
    """The model's column names and ComBat's settings serve other steps too, so those two are always on show."""

    def visible(settings: Choices) -> bool:
        return name in ("model", "harmonization", *settings.get("steps", _preset(settings).steps))

    return Group(showing(fieldsOf(type(getattr(StudySettings, name)), name), *FIRST), _(title), visible, _preset)


def _studyArguments(settings: Choices) -> dict[str, Any]:
    sections = {step.key: settings.section(step.key) for step in STEPS}
    features = extractionArguments(settings) if settings.get(OWN_FEATURES.key) else {}
    return sections | features | common(settings, "preset", "seed", *(field.key for field in STUDY))


def _trainArguments(settings: Choices) -> dict[str, Any]:
    shared = common(settings, "preset", "clinical_table", "jobs", "seed", *(field.key for field in DELTA))
    return settings.section("model") | settings.section("harmonization") | shared


def _survivalColumns(settings: Choices) -> str:
    unnamed = isSurvival(settings) and not (settings.get("model.time") and settings.get("model.event"))
    return _("Choose the columns of the time and the event.") if unnamed else ""


def _known(settings: Choices) -> dict[str, str]:
    return pairs_of(settings.get(KNOWN.key, ()))


def _predictArguments(settings: Choices) -> dict[str, Any]:
    return (
        settings.section("predict") | {"known": _known(settings)} | common(settings, "label", "labels", "jobs", "seed")
    )


class RadiomicsModelWidget(RadiomicsPanel):
    logicClass = RadiomicsModelLogic
    tabs = (
        Tab(
            _("Study"),
            _("From a cohort of scans with an outcome to a validated model and one report."),
            replace(COHORT, scene=False),
            [
                Group(STUDY, defaults=_preset),
                *(_stepGroup(step.key, step.title) for step in STEPS),
                Group([PRESET, OWN_FEATURES]),
                *featureGroups(visible=lambda settings: settings.get(OWN_FEATURES.key)),
            ],
            [
                Action(
                    _("Run study"),
                    _("Runs every ticked step."),
                    "run",
                    lambda settings: _studyArguments(settings) | common(settings, "jobs"),
                    _survivalColumns,
                    plot=0,
                ),
                Action(
                    _("Check"),
                    _("Reads every case, and says what would fail or mislead in this study."),
                    "check_study",
                    lambda settings: _studyArguments(settings) | common(settings, "jobs"),
                ),
                saveStudyAction(_studyArguments),
            ],
        ),
        Tab(
            _("Train"),
            _("Train and validate a model on features that are already extracted."),
            FEATURE_TABLE,
            [
                Group(showing(TRAINING, *FIRST, "model.max_features"), defaults=_preset),
                Group([replace(PRESET, basic=False), *DELTA]),
                Group(
                    showing(fieldsOf(HarmonizationSettings, "harmonization", without=["scaling"])),
                    _("Harmonisation"),
                    defaults=_preset,
                ),
            ],
            [
                Action(
                    _("Train model"),
                    _("Every choice is made on training patients only."),
                    "train",
                    _trainArguments,
                    _survivalColumns,
                    plot=0,
                )
            ],
        ),
        Tab(
            _("Predict"),
            _("Apply a model to a new lesion, and see how far the answer can be relied on."),
            NEW_CASES,
            [Group([MODEL, CLINICAL_TABLE, KNOWN, RANGES, PAGES, NEW_SITES, *REGIONS])],
            [
                Action(
                    _("Predict"),
                    _("Measures only the features that the model needs."),
                    "predict",
                    _predictArguments,
                    NO_MODEL,
                ),
                Action(
                    _("Map the model's score"),
                    _("Shows where a linear model's intensity and texture features raise or lower its score."),
                    "maps",
                    lambda settings: (
                        {"model": settings.get(MODEL.key), "known": _known(settings)}
                        | common(settings, "label", "labels", "jobs")
                    ),
                    NO_MODEL,
                    oneCase=True,
                ),
            ],
        ),
        Tab(
            _("Compare"),
            _("Test whether one model did better than another on the same cases."),
            None,
            [Group(RESULTS)],
            [
                Action(
                    _("Compare"),
                    _("Gives the paired difference, the second less the first."),
                    "compare",
                    lambda settings: settings.section("compare"),
                    lambda settings: "" if len(settings.section("compare")) == 2 else _("Choose two results."),
                )
            ],
        ),
    )


class RadiomicsModelTest(SelfTest.SelfTestCase):
    def test_a_feature_that_separates_the_classes_is_learnt_and_applied(self) -> None:
        noise, signal = np.random.default_rng(0).normal(size=(2, 40))
        table = addTable({"outcome": texts(["no", "yes"] * 20), "noise": noise, "signal": signal + [0, 10] * 20}, "old")
        logic = RadiomicsModelLogic()
        result = logic.run("train", table, repeats=1, jobs=1)
        self.assertEqual(json.loads(result.file("metrics.json").read_bytes())["auc"]["value"], 1)
        new = addTable({"noise": np.zeros(2), "signal": np.array([10.0, 0.0])}, "new")
        self.assertEqual(
            list(columnsOf(logic.predict(result.file("model.robustrad"), new))["prediction"]), ["yes", "no"]
        )
