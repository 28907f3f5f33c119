"""The choice of input: segments of a scan in the scene, a table node, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer

from robustrad.io.tables.roles import role_of
from robustrad.settings.catalogue import split_name
from robustrad.settings.schema import Option
from RobustRadiomicsLib.Logic import Source
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import addControl
from RobustRadiomicsLib.panel.SegmentList import SegmentList
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneCohort import Lesions, matchScene
from RobustRadiomicsLib.SceneSettings import SceneSettings
from RobustRadiomicsLib.TableNodes import columnNames

Start = Callable[..., None]


@dataclass(frozen=True)
class Input:
    """Tabs with the same input share its choice, across modules too."""

    role: str
    noun: str
    description: str
    scene: bool = False
    demo: str = ""
    """The task behind 'Load demo cohort'."""


COHORT = Input(
    "cohort",
    "Cohort",
    "One row for each lesion, with the paths of 'image' and 'mask', and optionally 'patient', 'outcome' and 'site'.",
    scene=True,
    demo="demo_cohort",
)
FEATURE_TABLE = Input(
    "features", "Feature table", "One row for each case, as Radiomics Robustness extracts it.", demo="demo_features"
)


class SourceSelector:
    def __init__(
        self, parent: Widget, wanted: Input, settings: SceneSettings, start: Start, onChange: Callable[[], None]
    ) -> None:
        self._input, self._settings, self._start, self._onChange = wanted, settings, start, onChange
        self._updating = False
        self._fileShown: str | None = None
        self.box = Widgets.column(parent)
        layout = self.box.layout()

        kinds = {"scene": "Scan in the scene"} if wanted.scene else {}
        kinds |= {"table": f"{wanted.noun} in the scene", "file": f"{wanted.noun} file"}
        self._kinds = list(kinds)
        self._kind = Widgets.comboBox()
        Widgets.fill(self._kind, kinds.values(), 0)
        self._kind.objectName = self._key("kind")
        self._kind.connect("currentIndexChanged(int)", lambda index: self._store("kind", self._kinds[index]))
        Widgets.labelled(layout, "Input", "Where the cases come from.", self._kind)

        self._pages = {kind: Widgets.column(layout) for kind in kinds}
        self._selectors: dict[str, Widget] = {}
        if wanted.scene:
            self._addScenePage(self._pages["scene"].layout())
        self._addSelector(self._pages["table"].layout(), "table", wanted.description, "vtkMRMLTableNode")
        self._columns = Widgets.label()
        self._pages["table"].layout().addWidget(self._columns)
        file = Option(self._key("file"), "File", wanted.description, kind="table")
        self._file = addControl(self._pages["file"].layout(), file, partial(self._store, "file"))
        self._addButtons(layout)

    @property
    def kind(self) -> str:
        kind = self._settings.get(self._key("kind"))
        return kind if kind in self._kinds else self._kinds[0]

    def source(self) -> Source:
        if self.kind == "scene":
            return Lesions(self._node("volume"), self._node("segmentation"), self._segments.ticked())
        return self._node("table") if self.kind == "table" else self._settings.get(self._key("file"))

    def missing(self) -> str:
        """What must be chosen before anything can run."""
        if self.kind == "table":
            return self._unsuitable(self._node("table"))
        if self.kind == "file":
            return "" if Path(self.source() or "").expanduser().is_file() else "Choose an existing file."
        if not self._node("volume"):
            return "Load a scan, or choose another input."
        if not self._node("segmentation"):
            return "Load a segmentation, or draw one in the Segment Editor."
        return "" if self._segments.ticked() else "Tick at least one segment."

    def refresh(self) -> None:
        self._updating = True
        self._kind.currentIndex = self._kinds.index(self.kind)
        for kind, page in self._pages.items():
            page.visible = kind == self.kind
        for name, selector in self._selectors.items():
            if node := self._settings.node.GetNodeReference(f"{self._input.role}.{name}"):
                selector.setCurrentNodeID(node.GetID())
        if self._fileShown != (path := self._settings.get(self._key("file"))):
            self._file.show(path)
            self._fileShown = path
        names = columnNames(self._node("table")) if self._node("table") else []
        others = [name for name in names if not split_name(name)]
        counted = [f"{len(names) - len(others):,} features"] if len(others) < len(names) else []
        self._columns.text = f"Columns: {', '.join(others[:15] + ['…'] * (len(others) > 15) + counted)}"
        self._columns.visible = bool(names)
        if self._input.scene:
            self._segments.show(self._node("segmentation"), self._settings.get(self._key("segments")))
        self._updating = False

    def cleanup(self) -> None:
        if self._input.scene:
            self._segments.observe(None)

    def _unsuitable(self, table: Any) -> str:
        if not table:
            return f"Load a {self._input.noun.lower()}, or choose another input."
        names = columnNames(table)
        hasScans = {"image", "mask"} <= set(map(role_of, names))
        if self._input.role == COHORT.role and not hasScans:
            return "Choose a table with the columns 'image' and 'mask'."
        if self._input.role == FEATURE_TABLE.role and hasScans and not any(map(split_name, names)):
            return "This table is a cohort. Extract its features first, in Radiomics Robustness."
        return ""

    def _addScenePage(self, layout: Widget) -> None:
        self._addSelector(layout, "volume", "The scan to measure.", "vtkMRMLScalarVolumeNode")
        masks = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")
        self._addSelector(layout, "segmentation", "The segmentation or label map that outlines the lesions.", *masks)
        self._segments = SegmentList(layout, partial(self._store, "segments"), self._onChange)

    def _addSelector(self, layout: Widget, name: str, tooltip: str, *nodeTypes: str) -> None:
        selector = self._selectors[name] = Widgets.nodeSelector(*nodeTypes)
        selector.objectName = self._key(name)
        selector.connect("currentNodeIDChanged(QString)", lambda nodeID: self._onNode(name, nodeID))
        Widgets.labelled(layout, name.capitalize(), tooltip, selector)

    def _addButtons(self, layout: Widget) -> None:
        if not self._input.demo:
            return
        if self._input.role == COHORT.role:
            folder = "Makes a cohort table by pairing the images and masks in a folder, and lists the files left over."
            scene = "Makes a cohort table of every segmentation in the scene and the scan it was drawn on."
            Widgets.row(
                layout,
                Widgets.button("Cohort from folder…", folder, self._fromFolder),
                Widgets.button("Cohort from scene", scene, self._fromScene),
            )
        demo = "Generates synthetic scans from three sites, to try things on."
        layout.addWidget(Widgets.button("Load demo cohort", demo, lambda: self._start(self._input.demo)))

    def _fromFolder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.box, "Folder of images and masks"):
            self._start("folder_cohort", path=folder)

    def _fromScene(self) -> None:
        pairs, unmatched = matchScene()
        self._start("scene_cohort", pairs, unmatched=unmatched)

    def _key(self, name: str) -> str:
        return f"input.{self._input.role}.{name}"

    def _node(self, name: str) -> Any:
        return self._selectors[name].currentNode()

    def _store(self, name: str, value: Any) -> None:
        if not self._updating:
            if name == "file":
                self._fileShown = value
            self._settings.set(self._key(name), value)
            self._onChange()

    def _onNode(self, name: str, nodeID: str) -> None:
        # While a scene loads, a selector falls on the first node it meets, which is not the user's choice.
        if not self._updating and not slicer.mrmlScene.IsBatchProcessing():
            self._settings.node.SetNodeReferenceID(f"{self._input.role}.{name}", nodeID or None)
            if name == "segmentation":
                self._settings.set(self._key("segments"), None)
            self._onChange()
