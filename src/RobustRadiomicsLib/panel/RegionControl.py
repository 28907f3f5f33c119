"""The choice of regions in a cohort's masks."""

from typing import Any

from slicer.i18n import tr as _

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import TextControl
from RobustRadiomicsLib.panel.Outlines import Facts
from RobustRadiomicsLib.panel.Widgets import Widget

ALL = "all"


class RegionControl(TextControl):
    """A list of what the masks hold fills the text box, which also takes a union, or a label that the list missed."""

    def build(self, parent: Widget) -> None:
        super().build(parent)
        self._list = Widgets.Dropdown(f"{self.field.key}:offered", self._onChoose)
        about = _("The regions in a sample of the cohort's masks.")
        self.box.layout().addWidget(Widgets.tip(self._list.widget, about))
        self._list.widget.minimumWidth = 110
        self._offered: dict[str, str] = {}
        self._chosen: list[Any] = []

    def offered(self, facts: Facts) -> dict[str, str]:
        return facts.masks().regions

    def show(self, value: Any, offered: dict[str, str]) -> None:
        super().show(value, offered)
        self._offered, self._chosen = offered, value if isinstance(value, list) else []
        everything = {ALL: _("All that a mask has")} if self.field.many else {}
        self._list.show({None: _("Add…") if self.field.many else _("Choose…")} | offered | everything, None)
        self._list.widget.visible = bool(offered)

    def read(self, text: str) -> Any:
        self._chosen = value if isinstance(value := super().read(text), list) else []
        return value

    def _onChoose(self, label: str) -> None:
        others = [each for each in self._chosen if ALL not in (each, label) and str(each) != label]
        self.show(value := [*others, label] if self.field.many else label, self._offered)
        self.onChange(value)
