"""How a module declares its tabs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from slicer.i18n import tr as _

from RobustRadiomicsLib.panel.Forms import Group
from RobustRadiomicsLib.panel.Sources import Input
from RobustRadiomicsLib.SceneSettings import Choices

Arguments = Callable[[Choices], dict[str, Any]]
"""It gets only the values whose controls are in force on the tab, so that nothing hidden can run."""


@dataclass(frozen=True)
class Action:
    """A button that starts a task of the worker on the tab's input."""

    label: str
    tooltip: str
    task: str
    arguments: Arguments
    missing: Callable[[Choices], str] = lambda settings: ""
    oneCase: bool = False
    """It shows one case: the last one clicked in a result, or else the input's first."""
    saves: str = ""
    """The name to suggest, if it first asks where to save."""
    plot: int | None = None
    """Which of its plots goes into the views. Without one, its main table does."""
    folded: bool = False
    """It is seldom needed, and stands under 'More settings'."""
    asksFolder: str = ""
    """The dialog's title, if it works on a folder that it asks for, and not on the tab's input."""


@dataclass(frozen=True)
class Tab:
    title: str
    description: str
    input: Input | None
    groups: Sequence[Group]
    actions: Sequence[Action]
    """The main one first."""


def common(settings: Choices, *keys: str) -> dict[str, Any]:
    """Those of the top-level settings that the user has changed."""
    return {key: value for key, value in settings.values().items() if key in keys}


def unless(key: str, message: str) -> Callable[[Choices], str]:
    """For an action that needs one setting."""
    return lambda settings: "" if settings.get(key) else message


def saveStudyAction(arguments: Arguments) -> Action:
    tooltip = _("Saves the input and these settings as the file that 'robustrad run' takes.")
    return Action(_("Save study…"), tooltip, "save_study", arguments, saves="study.yaml")
