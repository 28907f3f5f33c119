"""What Slicer shows about each module."""

from typing import Any


def describe(module: Any, title: str, helpText: str) -> None:
    module.title = title
    module.categories = ["Informatics"]
    module.dependencies = ["Plots", "Segmentations", "SubjectHierarchy", "Tables"]
    module.contributors = ["RobustRadiomics contributors"]
    module.helpText = f"{helpText}<p>This is a research tool, not a medical device. No data leaves this computer.</p>"
    module.acknowledgementText = "Feature names and definitions follow PyRadiomics and the IBSI."
