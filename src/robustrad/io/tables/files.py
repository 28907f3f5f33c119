"""Reads tables from text files and workbooks, and writes them."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from shutil import copyfileobj
from typing import Any, TextIO
from warnings import catch_warnings

import numpy as np
import orjson
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import as_text, atomic, reading
from robustrad.io.tables import cells
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.settings.sources import FilePath
from robustrad.wording import listing

MAX_CELLS = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
MAX_BYTES = 4 * 2**30

_SAMPLE_ROWS = 40
_MISSING_NUMBERS = {"", "NaN", *cells.MISSING, *map(str.upper, cells.MISSING)}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def read_table(path: FilePath) -> pd.DataFrame:
    """Reads a CSV, TSV, gzipped table or workbook. Empty cells are NaN; identifiers and role columns stay text."""
    path = Path(path)
    if path.name.lower().endswith((".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm", ".png")):
        raise InputError(f"{path} is an image, where a table is expected. Give a table, or an image with its mask.")
    # pandas warns of a column with both numbers and text, which gets a clearer message here.
    with reading(path), catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            return _parse(_open(path), path)
        except (csv.Error, pd.errors.ParserError, zlib.error) as error:
            raise InputError(
                f"{path} is not a regular table: {str(error).split('C error: ')[-1].strip()}. "
                "Look there for a stray separator or quotation mark."
            ) from None


def _open(path: Path) -> TextIO:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 4 GB for a table. Split it, or extract fewer features.")
    if path.suffix.lower() in _WORKBOOKS:
        from robustrad.io.tables.workbooks import sheet_as_csv

        return sheet_as_csv(path, MAX_CELLS)
    if path.suffix.lower() != ".gz":
        return as_text(path.read_bytes(), path)
    with gzip.open(path) as file:
        copyfileobj(file, content := io.BytesIO(), 2**18)
    return as_text(content.getvalue(), path)


def _parse(file: TextIO, path: Path) -> pd.DataFrame:
    _, separator, sample, start = max((_layout(file, one) for one in ",;\t"), key=itemgetter(0))
    if not sample:
        raise InputError(f"{path} is empty. A table needs a row of column names, and rows below it.")
    header = [cells.clean(name) for name in sample[start]]
    width = max(map(len, sample[start:]))
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Keep one case in each row.")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {listing(twice)}. Keep one row of distinct names.")

    next(islice(_records(file, separator), start, None))
    radiomic = {place for place, name in enumerate(header) if is_radiomic(name)}
    decimal = cells.decimal_mark((cell for row in sample[start + 1 :] for cell in row[:200]), separator)
    most_rows = min(MAX_ROWS, MAX_CELLS // width)
    body = pd.read_csv(
        file,
        sep=separator,
        decimal=decimal,
        names=range(width),
        # With a space added, which is stripped later, the patient 'NA' is not taken as missing.
        converters={place: "{} ".format for place in range(width) if place not in radiomic},
        keep_default_na=False,
        na_values=_MISSING_NUMBERS,
        skipinitialspace=True,
        nrows=most_rows + 1,
    )
    if len(body) > most_rows:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it.")

    columns = [one.to_numpy(float) if one.dtype.kind in "fiu" else cells.texts(one) for _, one in body.items()]
    filled = np.any([pd.notna(column) for column in columns], axis=0)
    filled[-1:] &= columns[0][-1:] != "```"  # A table pasted from a web page may end with its code fence.
    if not filled.any():
        raise InputError(f"{path} has column names ({listing(header)}) but no rows below them.")

    table: dict[str, Any] = {}
    for place, column in enumerate(columns if filled.all() else [column[filled] for column in columns]):
        if place < len(header) and header[place]:
            table[header[place]] = _numbers_or_text(header[place], column, decimal, path)
        elif place >= len(header) and pd.notna(column).any():
            raise InputError(
                f"Row {pd.notna(column).argmax() + 1} of {path} has more cells than there are column names. "
                f"Name every column, and put quotation marks around a cell that holds {separator!r}."
            )
        elif pd.notna(column).any() and not (place == 0 and cells.are_row_numbers(column)):
            # pandas and R leave the column of row names without a name.
            name = "id" if place == 0 and "id" not in map(role_of, header) else f"column {place + 1}"
            table[name] = pd.array(column, dtype="str")
    return pd.DataFrame(table)


def _records(file: TextIO, separator: str) -> Iterator[list[str]]:
    """The rows that are not blank, from the top of the file."""
    file.seek(0)
    rows = csv.reader(iter(file.readline, ""), delimiter=separator, skipinitialspace=True)
    return (row for row in rows if any(map(str.strip, row)))


def _layout(file: TextIO, separator: str) -> tuple[tuple[int, int], str, list[list[str]], int]:
    """How regular the separator makes the first rows; itself; those rows; and which is the header, below any title."""
    try:
        rows = list(islice(_records(file, separator), _SAMPLE_ROWS))
    except csv.Error:  # With the wrong separator, a wide row is one overlong cell.
        rows = []
    fullness = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    usual = np.quantile(fullness[len(rows) // 2 :] or [0], 0.5, method="lower")
    start = next((place for place, full in enumerate(fullness) if 2 * full > usual > 0), 0)
    width = len(rows[start]) if rows else 0
    return (sum(len(row) >= width > 1 for row in rows[start:]), width), separator, rows, start


def _numbers_or_text(name: str, column: np.ndarray, decimal: str, path: Path) -> Any:
    if column.dtype != object:
        return column
    numbers = None if role_of(name) else cells.numbers(column, decimal)
    if not is_radiomic(name):
        return pd.array(column, dtype="str") if numbers is None else numbers
    if numbers is None:
        raise InputError(f"{path}: {cells.not_a_number(name, column, decimal)}")
    return numbers.astype(float)


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Writes CSV, or TSV, gzip or Excel if the name ends so. Numbers keep every digit; text is never a formula."""
    path = Path(path)
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    with atomic(path) as scratch:
        if suffixes[-1] == ".xlsx":
            from robustrad.io.tables.workbooks import write_workbook

            write_workbook(frame, scratch)
            return
        lines = _lines(frame, b"\t" if ".tsv" in suffixes else b",")
        with gzip.open(scratch, "wb", compresslevel=1) if suffixes[-1] == ".gz" else scratch.open("wb") as file:
            file.writelines(lines)


def _lines(frame: pd.DataFrame, separator: bytes) -> Iterator[bytes]:
    yield separator.join(map(_field, frame.columns)) + b"\n"
    runs: list[Iterable[bytes]] = []
    kinds = [column.dtype == np.float64 and not _is_count_with_gaps(column) for _, column in frame.items()]
    for are_floats, run in groupby(range(frame.shape[1]), kinds.__getitem__):
        block = frame.iloc[:, list(run)]
        if are_floats:
            runs.append(_float_fields(block.to_numpy(), separator))
        else:
            runs.extend(map(_field, column.tolist()) for _, column in block.items())
    for fields in zip(*runs, strict=True):
        yield separator.join(fields) + b"\n"


def _is_count_with_gaps(column: pd.Series) -> bool:
    """Whether a column such as age holds whole numbers, which only a missing cell turned into floats."""
    if is_radiomic(column.name) or not column.hasnans:
        return False
    values = column.dropna()
    return bool((values == values.round().clip(-1e14, 1e14)).all())


def _float_fields(block: np.ndarray, separator: bytes) -> Iterator[bytes]:
    """Each row as text, in the fewest digits that read back exactly. orjson is many times faster than ``repr``."""
    for row in map(np.ascontiguousarray, block):
        text = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        if len(gaps := row[~np.isfinite(row)]):
            text = text.replace(b"null", b"%b") % tuple(b"" if np.isnan(gap) else b"%f" % gap for gap in gaps)
        yield text if separator == b"," else text.replace(b",", separator)


def _field(value: object) -> bytes:
    text = cells.escape_formula(cells.text_of(value) or "")
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text).encode()
