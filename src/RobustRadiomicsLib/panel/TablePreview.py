"""The corner of a table that fits in a panel. Filling it takes the same time however large the table is."""

import html
from collections.abc import Callable, Sequence

import qt
from slicer.i18n import tr as _

from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.panel import Widgets
from RobustRadiomicsLib.panel.Widgets import Widget
from RobustRadiomicsLib.TableNodes import cellText, columnNames

MOST_ROWS = 2000
MOST_COLUMNS = 14
FEW_CASES = 4
"""Up to this many rows of a wide table are turned on their side, which lists the columns down the panel."""
WIDEST_COLUMN = 280
SIDEWAYS_NAMES, SIDEWAYS_VALUES, NARROWEST_COLUMN = 220, 180, 90
"""On their side, the names and at least two cases' values fit the panel."""


class TablePreview:
    def __init__(self, parent: Widget, onRow: Callable[[int], None]) -> None:
        self._sideways = False
        self._grid = Widgets.tip(qt.QTableWidget(), _("Click a case to see its scan and contour in the slice views."))
        self._grid.objectName = "grid"
        self._grid.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self._grid.minimumHeight = 200
        self._grid.wordWrap = False
        self._grid.verticalHeader().visible = False
        self._grid.verticalHeader().defaultSectionSize = 22
        self._grid.connect(
            "cellClicked(int,int)", lambda row, column: onRow(max(column - 1, 0) if self._sideways else row)
        )
        self._note = Widgets.label()
        parent.addWidget(self._grid)
        parent.addWidget(self._note)

    def show(self, table: Node) -> None:
        self._grid.visible, self._note.visible = bool(table), False
        if not table:
            return
        names, rows = columnNames(table), table.GetNumberOfRows()
        # Beside results, long paths would push everything else out of sight.
        isResult = "status" in names or "prediction" in names
        shown = [index for index, name in enumerate(names) if not (isResult and name in ("image", "mask"))]
        self._sideways = rows <= FEW_CASES and len(shown) > 2 * FEW_CASES
        limit = MOST_ROWS if self._sideways else MOST_COLUMNS
        self._note.visible = rows > MOST_ROWS or len(shown) > limit
        self._note.text = _("Part of {rows:,} rows and {columns:,} columns.").format(rows=rows, columns=len(names))
        lines = [[names[index] for index in shown[:limit]]]
        lines += [[cellText(table, row, index) for index in shown[:limit]] for row in range(min(rows, MOST_ROWS))]
        self._fill(*(zip(*lines, strict=True) if self._sideways else lines))

    def _fill(self, titles: Sequence[str], *lines: Sequence[str]) -> None:
        self._grid.clear()
        self._grid.rowCount, self._grid.columnCount = len(lines), len(titles)
        self._grid.setHorizontalHeaderLabels(list(titles))
        for row, line in enumerate(lines):
            for column, text in enumerate(line):
                item = qt.QTableWidgetItem("" if text == "nan" else text)
                if len(text) > 10:
                    item.setToolTip(f"<p>{html.escape(text)}</p>")
                self._grid.setItem(row, column, item)
        self._grid.resizeColumnsToContents()
        for column in range(len(titles)):
            self._grid.setColumnWidth(column, min(self._grid.columnWidth(column), self._widest(column, len(titles))))

    def _widest(self, column: int, columns: int) -> int:
        if not self._sideways:
            return WIDEST_COLUMN
        return max(SIDEWAYS_VALUES // (columns - 1), NARROWEST_COLUMN) if column else SIDEWAYS_NAMES
