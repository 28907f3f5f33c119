"""Reads Excel and OpenDocument workbooks, and writes .xlsx."""

import csv
import io
import math
import os
import pickle
import re
import subprocess
import sys
import warnings
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.cells import escape_formula, text_of
from robustrad.io.tables.roles import role_of
from robustrad.wording import readable

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384


class _Sheet(NamedTuple):
    name: str
    first_column: int
    rows: dict[int, list[Any]]


def sheet_as_csv(content: bytes, path: Path, most_unpacked: int) -> str:
    """The text of the visible sheet that names most roles near its top, so a cover sheet is passed over."""
    styles = _checked_styles(content, path, most_unpacked) if content.startswith(b"PK") else b""
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("sheet_process.py")],
        input=content,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode:
        raise _unreadable(path)
    sheet = max((_Sheet(*one) for one in pickle.loads(done.stdout)), key=_roles_named, default=_Sheet("", 1, {}))
    for row in sheet.rows.values():
        row[:] = (text_of(value) or "" for value in row)
    if sheet.rows and re.search(rb'formatCode="00+"', styles):
        try:
            _restore_leading_zeros(sheet, content)
        except (LookupError, SyntaxError, TypeError, ValueError):
            raise _unreadable(path) from None
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(sheet.rows.values())
    return text.getvalue()


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, locked by a password or no workbook, or has a value far outside its table. "
        "Copy the table into a new workbook, or save it as CSV."
    )


def _checked_styles(content: bytes, path: Path, most_unpacked: int) -> bytes:
    """Verifies the size and checksums of an .xlsx or .ods, and returns the styles of an .xlsx."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            is_swollen = sum(member.file_size for member in archive.infolist()) > most_unpacked
            for member in archive.infolist():  # One that is longer than it claims then fails its checksum.
                member.file_size += 1
            if not is_swollen and archive.testzip() is None:
                return archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise _unreadable(path) from None
    if is_swollen:
        raise InputError(f"{path} unpacks to over {most_unpacked >> 20:,} MB, the limit for its size. Save it as CSV.")
    raise _unreadable(path)


def _roles_named(sheet: _Sheet) -> int:
    """The most roles that one of the first rows names. An empty sheet counts for less than none."""
    return max((len(set(map(role_of, row)) - {None}) for row in islice(sheet.rows.values(), 20)), default=-1)


def _restore_leading_zeros(sheet: _Sheet, content: bytes) -> None:
    """Excel stores the identifier 007 as the number 7 with the format 000, which calamine does not report."""
    import openpyxl

    last_row = max(sheet.rows)
    last_column = sheet.first_column + len(sheet.rows[last_row]) - 1
    with warnings.catch_warnings(action="ignore"):
        styled = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[sheet.name]
        for number, cells in enumerate(styled.iter_rows(1, last_row, sheet.first_column, last_column), 1):
            for place, text in enumerate(sheet.rows.get(number, ())):
                if text.isdigit() and set(form := cells[place].number_format or "") == {"0"}:
                    sheet.rows[number][place] = text.zfill(len(form))


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    import openpyxl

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
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if not (text := readable(text_of(value) or "")):
        return None
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", escape_formula(text) if text.startswith("'") else text))
    is_number = pd.api.types.is_number(value) and not isinstance(value, bool) and math.isfinite(value)
    cell.data_type = "n" if is_number else "s"
    return cell
