"""Excel workbooks."""

import datetime
import math
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from robustrad.errors import InputError
from robustrad.io.tables.cells import guard, text_of
from robustrad.io.tables.roles import role_of

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384


def sheet_rows(path: Path, most_cells: int) -> list[list[str]]:
    """The text of the visible sheet that names most roles near its top, so a cover sheet is passed over."""
    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet = max((sheet for sheet in book.worksheets if sheet.sheet_state == "visible"), key=_promise)
            rows, cells = [], 0
            for row in sheet.iter_rows():
                rows.append([_text(cell) for cell in row])
                if (cells := cells + len(row)) > most_cells:
                    raise InputError(f"{path} is over the limit of {most_cells:,} cells. Split it.")
        except (BadZipFile, KeyError, ParseError):
            raise InputError(f"{path} is damaged, locked by a password or no workbook. Save it again.") from None
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _promise(sheet: Any) -> tuple[int, bool]:
    sheet.reset_dimensions()  # Some programs store a wrong extent.
    top = list(islice(sheet.values, 20))
    return max((len(set(map(role_of, row)) - {None}) for row in top), default=0), any(map(any, top))


def _text(cell: Any) -> str:
    if isinstance(cell.value, datetime.datetime):
        return str(cell.value).removesuffix(" 00:00:00")
    text = text_of(cell.value) or ""
    # Excel stores the identifier 007 as the number 7 with the format 000.
    return text.zfill(len(cell.number_format)) if text.isdigit() and set(cell.number_format) == {"0"} else text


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
    """Typed by hand: openpyxl would round a float to 16 digits, and store '=1+1' as a formula."""
    text = text_of(value)
    if text is None:
        return None
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", guard(text) if text.startswith("'") else text))
    cell.data_type = (
        "n" if pd.api.types.is_number(value) and not isinstance(value, bool) and math.isfinite(value) else "s"
    )
    return cell
