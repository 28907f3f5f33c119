"""Groups of controls, generated from the core's settings and bound to the scene."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

from robustrad.commands import describe_command
from robustrad.settings.schema import Option, describe
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import Control, addControl
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneSettings import SceneSettings


def fieldsOf(kind: type, prefix: str = "", only: Sequence[str] = (), without: Iterable[str] = ()) -> list[Option]:
    """The settings of a class, under the keys that they have in a study file."""
    return [
        replace(option, key=f"{prefix}.{option.key}".lstrip("."))
        for option in describe(kind)
        if (not only or option.key in only) and option.key not in without and not option.section
    ]


def parameterOf(command: str, key: str, title: str, **changes: Any) -> Option:
    """The parameter of a command that the last part of ``key`` names."""
    return replace(describe_command(command).parameters[key.rpartition(".")[2]], key=key, title=title, **changes)


def showing(listed: Iterable[Option], *keys: str) -> list[Option]:
    """The same fields, of which these alone are on show at first."""
    return [replace(field, basic=field.key in keys) for field in listed]


@dataclass(frozen=True)
class Group:
    """Fields that belong together. Those that are not basic are folded away; with a title, all of them can be."""

    fields: Sequence[Option]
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
        self._controls: dict[Option, Control] = {}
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

    def _default(self, field: Option) -> Any:
        study = self._group.defaults and self._group.defaults(self._settings)
        return json.loads(json.dumps(reduce(getattr, field.key.split("."), study) if study else field.default))

    def _store(self, field: Option, value: Any) -> None:
        if self._updating:
            return
        if value is None and not field.optional:
            value = self._default(field)
        self._shown[field.key] = value
        self._settings.set(field.key, value, self._default(field))
        self._onChange()
