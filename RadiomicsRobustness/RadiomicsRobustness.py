"""The Slicer module for extracting features and testing them against re-contouring and rotation."""

import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they are in src/.
if (_source := Path(__file__).resolve().parents[1] / "src").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.maps import MapSettings
from robustrad.settings.patches import PatchSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from RobustRadiomicsLib import About, SelfTest
from RobustRadiomicsLib.LiveFeatures import LiveFeatures
from RobustRadiomicsLib.Logic import RadiomicsLogic, Segments, Source, sourceOf
from RobustRadiomicsLib.Nodes import Node, maskOf, segmentNames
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
from RobustRadiomicsLib.panel.Fields import Field, conventionOf, fieldsOf, onlyIf, parameterOf, showing, unsetIf
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.MapChooser import mapsOf
from RobustRadiomicsLib.panel.Panel import RadiomicsPanel
from RobustRadiomicsLib.panel.Sources import COHORT
from RobustRadiomicsLib.panel.Tabs import Action, Arguments, Tab, common, saveStudyAction
from RobustRadiomicsLib.SceneCohort import Lesions
from RobustRadiomicsLib.SceneSettings import Choices
from RobustRadiomicsLib.TableNodes import columnsOf
from RobustRadiomicsLib.Views import OVERLAY


class RadiomicsRobustness(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        About.describe(
            self.parent,
            _("Radiomics Robustness"),
            _(
                "Extracts radiomic features from segments in the scene or from a whole cohort, and tests which of them "
                "survive a redrawn contour or a rotation of the lesion. Choose an input, or <b>New cohort > Load demo "
                "cohort</b>, then press the bold button of a tab."
            ),
        )


class RadiomicsRobustnessLogic(RadiomicsLogic):
    """``source`` is a volume node, followed by its segmentation; or a cohort, as a table node or a path.

    ``segments`` are names or IDs, by default all. ``params=`` takes a PyRadiomics parameter file, its content
    or "auto".
    """

    def checkCohort(
        self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any
    ) -> Node:
        """A table of what would fail. The cautions are in ``lastResult.summary``."""
        return self.run("check", sourceOf(source, segmentationNode, segments), **more).main

    def extractFeatures(
        self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any
    ) -> Node:
        """A table with a row for each lesion."""
        return self.run("extract", sourceOf(source, segmentationNode, segments), **more).main

    def perturb(self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any) -> Node:
        """A table of each feature's ICCs and verdicts; for fewer than three lesions, of how far it moves."""
        return self.run("perturb", sourceOf(source, segmentationNode, segments), **more).main

    def rotate(self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any) -> Node:
        """A table of how each feature changes with the angle."""
        return self.run("rotate", sourceOf(source, segmentationNode, segments), **more).main

    def patchFeatures(
        self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any
    ) -> Node:
        """A table of patch textures. Their dictionary is ``lastResult.file("dictionary.npz")``."""
        return self.run("patches", sourceOf(source, segmentationNode, segments), **more).main

    def filteredImages(
        self, source: Source, segmentationNode: Node = None, segment: Segments = None, **more: Any
    ) -> dict[str, Node]:
        """A volume for each image type in ``params``, by its name in the feature columns."""
        nodes = self.run("filtered", sourceOf(source, segmentationNode, segment), **more).nodes
        return {name: node for name, node in nodes.items() if name != "contours"}

    def perturbedContours(
        self, source: Source, segmentationNode: Node = None, segment: Segments = None, **more: Any
    ) -> Node:
        """A segmentation with a segment for each perturbation."""
        return self.run("contours", sourceOf(source, segmentationNode, segment), **more).nodes["contours"]

    def rotatedLesion(
        self, source: Source, segmentationNode: Node = None, segment: Segments = None, *, angle: float, **more: Any
    ) -> tuple[Node, Node]:
        """The rotated volume and its segmentation."""
        result = self.run("rotated", sourceOf(source, segmentationNode, segment), angle=angle, **more)
        return result.main, result.nodes["contours"]

    def patchLabels(self, source: Source, segmentationNode: Node = None, segment: Segments = None, **more: Any) -> Node:
        """The label map of each voxel's nearest pattern."""
        return self.run("patterns", sourceOf(source, segmentationNode, segment), **more).main

    def featureMaps(
        self, source: Source, segmentationNode: Node = None, segment: Segments = None, **more: Any
    ) -> dict[str, Node]:
        """A volume for each feature, by name, with the first on show in colour. ``model=`` maps a linear model.

        A cohort's maps stay in ``lastResult.file("maps")``, and ``showCase`` loads those of a row of its table.
        """
        nodes = self.run("maps", sourceOf(source, segmentationNode, segment), **more).nodes
        return {name: node for name, node in nodes.items() if node.GetAttribute(OVERLAY)}

    def rings(self, source: Source, segmentationNode: Node = None, segment: Segments = None, **more: Any) -> Node:
        """A segmentation with a segment for each of ``rings=["0:5", "-2:0"]``."""
        return self.run("rings", sourceOf(source, segmentationNode, segment), **more).nodes["rings"]

    def habitats(self, source: Source, segmentationNode: Node = None, segments: Segments = None, **more: Any) -> Node:
        """A table with a row for each habitat of each lesion.

        One scan's habitats are the segments of ``lastResult.nodes["habitat segments"]``. ``showCase`` loads a cohort's.
        """
        return self.run("habitats", sourceOf(source, segmentationNode, segments), **more).nodes["features"]

    def liveFeatures(
        self, volume: Node = None, segmentationNode: Node = None, segment: str | None = None, **more: Any
    ) -> LiveFeatures:
        """Returns at once. Its ``table`` then follows the segment as that is edited, until its ``stop()``.

        Without a segment, it follows the one that is selected in the Segment Editor.
        """
        self.installation.ensure()
        key = volume and next(iter(Lesions(volume, segmentationNode, segment).names()))
        chosen = Lesions(volume, segmentationNode, key) if volume else None
        return LiveFeatures(lambda lesion: self.start("live", lesion, **more), lambda: chosen, followsEditor=not chosen)

    def verify(self, source: Source, **more: Any) -> Node:
        """A table of the agreement with PyRadiomics or neuroCombat; with ``ibsi=True``, of the IBSI's tests."""
        return self.run("verify", source, **more).main


ANGLE = Field(
    "preview.angle", _("Angle to show"), _("The angle for 'Show rotated'."), 30.0, (float,), unit="°", least=0, most=180
)


ROW_KEYS = tuple(field.key for field in RINGS + DELTA)


def _arguments(section: str = "", *keys: str) -> Arguments:
    keys += ("label", "labels")
    return lambda settings: extractionArguments(settings) | settings.section(section) | common(settings, *keys)


def _dictionary(section: str) -> Field:
    """Each tab has its own, so that one chosen here does not change what another tab measures."""
    command = {"perturbation": "perturb", "rotation": "rotate"}.get(section, section)
    return replace(parameterOf(command, "dictionary", _("Patch dictionary"), basic=False), key=f"dictionary.{section}")


def _unlessGiven(key: str, fields: list[Field]) -> list[Field]:
    """For the settings that a saved file replaces."""
    return [onlyIf(lambda settings: not settings.get(key), field) for field in fields]


def _measuring(section: str, keys: tuple[str, ...] = ROW_KEYS) -> Arguments:
    def arguments(settings: Choices) -> dict[str, Any]:
        dictionary = settings.get(_dictionary(section).key)
        return _arguments(section, "jobs", "seed", *keys)(settings) | {"dictionary": dictionary}

    return arguments


def _rotatedArguments(settings: Choices) -> dict[str, Any]:
    return _arguments("rotation", "seed")(settings) | {"angle": settings.get(ANGLE.key, ANGLE.default)}


def _saveStudy(step: str = "", defaults: Any = None) -> Action:
    """A study's own defaults differ from those of one step alone, so all of the step's settings are spelt out."""

    def arguments(settings: Choices) -> dict[str, Any]:
        steps = {step: asdict(defaults) | settings.section(step)} if step else {}
        return _arguments("", "seed", *ROW_KEYS)(settings) | {"steps": list(steps), **steps}

    return saveStudyAction(arguments)


def _mapFields() -> list[Field]:
    """One map is ticked to begin with, since all of them would fill the scene."""
    features, *window = fieldsOf(MapSettings, "maps")
    inFile = partial(unsetIf, lambda settings: settings.get(FILE.key), blank=_("As the parameter file says"))
    return [replace(features, follows=_firstMap), *(variant for field in window for variant in inFile(field))]


def _firstMap(settings: Choices) -> list[str]:
    return [name for name in mapsOf(conventionOf(settings), "glcm", "*") if "_JointEntropy" in name]


def _mapArguments(settings: Choices) -> dict[str, Any]:
    chosen = {"features": _firstMap(settings)} | settings.section("maps")
    return extractionArguments(settings) | chosen | common(settings, "label", "jobs")


def _habitatArguments(settings: Choices) -> dict[str, Any]:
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
CHECK = Action(_("Check"), _("Reads every case, and says what would fail or mislead."), "check", _arguments("", "jobs"))


class RadiomicsRobustnessWidget(RadiomicsPanel):
    logicClass = RadiomicsRobustnessLogic
    tabs = (
        Tab(
            _("Extract"),
            _("Measure shape, intensity and texture."),
            COHORT,
            [*featureGroups(*FIRST_FEATURES), Group(REGIONS + showing(RINGS, "rings") + DELTA)],
            [
                Action(
                    _("Extract features"),
                    _("Makes a table with a row for each lesion."),
                    "extract",
                    _arguments("", "jobs", *ROW_KEYS),
                ),
                CHECK,
                Action(
                    _("Show filters"), _("Adds the images that are measured."), "filtered", _arguments(), oneCase=True
                ),
                _saveStudy(),
                Action(
                    _("Test against the IBSI…"),
                    _("Runs the IBSI's reference tests on its phantoms, which you have downloaded into a folder."),
                    "verify",
                    lambda settings: {"ibsi": True},
                    folded=True,
                    asksFolder=_("The folder of the IBSI's phantoms and reference values"),
                ),
            ],
        ),
        Tab(
            _("Perturb"),
            _("Find the features that survive a redrawn contour. One lesion alone shows how far each one moves."),
            COHORT,
            [
                Group([*fieldsOf(PerturbationSettings, "perturbation"), _dictionary("perturbation")]),
                REGION_GROUP,
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Test perturbations"),
                    _("Measures each lesion under every perturbation."),
                    "perturb",
                    _measuring("perturbation"),
                    plot=0,
                ),
                CHECK,
                Action(
                    _("Show contours"),
                    _("Adds the perturbed contours as segments."),
                    "contours",
                    _arguments("perturbation", "seed"),
                    oneCase=True,
                ),
                _saveStudy("perturbation", PerturbationSettings()),
            ],
        ),
        Tab(
            _("Rotate"),
            _("Find the features that depend on how the lesion lies in the scanner. Wavelet features often do."),
            COHORT,
            [
                Group([*fieldsOf(RotationSettings, "rotation"), ANGLE, _dictionary("rotation")]),
                REGION_GROUP,
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Test rotations"),
                    _("Measures each lesion at every angle."),
                    "rotate",
                    _measuring("rotation"),
                    plot=0,
                ),
                CHECK,
                Action(
                    _("Show rotated"),
                    _("Adds the rotated lesion as a volume."),
                    "rotated",
                    _rotatedArguments,
                    oneCase=True,
                ),
                _saveStudy("rotation", RotationSettings()),
            ],
        ),
        Tab(
            _("Patches"),
            _("Measure texture on small 3D patterns that are learnt from the cohort, in place of single grey levels."),
            COHORT,
            [
                Group(
                    [*_unlessGiven("dictionary.patches", fieldsOf(PatchSettings, "patches")), _dictionary("patches")]
                ),
                Group(REGIONS + RINGS),
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Extract patch textures"),
                    _("Learns the patterns, then measures every lesion."),
                    "patches",
                    _measuring("patches"),
                ),
                CHECK,
                Action(
                    _("Show patterns"),
                    _("Lays the patterns over the scan as label maps."),
                    "patterns",
                    _measuring("patches", ()),
                    oneCase=True,
                ),
                _saveStudy("patches", PatchSettings()),
            ],
        ),
        Tab(
            _("Maps"),
            _("See where a feature is high or low: it is computed in a small window around each voxel."),
            COHORT,
            [Group([*_mapFields(), REGIONS[0]]), *featureGroups(families=False)],
            [Action(_("Make maps"), _("Lays each ticked feature over the scan, in colour."), "maps", _mapArguments)],
        ),
        Tab(
            _("Habitats"),
            _("Split lesions into sub-regions whose voxels are alike, and measure each."),
            COHORT,
            [
                Group(
                    [
                        *_unlessGiven(
                            CENTRES.key,
                            showing(fieldsOf(HabitatSettings, "habitats"), "habitats.count", "habitats.sequences"),
                        ),
                        CENTRES,
                        *REGIONS,
                    ]
                ),
                *featureGroups(visible=lambda settings: not settings.get(CENTRES.key)),
            ],
            [
                Action(
                    _("Find habitats"), _("Clusters the voxels of all lesions together."), "habitats", _habitatArguments
                ),
                CHECK,
                _saveStudy("habitats", HabitatSettings()),
            ],
        ),
    )


class RadiomicsRobustnessTest(SelfTest.SelfTestCase):
    def test_features_of_a_box_are_its_known_volume_and_mean(self) -> None:
        features = columnsOf(RadiomicsRobustnessLogic().extractFeatures(*SelfTest.addLesion("scan", 300)))
        self.assertAlmostEqual(features["original_shape_VoxelVolume"][0], 12 * 10 * 6 * 2)
        self.assertAlmostEqual(features["original_firstorder_Mean"][0], 300)

    def test_erosion_and_dilation_change_each_slice_by_the_asked_area(self) -> None:
        volume, segmentation = SelfTest.addLesion("scan", 300)
        asked: dict[str, Any] = {"perturbations": ["erosion", "dilation"], "area_change": 0.25}
        contours = RadiomicsRobustnessLogic().perturbedContours(volume, segmentation, **asked)
        voxels = {name: maskOf(contours, key, volume).array.sum() for key, name in segmentNames(contours).items()}
        self.assertEqual(voxels, {"original": 720, "erosion": 540, "dilation": 900})
