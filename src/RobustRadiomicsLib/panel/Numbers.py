"""Spin boxes with units, for a number, an optional one, or a short list."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import batched
from typing import Any

import qt
from slicer.i18n import tr as _

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import Control, listOrOne
from RobustRadiomicsLib.panel.Fields import Field
from RobustRadiomicsLib.panel.Widgets import Widget

LARGEST = 1e15
FEW_NUMBERS = 6
"""A setting whose default has more is quicker to type as text."""


class SpinBox:
    """Qt rounds to a fixed number of decimals, and takes no more. This one has all that its number needs."""

    def __init__(self, field: Field, name: str, onChange: Callable[[], None]) -> None:
        self._whole, self._fewest = float not in field.types, 2 if field.many else 3
        self.widget = spin = qt.QDoubleSpinBox()
        spin.objectName = name
        spin.setRange(*rangeOf(field))
        spin.singleStep = 0.05 if not self._whole and rangeOf(field)[1] <= 2 else 1.0
        spin.suffix = field.unit if field.unit in ("", "°") else f" {field.unit}"
        spin.minimumWidth = 40  # Not that of the largest number.
        spin.connect("valueChanged(double)", lambda: onChange())
        self._line = spin.findChild(qt.QLineEdit)
        self._line.connect("textEdited(QString)", self._makeRoom)
        Widgets.tip(spin, field.description)

    @property
    def value(self) -> float:
        return round(self.widget.value) if self._whole else self.widget.value

    def show(self, value: float) -> None:
        needed = -int(Decimal(repr(value)).normalize().as_tuple().exponent)
        self.widget.decimals = 0 if self._whole else max(self._fewest, needed + 1)
        self.widget.value = value

    def _makeRoom(self, text: str) -> None:
        typed = re.search(r"[.,](\d+)", text)
        if typed and not self._whole and len(typed[1]) >= self.widget.decimals:
            cursor = self._line.cursorPosition
            self.widget.decimals += 1
            self._line.text = text
            self._line.cursorPosition = cursor


def rangeOf(field: Field) -> tuple[float, float]:
    return -LARGEST if field.least is None else field.least, LARGEST if field.most is None else field.most


class NumberControl(Control):
    """An optional number has a tick box to unset it, since no number could stand for that. An open list has + and −."""

    perRow, perClick = 3, 1

    def build(self, parent: Widget) -> None:
        field = self.field
        self._spins: list[SpinBox] = []
        self._count, self._showing = 0, False
        self._holder = qt.QWidget()
        self._grid = qt.QGridLayout(self._holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(3)
        self._unset = self._none = self._fewer = None
        widgets, blank = [self._holder], field.blank or _("None")
        if field.many and not field.count:
            self._none = Widgets.label(blank)
            self._grid.addWidget(self._none, 0, 0, 1, self.perRow)
            for name, sign, tooltip, step in (
                ("fewer", "−", _("Removes the last."), -1),
                ("more", "+", _("Adds one."), 1),
            ):
                widgets.append(button := Widgets.button(sign, tooltip, partial(self._step, step)))
                button.objectName, button.maximumWidth = f"{field.key}:{name}", 24
            self._fewer = widgets[1]
        elif field.optional or field.many:
            self._unset = Widgets.tip(qt.QCheckBox(blank), field.description)
            self._unset.objectName = f"{field.key}:unset"
            self._unset.connect("toggled(bool)", self._onUnset)
            if field.many:
                self._grid.addWidget(self._unset, 0, 0, 1, self.perRow)
            else:
                widgets.insert(0, self._unset)
        self.box = self.addRow(parent, *widgets)

    def showable(self, value: Any, offered: Any) -> Any:
        """An older scene can hold whatever was typed into a text box."""
        least, most = rangeOf(self.field)
        kinds = (int, float) if float in self.field.types else int
        return value if all(isinstance(each, kinds) and least <= each <= most for each in _listed(value)) else None

    def show(self, value: Any, offered: Any) -> None:
        values = _listed(value)
        self._showing, self._count = True, len(values)
        while (place := len(self._spins)) < len(values):
            name = f"{self.field.key}[{place}]" if self.field.many else self.field.key
            self._spins.append(SpinBox(self.field, name, self._report))
            self._grid.addWidget(self._spins[-1].widget, 1 + place // self.perRow, place % self.perRow)
        for place, spin in enumerate(self._spins):
            spin.widget.visible = place < len(values)
            if place < len(values):
                spin.show(values[place])
        for column in range(self.perRow):
            self._grid.setColumnStretch(column, int(column < max(len(values), 1)))
        self._holder.visible = bool(values) or self.field.many
        if self._none:
            self._none.visible = not values
        if self._unset:
            self._unset.checked = not values
        if self._fewer:
            self._fewer.enabled = len(values) > (1 if self.field.default else 0)
        self._showing = False

    def following(self, values: list[float]) -> float:
        """The number that is added after these."""
        return values[-1] + (not self.field.count) if values else self.field.start or 1

    def valueOf(self, numbers: list[float]) -> Any:
        return listOrOne(self.field, numbers)

    def _values(self) -> list[float]:
        return [spin.value for spin in self._spins[: self._count]]

    def _step(self, direction: int) -> None:
        self._resize(self._count + direction * self.perClick)

    def _onUnset(self, unset: bool) -> None:
        if not self._showing:
            self._resize(0 if unset else self.field.count or 1)

    def _resize(self, count: int) -> None:
        values = self._values()[:count]
        while len(values) < count:
            values.append(self.following(values))
        NumberControl.show(self, values, None)
        self._report()

    def _report(self) -> None:
        if not self._showing:
            self.onChange(self.valueOf(self._values()))


class RingsControl(NumberControl):
    """A row of two distances for each ring."""

    perRow = perClick = 2
    WIDTH = 5

    def showable(self, value: Any, offered: Any) -> Any:
        return value

    def show(self, value: Any, offered: Any) -> None:
        super().show([float(distance) for ring in value for distance in ring.split(":")], offered)

    def following(self, values: list[float]) -> float:
        return max(values, default=0) + self.WIDTH * (len(values) % 2)

    def valueOf(self, numbers: list[float]) -> Any:
        return [f"{start:g}:{stop:g}" for start, stop in batched(numbers, 2)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
