"""The tick that keeps a table of features up to date while a segment is painted."""

from collections.abc import Callable, Mapping
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.LiveFeatures import LiveFeatures
from RobustRadiomicsLib.Logic import RadiomicsLogic
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneCohort import Lesions

_OF_THE_FEATURES = ("params", "suit", "suv")


class LiveSwitch:
    def __init__(self, parent: Widget, logic: RadiomicsLogic) -> None:
        self._logic = logic
        self.live: LiveFeatures | None = None
        self._lesion: Lesions | None = None
        self._arguments: Mapping[str, Any] | InputError = {}
        self._tick = qt.QCheckBox(_("Update features as I paint"))
        self._tick.objectName = "live"
        self._tick.connect("toggled(bool)", self._onTick)
        parent.addWidget(self._tick)

    def refresh(self, lesions: Lesions | None, arguments: Callable[[], Mapping[str, Any]]) -> None:
        """``lesions`` and ``arguments`` are those of the tab that extracts. On any other, the last ones hold."""
        self._tick.checked = running = bool(self.live and self.live.running)
        self._tick.visible = running or bool(lesions)
        does = _(
            "Shows the features of the segment that is selected in the Segment Editor, with their range over redrawn "
            "contours, and measures them again after each stroke."
        )
        isReady = self._logic.installation.isReady()
        Widgets.tip(self._tick, does if isReady else _("Install the packages first.")).enabled = isReady
        if not lesions:
            return
        before = self._lesion, repr(self._arguments)
        first = lesions.volume and next(iter(lesions.segments or ()), None)
        self._lesion = Lesions(lesions.volume, lesions.segmentation, first) if first else None
        try:
            self._arguments = {key: value for key, value in arguments().items() if key in _OF_THE_FEATURES}
        except InputError as error:
            self._arguments = error
        if self.live and before != (self._lesion, repr(self._arguments)):
            self.live.update()

    def cleanup(self) -> None:
        if self.live:
            self.live.stop()
            if slicer.mrmlScene.IsNodePresent(self.live.table):
                slicer.mrmlScene.RemoveNode(self.live.table)
            self.live = None

    def _onTick(self, ticked: bool) -> None:
        self.cleanup()
        if ticked:
            self.live = LiveFeatures(self._start, lambda: self._lesion, followsEditor=True)

    def _start(self, lesion: Lesions) -> Job:
        if isinstance(self._arguments, InputError):
            raise self._arguments
        return self._logic.start("live", lesion, **self._arguments)
