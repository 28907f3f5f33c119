"""Tables as people save them, and as spreadsheets can safely open them."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from statistics import median_low
from typing import IO, Any
from warnings import catch_warnings

import numpy as np
import orjson
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import atomic, reading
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
_WORKBOOKS = (".xlsx", ".xlsm")


def read_table(path: FilePath) -> pd.DataFrame:
    """A CSV, TSV, gzipped or Excel table. Empty cells are NaN; identifiers and columns with a role stay text."""
    path = Path(path)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a spreadsheet format that cannot be read. Save it as .xlsx or as 'CSV UTF-8'.")
    if path.name.lower().endswith((".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm", ".png")):
        raise InputError(f"{path} is an image, where a table is expected. Give a table, or an image with its mask.")
    # pandas warns of a column with both numbers and text, which gets a message of its own here.
    with reading(path), _open(path) as file, catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            return _parse(file, path)
        except (csv.Error, pd.errors.ParserError, zlib.error) as error:
            raise InputError(
                f"{path} is not a regular table: {str(error).split('C error: ')[-1].strip()}. "
                "Look there for a stray separator or quotation mark."
            ) from None


def _open(path: Path) -> IO[str]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 4 GB for a table. Split it, or extract fewer features.")
    if path.suffix.lower() in _WORKBOOKS:
        from robustrad.io.tables.workbooks import sheet_rows

        text = io.StringIO()
        csv.writer(text).writerows(sheet_rows(path, MAX_CELLS))
        return io.StringIO(text.getvalue())
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _parse(file: IO[str], path: Path) -> pd.DataFrame:
    separator, sample, start = max((_layout(file, separator) for separator in ",;\t"), key=_regularity)
    if not sample:
        raise InputError(f"{path} is empty. A table needs a row of column names, and rows below it.")
    header = [cells.clean(name) for name in sample[start]]
    width = max(map(len, sample[start:]))
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Keep one case in each row.")
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {listing(twice)}. Keep one row of distinct names.")

    file.seek(0)
    next(islice(_records(file, separator), start, None))
    radiomic = {place for place, name in enumerate(header) if is_radiomic(name)}
    decimal = cells.decimal_mark((cell for row in sample[start + 1 :] for cell in row[:200]), separator)
    most_rows = min(MAX_ROWS, MAX_CELLS // width)
    body = pd.read_csv(
        file,
        sep=separator,
        decimal=decimal,
        names=range(width),
        dtype={place: object for place in range(width) if place not in radiomic},
        keep_default_na=False,
        na_values=dict.fromkeys(radiomic, _MISSING_NUMBERS),
        skipinitialspace=True,
        nrows=most_rows + 1,
    )
    if len(body) > most_rows:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it.")

    columns: dict[int, Any] = {
        place: column.to_numpy(float) if column.dtype.kind in "fiu" else cells.texts(column)
        for place, column in body.items()
    }
    filled = np.zeros(len(body), bool)
    for column in columns.values():
        filled |= pd.notna(column)
    filled[-1:] &= body[0][-1:].to_numpy() != "```"  # A table pasted from a web page may end with its code fence.
    if not filled.any():
        raise InputError(f"{path} has column names ({listing(header)}) but no rows below them.")

    table: dict[str, Any] = {}
    for place, column in columns.items():
        column = column if filled.all() else column[filled]
        if place < len(header) and header[place]:
            table[header[place]] = _typed(header[place], column, decimal, path)
        elif place >= len(header) and pd.notna(column).any():
            raise InputError(
                f"Row {pd.notna(column).argmax() + 1} of {path} has more cells than there are column names. "
                f"Name every column, and put quotation marks around a cell that holds {separator!r}."
            )
        elif pd.notna(column).any() and not (place == 0 and cells.count_rows(column)):
            # pandas and R leave the column of row names without a name.
            name = "id" if place == 0 and "id" not in map(role_of, header) else f"column {place + 1}"
            table[name] = pd.array(column, dtype="str")
    return pd.DataFrame(table)


def _records(file: IO[str], separator: str) -> Iterator[list[str]]:
    rows = csv.reader(iter(file.readline, ""), delimiter=separator, skipinitialspace=True)
    return (row for row in rows if any(map(str.strip, row)))


def _layout(file: IO[str], separator: str) -> tuple[str, list[list[str]], int]:
    """The first rows as this separator splits them, and which is the header: the first about as full as the data."""
    file.seek(0)
    try:
        sample = list(islice(_records(file, separator), _SAMPLE_ROWS))
    except csv.Error:  # With the wrong separator, a wide row is one overlong cell.
        return separator, [], 0
    fullness = [sum(bool(cell.strip()) for cell in row[1:]) for row in sample]
    usual = median_low(fullness[len(sample) // 2 :] or [0])
    return separator, sample, next((place for place, full in enumerate(fullness) if 2 * full > usual > 0), 0)


def _regularity(layout: tuple[str, list[list[str]], int]) -> tuple[int, int]:
    _, sample, start = layout
    width = len(sample[start]) if sample else 0
    return sum(len(row) >= width > 1 for row in sample[start:]), width


def _typed(name: str, column: np.ndarray, decimal: str, path: Path) -> Any:
    if column.dtype != object:
        return column
    numbers = None if role_of(name) else cells.numbers(column, decimal)
    if not is_radiomic(name):
        return pd.array(column, dtype="str") if numbers is None else numbers
    if numbers is None:
        raise InputError(f"{path}: {cells.not_a_number(name, column, decimal)}")
    return numbers.astype(float)


def write_table(frame: pd.DataFrame, path: FilePath) -> None:
    """Writes CSV, or TSV, gzip or Excel if the name ends so. Numbers keep every digit, and text never runs."""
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
    """A carried column such as age is whole numbers, which only a missing cell turned into floats."""
    if is_radiomic(column.name) or not column.hasnans:
        return False
    values = column.dropna()
    return bool((values == values.round().clip(-1e14, 1e14)).all())


def _float_fields(block: np.ndarray, separator: bytes) -> Iterator[bytes]:
    """orjson prints the shortest digits that read back exactly, many times faster than ``repr``."""
    for start in range(0, len(block), 256):
        rows = np.ascontiguousarray(block[start : start + 256])
        for row, is_finite in zip(rows, np.isfinite(rows).all(axis=1), strict=True):
            text = orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
            if not is_finite:
                gaps = (b"" if np.isnan(value) else b"%f" % value for value in row[~np.isfinite(row)])
                text = text.replace(b"null", b"%b") % tuple(gaps)
            yield text if separator == b"," else text.replace(b",", separator)


def _field(value: object) -> bytes:
    text = cells.guard(cells.text_of(value) or "")
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text).encode()
