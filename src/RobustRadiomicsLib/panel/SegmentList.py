"""The segments of a segmentation or label map, to tick."""

from collections.abc import Callable

import qt
import slicer

from RobustRadiomicsLib.Nodes import Node, segmentNames
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget

FEW_SEGMENTS = 10
"""Up to this many start ticked. More are an atlas, of which nobody wants every organ."""


class SegmentList:
    def __init__(self, parent: Widget, onTick: Callable[[list[str]], None], onEdit: Callable[[], None]) -> None:
        self._onEdit = onEdit
        self._node: Node = None
        self._observers: list[int] = []
        self._names: dict[str, str] = {}
        self._stale = False
        self._list = qt.QListWidget()
        self._list.objectName = "segments"
        self._list.maximumHeight = 64
        self._list.connect("itemChanged(QListWidgetItem*)", lambda: onTick(self.ticked()))
        Widgets.labelled(parent, "Segments", "Each ticked segment is measured as a case of its own.", self._list)

    def ticked(self) -> list[str]:
        return [key for index, key in enumerate(self._names) if self._list.item(index).checkState() == qt.Qt.Checked]

    def show(self, node: Node, chosen: list[str] | None) -> None:
        self.observe(node)
        if self._stale:
            self._names, self._stale = segmentNames(node) if node else {}, False
            self._list.clear()
            for name in self._names.values():
                self._list.addItem(name)
        for index, key in enumerate(self._names):
            ticked = len(self._names) <= FEW_SEGMENTS if chosen is None else key in chosen
            self._list.item(index).setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)

    def observe(self, node: Node) -> None:
        if node is self._node:
            return
        for observer in self._observers:
            self._node.RemoveObserver(observer)
        segmentation = slicer.vtkSegmentation
        events = [segmentation.SegmentAdded, segmentation.SegmentRemoved, segmentation.SegmentModified]
        events.append(slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent)
        self._observers = [node.AddObserver(event, self._onModified) for event in events] if node else []
        self._node, self._stale = node, True

    def _onModified(self, caller: Node, event: str) -> None:
        self._stale = True
        self._onEdit()
