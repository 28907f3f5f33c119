"""The widget of all three modules. A module declares its tabs, and this builds and runs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from robustrad.settings.schema import Option
from robustrad.settings.study import StudySettings
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.Logic import RadiomicsLogic, Source
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Forms import Form, Group, fieldsOf, parameterOf, showing
from RobustRadiomicsLib.panel.ResultBrowser import ResultBrowser
from RobustRadiomicsLib.panel.Runner import Runner
from RobustRadiomicsLib.panel.Sources import Input, SourceSelector
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.SceneSettings import SceneSettings

Arguments = Callable[[SceneSettings], dict[str, Any]]

GENERAL = Group(
    [
        Option(
            "folder", "Results folder", "Each run gets a folder in here. Left empty: your Slicer data.", kind="folder"
        ),
        parameterOf("run", "jobs", "Processes"),
        *showing(fieldsOf(StudySettings, only=["seed"]), "seed"),
    ],
    "Folder, processes and seed",
)


@dataclass(frozen=True)
class Action:
    """A button that starts a task of the worker on the tab's input."""

    label: str
    tooltip: str
    task: str
    arguments: Arguments
    missing: Callable[[SceneSettings], str] = lambda settings: ""
    oneCase: bool = False
    """It shows one case: the last one clicked in a result, or else the input's first."""
    saves: str = ""
    """The name to suggest, if it first asks where to save."""


@dataclass(frozen=True)
class Tab:
    title: str
    description: str
    input: Input | None
    groups: Sequence[Group]
    actions: Sequence[Action]
    """The main one first."""


def common(settings: SceneSettings, *keys: str) -> dict[str, Any]:
    """Those of the top-level settings that the user has changed."""
    return {key: value for key, value in settings.values().items() if key in keys}


def unless(key: str, message: str) -> Callable[[SceneSettings], str]:
    """For an action that needs one setting."""
    return lambda settings: "" if settings.get(key) else message


def saveStudyAction(arguments: Arguments) -> Action:
    tooltip = "Saves the input and these settings as the file that 'robustrad run' takes."
    return Action("Save study…", tooltip, "save_study", arguments, saves="study.yaml")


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
        for index, tab in enumerate(self.tabs):
            self._tabBar.addTab(tab.title)
            self._tabBar.setTabToolTip(index, tab.description)
        self._tabBar.connect("currentChanged(int)", self.refresh)
        self._description = Widgets.label()
        self.layout.addWidget(self._tabBar)
        self.layout.addWidget(self._description)

        self._controls = Widgets.column(self.layout)
        layout = self._controls.layout()
        self._selectors = {
            wanted: SourceSelector(layout, wanted, self.logic.settings, self._start, lambda: self._soon.start())
            for wanted in dict.fromkeys(tab.input for tab in self.tabs if tab.input)
        }
        self._forms: list[Form] = []
        self._buttons: list[tuple[Tab, Action, Widgets.Widget]] = []
        self._pages = [self._addPage(layout, tab) for tab in self.tabs]
        self._missing = Widgets.label()
        self._missing.objectName = "missing"
        layout.addWidget(self._missing)

        self._runner = Runner(self.layout, self.logic.installation, self.refresh)
        self._browser = ResultBrowser(self.layout, self.moduleName, self._start)
        self._forms.append(Form(self.layout, GENERAL, self.logic.settings, self.refresh))
        self._runner.addLog(self.layout)
        self.layout.addStretch(1)

        scene = slicer.mrmlScene
        # Closing and opening a scene both end in this event.
        self._observer = scene.AddObserver(scene.EndBatchProcessEvent, lambda *_: self._soon.start())
        self._ready = True
        self.refresh()

    def enter(self) -> None:
        self.refresh()

    def exit(self) -> None:
        """A job goes on while another module is in front."""

    def cleanup(self) -> None:
        self._ready = False
        self._runner.cancel()
        slicer.mrmlScene.RemoveObserver(self._observer)
        for selector in self._selectors.values():
            selector.cleanup()

    def refresh(self) -> None:
        """Makes every control follow the scene."""
        if not self._ready or slicer.mrmlScene.IsBatchProcessing():
            return
        current = self.tabs[self._tabBar.currentIndex]
        self._description.text = current.description
        for tab, page in zip(self.tabs, self._pages, strict=True):
            page.visible = tab is current
        for wanted, selector in self._selectors.items():
            selector.box.visible = wanted is current.input
            selector.refresh()
        for form in self._forms:
            form.refresh()
        lacking = {wanted: selector.missing() for wanted, selector in self._selectors.items()}
        for tab, action, button in self._buttons:
            missing = (lacking[tab.input] if tab.input else "") or action.missing(self.logic.settings)
            Widgets.tip(button, missing or action.tooltip).enabled = not missing
            if action is current.actions[0]:
                self._missing.text, self._missing.visible = missing, bool(missing)
        self._controls.enabled = not self._runner.busy
        self._runner.refresh()
        self._browser.refresh()

    def _addPage(self, parent: Widgets.Widget, tab: Tab) -> Widgets.Widget:
        page = Widgets.column(parent)
        self._forms += [Form(page.layout(), group, self.logic.settings, self.refresh) for group in tab.groups]
        buttons = [Widgets.button(each.label, each.tooltip, partial(self._act, tab, each)) for each in tab.actions]
        self._buttons += [(tab, action, button) for action, button in zip(tab.actions, buttons, strict=True)]
        if buttons[1:]:
            Widgets.row(page.layout(), *buttons[1:])
        buttons[0].minimumHeight = 34
        buttons[0].styleSheet = "font-weight: bold;"
        page.layout().addWidget(buttons[0])
        return page

    def _act(self, tab: Tab, action: Action) -> None:
        extra: dict[str, Any] = {"case": self._browser.case} if action.oneCase else {}
        if action.saves:
            extra["path"] = qt.QFileDialog.getSaveFileName(
                self.parent, action.label, str(Path.home() / action.saves), ""
            )
            if not extra["path"]:
                return

        def start() -> Job:
            source = self._selectors[tab.input].source() if tab.input else None
            return self.logic.start(action.task, source, **action.arguments(self.logic.settings), **extra)

        self._runner.run(start, self._onDone)

    def _start(self, task: str, source: Source = None, **arguments: Any) -> None:
        self._runner.run(partial(self.logic.start, task, source, **arguments), self._onDone)

    def _onDone(self, result: Result | str) -> None:
        if isinstance(result, str):
            self._runner.say(result)
        elif result is self.logic.lastResult:
            self._browser.refresh(select=result)
            if failed := result.record["failed"]:
                self._runner.say(f"{failed} row(s) failed. The table's 'note' column says why.", alarm=True)
