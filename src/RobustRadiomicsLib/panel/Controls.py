"""One control for each type of setting. Values are only checked by the core, which names a wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import ctk
import qt

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget

Change = Callable[[Any], None]


@dataclass(frozen=True)
class PathTo:
    """The type of a setting that names a file of these kinds, or without any a folder."""

    nameFilter: str = ""


TABLE_FILE = PathTo("Tables (*.csv *.tsv *.gz *.xlsx)")


@dataclass(frozen=True)
class Field:
    key: str
    title: str
    description: str
    hint: Any
    default: Any = None
    basic: bool = True


@dataclass(frozen=True)
class Control:
    box: Widget
    show: Callable[[Any], None]


def addControl(parent: Widget, field: Field, onChange: Change) -> Control:
    """``onChange`` gets plain JSON values, and None for an emptied box."""
    kinds = _alternatives(field.hint)
    if isinstance(field.hint, PathTo):
        return _path(parent, field, onChange)
    if kinds == [bool]:
        return _check(parent, field, onChange)
    if all(get_origin(kind) is Literal or kind is NoneType for kind in kinds):
        return _choice(parent, field, onChange, [value for kind in kinds for value in get_args(kind) or [None]])
    if get_origin(field.hint) is tuple and get_origin(member := get_args(field.hint)[0]) is Literal:
        return _checkList(parent, field, onChange, get_args(member))
    return _text(parent, field, onChange)


def _alternatives(hint: Any) -> list[Any]:
    return list(get_args(hint)) if get_origin(hint) in (Union, UnionType) else [hint]


def _path(parent: Widget, field: Field, onChange: Change) -> Control:
    edit = ctk.ctkPathLineEdit()
    edit.showHistoryButton = False
    edit.filters = ctk.ctkPathLineEdit.Files if field.hint.nameFilter else ctk.ctkPathLineEdit.Dirs
    if field.hint.nameFilter:
        edit.nameFilters = [field.hint.nameFilter, "All files (*)"]
    edit.objectName = field.key
    edit.connect("currentPathChanged(QString)", lambda path: onChange(path.strip().strip('"') or None))
    box = Widgets.labelled(parent, field.title, field.description, edit)
    return Control(box, lambda path: setattr(edit, "currentPath", path or ""))


def _check(parent: Widget, field: Field, onChange: Change) -> Control:
    check = Widgets.tip(qt.QCheckBox(field.title), field.description)
    check.objectName = field.key
    check.connect("toggled(bool)", lambda checked: onChange(checked))
    parent.addWidget(check)
    return Control(check, lambda checked: setattr(check, "checked", checked))


def _choice(parent: Widget, field: Field, onChange: Change, choices: list[Any]) -> Control:
    combo = Widgets.comboBox()
    Widgets.fill(combo, ("none" if choice is None else str(choice) for choice in choices), 0)
    combo.objectName = field.key
    combo.connect("currentIndexChanged(int)", lambda index: onChange(choices[index]))
    box = Widgets.labelled(parent, field.title, field.description, combo)
    return Control(box, lambda value: setattr(combo, "currentIndex", choices.index(value) if value in choices else -1))


def _checkList(parent: Widget, field: Field, onChange: Change, choices: tuple[str, ...]) -> Control:
    grid = qt.QWidget()
    layout = qt.QGridLayout(grid)
    layout.setContentsMargins(12, 0, 0, 4)
    perRow = 3 if max(map(len, choices)) <= 13 else 2
    checks = {choice: Widgets.tip(qt.QCheckBox(choice), field.description) for choice in choices}
    for index, (choice, check) in enumerate(checks.items()):
        check.objectName = f"{field.key}={choice}"
        check.connect("toggled(bool)", lambda: onChange([name for name in choices if checks[name].checked]))
        layout.addWidget(check, *divmod(index, perRow))
    box = Widgets.column(parent)
    box.layout().addWidget(Widgets.tip(Widgets.label(field.title), field.description))
    box.layout().addWidget(grid)

    def show(chosen: list[str]) -> None:
        for choice, check in checks.items():
            check.checked = choice in chosen

    return Control(box, show)


def _text(parent: Widget, field: Field, onChange: Change) -> Control:
    kinds = _alternatives(field.hint)
    members = [member for kind in kinds if get_origin(kind) is tuple for member in _alternatives(get_args(kind)[0])]
    edit = qt.QLineEdit()
    edit.objectName = field.key
    edit.placeholderText = "optional" if NoneType in kinds or field.default == () else ""
    description = field.description + (" Separate several with commas." if members else "")

    def read(text: str) -> Any:
        if not members:
            return _value(text.strip(), kinds) if text.strip() else None
        parts = re.split("," if str in members else r"[,\s]", text)
        values = [_value(part.strip(), members) for part in parts if part.strip()]
        if not values and get_origin(field.hint) is not tuple:
            return None
        return values[0] if len(values) == 1 and int in kinds else values

    def show(value: Any) -> None:
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        # Where both are allowed, 1 and 1.0 give different column names.
        needless = "" if str in kinds + members or int in members else ".0"
        edit.text = ", ".join(str(part).removesuffix(needless) for part in values)
        edit.cursorPosition = 0

    edit.connect("textEdited(QString)", lambda text: onChange(read(text)))
    return Control(Widgets.labelled(parent, field.title, description, edit), show)


def _value(text: str, kinds: list[Any]) -> Any:
    for kind in (int, float):
        if kind in kinds:
            with suppress(ValueError):
                return kind(text)
    return text
