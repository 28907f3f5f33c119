"""Groups of controls, generated from the core's settings and bound to the scene."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial, reduce
from typing import Any, get_args, get_type_hints

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import TABLE_FILE, Control, Field, addControl
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneSettings import SceneSettings

_NAME_TABLES = ("clinical_table", "external")


def fieldsOf(kind: type, prefix: str = "", only: Sequence[str] = (), without: Iterable[str] = ()) -> list[Field]:
    """The fields of a settings class, under the keys that they have in a study file."""
    hints = get_type_hints(kind)
    return [
        Field(
            f"{prefix}.{field.name}".lstrip("."),
            field.metadata["title"],
            field.metadata["description"],
            TABLE_FILE if field.name in _NAME_TABLES else hints[field.name],
            field.default,
            field.metadata["basic"],
        )
        for field in fields(kind)
        if (not only or field.name in only) and field.name not in without and not is_dataclass(hints[field.name])
    ]


def showing(listed: Iterable[Field], *keys: str) -> list[Field]:
    """The same fields, of which these alone are on show at first."""
    return [replace(field, basic=field.key in keys) for field in listed]


@dataclass(frozen=True)
class Group:
    """Fields that belong together. Those that are not basic are folded away; with a title, all of them can be."""

    fields: Sequence[Field]
    title: str = ""
    visible: Callable[[SceneSettings], bool] = lambda settings: True
    defaults: Callable[[SceneSettings], object] | None = None
    """A preset's study, whose values replace the fields' own defaults."""


class Form:
    def __init__(self, parent: Widget, group: Group, settings: SceneSettings, onChange: Callable[[], None]) -> None:
        self._group, self._settings, self._onChange = group, settings, onChange
        self._shown: dict[str, Any] = {}
        self._updating = False
        self._box = Widgets.section(parent, group.title, collapsed=True) if group.title else Widgets.column(parent)
        layout = self._box.layout()
        self._controls: dict[Field, Control] = {}
        basic = [field for field in group.fields if field.basic]
        for field in basic + [field for field in group.fields if not field.basic]:
            if len(self._controls) == len(basic) and (basic or not group.title):
                layout = Widgets.section(layout, "Advanced", collapsed=True).layout()
            self._controls[field] = addControl(layout, field, partial(self._store, field))

    def refresh(self) -> None:
        """Leaves alone a control that already stands for its value, such as the one being typed in."""
        self._box.visible = self._group.visible(self._settings)
        values = self._settings.values()
        self._updating = True
        for field, control in self._controls.items():
            value = values.get(field.key, self._default(field))
            if field.key not in self._shown or self._shown[field.key] != value:
                self._shown[field.key] = value
                control.show(value)
        self._updating = False

    def _default(self, field: Field) -> Any:
        study = self._group.defaults and self._group.defaults(self._settings)
        return json.loads(json.dumps(reduce(getattr, field.key.split("."), study) if study else field.default))

    def _store(self, field: Field, value: Any) -> None:
        if self._updating:
            return
        if value is None and type(None) not in get_args(field.hint):
            value = self._default(field)
        self._shown[field.key] = value
        self._settings.set(field.key, value, self._default(field))
        self._onChange()
