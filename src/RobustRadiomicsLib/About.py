"""What Slicer shows about each module, and the demo in its Sample Data."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate

from RobustRadiomicsLib.Installation import PINS

MANUAL = PINS / "docs" / "slicer.md"
"""The Help box shows a local file itself, and Qt renders Markdown."""


def describe(module: Any, title: str, helpText: str) -> None:
    module.title = title
    module.categories = [translate("qSlicerAbstractCoreModule", "Informatics")]
    module.dependencies = ["Colors", "Plots", "Segmentations", "SubjectHierarchy", "Tables"]
    module.contributors = [_("RobustRadiomics contributors")]
    manual = f'<a href="{html.escape(MANUAL.as_uri())}">{_("Read the manual.")}</a>'
    limits = _("This is a research tool, not a medical device. No data leaves this computer.")
    module.helpText = f"{helpText}<p>{manual}</p><p>{limits}</p>"
    module.acknowledgementText = _("Feature names and definitions follow PyRadiomics and the IBSI.")


def offerDemo(module: Any, load: Callable[[], object]) -> None:
    """Adds the demo cohort to Sample Data, once that module is there. It is generated, so nothing is downloaded."""

    def register() -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="RobustRadiomics",
            sampleName="RadiomicsDemoCohort",
            uris=[],
            fileNames=[],
            thumbnailFileName=str(Path(module.path).with_name("Resources") / "Icons" / f"{Path(module.path).stem}.png"),
            customDownloader=lambda source: load(),
        )

    slicer.app.connect("startupCompleted()", register)
