"""The choice of input: segments of a scan in the scene, a table node, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from robustrad.io.tables.roles import is_radiomic, role_of
from RobustRadiomicsLib.Logic import Source
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.CohortSources import FolderChooser, dicomEntry
from RobustRadiomicsLib.panel.Controls import PathControl, usersTables
from RobustRadiomicsLib.panel.Fields import Field
from RobustRadiomicsLib.panel.Outlines import isFile
from RobustRadiomicsLib.panel.SegmentList import SegmentList
from RobustRadiomicsLib.panel.Watcher import Watcher
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.Result import NAME
from RobustRadiomicsLib.SceneCohort import Lesions, matchScene
from RobustRadiomicsLib.ScenePairing import mismatch, segmentationFor
from RobustRadiomicsLib.SceneSettings import SceneSettings

Start = Callable[..., None]

_FIRST_COLUMNS = 200
"""Enough of a table to tell what it is."""


@dataclass(frozen=True)
class Input:
    """Tabs with the same input share its choice, across modules too."""

    role: str
    inScene: str
    inFile: str
    description: str
    advice: str
    """What to do when no table in the scene fits."""
    takes: tuple[str, ...]
    """Which of ``contentsOf`` a table must have one of."""
    scene: bool = False
    demo: str = ""
    """The task behind 'Load demo cohort'."""
    aboutTheCase: tuple[str, ...] = ()
    """The settings that go when the input changes, so that one patient's age is not the next one's."""


COHORT = Input(
    "cohort",
    _("Cohort in the scene"),
    _("Cohort file"),
    _("One row for each lesion, with the paths of 'image' and 'mask', and optionally 'patient', 'outcome' and 'site'."),
    _("Press 'New cohort', or load a table with the columns 'image' and 'mask'."),
    ("scans",),
    scene=True,
    demo="demo_cohort",
)
FEATURE_TABLE = Input(
    "features",
    _("Feature table in the scene"),
    _("Feature table file"),
    _("One row for each case, as Radiomics Robustness extracts it."),
    _("Extract a cohort's features in Radiomics Robustness, or load a feature table."),
    ("features",),
    demo="demo_features",
)


def contentsOf(table: Node) -> set[str]:
    """Whether a table lists "scans", and whether it has "features". A plot's data and our statistics have neither."""
    names = [table.GetColumnName(index) for index in range(min(table.GetNumberOfColumns(), _FIRST_COLUMNS))]
    hasScans, hasFeatures = {"image", "mask"} <= set(map(role_of, names)), any(map(is_radiomic, names))
    if ours := table.GetAttribute(NAME):
        hasFeatures |= ours == "features"
        hasScans &= hasFeatures or ours == "cohort"
    elif not hasScans:
        # Another tool's features can have any names.
        hasFeatures |= bool(names) and table in usersTables()
    return {content for content, has in (("scans", hasScans), ("features", hasFeatures)) if has}


class SourceSelector:
    def __init__(
        self, parent: Widget, wanted: Input, settings: SceneSettings, start: Start, onChange: Callable[[], None]
    ) -> None:
        self._input, self._settings, self._start, self._onChange = wanted, settings, start, onChange
        self._updating = False
        self.inUse = False
        """Only then does it follow the settings, and so only then may it change them."""
        self._fileShown: str | None = None
        self._onShow: dict[str, Node] = {}
        self._volumeWasRemoved = False
        self._edits = Watcher(onChange)
        self._removals = Watcher(self._forgetRemoved, slicer.vtkMRMLScene.NodeRemovedEvent)
        self._removals.watch(slicer.mrmlScene)
        self.box = Widgets.column(parent)
        layout = self.box.layout()

        self._kinds = {"scene": _("Scan in the scene")} if wanted.scene else {}
        self._kinds |= {"table": wanted.inScene, "file": wanted.inFile}
        self._kind = Widgets.Dropdown(self._key("kind"), partial(self._store, "kind"))
        self._hierarchy = FolderChooser(start)
        Widgets.labelled(layout, _("Input"), _("Where the cases come from."), self._kind.widget, *self._makers())
        self._hierarchy.addTo(layout)

        self._pages = {kind: Widgets.column(layout) for kind in self._kinds}
        self._selectors: dict[str, Widget] = {}
        self._selected: dict[str, str] = {}
        if wanted.scene:
            self._addScenePage(self._pages["scene"].layout())
        self._addSelector(self._pages["table"].layout(), "table", _("Table"), wanted.description, "vtkMRMLTableNode")
        file = Field(self._key("file"), _("File"), wanted.description, kind="table")
        self._file = PathControl(self._pages["file"].layout(), file, partial(self._store, "file"))

    @property
    def kind(self) -> str:
        kind = self._settings.get(self._key("kind"))
        return kind if kind in self._kinds else next(iter(self._kinds))

    def source(self) -> Source:
        if self.kind == "scene":
            return Lesions(self._node("volume"), self._node("segmentation"), self._segments.ticked())
        return self._node("table") if self.kind == "table" else self._settings.get(self._key("file"))

    def missing(self) -> str:
        """What must be chosen before anything can run."""
        if self.kind == "table":
            return "" if self._node("table") else self._input.advice
        if self.kind == "file":
            return "" if isFile(self.source()) else _("Choose an existing file.")
        if not self._node("volume"):
            return _("Load a scan, or choose another input.")
        if not self._node("segmentation"):
            return _("Load a segmentation, or draw one in the Segment Editor.")
        return "" if self._segments.ticked() else _("Tick at least one segment.")

    def refresh(self) -> None:
        if self._volumeWasRemoved and self.inUse:
            self._volumeWasRemoved = False
            self._followVolume()
        self._updating = True
        kind = self.kind
        self._kind.show(self._kinds, kind)
        for name, page in self._pages.items():
            page.visible = name == kind
        tables = slicer.util.getNodesByClass("vtkMRMLTableNode")
        unfit = [table.GetID() for table in tables if contentsOf(table).isdisjoint(self._input.takes)]
        self._selectors["table"].sortFilterProxyModel().hiddenNodeIDs = unfit
        for name, selector in self._selectors.items():
            node = self._settings.node.GetNodeReference(f"{self._input.role}.{name}")
            # Setting even the same node would close the list under the user's pointer.
            if node and node.GetID() not in (*unfit, selector.currentNodeID):
                selector.setCurrentNodeID(node.GetID())
            self._onShow[name] = selector.currentNode()
        if self._fileShown != (path := self._settings.get(self._key("file"))):
            self._file.show(path, None)
            self._fileShown = path
        self._edits.watch(self._node("table"))
        if self._input.scene:
            self._segments.show(self._node("segmentation"), self._settings.get(self._key("segments")))
            caution = mismatch(self._node("volume"), self._node("segmentation")) if kind == "scene" else ""
            Widgets.say(self._caution, caution, alarm=True)
        self._updating = False

    def cleanup(self) -> None:
        self.inUse = False
        self._removals.watch(None)
        self._edits.watch(None)
        if self._input.scene:
            self._segments.cleanup()

    def _addScenePage(self, layout: Widget) -> None:
        self._addSelector(layout, "volume", _("Volume"), _("The scan to measure."), "vtkMRMLScalarVolumeNode")
        masks = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
        outlines = _("The segmentation or label map that outlines the lesions.")
        self._addSelector(layout, "segmentation", _("Segmentation"), outlines, *masks)
        self._segments = SegmentList(layout, self._onTick, self._onChange)
        self._caution = Widgets.note(layout, "caution")

    def _addSelector(self, layout: Widget, name: str, title: str, tooltip: str, *nodeTypes: str) -> None:
        selector = self._selectors[name] = Widgets.nodeSelector(*nodeTypes)
        selector.objectName = self._key(name)
        self._selected[name] = selector.currentNodeID
        selector.connect("currentNodeIDChanged(QString)", lambda nodeID: self._onNode(name, nodeID))
        Widgets.labelled(layout, title, tooltip, selector)

    def _makers(self) -> list[Widget]:
        """The button beside the input that makes one, if there is any."""
        if not self._input.demo:
            return []
        demo = _("Generates synthetic scans from three sites, to try things on.")
        entries = [(_("Load demo cohort"), demo, partial(self._start, self._input.demo))]
        if self._input.role == COHORT.role:
            folder = _("Pairs the images and masks in a folder, and lists the files left over.")
            scene = _("Takes every segmentation in the scene, with the scan it was drawn on.")
            made: list[Any] = [
                (_("Cohort from folder…"), folder, self._fromFolder),
                (_("Cohort from scene"), scene, self._fromScene),
                self._hierarchy.entry,
                dicomEntry(self._start),
            ]
            entries = made + entries
        title = _("New cohort") if entries[1:] else _("Demo")
        button = Widgets.menuButton(title, _("Makes a table in the scene, and chooses it."), entries)
        button.setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)
        return [button]

    def _fromFolder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.box, _("Folder of images and masks")):
            self._start("folder_cohort", path=folder)

    def _fromScene(self) -> None:
        pairs, unmatched = matchScene()
        self._start("scene_cohort", pairs, unmatched=unmatched)

    def _key(self, name: str) -> str:
        return f"input.{self._input.role}.{name}"

    def _node(self, name: str) -> Node:
        return self._selectors[name].currentNode()

    def _store(self, name: str, value: Any) -> None:
        if not self._updating:
            self._hierarchy.hide()
            if name == "file":
                self._fileShown = value
            if name != "segments":
                self._forgetTheCase()
            self._settings.set(self._key(name), value)
            self._onChange()

    def _forgetTheCase(self) -> None:
        for key in self._input.aboutTheCase:
            self._settings.set(key, None)

    def _forgetRemoved(self) -> None:
        """Nodes are mostly deleted in another module, or in a batch, when the selectors' signals do not count."""
        self._volumeWasRemoved &= not slicer.mrmlScene.IsClosing()
        for name, node in self._onShow.items():
            if node and not slicer.mrmlScene.IsNodePresent(node):
                self._onShow[name] = None
                if not slicer.mrmlScene.IsClosing():
                    self._forgetAbout(name)
                    self._volumeWasRemoved |= name == "volume"

    def _forgetAbout(self, name: str) -> None:
        """Drops the settings that were made for the node that a selector had."""
        if name == {"scene": "volume"}.get(self.kind, self.kind):
            self._forgetTheCase()
        if name == "segmentation":
            self._settings.set(self._key("segments"), None)

    def _onTick(self, segments: list[str]) -> None:
        # The selector may have come to its node by itself, and the ticks must be saved with that one.
        self._remember("segmentation")
        self._store("segments", segments)

    def _remember(self, name: str) -> None:
        self._settings.node.SetNodeReferenceID(f"{self._input.role}.{name}", self._selected[name] or None)

    def _onNode(self, name: str, nodeID: str) -> None:
        # A selector also emits when its node is renamed. While a scene loads, it falls on the first node it meets.
        before, self._selected[name] = self._selected[name], nodeID
        if nodeID != before and not self._updating and not slicer.mrmlScene.IsBatchProcessing() and self.inUse:
            self._remember(name)
            if before or name == "segmentation":
                self._forgetAbout(name)
            if name == "volume":
                self._followVolume()
            self._onChange()

    def _followVolume(self) -> None:
        if outlines := segmentationFor(self._node("volume"), self._node("segmentation")):
            self._selectors["segmentation"].setCurrentNodeID(outlines.GetID())
