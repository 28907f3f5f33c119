"""Steps through a result's cases, suspect ones first, and takes a contour to the Segment Editor and back."""

from collections.abc import Callable
from functools import partial

from slicer.i18n import tr as _

from robustrad.errors import InputError
from RobustRadiomicsLib.Cases import ShownCase, caseAt, cohortOf
from RobustRadiomicsLib.Job import Job
from RobustRadiomicsLib.Logic import RadiomicsLogic
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Runner import Runner
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.Result import Result
from RobustRadiomicsLib.Suspects import Suspect, suspectsOf


class CaseReview:
    def __init__(
        self, parent: Widget, logic: RadiomicsLogic, runner: Runner, onDone: Callable[[Result | str], None]
    ) -> None:
        self._logic, self._runner, self._onDone = logic, runner, onDone
        self._table: Node = None
        self._cases: list[Suspect] = []
        self._place = -1
        self._corrections: set[Result | str] = set()
        """The results of corrections, which do not start a new review."""

        self._section = Widgets.section(parent, _("Review cases"))
        self._box = Widgets.column(self._section.layout())
        layout, order = self._box.layout(), _("Failed cases and outliers come first.")
        self._previous = Widgets.button(_("Previous case"), order, partial(self._step, -1))
        self._next = Widgets.button(_("Next case"), order, partial(self._step, 1))
        Widgets.row(layout, self._previous, self._next)
        self._about = Widgets.note(layout, "review")
        self._edit = Widgets.button(_("Correct contour"), "", self._openEditor)
        self._save = Widgets.button(_("Save and run again"), "", partial(self._correct, False))
        self._restore = Widgets.button(_("Restore"), "", partial(self._correct, True))
        Widgets.row(layout, self._edit, self._save, self._restore)

    def refresh(self, result: Result | None) -> None:
        """``result`` is the one that the panel shows."""
        if result not in self._corrections or not (self._table and self._table.GetScene()):
            table = _casesOf(result) if result else None
            if table is not self._table:
                self._table, self._cases, self._place = table, [], -1
        self._section.visible, self._box.enabled = bool(self._table), not self._runner.busy
        if not self._table:
            return
        self._previous.enabled, self._next.enabled = self._place > 0, self._place < max(len(self._cases) - 1, 0)
        case = ShownCase.current()
        Widgets.say(self._about, self._describe(case))
        none = "" if case else _("Show a case first.")
        unchanged = "" if case and (case.isEdited or case.isUsersSegment) else _("Correct the contour first.")
        original = "" if case and case.isCorrected else _("This contour is the original.")
        keeps = _("Keeps the contour in a new file for all later runs, and runs this case alone again.")
        for button, does, obstacle in (
            (self._edit, _("Opens the Segment Editor on this contour. Come back here to save it."), none),
            (self._save, keeps, none or unchanged),
            (self._restore, _("Goes back to the original contour, and runs this case alone again."), none or original),
        ):
            Widgets.tip(button, obstacle or does).enabled = not obstacle

    def _describe(self, case: ShownCase | None) -> str:
        if not case:
            return ""
        sentences = [case.name]
        if self._cases and case.table is self._table and case.isOf(caseAt(self._table, self._cases[self._place].row)):
            suspect, count = self._cases[self._place], sum(bool(each.reasons) for each in self._cases)
            place = _("{name}: {number} of {total} ({suspect} suspect)")
            sentences = [place.format(name=suspect.name, number=self._place + 1, total=len(self._cases), suspect=count)]
            sentences += suspect.reasons
        if case.isEdited:
            sentences.append(_("Your edits are not saved yet."))
        elif case.isCorrected:
            sentences.append(_("This is the corrected contour."))
        return "\n".join(sentences)

    def _step(self, step: int) -> None:
        def start() -> Job:
            if not self._cases or any(each.row >= self._table.GetNumberOfRows() for each in self._cases):
                self._cases, self._place = suspectsOf(self._table), -1
            self._place = max(self._place + step, 0)
            return self._logic.start(
                "case", cohortOf(self._table), case=caseAt(self._table, self._cases[self._place].row)
            )

        self._runner.run(start, self._onDone)

    def _openEditor(self) -> None:
        try:
            self._logic.editCase()
        except InputError as error:
            self._runner.say(str(error), alarm=True)

    def _correct(self, restore: bool) -> None:
        def done(result: Result | str) -> None:
            self._corrections.add(result)
            self._onDone(result)
            if restore and (case := ShownCase.current()):
                show = partial(self._logic.start, "case", cohortOf(case.table), case=case.cells)
                self._runner.run(show, lambda shown: self._onDone(result))

        self._runner.run(partial(self._logic.startCorrection, restore), done)


def _casesOf(result: Result) -> Node:
    """The result's table that says most about its cases, if they have scans."""
    nodes = result.nodes
    tables = [nodes[name] for name in ("contact_sheet", "features", "check", *nodes) if name in nodes]
    for table in (node for node in tables if node.IsA("vtkMRMLTableNode") and node.GetNumberOfRows()):
        if {"image", "mask"} <= caseAt(table, 0).keys():
            return table
    return None
