"""One control for each type of setting. Values are only checked by the core, which names a wrong one."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ctk
import qt

from robustrad.settings.schema import Option, paths_of
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget

Change = Callable[[Any], None]

_SEVERAL = " Separate several with commas."
_NAME_FILTERS = {
    "table": "Tables (*.csv *.tsv *.gz *.xlsx)",
    "file": "Settings, fits and models (*.yaml *.yml *.json *.npz *.robustrad)",
    "folder": "",
}


@dataclass(frozen=True)
class Control:
    box: Widget
    show: Callable[[Any], None]


def addControl(parent: Widget, field: Option, onChange: Change) -> Control:
    """``onChange`` gets plain JSON values, and None for an emptied box."""
    if field.kind in _NAME_FILTERS:
        return _path(parent, field, onChange)
    if field.types == (bool,):
        return _check(parent, field, onChange)
    if field.choices and field.many:
        return _checkList(parent, field, onChange, field.choices)
    if field.choices:
        return _choice(parent, field, onChange, [*field.choices, *[None] * field.optional])
    return _text(parent, field, onChange)


def _path(parent: Widget, field: Option, onChange: Change) -> Control:
    edit = ctk.ctkPathLineEdit()
    edit.showHistoryButton = False
    edit.filters = ctk.ctkPathLineEdit.Files if _NAME_FILTERS[field.kind] else ctk.ctkPathLineEdit.Dirs
    if _NAME_FILTERS[field.kind]:
        edit.nameFilters = [_NAME_FILTERS[field.kind], "All files (*)"]
    edit.objectName = field.key

    def read(text: str) -> Any:
        text = text.strip().strip('"')
        return paths_of(text) if text and field.many else text or None

    edit.connect("currentPathChanged(QString)", lambda text: onChange(read(text)))
    box = Widgets.labelled(parent, field.title, field.description + _SEVERAL * field.many, edit)

    def show(path: str | list[str] | None) -> None:
        edit.currentPath = ", ".join(path) if isinstance(path, list) else path or ""

    return Control(box, show)


def _check(parent: Widget, field: Option, onChange: Change) -> Control:
    check = Widgets.tip(qt.QCheckBox(field.title), field.description)
    check.objectName = field.key
    check.connect("toggled(bool)", lambda checked: onChange(checked))
    parent.addWidget(check)
    return Control(check, lambda checked: setattr(check, "checked", checked))


def _choice(parent: Widget, field: Option, onChange: Change, choices: list[Any]) -> Control:
    combo = Widgets.comboBox()
    Widgets.fill(combo, ("none" if choice is None else str(choice) for choice in choices), 0)
    combo.objectName = field.key
    combo.connect("currentIndexChanged(int)", lambda index: onChange(choices[index]))
    box = Widgets.labelled(parent, field.title, field.description, combo)
    return Control(box, lambda value: setattr(combo, "currentIndex", choices.index(value) if value in choices else -1))


def _checkList(parent: Widget, field: Option, onChange: Change, choices: tuple[str, ...]) -> Control:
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


def _text(parent: Widget, field: Option, onChange: Change) -> Control:
    edit = qt.QLineEdit()
    edit.objectName = field.key
    edit.placeholderText = "optional" if field.optional or field.default == () else ""
    description = field.description + _SEVERAL * field.many

    def read(text: str) -> Any:
        if not field.many:
            return _value(text.strip(), field.types) if text.strip() else None
        parts = re.split("," if str in field.types else r"[,\s]", text)
        values = [_value(part.strip(), field.types) for part in parts if part.strip()]
        if not values and (field.optional or field.single):
            return None
        return values[0] if len(values) == 1 and field.single else values

    def show(value: Any) -> None:
        values = value if isinstance(value, list | tuple) else [] if value is None else [value]
        # Where both are allowed, 1 and 1.0 give different column names.
        needless = ".0" if field.types == (float,) else ""
        edit.text = ", ".join(str(part).removesuffix(needless) for part in values)
        edit.cursorPosition = 0

    edit.connect("textEdited(QString)", lambda text: onChange(read(text)))
    return Control(Widgets.labelled(parent, field.title, description, edit), show)


def _value(text: str, kinds: tuple[type, ...]) -> Any:
    for kind in (int, float):
        if kind in kinds:
            with suppress(ValueError):
                return kind(text)
    return text
