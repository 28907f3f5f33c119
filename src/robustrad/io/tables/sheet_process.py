"""Reads a workbook's visible sheets, in a process of its own: calamine ends the process when it runs out of memory.

The workbook comes on the standard input. The standard output gets a pickled list with each sheet's name, its first
column, and its rows that are not blank by their numbers. Only calamine is imported, so that it starts at once.
"""

import io
import pickle
import sys
from contextlib import suppress
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum


def main() -> None:
    content = sys.stdin.buffer.read()
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit, and a lower one may be in force.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2**30 + 100 * len(content),) * 2)
    book, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), []
    cells_left = 2_000_000 + 10 * len(content)  # A few bytes can ask for a row to be repeated a million times.
    for name in (one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible):
        sheet, rows = book.get_sheet_by_name(name, load_merged_cells=False), {}
        if sheet.start is None:
            continue
        row: Any
        for number, row in enumerate(sheet.iter_rows(preserve_errors=True), 1):
            if row.count("") < len(row):
                rows[number] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
                if (cells_left := cells_left - len(row)) < 0:
                    raise MemoryError
        sheets.append((name, sheet.start[1] + 1, rows))
    pickle.dump(sheets, sys.stdout.buffer)


if __name__ == "__main__":
    main()
