"""The controls that offer what the chosen table holds: its columns, and the classes or sites in one of them."""

from typing import Any

import qt
from slicer.i18n import tr as _

from robustrad.settings.schema import pair_text, split_pair
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import ChoiceControl, Control
from RobustRadiomicsLib.panel.Fields import isSurvival
from RobustRadiomicsLib.panel.Outlines import Facts, Outline
from RobustRadiomicsLib.panel.Widgets import Widget

_IDENTIFIERS = ("patient", "case")


def _stray(table: Outline) -> str:
    """How a chosen name is worded that is not on offer."""
    return _("{} (not in this table)") if table.read else "{}"


def _named(names: Any) -> dict[Any, str]:
    return {name: name for name in names}


def _columns(table: Outline, key: str) -> dict[Any, str]:
    """Identifiers are of use only for saying who a row is about."""
    return _named(name for name in table.columns if name not in _IDENTIFIERS or key.endswith("patient_column"))


class ColumnControl(ChoiceControl):
    """One column, or one feature."""

    def offered(self, facts: Facts) -> Outline:
        return facts.table()

    def show(self, value: Any, offered: Outline) -> None:
        names = _named(offered.features) if self.field.kind == "feature" else _columns(offered, self.field.key)
        stray = _("Choose…") if offered.read and value == self.field.default else _stray(offered)
        self.dropdown.show(self.blank | names, value and offered.column(value), stray)


class ClassControl(ChoiceControl):
    """One site, or one class of the outcome."""

    def offered(self, facts: Facts) -> tuple[list[str], str]:
        settings, table = facts.settings, facts.table()
        if self.field.kind == "site":
            return table.classes(settings.get("model.batch") or "site"), _stray(table)
        column = settings.get("model.event", "") if isSurvival(settings) else settings.get("model.outcome", "outcome")
        return table.classes(column), _stray(table)

    def show(self, value: Any, offered: tuple[list[str], str]) -> None:
        self.dropdown.show(self.blank | _named(offered[0]), value, offered[1])


class ColumnsControl(Control):
    """Several columns, or patterns that stand for several."""

    def build(self, parent: Widget) -> None:
        self._list = Widgets.TickList(self.field.key, self.onChange)
        self.box = self.addRow(parent, self._list.widget)

    def offered(self, facts: Facts) -> tuple[Outline, list[str]]:
        """The table, and the columns that this list leaves out: an outcome cannot help to predict itself."""
        table, get = facts.table(), facts.settings.get
        survival = [*get("model.time", ()), get("model.event", "")]
        outcome = survival if isSurvival(facts.settings) else [get("model.outcome", "outcome")]
        return table, list(map(table.column, outcome)) if self.field.key == "model.clinical" else []

    def show(self, value: Any, both: tuple[Outline, list[str]]) -> None:
        offered, barred = both
        names = _named(offered.patterns) if self.field.kind == "patterns" else _columns(offered, self.field.key)
        chosen = [offered.column(name) for name in value or ()]
        names = {name: text for name, text in names.items() if name in chosen or name not in barred}
        # A pattern that was typed into an older scene may well match.
        stray = "{}" if self.field.kind == "patterns" else _stray(offered)
        self._list.show({name: stray.format(name) for name in chosen if name not in names} | names, chosen)


class OrderControl(Control):
    """Values of the column that the field's kind names, in the order in which they are ticked."""

    def build(self, parent: Widget) -> None:
        self._list = Widgets.TickList(self.field.key, self._onTick)
        tooltip = f"{self.field.description} {_('Tick them in their order.')}"
        self.box = Widgets.labelled(parent, self.field.title, tooltip, self._list.widget)

    def offered(self, facts: Facts) -> list[str]:
        return facts.table().classes(self.field.kind)

    def show(self, value: Any, offered: list[str]) -> None:
        self._order, self._names = list(value), list(dict.fromkeys([*offered, *value]))
        self._list.show(self._texts(), value)

    def _texts(self) -> dict[str, str]:
        return _named(self._names) | {name: f"{place}. {name}" for place, name in enumerate(self._order, 1)}

    def _onTick(self, ticked: list[str]) -> None:
        self._order = [name for name in dict.fromkeys(self._order + ticked) if name in ticked]
        self._list.show(self._texts(), self._order)
        self.onChange(self._order)


class ClassNamesControl(Control):
    """A text box for each class of the outcome. Its value is a list of VALUE=NAME."""

    MOST = 12

    def build(self, parent: Widget) -> None:
        self.box = Widgets.column(parent)
        self._rows: Widget = None

    def offered(self, facts: Facts) -> list[str] | None:
        """None until the table is read."""
        classes = facts.table().classes(facts.settings.get("model.outcome", "outcome"))
        return (classes if len(classes) <= self.MOST else []) if facts.table().read else None

    def showable(self, value: Any, offered: list[str] | None) -> Any:
        return [entry for entry in value if offered is None or split_pair(entry)[0] in offered]

    def show(self, value: Any, offered: list[str] | None) -> None:
        names = dict(map(split_pair, value))
        self._rows = Widgets.renewed(self.box.layout(), self._rows)
        self._edits = {level: qt.QLineEdit(names.get(level, "")) for level in offered or names}
        for level, edit in self._edits.items():
            edit.objectName, edit.placeholderText = f"{self.field.key}.{level}", level
            edit.connect("textEdited(QString)", self._onEdit)
            tooltip = _("What the report, the model and its predictions call this class.")
            Widgets.labelled(self._rows.layout(), _("Name for '{value}'").format(value=level), tooltip, edit)

    def _onEdit(self) -> None:
        self.onChange([pair_text(level, name) for level, edit in self._edits.items() if (name := edit.text.strip())])


class PairControl(Control):
    """Two drop-downs that make one value."""

    joint = ""

    def build(self, parent: Widget) -> None:
        self.first = Widgets.Dropdown(self.field.key, lambda value: self.choose(value, None))
        self.second = Widgets.Dropdown(f"{self.field.key}:second", lambda value: self.choose(self.first.value, value))
        (joint := qt.QLabel(self.joint)).maximumWidth = 24
        self.box = self.addRow(parent, self.first.widget, joint, self.second.widget)

    def offered(self, facts: Facts) -> Outline:
        self.table = facts.table()
        return self.table

    def choose(self, first: str | None, second: str | None) -> None:
        raise NotImplementedError


class PeriodControl(PairControl):
    """A column of times, or one of dates followed by another."""

    joint = _("to")

    def show(self, value: Any, offered: Outline) -> None:
        start, end = [*map(offered.column, value or ()), None, None][:2]
        columns = _columns(offered, self.field.key)
        self.first.show({None: _("Choose…")} | columns, start, _stray(offered))
        self.second.show({None: _("No end date")} | columns, end, _stray(offered))
        self.second.widget.enabled = start is not None

    def showable(self, value: Any, offered: Outline) -> Any:
        return value and value[:2]

    def choose(self, first: str | None, second: str | None) -> None:
        self.show(columns := [name for name in (first, second) if name], self.table)
        self.onChange(columns)


class ConditionControl(PairControl):
    """A column and one of its classes, as COLUMN=VALUE."""

    joint = _("is")

    def show(self, value: Any, offered: Outline) -> None:
        name, level = split_pair(value or "")
        columns = _named(column for column in _columns(offered, self.field.key) if offered.classes(column))
        blank = {None: self.field.blank or _("None")}
        self.first.show(blank | columns, offered.column(name) if name else None, _stray(offered))
        self.second.show(_named(offered.classes(name)), level, _stray(offered) if level else "")
        self.second.widget.enabled = bool(name)

    def choose(self, first: str | None, second: str | None) -> None:
        value = first and pair_text(first, second or "".join(self.table.classes(first)[:1]))
        self.show(value, self.table)
        self.onChange(value)
