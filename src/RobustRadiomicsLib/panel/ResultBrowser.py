"""The results in the scene: a summary, a look into each table, and the ways out to views, report and files."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Cases import caseAt, cohortOf
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.MapChooser import plainName
from RobustRadiomicsLib.panel.Summary import Summary
from RobustRadiomicsLib.panel.TablePreview import TablePreview
from RobustRadiomicsLib.panel.Watcher import Watcher
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.Result import NAME, Result, hierarchy
from RobustRadiomicsLib.SceneSettings import SceneSettings

VIEW_CELLS = 300_000
"""Slicer's table view makes an object of every cell, and would freeze on more."""
AT_ONCE_CELLS = 50_000
"""A larger table goes into the views only when that is asked for."""
TABLE, PLOT = "vtkMRMLTableNode", "vtkMRMLPlotChartNode"
_KINDS = {TABLE: _("Table: {name}"), PLOT: _("Plot: {name}"), "vtkMRMLSegmentationNode": _("Segments: {name}")}


class ResultBrowser:
    def __init__(
        self,
        parent: Widget,
        module: str,
        start: Callable[..., None],
        onEdit: Callable[[], None],
        reword: Callable[[str], str],
        isBusy: Callable[[], bool],
    ) -> None:
        self._module, self._start, self._reword, self._isBusy = module, start, reword, isBusy
        self._result: Result | None = None
        self._part: Node = None
        self._edits = Watcher(onEdit)
        items = slicer.vtkMRMLSubjectHierarchyNode
        self._renames = Watcher(onEdit, items.SubjectHierarchyItemModifiedEvent, items.SubjectHierarchyItemRemovedEvent)
        self.case: dict[str, str] = {}
        """The case that was last clicked."""

        self._section = Widgets.section(parent, "")
        self._section.objectName = "results"
        layout = Widgets.column(self._section.layout()).layout()
        self._summary = Summary(layout)
        self._report = Widgets.button(_("Open report"), "", lambda: self._open("report.html"))
        self._pictures = Widgets.button(_("Pictures"), "", lambda: Views.openFile(*self.result.pictures))
        self._folder = Widgets.button(_("Open folder"), "", lambda: self._open(""))
        self._paper = Widgets.button(_("Export…"), "", self._exportPaper)
        Widgets.row(layout, self._report, self._pictures, self._folder, self._paper)
        self._parts = Widgets.Dropdown("part", self._onPart)
        about = _("Puts a plot or an image of this result in the views, or a table in the grid below.")
        self._partsRow = Widgets.labelled(layout, _("Show"), about, self._parts.widget)
        self._preview = TablePreview(layout, self._onRow)
        self._view = Widgets.button(_("Table view"), "", lambda: self.result.show(self._table))
        self._export = Widgets.button(_("Save table…"), "", self._exportTable)
        Widgets.row(layout, self._view, self._export)
        self._runs = Widgets.Dropdown("result", self._onResult)
        Widgets.labelled(
            layout, _("All results"), _("The results of this module that are in the scene."), self._runs.widget
        )

    @property
    def result(self) -> Result:
        assert self._result
        return self._result

    @property
    def shown(self) -> Result | None:
        return self._result

    def present(self, result: Result, plot: int | None) -> None:
        """Turns to a new result, and puts that plot of it in the views, or else its main table."""
        charts = [node for node in result.nodes.values() if node.IsA(PLOT)]
        self._result, self._part = (
            result,
            charts[min(plot, len(charts) - 1)] if plot is not None and charts else result.main,
        )
        self._section.collapsed = False
        self.refresh()
        if self._part and (self._part.IsA(PLOT) or (self._part.IsA(TABLE) and _cells(self._part) <= AT_ONCE_CELLS)):
            result.show(self._part)

    def refresh(self) -> None:
        results = Result.inScene(self._module)
        self._renames.watch(hierarchy())
        self._section.visible = bool(results)
        if self._result not in results:
            self._result = results[-1] if results else None
        if not self._result:
            self._edits.watch(None)
            self._part, self.case = None, {}
            return
        self._runs.show({result: result.title for result in results}, self._result)
        cautions = self._result.record.get("cautions")  # They may lie below the part of the summary that shows.
        titles = {0: _("Result: {title}"), 1: _("Result: {title}, with 1 caution")}
        title = titles.get(cautions or 0, _("Result: {title}, with {count} cautions"))
        self._section.text = title.format(title=self._result.title.replace("&", "&&"), count=cautions)
        self._summary.show(map(self._reword, self._result.summary))
        # The main table comes first, and then the plots.
        nodes = list(self._result.nodes.values())
        nodes[1:] = sorted(nodes[1:], key=lambda node: not node.IsA(PLOT))
        if self._part not in nodes:
            self._part = nodes[0] if nodes else None
        self._partsRow.visible = bool(nodes)
        if nodes:
            self._parts.show({node.GetID(): _partName(node) for node in nodes}, self._part.GetID())
        self._showTable()

    def cleanup(self) -> None:
        self._edits.watch(None)
        self._renames.watch(None)

    @property
    def _table(self) -> Node:
        """The table in the grid: the chosen one, or the main one beside a plot or an image."""
        nodes = (self._part, *self.result.nodes.values())
        return next((node for node in nodes if node and node.IsA(TABLE)), None)

    def _onResult(self, result: Result) -> None:
        self._result = result
        self.refresh()

    def _onPart(self, nodeID: str) -> None:
        self._part = slicer.mrmlScene.GetNodeByID(nodeID)
        self._showTable()
        if not self._part.IsA(TABLE) or _cells(self._part) <= AT_ONCE_CELLS:
            self.result.show(self._part)

    def _showTable(self) -> None:
        table = self._table
        if self._edits.watch(table) or not table:
            self._preview.show(table)
        noTable = "" if table else _("Choose a table first.")
        large = _("It is too large. Save it as a file.") if table and _cells(table) > VIEW_CELLS else ""
        noReport = self._unless("report.html", _("This result has no report on this computer."))
        noFiles = self._unless("", _("This result has no files on this computer."))
        noPictures = "" if self.result.pictures else _("This result has no contact sheet and no page for a case.")
        busy = _("Wait for the run to end, or cancel it.") if self._isBusy() else ""
        for button, does, obstacle in (
            (self._report, _("Opens the report in your browser."), noReport),
            (
                self._pictures,
                _("Opens the contact sheet, or each case's page. They are for your own eyes."),
                noPictures,
            ),
            (self._folder, _("Shows every file of this result."), noFiles),
            (self._paper, _("Saves the figures, tables and methods as files for a journal."), noReport or busy),
            (self._view, _("Shows the whole table beside the slices."), noTable or large),
            (self._export, _("Saves the table as CSV or Excel, with every digit."), noTable or busy),
        ):
            Widgets.tip(button, obstacle or does).enabled = not obstacle

    def _unless(self, name: str, obstacle: str) -> str:
        return "" if self.result.file(name).exists() else obstacle

    def _onRow(self, row: int) -> None:
        if not self._isBusy() and (case := caseAt(self._table, row)):
            self.case = case
            self._start("case", cohortOf(self._table), case=case)

    def _open(self, name: str) -> None:
        Views.openFile(self.result.file(name))

    def _exportPaper(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self._section, _("An empty folder for the submission")):
            self._start("export_paper", results=self.result.file(), path=folder, **SceneSettings().section("export"))

    def _exportTable(self) -> None:
        name = str(Path.home() / f"{Path(self._table.GetAttribute(NAME)).name}.csv")
        if path := qt.QFileDialog.getSaveFileName(
            self._section, _("Save table"), name, _("Tables") + " (*.csv *.tsv *.xlsx)"
        ):
            self._start("export", self._table, path=path)


def _cells(table: Node) -> int:
    return table.GetNumberOfRows() * table.GetNumberOfColumns()


def _partName(node: Node) -> str:
    name = node.GetAttribute(NAME)
    if node.GetAttribute(Views.OVERLAY):
        return _("Map: {name}").format(name=plainName(name, withFamily=True))
    return _KINDS.get(node.GetClassName(), _("Image: {name}")).format(
        name=name.replace("_", " ") if node.IsA(TABLE) else name
    )
