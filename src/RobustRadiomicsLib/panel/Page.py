"""One tab: the few choices that matter, the rest folded away, and the buttons."""

from collections.abc import Callable
from functools import partial

from slicer.i18n import tr as _

from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Forms import Form
from RobustRadiomicsLib.panel.Outlines import Facts
from RobustRadiomicsLib.panel.Tabs import Action, Tab
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.SceneSettings import Choices, SceneSettings


class Page:
    def __init__(
        self,
        parent: Widget,
        tab: Tab,
        settings: SceneSettings,
        act: Callable[[Action], None],
        onChange: Callable[[], None],
    ) -> None:
        self.tab, self._settings, self._onChange = tab, settings, onChange
        self.box = Widgets.column(parent)
        layout = self.box.layout()
        self._first = [
            Form(Widgets.column(layout), group, basic, settings, onChange)
            for group in tab.groups
            if (basic := [field for field in group.fields if field.basic])
        ]
        self.about = Widgets.note(layout, "about")
        """For what was found on reading the table or the model."""
        self._more = Widgets.section(layout, "", collapsed=True)
        self._more.objectName = "more"
        self._more.connect("contentsCollapsed(bool)", lambda: onChange())
        more = Widgets.column(self._more.layout()).layout()
        self._folded = []
        for group in sorted(tab.groups, key=lambda group: bool(group.title)):
            if rest := [field for field in group.fields if not field.basic]:
                box = Widgets.section(more, group.title, collapsed=True) if group.title else Widgets.column(more)
                self._folded.append(Form(box, group, rest, settings, onChange))

        self._buttons = {each: Widgets.button(each.label, each.tooltip, partial(act, each)) for each in tab.actions}
        self._reset = Widgets.button(
            _("Reset"), _("Gives everything under 'More settings' its default."), self._onReset
        )
        if folded := [button for action, button in self._buttons.items() if action.folded]:
            Widgets.row(more, *folded)
        Widgets.row(more, self._reset)
        main, *others = (button for action, button in self._buttons.items() if not action.folded)
        main.minimumHeight = 34
        main.styleSheet = "font-weight: bold;"
        layout.addWidget(main)
        self._missing = Widgets.note(layout, "missing")
        if others:
            Widgets.row(layout, *others)

    def inForce(self, settings: Choices) -> set[str]:
        """The keys of the controls that are on this tab now, folded or not."""
        return {field.key for form in self._first + self._folded for field in form.inForce(settings)}

    def refresh(self, facts: Facts, lacking: str) -> None:
        """``lacking`` is what the input lacks."""
        # Folded controls wait, since filling them may take the reading of a table.
        for form in self._first + ([] if self._more.collapsed else self._folded):
            form.refresh(facts)
        folded = {field.key for form in self._folded for field in form.inForce(facts.settings)}
        self._changed = folded & facts.settings.values().keys()
        title = _("More settings ({count} changed)") if self._changed else _("More settings")
        self._more.text = title.format(count=len(self._changed))
        self._more.visible = bool(folded)
        self._reset.enabled = bool(self._changed)
        unfilled = next(filter(None, (form.missing(facts) for form in self._first)), "")
        for action, button in self._buttons.items():
            missing = "" if action.asksFolder else lacking or action.missing(facts.settings) or unfilled
            Widgets.tip(button, missing or action.tooltip).enabled = not missing
            if action is self.tab.actions[0]:
                Widgets.say(self._missing, missing)

    def _onReset(self) -> None:
        for key in self._changed:
            self._settings.set(key, None)
        self._onChange()
