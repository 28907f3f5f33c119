"""Groups of controls, generated from the core's settings and bound to the scene."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from RobustRadiomicsLib.panel import ColumnControls, Controls, MapChooser, Widgets
from RobustRadiomicsLib.panel.Controls import Control
from RobustRadiomicsLib.panel.Fields import Condition, Field
from RobustRadiomicsLib.panel.Numbers import FEW_NUMBERS, NumberControl, RingsControl
from RobustRadiomicsLib.panel.Outlines import Facts
from RobustRadiomicsLib.panel.PatientFields import PatientFields
from RobustRadiomicsLib.panel.RegionControl import RegionControl
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneSettings import Choices, SceneSettings

_BY_KIND: dict[str, type[Control]] = {
    **dict.fromkeys(Controls.NAME_FILTERS, Controls.PathControl),
    **dict.fromkeys(Controls.SUPPLIED, Controls.ResultControl),
    **dict.fromkeys(("column", "feature"), ColumnControls.ColumnControl),
    **dict.fromkeys(("site", "class"), ColumnControls.ClassControl),
    "clinical": Controls.ClinicalControl,
    "patterns": ColumnControls.ColumnsControl,
    "period": ColumnControls.PeriodControl,
    "condition": ColumnControls.ConditionControl,
    **dict.fromkeys(("timepoint", "sequence"), ColumnControls.OrderControl),
    **dict.fromkeys(MapChooser.IMAGES, MapChooser.MapChooser),
    "class names": ColumnControls.ClassNamesControl,
    "region": RegionControl,
    "rings": RingsControl,
    "patient": PatientFields,
}


def controlFor(field: Field) -> type[Control]:
    if field.kind == "column" and field.many:
        return ColumnControls.ColumnsControl
    if field.kind in _BY_KIND:
        return _BY_KIND[field.kind]
    if field.types == (bool,):
        return Controls.ChoiceControl if field.optional else Controls.SwitchControl
    if field.choices:
        return Controls.ChoicesControl if field.many else Controls.ChoiceControl
    isLong = isinstance(field.default, tuple) and len(field.default) > FEW_NUMBERS
    return Controls.TextControl if str in field.types or isLong else NumberControl


@dataclass(frozen=True)
class Group:
    """Fields that belong together. The basic ones are on the first screen, and the rest under 'More settings'."""

    fields: Sequence[Field]
    title: str = ""
    """The name of a fold of their own for the rest."""
    visible: Condition = lambda settings: True
    defaults: Callable[[Choices], object] | None = None
    """A preset's study, whose values replace the fields' own defaults."""


class Form:
    """The controls of some of a group's fields."""

    def __init__(
        self, box: Widget, group: Group, fields: Sequence[Field], settings: SceneSettings, onChange: Callable[[], None]
    ) -> None:
        self._box, self._group, self._fields, self._settings, self._onChange = box, group, fields, settings, onChange
        # The controls come when they are first shown, but a fold that is closed must have its child already.
        self._layout = Widgets.column(box.layout()).layout()
        self._controls: dict[Field, Control] = {}
        self._shown: dict[Field, tuple[Any, Any]] = {}
        self._updating = False

    def inForce(self, settings: Choices) -> list[Field]:
        return [field for field in self._fields if field.applies(settings)] if self._group.visible(settings) else []

    def refresh(self, facts: Facts) -> None:
        """Leaves alone a control that already stands for its value, such as the one being typed in."""
        self._updating = True
        try:
            if not self._controls:
                self._controls = {
                    field: controlFor(field)(self._layout, field, partial(self._store, field)) for field in self._fields
                }
            inForce = self.inForce(facts.settings)
            self._box.visible = bool(inForce)
            for field, control in self._controls.items():
                control.box.visible = field in inForce
                if field in inForce:
                    self._show(control, facts)
        finally:
            self._updating = False

    def missing(self, facts: Facts) -> str:
        """Of a form that is on show."""
        found = (self._controls[field].missing(self._shown[field][0], facts) for field in self.inForce(facts.settings))
        return next(filter(None, found), "")

    def _show(self, control: Control, facts: Facts) -> None:
        field, offered = control.field, control.offered(facts)
        value = facts.settings.get(field.key, self._default(field, facts.settings))
        if (showable := control.showable(value, offered)) != value:
            value = self._default(field, facts.settings) if showable is None else showable
            self._settings.set(field.key, value, self._default(field, facts.settings))
        if self._shown.get(field) != (value, offered):
            self._shown[field] = value, offered
            control.show(value, offered)

    def _default(self, field: Field, settings: Choices) -> Any:
        if field.follows:
            return field.follows(settings)
        study = self._group.defaults and self._group.defaults(settings)
        return json.loads(json.dumps(reduce(getattr, field.key.split("."), study) if study else field.default))

    def _store(self, field: Field, value: Any) -> None:
        if self._updating:
            return
        default = self._default(field, self._settings)
        if value is None and not field.optional:
            value = default
        self._shown[field] = value, self._shown[field][1]
        self._settings.set(field.key, value, default)
        self._onChange()
