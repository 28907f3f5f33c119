"""The Slicer module for training and validating models, running whole studies, and predicting for new lesions."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they are in src/.
if (_source := Path(__file__).resolve().parents[1] / "src").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.presets import PRESETS
from robustrad.settings.schema import Option, describe, pairs_of
from robustrad.settings.study import StepSettings, StudySettings
from RobustRadiomicsLib import About, SelfTest
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Logic import RadiomicsLogic, Segments, Source, sourceOf
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel.Extraction import FEATURE_GROUP, REGIONS, extractionArguments
from RobustRadiomicsLib.panel.Forms import Group, fieldsOf, parameterOf, showing
from RobustRadiomicsLib.panel.Panel import Action, RadiomicsPanel, Tab, common, saveStudyAction, unless
from RobustRadiomicsLib.panel.Sources import COHORT, FEATURE_TABLE, Input
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.TableNodes import addTable, columnsOf


class RadiomicsModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        About.describe(
            self.parent,
            "Radiomics Model",
            "Takes a cohort of scans, or a feature table, to a model whose performance is estimated on patients it "
            "has not seen, and applies that model to a segment in the scene. For a first look, click <b>Load demo "
            "cohort</b> and then <b>Run study</b>.",
        )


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
PRESET = Option(
    "preset",
    "Preset",
    " ".join(f"{name.capitalize()}: {preset.description}" for name, preset in PRESETS.items()),
    "default",
    choices=tuple(PRESETS),
)
OWN_FEATURES = Option(
    "study.own_features",
    "Choose the features myself",
    "Otherwise the preset's features are measured, with grey levels and a voxel size that suit the scans.",
    False,
    (bool,),
)
TRAINING = showing(
    fieldsOf(ModelSettings, "model") + fieldsOf(StudySettings, only=["clinical_table"]),
    *(f"model.{name}" for name in ("outcome", "time", "event", "batch", "clinical", "max_features", "validation")),
)
NEW_CASES = Input("new", "Table", "A cohort, or a feature table made with the model's settings.", scene=True)
MODEL = parameterOf("predict", "predict.model", "Model")
KNOWN = parameterOf(
    "predict", "predict.known", "Site and clinical data", many=True, single=False, default=(), optional=False
)
RANGES = parameterOf("predict", "predict.ranges", "Test how reliable each prediction is")
NEW_SITES = parameterOf("predict", "predict.new_sites", "New sites")
RESULTS = [
    parameterOf("compare", f"compare.{name}", f"{name.capitalize()} result", kind="folder")
    for name in ("first", "second")
]


def _preset(settings: SceneSettings) -> StudySettings:
    return PRESETS[settings.get(PRESET.key, PRESET.default)].study


def _stepGroup(name: str, title: str) -> Group:
    """The model's column names and ComBat's settings serve other steps too, so those two are always on show."""

    def visible(settings: SceneSettings) -> bool:
        return name in ("model", "harmonization", *settings.get("steps", _preset(settings).steps))

    return Group(fieldsOf(type(getattr(StudySettings, name)), name), title, visible, _preset)


def _studyArguments(settings: SceneSettings) -> dict[str, Any]:
    sections = {step.key: settings.section(step.key) for step in STEPS}
    features = extractionArguments(settings) if settings.get(OWN_FEATURES.key) else {}
    return (
        sections | features | common(settings, "preset", "steps", "title", "clinical_table", "label", "labels", "seed")
    )


def _trainArguments(settings: SceneSettings) -> dict[str, Any]:
    shared = common(settings, "preset", "clinical_table", "jobs", "seed")
    combat = {key: value for key, value in settings.section("harmonization").items() if key != "scaling"}
    return settings.section("model") | combat | shared


def _predictArguments(settings: SceneSettings) -> dict[str, Any]:
    return (
        settings.section("predict")
        | {"known": pairs_of(settings.get(KNOWN.key, ()))}
        | common(settings, "label", "labels", "jobs", "seed")
    )


class RadiomicsModelWidget(RadiomicsPanel):
    logicClass = RadiomicsModelLogic
    tabs = (
        Tab(
            "Study",
            "From a cohort of scans with an outcome to a validated model and one report.",
            replace(COHORT, scene=False),
            [
                Group([PRESET]),
                Group(fieldsOf(StudySettings, without=["cohort", "seed"]), defaults=_preset),
                *(_stepGroup(step.key, step.title) for step in STEPS),
                Group([OWN_FEATURES]),
                replace(FEATURE_GROUP, visible=lambda settings: bool(settings.get(OWN_FEATURES.key))),
            ],
            [
                Action(
                    "Run study",
                    "Runs every ticked step.",
                    "run",
                    lambda settings: _studyArguments(settings) | common(settings, "jobs"),
                ),
                Action(
                    "Check",
                    "Reads every case, and says what would fail or mislead in this study.",
                    "check_study",
                    lambda settings: _studyArguments(settings) | common(settings, "jobs"),
                ),
                saveStudyAction(_studyArguments),
            ],
        ),
        Tab(
            "Train",
            "Train and validate a model on features that are already extracted.",
            FEATURE_TABLE,
            [
                Group([PRESET]),
                Group(
                    TRAINING,
                    defaults=_preset,
                ),
                Group(
                    fieldsOf(HarmonizationSettings, "harmonization", without=["scaling"]),
                    "Harmonisation",
                    defaults=_preset,
                ),
            ],
            [Action("Train model", "Every choice is made on training patients only.", "train", _trainArguments)],
        ),
        Tab(
            "Predict",
            "Apply a model to a new lesion, and see how far the answer can be relied on.",
            NEW_CASES,
            [Group([MODEL, KNOWN, RANGES, NEW_SITES, *REGIONS])],
            [
                Action(
                    "Predict",
                    "Measures only the features that the model needs.",
                    "predict",
                    _predictArguments,
                    unless(MODEL.key, "Train a model, or choose a model file."),
                )
            ],
        ),
        Tab(
            "Compare",
            "Test whether one model did better than another on the same cases.",
            None,
            [Group(RESULTS)],
            [
                Action(
                    "Compare",
                    "Gives the paired difference, the second less the first.",
                    "compare",
                    lambda settings: settings.section("compare"),
                    lambda settings: "" if len(settings.section("compare")) == 2 else "Choose two result folders.",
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
