"""The widget of all three modules. A module declares its tabs, and this builds and runs them."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from robustrad.settings.export import ExportSettings
from robustrad.settings.study import StudySettings
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.Logic import RadiomicsLogic, Source
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.CaseReview import CaseReview
from RobustRadiomicsLib.panel.Fields import Field, fieldsOf, parameterOf
from RobustRadiomicsLib.panel.Forms import Form, Group
from RobustRadiomicsLib.panel.LiveSwitch import LiveSwitch
from RobustRadiomicsLib.panel.Names import inPanelWords
from RobustRadiomicsLib.panel.Outlines import Facts, Outline, Reader
from RobustRadiomicsLib.panel.Page import Page
from RobustRadiomicsLib.panel.ResultBrowser import ResultBrowser
from RobustRadiomicsLib.panel.Runner import Runner
from RobustRadiomicsLib.panel.Sources import SourceSelector
from RobustRadiomicsLib.panel.Tabs import Action, Tab
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.SceneSettings import Choices

GENERAL = Group(
    [
        Field(
            "folder",
            _("Results folder"),
            _("Each run gets a folder in here, and scans from the scene are copied to it. It is kept for next time."),
            kind="folder",
            blank=_("In Slicer's data folder"),
        ),
        parameterOf("run", "jobs", _("Processes"), least=1, most=1024, blank=_("One for each core")),
        *fieldsOf(StudySettings, only=["seed"]),
        *fieldsOf(ExportSettings, "export"),
    ],
    _("Folder, processes, seed and export"),
)


class RadiomicsPanel(ScriptedLoadableModuleWidget):
    logicClass: ClassVar[type[RadiomicsLogic]]
    tabs: ClassVar[Sequence[Tab]]

    def setup(self) -> None:
        super().setup()
        self.logic = self.logicClass()
        self._ready = False
        # The scene's events come while it is half changed, so the controls follow it a moment later.
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self.refresh)
        self._tabBar = qt.QTabBar()
        self._tabBar.setElideMode(qt.Qt.ElideRight)  # In a narrow panel, no tab scrolls out of sight.
        for index, tab in enumerate(self.tabs):
            self._tabBar.addTab(tab.title)
            self._tabBar.setTabToolTip(index, tab.description)
        self._tabBar.connect("currentChanged(int)", self.refresh)
        self._description = Widgets.label()
        self.layout.addWidget(self._tabBar)
        self.layout.addWidget(self._description)

        self._controls = Widgets.column(self.layout)
        self._selectors = {
            wanted: SourceSelector(self._controls.layout(), wanted, self.logic.settings, self._start, self.refreshSoon)
            for wanted in dict.fromkeys(tab.input for tab in self.tabs if tab.input)
        }
        self._pages: dict[int, Page] = {}
        self._table = Reader("outlines.table", self.logic.installation, self.refresh)
        self._model = Reader("outlines.model", self.logic.installation, self.refresh)
        self._masks = Reader("outlines.masks", self.logic.installation, self.refresh)
        self._consulted: set[Reader] = set()
        fields = [field for tab in self.tabs for group in (*tab.groups, GENERAL) for field in group.fields]
        reword = partial(inPanelWords, fields=fields)
        self._live = LiveSwitch(self.layout, self.logic)
        self._runner = Runner(self.layout, self.logic.installation, self.refresh, reword)
        self._browser = ResultBrowser(
            self.layout, self.moduleName, self._start, self.refreshSoon, reword, lambda: self._runner.busy
        )
        self._review = CaseReview(self.layout, self.logic, self._runner, self._onDone)
        general = Widgets.section(self.layout, GENERAL.title, collapsed=True)
        self._general = Form(general, GENERAL, GENERAL.fields, self.logic.settings, self.refresh)
        self._runner.addLog(self.layout)
        self.layout.addStretch(1)

        scene = slicer.mrmlScene
        # Closing and opening a scene both end in the first of these.
        events = scene.EndBatchProcessEvent, scene.NodeAddedEvent, scene.NodeRemovedEvent
        self._observers = [scene.AddObserver(event, lambda *_: self.refreshSoon()) for event in events]
        self._observers.append(scene.AddObserver(scene.EndCloseEvent, lambda *_: self._forgetOutlines()))
        self._ready = self._inFront = True
        self.refresh()

    def enter(self) -> None:
        self._inFront = True
        self.refresh()

    def exit(self) -> None:
        """A job goes on while another module is in front."""
        self._inFront = False
        for selector in self._selectors.values():
            selector.inUse = False

    def cleanup(self) -> None:
        self._ready = False
        self._runner.cancel()
        self._forgetOutlines()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)
        self._browser.cleanup()
        self._live.cleanup()
        for selector in self._selectors.values():
            selector.cleanup()

    def loadDemo(self) -> None:
        self._start("demo_cohort")

    def refreshSoon(self) -> None:
        if self._ready and self._inFront:
            self._soon.start()

    def refresh(self) -> None:
        """Makes every control of the tab follow the scene."""
        if not self._ready or slicer.mrmlScene.IsBatchProcessing():
            return
        page = self._page()
        self._description.text = page.tab.description
        for other in self._pages.values():
            other.box.visible = other is page
        for selector in self._selectors.values():
            selector.box.visible = selector is self._selector
            selector.inUse = selector is self._selector and self._inFront
        if self._selector:
            self._selector.refresh()
        self._consulted.clear()
        source = self._selector and self._selector.source()
        facts = Facts(self._settings(), cache(self._readTable), cache(self._readModel), cache(self._readMasks), source)
        page.refresh(facts, self._selector.missing() if self._selector else "")
        self._general.refresh(facts)
        self._sayWhatWasRead(page)
        self._controls.enabled = not self._runner.busy
        self._runner.refresh()
        self._browser.refresh()
        self._review.refresh(self._browser.shown)
        main, inUse = page.tab.actions[0], self._selector
        lesions = inUse.source() if main.task == "extract" and inUse and inUse.kind == "scene" else None
        self._live.refresh(lesions, lambda: main.arguments(self._chosen()))

    @property
    def reading(self) -> bool:
        """Whether a drop-down still waits for its table or model."""
        return any(reader.busy for reader in self._consulted)

    @property
    def _selector(self) -> SourceSelector | None:
        wanted = self.tabs[self._tabBar.currentIndex].input
        return self._selectors[wanted] if wanted else None

    def _page(self) -> Page:
        """That of the tab in front. Each is built when it is first needed."""
        if (index := self._tabBar.currentIndex) not in self._pages:
            layout, settings = self._controls.layout(), self.logic.settings
            self._pages[index] = Page(layout, self.tabs[index], settings, self._act, self.refresh)
        return self._pages[index]

    def _settings(self) -> Choices:
        """All of them, and under "input" the kind of the tab's input."""
        return Choices(self.logic.settings.values() | {"input": self._selector and self._selector.kind})

    def _chosen(self) -> Choices:
        """The settings that the tab has a control for now. Nothing else may run."""
        settings = self._settings()
        keys = self._page().inForce(settings) | {field.key for field in GENERAL.fields}
        return Choices({key: _withNode(value) for key, value in settings.values().items() if key in keys})

    @property
    def _tableSource(self) -> Source:
        return self._selector.source() if self._selector and self._selector.kind != "scene" else None

    def _readMasks(self) -> Outline:
        self._consulted.add(self._masks)
        return self._masks.of(self._tableSource)

    def _readTable(self) -> Outline:
        chosen = self._chosen()
        self._consulted.add(self._table)
        return self._table.of(
            self._tableSource, chosen.get("clinical_table"), patient_column=chosen.get("model.patient_column")
        )

    def _readModel(self) -> Outline:
        self._consulted.add(self._model)
        return self._model.of(self.logic.settings.get("predict.model"))

    def _forgetOutlines(self) -> None:
        for reader in (self._table, self._model, self._masks):
            reader.forget()

    def _sayWhatWasRead(self, page: Page) -> None:
        outlines = [reader.outline for reader in self._consulted]
        problems = [outline.problem for outline in outlines if outline.problem]
        notes = [_("Reading…")] if self.reading else [note for outline in outlines for note in outline.notes]
        text = " ".join(problems or notes)
        Widgets.say(Widgets.tip(page.about, text), text if len(text) < 240 else f"{text[:220]}…", bool(problems))

    def _act(self, action: Action) -> None:
        extra: dict[str, Any] = {"case": self._browser.case} if action.oneCase else {}
        if action.saves:
            suggested = str(Path.home() / action.saves)
            extra["path"] = qt.QFileDialog.getSaveFileName(self.parent, action.label, suggested, "")
            if not extra["path"]:
                return
        # The packages may have to be installed first, and the user may turn to another tab meanwhile.
        source, chosen = self._selector and self._selector.source(), self._chosen()
        if action.asksFolder and not (source := qt.QFileDialog.getExistingDirectory(self.parent, action.asksFolder)):
            return

        def start() -> Job:
            return self.logic.start(action.task, source, **action.arguments(chosen), **extra)

        self._runner.run(start, partial(self._onDone, plot=action.plot))

    def _start(self, task: str, source: Source = None, **arguments: Any) -> None:
        self._runner.run(partial(self.logic.start, task, source, **arguments), self._onDone)

    def _onDone(self, result: Result | str, plot: int | None = None) -> None:
        if isinstance(result, str):
            self._runner.say(result)
        elif result is self.logic.lastResult:
            self._browser.present(result, plot)
            if failed := result.record["failed"]:
                text = _("1 row failed.") if failed == 1 else _("{count} rows failed.").format(count=failed)
                self._runner.say(f"{text} {_('The table says why.')}", alarm=True)


def _withNode(value: Any) -> Any:
    """A setting's value, or the node that it names."""
    return slicer.mrmlScene.GetNodeByID(value["node"]) if isinstance(value, dict) else value
