"""The Slicer module for extracting features and testing them against re-contouring and rotation."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they are in src/.
if (_source := Path(__file__).resolve().parents[1] / "src").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.patches import PatchSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from RobustRadiomicsLib import About, SelfTest
from RobustRadiomicsLib.LiveFeatures import LiveFeatures
from RobustRadiomicsLib.Logic import RadiomicsLogic, Segments, Source, sourceOf
from RobustRadiomicsLib.Nodes import Node, maskOf, segmentNames
from RobustRadiomicsLib.panel.Extraction import (
    DELTA,
    REGIONS,
    RINGS,
    featureGroups,
)
from RobustRadiomicsLib.panel.Fields import fieldsOf, showing
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.Measuring import (
    ANGLE,
    CENTRES,
    CHECK,
    FEATURE_GROUPS,
    FIRST_FEATURES,
    REGION_GROUP,
    ROW_KEYS,
    SHOW_RINGS,
    dictionaryField,
    habitatArguments,
    mapArguments,
    mapFields,
    measuringArguments,
    rotatedArguments,
    saveStepAction,
    stepArguments,
    unlessGiven,
)
from RobustRadiomicsLib.panel.Panel import RadiomicsPanel
from RobustRadiomicsLib.panel.Sources import COHORT
from RobustRadiomicsLib.panel.Tabs import Action, Tab
from RobustRadiomicsLib.SceneCohort import Lesions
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
                    measuringArguments("", "jobs", *ROW_KEYS),
                ),
                CHECK,
                Action(
                    _("Show filters"),
                    _("Adds the images that are measured."),
                    "filtered",
                    measuringArguments(),
                    oneCase=True,
                ),
                SHOW_RINGS,
                saveStepAction(),
                Action(
                    _("Compare with PyRadiomics"),
                    _("Measures the input with both, and names the features that differ. You install PyRadiomics."),
                    "verify",
                    measuringArguments("", "jobs"),
                    folded=True,
                ),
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
                Group([*fieldsOf(PerturbationSettings, "perturbation"), dictionaryField("perturbation")]),
                REGION_GROUP,
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Test perturbations"),
                    _("Measures each lesion under every perturbation."),
                    "perturb",
                    stepArguments("perturbation"),
                    plot=0,
                ),
                CHECK,
                Action(
                    _("Show contours"),
                    _("Adds the perturbed contours as segments."),
                    "contours",
                    measuringArguments("perturbation", "seed"),
                    oneCase=True,
                ),
                saveStepAction("perturbation", PerturbationSettings()),
            ],
        ),
        Tab(
            _("Rotate"),
            _("Find the features that depend on how the lesion lies in the scanner. Wavelet features often do."),
            COHORT,
            [
                Group([*fieldsOf(RotationSettings, "rotation"), ANGLE, dictionaryField("rotation")]),
                REGION_GROUP,
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Test rotations"),
                    _("Measures each lesion at every angle."),
                    "rotate",
                    stepArguments("rotation"),
                    plot=0,
                ),
                CHECK,
                Action(
                    _("Show rotated"),
                    _("Adds the rotated lesion as a volume."),
                    "rotated",
                    rotatedArguments,
                    oneCase=True,
                ),
                saveStepAction("rotation", RotationSettings()),
            ],
        ),
        Tab(
            _("Patches"),
            _("Measure texture on small 3D patterns that are learnt from the cohort, in place of single grey levels."),
            COHORT,
            [
                Group(
                    [*unlessGiven("dictionary.patches", fieldsOf(PatchSettings, "patches")), dictionaryField("patches")]
                ),
                Group(REGIONS + RINGS),
                *FEATURE_GROUPS,
            ],
            [
                Action(
                    _("Extract patch textures"),
                    _("Learns the patterns, then measures every lesion."),
                    "patches",
                    stepArguments("patches"),
                ),
                CHECK,
                Action(
                    _("Show patterns"),
                    _("Lays the patterns over the scan as label maps."),
                    "patterns",
                    stepArguments("patches", ()),
                    oneCase=True,
                ),
                saveStepAction("patches", PatchSettings()),
            ],
        ),
        Tab(
            _("Maps"),
            _("See where a feature is high or low: it is computed in a small window around each voxel."),
            COHORT,
            [Group([*mapFields(), *REGIONS]), *featureGroups(families=False)],
            [
                Action(_("Make maps"), _("Lays each ticked feature over the scan, in colour."), "maps", mapArguments),
                Action(
                    _("Map one case"),
                    _("Of a cohort: the case last clicked in a result, or else the first."),
                    "maps",
                    mapArguments,
                    oneCase=True,
                ),
            ],
        ),
        Tab(
            _("Habitats"),
            _("Split lesions into sub-regions whose voxels are alike, and measure each."),
            COHORT,
            [
                Group(
                    [
                        *unlessGiven(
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
                    _("Find habitats"), _("Clusters the voxels of all lesions together."), "habitats", habitatArguments
                ),
                CHECK,
                saveStepAction("habitats", HabitatSettings()),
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
