"""The controls for paths, switches, fixed choices and text. Values are checked by the core, which names a wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from robustrad.settings.schema import paths_of
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Fields import Field
from RobustRadiomicsLib.panel.Names import choiceName
from RobustRadiomicsLib.panel.Outlines import Facts, isFile
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.Result import NAME, Result

Change = Callable[[Any], None]

_SEVERAL = " " + _("Separate several with commas.")
NAME_FILTERS = {
    **{kind: [_("Tables") + " (*.csv *.tsv *.txt *.gz *.xlsx *.xls *.ods)"] for kind in ("table", "clinical")},
    "file": [_("Settings and fits") + " (*.yaml *.yml *.json *.npz)"],
    "fit": [_("ComBat fits") + " (*.json)"],
    "model": [_("Models") + " (*.robustrad)"],
    "folder": [],
    "result": [],
}
# For a kind that a result can supply: the file that such a result has, and what is taken from it.
SUPPLIED = {"fit": ("combat.json",) * 2, "model": ("model.robustrad",) * 2, "result": ("model.robustrad", "")}


class Control:
    """Shows one setting. ``onChange`` gets plain JSON values, and None for an emptied box."""

    box: Widget

    def __init__(self, parent: Widget, field: Field, onChange: Change) -> None:
        self.field, self.onChange = field, onChange
        self.build(parent)

    def build(self, parent: Widget) -> None:
        raise NotImplementedError

    def show(self, value: Any, offered: Any) -> None:
        raise NotImplementedError

    def offered(self, facts: Facts) -> Any:
        """What there is to choose from, where that depends on the table, the model or the scene."""

    def showable(self, value: Any, offered: Any) -> Any:
        """The value as far as the control can show it. No more than that may run."""
        return value

    def missing(self, value: Any, facts: Facts) -> str:
        """What must be filled in before the tab can run."""
        return ""

    def addRow(self, parent: Widget, *widgets: Widget) -> Widget:
        return Widgets.labelled(parent, self.field.title, self.field.description, *widgets)


class PathControl(Control):
    def build(self, parent: Widget) -> None:
        several = self.field.many
        self.box = Widgets.labelled(parent, self.field.title, self.field.description + _SEVERAL * several, self.edit())

    def edit(self) -> Widget:
        edit = self._edit = ctk.ctkPathLineEdit()
        edit.showHistoryButton = False  # It replaces the inner line edit, so it comes first.
        filters = NAME_FILTERS[self.field.kind]
        edit.filters = ctk.ctkPathLineEdit.Files if filters else ctk.ctkPathLineEdit.Dirs
        edit.nameFilters = filters and [*filters, _("All files") + " (*)"]
        edit.objectName = self.field.key
        # currentPathChanged says nothing of an emptied box, or of a name that the filters do not match in its case.
        self._line = edit.findChild(qt.QLineEdit)
        self._line.placeholderText = self.field.blank
        self._line.connect("textChanged(QString)", self._onText)
        return edit

    def show(self, value: str | list[str] | None, offered: Any) -> None:
        self._edit.currentPath = ", ".join(value) if isinstance(value, list) else value or ""

    def missing(self, value: Any, facts: Facts) -> str:
        isLost = NAME_FILTERS[self.field.kind] and isinstance(value, str) and not isFile(value)
        return _("There is no such file as the one under '{title}'.").format(title=self.field.title) if isLost else ""

    def _onText(self, text: str) -> None:
        text = text.strip().strip('"')
        with suppress(RuntimeError):  # "~name" of nobody
            text = str(Path(text).expanduser()) if text.startswith("~") else text
        self.onChange(paths_of(text) if text and self.field.many else text or None)


class ResultControl(PathControl):
    """A result in the scene, by its name; or else a path."""

    def build(self, parent: Widget) -> None:
        self.box = Widgets.column(parent)
        self._results = Widgets.Dropdown(f"{self.field.key}:result", self._onResult)
        self._resultRow = self.addRow(self.box.layout(), self._results.widget)
        self._pathRow = self.addRow(self.box.layout(), self.edit())
        self._caption = self._pathRow.findChild(qt.QLabel)

    def offered(self, facts: Facts) -> dict[str, str]:
        marker, taken = SUPPLIED[self.field.kind]
        results = [result for module in ("RadiomicsHarmonize", "RadiomicsModel") for result in Result.inScene(module)]
        return {str(result.file(taken)): result.title for result in results if result.file(marker).exists()}

    def show(self, value: Any, offered: dict[str, str]) -> None:
        other = _("Another folder") if self.field.kind == "result" else _("Another file")
        chosen = value if value is None or value in offered else ""
        self._results.show({None: _("Choose…"), **offered, "": other}, chosen)
        self._resultRow.visible, self._pathRow.visible = bool(offered), chosen == "" or not offered
        self._caption.text = "" if offered else self.field.title
        super().show(value, offered)

    def _onResult(self, path: str | None) -> None:
        self._pathRow.visible = path == ""
        self._edit.currentPath = path or ""


class ClinicalControl(PathControl):
    """A table's path; or, where the user has loaded tables, one of those as ``{"node": ID}``."""

    def build(self, parent: Widget) -> None:
        self._tables = Widgets.Dropdown(f"{self.field.key}:node", self._onNode)
        self.box = self.addRow(parent, self._tables.widget, self.edit())

    def offered(self, facts: Facts) -> dict[str, str]:
        return {table.GetID(): table.GetName() for table in usersTables() if table is not facts.source}

    def showable(self, value: Any, offered: dict[str, str]) -> Any:
        return None if isinstance(value, dict) and value["node"] not in offered else value

    def show(self, value: Any, offered: dict[str, str]) -> None:
        node = value["node"] if isinstance(value, dict) else None
        self._tables.show({None: _("File:")} | offered, node)
        self._tables.widget.visible, self._edit.visible = bool(offered), not node
        super().show(None if node else value, offered)

    def _onNode(self, node: str | None) -> None:
        self._edit.currentPath, self._edit.visible = "", not node
        self.onChange(node and {"node": node})


def usersTables() -> list[Node]:
    """Those in the scene that are neither our results nor a plot's data."""
    plotted = [series.GetTableNode() for series in slicer.util.getNodesByClass("vtkMRMLPlotSeriesNode")]
    tables = slicer.util.getNodesByClass("vtkMRMLTableNode")
    return [
        table for table in tables if not (table.GetAttribute(NAME) or table.GetHideFromEditors() or table in plotted)
    ]


class SwitchControl(Control):
    def build(self, parent: Widget) -> None:
        self.box = Widgets.tip(qt.QCheckBox(self.field.title), self.field.description)
        self.box.objectName = self.field.key
        self.box.connect("toggled(bool)", lambda checked: self.onChange(checked))
        parent.addWidget(self.box)

    def show(self, value: Any, offered: Any) -> None:
        self.box.checked = bool(value)


class ChoiceControl(Control):
    def build(self, parent: Widget) -> None:
        self.dropdown = Widgets.Dropdown(self.field.key, self.onChange)
        self.box = self.addRow(parent, self.dropdown.widget)

    @property
    def blank(self) -> dict[Any, str]:
        return {None: self.field.blank or _("None")} if self.field.optional else {}

    def show(self, value: Any, offered: Any) -> None:
        choices = self.field.choices or (True, False)
        self.dropdown.show(self.blank | {choice: choiceName(self.field.key, choice) for choice in choices}, value)


class ChoicesControl(Control):
    def build(self, parent: Widget) -> None:
        field, grid = self.field, qt.QWidget()
        layout = qt.QGridLayout(grid)
        layout.setContentsMargins(12, 0, 0, 4)
        layout.setSpacing(2)
        names = {choice: choiceName(field.key, choice) for choice in field.choices}
        perRow = 3 if max(map(len, names.values())) <= 15 else 2
        self._checks = {choice: Widgets.tip(qt.QCheckBox(name), field.description) for choice, name in names.items()}
        for index, (choice, check) in enumerate(self._checks.items()):
            check.objectName = f"{field.key}={choice}"
            check.connect("toggled(bool)", self._onTick)
            layout.addWidget(check, *divmod(index, perRow))
        for column in range(perRow):
            layout.setColumnStretch(column, 1)
        self.box = Widgets.column(parent)
        self.box.layout().addWidget(Widgets.tip(Widgets.label(field.title), field.description))
        self.box.layout().addWidget(grid)

    def show(self, value: Any, offered: Any) -> None:
        for choice, check in self._checks.items():
            check.checked = choice in (value or ())

    def _onTick(self) -> None:
        self.onChange([choice for choice, check in self._checks.items() if check.checked])


class TextControl(Control):
    def build(self, parent: Widget) -> None:
        field, self._edit = self.field, qt.QLineEdit()
        self._edit.objectName = field.key
        # An emptied box stands for the default.
        self._edit.placeholderText = field.blank or (not field.many and field.shown_default) or _("None")
        self._edit.connect("textEdited(QString)", lambda text: self.onChange(self.read(text)))
        unit = [qt.QLabel(field.unit)] if field.unit else []
        self.box = Widgets.labelled(parent, field.title, field.description + _SEVERAL * field.many, self._edit, *unit)

    def show(self, value: Any, offered: Any) -> None:
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        needless = ".0" if self.field.types == (float,) else ""
        self._edit.text = ", ".join(str(part).removesuffix(needless) for part in values)
        self._edit.cursorPosition = 0

    def read(self, text: str) -> Any:
        field = self.field
        if not field.many:
            return _value(text.strip(), field.types) if text.strip() else None
        parts = re.split("," if str in field.types else r"[,\s]", text)
        return listOrOne(field, [_value(part.strip(), field.types) for part in parts if part.strip()])


def listOrOne(field: Field, values: list[Any]) -> Any:
    """The value of a setting that is given these entries."""
    if not values and (field.optional or field.single):
        return None
    return values[0] if len(values) == 1 and field.single else values


def _value(text: str, kinds: tuple[type, ...]) -> Any:
    for kind in (int, float):
        if kind in kinds:
            with suppress(ValueError):
                return kind(text)
    return text
