"""The Slicer module for removing differences between sites, and for clustering patients' profiles."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# Installed, the shared packages lie beside this file. In a checkout they are in src/.
if (_source := Path(__file__).resolve().parents[1] / "src").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings
from robustrad.settings.model import ColumnSettings
from RobustRadiomicsLib import About, SelfTest
from RobustRadiomicsLib.Columns import texts
from RobustRadiomicsLib.Logic import RadiomicsLogic, Source
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel.Fields import fieldsOf, parameterOf, showing
from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.Panel import RadiomicsPanel
from RobustRadiomicsLib.panel.Sources import FEATURE_TABLE
from RobustRadiomicsLib.panel.Tabs import Action, Tab, common, unless
from RobustRadiomicsLib.SceneSettings import Choices
from RobustRadiomicsLib.TableNodes import addTable, columnsOf


class RadiomicsHarmonize(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        About.describe(
            self.parent,
            _("Radiomics Harmonize"),
            _(
                "Removes differences between scanners or sites from a feature table with ComBat, shows whether that "
                "helped, and clusters patients by how they differ from controls. To build a model, give Radiomics "
                "Model the original table: it harmonises within each training fold."
            ),
        )


class RadiomicsHarmonizeLogic(RadiomicsLogic):
    """``table`` is a feature table, as a node or a path."""

    def harmonize(self, table: Source, **more: Any) -> Node:
        """The harmonised table. The fit is ``lastResult.file("combat.json")``."""
        return self.run("harmonize", table, **more).main

    def applyFit(self, table: Source, fit: str | Path, **more: Any) -> Node:
        """New patients' features, harmonised by a saved fit."""
        return self.harmonize(table, apply=fit, **more)

    def cluster(self, table: Source, controls: str, **more: Any) -> Node:
        """A table of each case's cluster. ``controls`` is ``COLUMN=VALUE``."""
        return self.run("cluster", table, controls=controls, **more).main


COLUMNS = showing(fieldsOf(ColumnSettings, "model"), "model.batch")
CLUSTERING = fieldsOf(ClusterSettings, "clustering")
COMBAT = fieldsOf(HarmonizationSettings, "harmonization")
PLOT = parameterOf(
    "harmonize", "combat.plot", _("Feature to plot"), basic=False, kind="feature", blank=_("The one that differs most")
)
FIT = parameterOf("harmonize", "apply.apply", _("Saved fit"), kind="fit")
NEW_SITES = parameterOf("harmonize", "apply.new_sites", _("Unknown sites"))


def _fitArguments(settings: Choices, section: str) -> dict[str, Any]:
    return (
        settings.section("model")
        | settings.section("harmonization")
        | settings.section(section)
        | common(settings, "jobs", "seed")
    )


class RadiomicsHarmonizeWidget(RadiomicsPanel):
    logicClass = RadiomicsHarmonizeLogic
    tabs = (
        Tab(
            _("ComBat"),
            _("Remove the differences between sites, and see whether that helped."),
            FEATURE_TABLE,
            [Group([*COLUMNS, *COMBAT, PLOT])],
            [
                Action(
                    _("Harmonise"),
                    _("Fits ComBat to the table and saves the fit."),
                    "harmonize",
                    lambda settings: _fitArguments(settings, "combat"),
                    plot=1,  # The sites after ComBat.
                )
            ],
        ),
        Tab(
            _("Apply a fit"),
            _("Harmonise new patients with the fit of an earlier cohort."),
            FEATURE_TABLE,
            [Group([FIT, NEW_SITES])],
            [
                Action(
                    _("Apply fit"),
                    _("Nothing is learnt from these patients, unless unknown sites are adapted."),
                    "harmonize",
                    lambda settings: settings.section("apply"),
                    unless(FIT.key, _("Choose a saved fit.")),
                )
            ],
        ),
        Tab(
            _("Cluster"),
            _("Group patients by how they differ from controls, and test whether the groups only reflect the site."),
            FEATURE_TABLE,
            [Group(CLUSTERING), Group(showing([*COLUMNS, *COMBAT]), _("ComBat"))],
            [
                Action(
                    _("Find clusters"),
                    _("Clusters the raw features and, where there are sites, the harmonised ones."),
                    "cluster",
                    lambda settings: _fitArguments(settings, "clustering"),
                    unless("clustering.controls", _("Choose the column and the class that mark the controls.")),
                    plot=0,
                )
            ],
        ),
    )


class RadiomicsHarmonizeTest(SelfTest.SelfTestCase):
    def test_a_known_shift_between_two_sites_is_removed(self) -> None:
        values = np.random.default_rng(0).normal(size=(5, 60))
        values[:, 30:] += 10
        columns = {"site": texts("A" * 30 + "B" * 30)} | {f"feature{index}": row for index, row in enumerate(values)}
        logic = RadiomicsHarmonizeLogic()
        harmonised = columnsOf(logic.harmonize(addTable(columns, "features"), reference="A", shrinkage="none"))
        for index, row in enumerate(values):
            np.testing.assert_allclose(harmonised[f"feature{index}"][:30], row[:30])
            self.assertAlmostEqual(harmonised[f"feature{index}"][30:].mean(), row[:30].mean(), delta=0.1)
