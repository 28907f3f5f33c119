"""The segments of a segmentation or label map, to tick."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from RobustRadiomicsLib.Nodes import Node, segmentNames
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Watcher import Watcher
from RobustRadiomicsLib.panel.Widgets import Widget

FEW_SEGMENTS = 10
"""Up to this many start ticked. More are an atlas, of which nobody wants every organ."""


class SegmentList:
    def __init__(self, parent: Widget, onTick: Callable[[list[str]], None], onEdit: Callable[[], None]) -> None:
        segmentation = slicer.vtkSegmentation
        events = segmentation.SegmentAdded, segmentation.SegmentRemoved, segmentation.SegmentModified
        self._watcher = Watcher(onEdit, *events, slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent)
        self._names: dict[str, str] = {}
        self._list = Widgets.TickList("segments", onTick)
        tooltip = _("Each ticked segment is measured as a case of its own.")
        Widgets.labelled(parent, _("Segments"), tooltip, self._list.widget)

    def ticked(self) -> list[str]:
        return self._list.ticked()

    def show(self, node: Node, chosen: list[str] | None) -> None:
        if self._watcher.watch(node):
            self._names = segmentNames(node) if node else {}
        usual = list(self._names) if len(self._names) <= FEW_SEGMENTS else []
        self._list.show(self._names, usual if chosen is None else chosen)

    def cleanup(self) -> None:
        self._watcher.watch(None)
