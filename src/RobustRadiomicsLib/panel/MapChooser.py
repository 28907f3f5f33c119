"""The choice of feature maps, by their plain names."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate

from robustrad.settings.catalogue import CONVENTIONS, default_features
from robustrad.settings.glossary import FAMILY_TITLES, describe
from robustrad.settings.maps import MAPPED_FAMILIES
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Controls import Control
from RobustRadiomicsLib.panel.Fields import conventionOf
from RobustRadiomicsLib.panel.Outlines import Facts
from RobustRadiomicsLib.panel.Widgets import Widget

# What stands for the image in a map's name: a pattern for every image that is measured, or the scan alone.
IMAGES = {"maps": "*", "original maps": "original"}


def mapsOf(convention: str, family: str, image: str) -> list[str]:
    ending = CONVENTIONS[convention][family].ending
    return [f"{image}_{family}_{ending(name)}" for name in default_features(convention, family)]


def plainName(name: str, withFamily: bool) -> str:
    found = describe(name.replace("*", "original", 1))
    return translate("robustrad", found.plain if withFamily else found.name) if found else name


class MapChooser(Control):
    """One family's features at a time, below whatever is ticked in the other families."""

    def build(self, parent: Widget) -> None:
        self._family = Widgets.Dropdown(f"{self.field.key}:family", self._onFamily)
        self._list = Widgets.TickList(self.field.key, self._onTick)
        self._current = MAPPED_FAMILIES[0]
        self.box = Widgets.column(parent)
        Widgets.labelled(self.box.layout(), _("Family"), _("Whose features are listed below."), self._family.widget)
        self.addRow(self.box.layout(), self._list.widget)

    def offered(self, facts: Facts) -> str:
        return conventionOf(facts.settings)

    def show(self, value: Any, offered: str) -> None:
        self._chosen, self._convention = list(value), offered
        families = [name for name in MAPPED_FAMILIES if name in CONVENTIONS[offered]]
        self._current = self._current if self._current in families else families[0]
        titles = {name: translate("robustrad", FAMILY_TITLES[name].capitalize()) for name in families}
        self._family.show(titles, self._current)
        listed = mapsOf(offered, self._current, IMAGES[self.field.kind])
        ticked = {name: plainName(name, name not in listed) for name in self._chosen}
        self._list.show(ticked | {name: plainName(name, False) for name in listed}, self._chosen)

    def _onFamily(self, family: str) -> None:
        self._current = family
        self.show(self._chosen, self._convention)

    def _onTick(self, ticked: list[str]) -> None:
        self._chosen = ticked
        self.onChange(ticked)
