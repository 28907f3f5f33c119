"""The fields for what a model needs to know of a patient besides the scan. They are built from the model."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from robustrad.settings.schema import pair_text, split_pair
from robustrad.wording import listing
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import ChoiceControl, Control
from RobustRadiomicsLib.panel.Fields import Field
from RobustRadiomicsLib.panel.Numbers import NumberControl
from RobustRadiomicsLib.panel.Outlines import Facts, Outline
from RobustRadiomicsLib.panel.Widgets import Widget


class CategoryControl(ChoiceControl):
    def show(self, value: Any, offered: list[str]) -> None:
        self.dropdown.show(self.blank | {name: name for name in offered}, value, _("{} (new to the model)"))


class PatientFields(Control):
    """Its value is a list of COLUMN=VALUE."""

    def build(self, parent: Widget) -> None:
        self.box = Widgets.column(parent)
        self._rows: Widget = None
        self._given: dict[str, str] = {}

    def offered(self, facts: Facts) -> tuple[Outline, bool]:
        return facts.model(), facts.settings.get("input") == "scene"

    def showable(self, value: Any, offered: tuple[Outline, bool]) -> Any:
        """Once the model is read, what was given for another model's columns goes."""
        model, given = offered[0], _given(value, offered[0])
        return [
            pair_text(name, text)
            for name, text in given.items()
            if not model.read or model.columns.get(name) or (name in model.columns and _number(text) is not None)
        ]

    def missing(self, value: Any, facts: Facts) -> str:
        model, inScene = self.offered(facts)
        lacking = [name for name in model.required if name not in _given(value, model)] if inScene else []
        return _("The model needs the patient's {columns}.").format(columns=listing(lacking)) if lacking else ""

    def show(self, value: Any, offered: tuple[Outline, bool]) -> None:
        model, inScene = offered
        self._rows, self._given = Widgets.renewed(self.box.layout(), self._rows), _given(value, model)
        self._controls: list[Control] = []
        blank = _("Not given") if inScene else _("As in the table")
        for name, levels in (
            model.columns if model.read else {name: [text] for name, text in self._given.items()}
        ).items():
            key, about = f"{self.field.key}.{name}", _("The patient's value in this column of the training table.")
            field = Field(key, name, about, types=(float,), optional=True, blank=blank)
            control = (CategoryControl if levels else NumberControl)(
                self._rows.layout(), field, partial(self._set, name)
            )
            control.show(self._given.get(name) if levels else _number(self._given.get(name, "")), levels)
            self._controls.append(control)

    def _set(self, name: str, value: Any) -> None:
        self._given = {**self._given, name: "" if value is None else str(value)}
        self.onChange([pair_text(name, text) for name, text in self._given.items() if text])


def _given(value: list[str] | None, model: Outline) -> dict[str, str]:
    return {model.column(name): text for name, text in map(split_pair, value or ()) if text}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
