"""Reads Excel and OpenDocument workbooks, and writes .xlsx."""

import csv
import io
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from robustrad.errors import InputError
from robustrad.io.tables.cells import escape_formula, text_of
from robustrad.io.tables.roles import role_of

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384


def sheet_as_csv(path: Path, most_cells: int) -> io.StringIO:
    """The text of the visible sheet that names most roles near its top, so a cover sheet is passed over."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
        sheet = max((book.get_sheet_by_name(name, load_merged_cells=False) for name in names), key=_roles_named)
    except CalamineError:
        raise InputError(f"{path} is damaged, locked by a password or no workbook. Save it again.") from None
    if sheet.height * sheet.width > most_cells:
        raise InputError(f"{path} is over the limit of {most_cells:,} cells. Split it.")
    rows = [[text_of(value) or "" for value in row] for row in sheet.to_python(skip_empty_area=False)]
    _restore_leading_zeros(rows, path, sheet.name)
    csv.writer(text := io.StringIO()).writerows(rows)
    return text


def _roles_named(sheet: CalamineSheet) -> int:
    """The most roles that one of the first rows names. An empty sheet counts for less than none."""
    return max((len(set(map(role_of, row)) - {None}) for row in sheet.to_python(nrows=20)), default=-1)


def _restore_leading_zeros(rows: list[list[str]], path: Path, sheet: str) -> None:
    """Excel stores the identifier 007 as the number 7 with the format 000, which calamine does not report."""
    styles = zipfile.Path(path, "xl/styles.xml") if zipfile.is_zipfile(path) else None
    if styles and styles.exists() and re.search(rb'formatCode="00+"', styles.read_bytes()):
        styled = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True)[sheet]
        for row, styled_row in zip(rows, styled.iter_rows(max_row=len(rows), max_col=len(rows[0])), strict=False):
            for place, cell in enumerate(styled_row):
                if row[place].isdigit() and set(cell.number_format or "") == {"0"}:
                    row[place] = row[place].zfill(len(cell.number_format))


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise InputError(f"Excel cannot hold {len(frame):,} rows of {frame.shape[1]:,} columns. Write a .csv file.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append([_cell(sheet, name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([_cell(sheet, value) for value in row])
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    """A cell with its type set here: openpyxl would round a float to 16 digits, and store '=1+1' as a formula."""
    text = text_of(value)
    if text is None:
        return None
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", escape_formula(text) if text.startswith("'") else text))
    is_number = pd.api.types.is_number(value) and not isinstance(value, bool) and math.isfinite(value)
    cell.data_type = "n" if is_number else "s"
    return cell
