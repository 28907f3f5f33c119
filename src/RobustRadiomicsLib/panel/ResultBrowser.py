"""The results in the scene: a summary, a look into each table, and the ways out to views, report and files."""

from collections.abc import Callable
from pathlib import Path

import qt

from RobustRadiomicsLib import Views
from RobustRadiomicsLib.Logic import caseAt, cohortOf
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.TablePreview import TablePreview
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.Result import NAME, Result

VIEW_CELLS = 300_000
"""Slicer's table view makes an object of every cell, and would freeze on more."""
_KINDS = {"vtkMRMLTableNode": "Table", "vtkMRMLPlotChartNode": "Plot"}


class ResultBrowser:
    def __init__(self, parent: Widget, module: str, start: Callable[..., None]) -> None:
        self._module, self._start = module, start
        self._results: list[Result] = []
        self._nodes: list[Node] = []
        self.case: dict[str, str] = {}
        """The case that was last clicked."""

        self._section = Widgets.section(parent, "Results")
        layout = Widgets.column(self._section.layout()).layout()
        self._runs, self._parts = Widgets.comboBox(), Widgets.comboBox()
        self._runs.objectName, self._parts.objectName = "result", "part"
        self._runs.connect("activated(int)", self._showResult)
        self._parts.connect("activated(int)", self._onPart)
        Widgets.labelled(layout, "Result", "The results of this module that are in the scene.", self._runs)
        self._report = Widgets.button("Open report", "", lambda: self._open("report.html"))
        self._folder = Widgets.button("Open folder", "", lambda: self._open(""))
        Widgets.row(layout, self._report, self._folder)
        self._summary = Widgets.label()
        self._summary.objectName = "summary"
        layout.addWidget(self._summary)
        self._partsRow = Widgets.labelled(layout, "Show", "A table of this result, or a plot or image.", self._parts)
        self._preview = TablePreview(layout, self._onRow)
        self._view = Widgets.button("Table view", "", lambda: self._result.show(self._table))
        self._export = Widgets.button("Export…", "", self._exportTable)
        Widgets.row(layout, self._view, self._export)

    def refresh(self, select: Result | None = None) -> None:
        results = Result.inScene(self._module)
        self._section.visible = bool(results)
        if results != self._results or select or (results and list(self._result.nodes.values()) != self._nodes):
            current = select or (self._result if self._results else None)
            self._results = results
            index = results.index(current) if current in results else len(results) - 1
            Widgets.fill(self._runs, (result.title for result in results), index)
            self._showResult()

    @property
    def _result(self) -> Result:
        return self._results[self._runs.currentIndex]

    @property
    def _table(self) -> Node:
        node = self._nodes[self._parts.currentIndex] if self._nodes else None
        return node if node and node.IsA("vtkMRMLTableNode") else None

    def _showResult(self) -> None:
        self._nodes = list(self._result.nodes.values()) if self._results else []
        if self._results:
            self._summary.text = "\n".join(f"• {sentence}" for sentence in self._result.summary)
            names = (f"{_KINDS.get(node.GetClassName(), 'Image')}: {node.GetAttribute(NAME)}" for node in self._nodes)
            Widgets.fill(self._parts, names, 0)
            self._partsRow.visible = bool(self._nodes)
            self._showTable()

    def _onPart(self, index: int) -> None:
        self._showTable()
        if not self._table:
            self._result.show(self._nodes[index])

    def _showTable(self) -> None:
        table = self._table
        self._preview.show(table)
        noTable = "" if table else "Choose a table first."
        large = table and table.GetNumberOfRows() * table.GetNumberOfColumns() > VIEW_CELLS
        for button, does, obstacle in (
            (self._report, "Opens the report in your browser.", self._absent("report.html", "report")),
            (self._folder, "Shows every file of this result.", self._absent("", "files")),
            (
                self._view,
                "Shows the whole table beside the slices.",
                "It is too large. Export it." if large else noTable,
            ),
            (self._export, "Saves the table as CSV or Excel, with every digit.", noTable),
        ):
            Widgets.tip(button, obstacle or does).enabled = not obstacle

    def _absent(self, name: str, noun: str) -> str:
        return "" if self._result.file(name).exists() else f"This result has no {noun} on this computer."

    def _onRow(self, row: int) -> None:
        if case := caseAt(self._table, row):
            self.case = case
            self._start("case", cohortOf(self._table), case=case)

    def _open(self, name: str) -> None:
        Views.openFile(self._result.file(name))

    def _exportTable(self) -> None:
        name = str(Path.home() / f"{Path(self._table.GetAttribute(NAME)).name}.csv")
        if path := qt.QFileDialog.getSaveFileName(self._section, "Export", name, "Tables (*.csv *.tsv *.xlsx)"):
            self._start("export", self._table, path=path)
