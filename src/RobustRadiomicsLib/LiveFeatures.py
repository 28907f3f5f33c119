"""A table that follows a segment while it is painted."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Columns import Columns, texts
from RobustRadiomicsLib.Job import POLL_SECONDS, Job, JobError
from RobustRadiomicsLib.Nodes import Node, segmentNames
from RobustRadiomicsLib.Result import NAME
from RobustRadiomicsLib.SceneCohort import Lesions
from RobustRadiomicsLib.TableNodes import addTable, vtkTableOf

PAUSE_SECONDS = 0.15
"""Measuring starts once nothing has changed for this long, so that a stroke of the brush is not interrupted."""


class LiveFeatures:
    """Keeps ``table`` up to date until ``stop`` is called, the table is removed, or the scene is closed.

    ``start`` begins the job for a segment. ``chosen`` gives the segment, unless the Segment Editor has one selected
    and ``followsEditor`` is set.
    """

    def __init__(
        self, start: Callable[[Lesions], Job], chosen: Callable[[], Lesions | None], followsEditor: bool
    ) -> None:
        self._start, self._chosen, self._followsEditor = start, chosen, followsEditor
        self.table = addTable({"feature": texts([])}, _("Live features"))
        self.table.SetAttribute(NAME, "live")
        self.table.SetLocked(True)
        self.running = True
        self._job: Job | None = None
        self._isStale = True
        self._lesion: Lesions | None = None
        self._observers: list[tuple[Node, int]] = []
        self._pause, self._polling = qt.QTimer(), qt.QTimer()
        self._pause.setSingleShot(True)
        self._pause.interval, self._polling.interval = round(1000 * PAUSE_SECONDS), round(2000 * POLL_SECONDS)
        self._pause.connect("timeout()", self._measure)
        self._polling.connect("timeout()", self._poll)
        Views.showTable(self.table)
        self._measure()

    @property
    def isCurrent(self) -> bool:
        return not (self._isStale or self._job)

    def update(self) -> None:
        """Asks for the features to be measured again, as after a change of the settings."""
        if self.running:
            if not self._isStale:
                self._isStale = True
                self._rename()
            self._pause.start()

    def stop(self) -> None:
        self.running = False
        self._pause.stop()
        self._polling.stop()
        self._observe([])
        if self._job:
            self._job.cancel()
        self._rename()

    def _measure(self) -> None:
        if self._job:  # Cancelling would cost the warm worker, so the next job follows this one.
            return
        self._isStale, self._lesion = False, self._segment()
        self._observe(self._events())
        try:
            if not self._lesion:
                raise InputError(_("Select a segment and its source volume in the Segment Editor."))
            self._job = self._start(self._lesion)
        except InputError as error:
            self._show({"note": texts([str(error)])})
            return
        self._job.onLog = lambda line: None
        self._polling.start()

    def _poll(self) -> None:
        if not (job := self._job) or not job.poll():
            return
        self._polling.stop()
        self._job = None
        try:
            self._show(job.result())
        except (InputError, JobError, OSError) as error:
            self._show({"note": texts([str(error)])})
        if self._isStale:
            self._pause.start()

    def _show(self, columns: Columns) -> None:
        self.table.SetAndObserveTable(vtkTableOf(columns))
        self._rename()

    def _rename(self) -> None:
        lesion = self._lesion
        segment = segmentNames(lesion.segmentation).get(str(lesion.segments), "") if lesion else ""
        state = "" if self.running and self.isCurrent else _("(updating)") if self.running else _("(stopped)")
        self.table.SetName(f"{_('Live features')}: {segment} {state}".strip(": "))

    def _segment(self) -> Lesions | None:
        editor = self._editor()
        if editor and editor.GetSourceVolumeNode() and editor.GetSegmentationNode() and editor.GetSelectedSegmentID():
            return Lesions(editor.GetSourceVolumeNode(), editor.GetSegmentationNode(), editor.GetSelectedSegmentID())
        chosen = self._chosen()
        isThere = chosen and all(map(slicer.mrmlScene.IsNodePresent, (chosen.volume, chosen.segmentation)))
        return chosen if isThere else None

    def _editor(self) -> Node:
        return self._followsEditor and slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")

    def _events(self) -> list[tuple[Node, int, Callable[..., None]]]:
        scene, modified = slicer.mrmlScene, vtk.vtkCommand.ModifiedEvent
        events = [(scene, scene.StartCloseEvent, self._onClose)]
        events += [(scene, event, self._onSelection) for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent)]
        events += [(editor, modified, self._onSelection)] if (editor := self._editor()) else []
        if self._lesion:
            kinds, volume, segmentation = slicer.vtkSegmentation, self._lesion.volume, self._lesion.segmentation
            ofVoxels = (modified, volume.ImageDataModifiedEvent, volume.TransformModifiedEvent)
            ofSegments = (kinds.SourceRepresentationModified, kinds.RepresentationModified, kinds.SegmentRemoved)
            events += [(volume, event, self._onEdit) for event in ofVoxels]
            events += [(segmentation, event, self._onEdit) for event in (*ofSegments, *ofVoxels[1:])]
        return events

    def _observe(self, events: list[tuple[Node, int, Callable[..., None]]]) -> None:
        for node, observer in self._observers:
            node.RemoveObserver(observer)
        self._observers = [(node, node.AddObserver(event, react)) for node, event, react in events]

    def _onEdit(self, *event: Any) -> None:
        self.update()

    def _onClose(self, *event: Any) -> None:
        self.stop()

    def _onSelection(self, *event: Any) -> None:
        editor = self._editor()
        if not slicer.mrmlScene.IsNodePresent(self.table):
            self.stop()
        elif self._segment() != self._lesion or (editor and not any(node is editor for node, tag in self._observers)):
            self.update()
