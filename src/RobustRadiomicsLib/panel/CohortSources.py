"""The further ways to make a cohort: from Slicer's DICOM database, and from a folder of its subject hierarchy."""

from collections.abc import Callable
from functools import partial

from slicer.i18n import tr as _

from RobustRadiomicsLib.DicomDatabase import DicomPatients
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneCohort import hierarchyFolders, matchScene


def dicomEntry(start: Callable[..., None]) -> tuple[str, str, Callable[[], None]]:
    """An entry for ``menuButton``."""
    does = _("Takes each RTSTRUCT and SEG in the DICOM database, with the scan it refers to. None of them is loaded.")
    return _("Cohort from DICOM database"), does, partial(start, "dicom_cohort", DicomPatients())


class FolderChooser:
    """A list of the Data module's folders, patients and studies, which appears when it is asked for."""

    def __init__(self, start: Callable[..., None]) -> None:
        self._start = start
        does = _("Takes the scans and segmentations in one folder, patient or study of the Data module.")
        self.entry = _("Cohort from a folder in Data…"), does, self._offer

    def addTo(self, parent: Widget) -> None:
        self._folders = Widgets.Dropdown("hierarchy", self._onFolder)
        self._row = Widgets.labelled(parent, _("Folder in Data"), self.entry[1], self._folders.widget)
        self.hide()

    def hide(self) -> None:
        self._row.visible = False

    def _offer(self) -> None:
        folders = hierarchyFolders()
        self._folders.show({None: _("Choose…") if folders else _("No folder holds a scan")} | folders, None)
        self._row.visible = True

    def _onFolder(self, item: int | None) -> None:
        self.hide()
        if item in hierarchyFolders():
            pairs, unmatched = matchScene(item)
            self._start("scene_cohort", pairs, unmatched=unmatched)
