"""Reads tables from text files and workbooks, and writes them."""

import csv
import gzip
import io
import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any, BinaryIO
from warnings import catch_warnings

import numpy as np
import orjson
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import as_utf8, atomic, reading
from robustrad.io.tables import cells
from robustrad.io.tables.layout import check_last_row, distinct_names, find_layout
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.settings.sources import FilePath
from robustrad.wording import listing, readable

MAX_CELLS = 200_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 100_000
MAX_BYTES = 4 * 2**30

_MISSING_NUMBERS = {"", "NaN", *cells.MISSING, *map(str.upper, cells.MISSING)}
_FIRST_ROWS = 10
_WORKBOOK_MAGIC = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods", ".numbers")
_OLD_MAC_LINE = re.compile(rb"\r[^\n]")
_PIECE_BYTES = 2**18


def read_table(path: FilePath) -> pd.DataFrame:
    """Reads a CSV, TSV, gzipped table or workbook. Empty cells are NaN; identifiers and role columns stay text."""
    path = Path(path)
    if path.name.lower().endswith((".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm", ".png")):
        raise InputError(f"{path} is an image, where a table is expected. Give a table, or an image with its mask.")
    # pandas warns of a column with both numbers and text, which gets a clearer message here.
    with reading(path), catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        try:
            lines = _plain_lines(path)
            with path.open("rb") if lines else io.BytesIO(_content(path)) as file:
                return _parse(file, path, lines)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(f"{path} is damaged or cut short. Copy it again.") from None
        except (csv.Error, pd.errors.ParserError) as error:
            raise InputError(
                f"{path} is not a regular table: {str(error).split('C error: ')[-1].strip()}. "
                "Look there for a stray separator or quotation mark."
            ) from None


def _plain_lines(path: Path) -> int | None:
    """How many lines the file has at most, if ``_content`` would leave it as it is. It is then never copied whole."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES or path.suffix.lower() in _WORKBOOK_SUFFIXES:
        return None
    lines = 1
    with path.open("rb") as file, suppress(UnicodeDecodeError):
        if file.peek().startswith((*_WORKBOOK_MAGIC, BOM_UTF8)):
            return None
        while piece := file.read(_PIECE_BYTES) + file.readline(_PIECE_BYTES):
            if b"\r" in piece and _OLD_MAC_LINE.search(piece):
                return None
            if not piece.isascii():
                piece.decode()
            lines += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
        return lines
    return None


def _content(path: Path) -> bytes:
    """The table as UTF-8 text whose lines end in a line feed. The first bytes tell the format, as names may lie."""
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 4 GB for a table. Split it, or extract fewer features.")
    most_unpacked = min(max(40 * size, 2**27), MAX_BYTES)
    content = path.read_bytes()
    if content.startswith(_WORKBOOK_MAGIC) or path.suffix.lower() in _WORKBOOK_SUFFIXES:
        from robustrad.io.tables.workbooks import sheet_as_csv

        content = sheet_as_csv(content, path, most_unpacked).encode()
    else:
        content = as_utf8(_unzipped(content, path, most_unpacked) if content[:2] == b"\x1f\x8b" else content, path)
    has_old_mac_lines = _OLD_MAC_LINE.search(content[: 2**20])
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if has_old_mac_lines else content


def _unzipped(packed: bytes, path: Path, most: int) -> bytes:
    content = io.BytesIO()
    with gzip.open(io.BytesIO(packed)) as file:
        while content.write(file.read(2**18)):
            if content.tell() > most:
                raise InputError(
                    f"{path} unpacks to over {most >> 20:,} MB, the limit for its size. If it is a table, unpack it."
                )
    return content.getvalue()


def _parse(file: BinaryIO, path: Path, lines: int | None) -> pd.DataFrame:
    layout = find_layout(file)
    header, separator = layout.header, layout.separator
    if not header:
        raise InputError(f"{path} is empty. A table needs a row of column names, and rows below it.")
    width = max(map(len, [header, *layout.sample]))
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Keep one case in each row.")

    decimal = cells.decimal_mark((cell for row in layout.sample for cell in row[:200]), separator)
    # Reading a column as text first costs twenty times as much, and only identifiers and codes need it.
    firsts = zip(header, zip_longest(*layout.sample[:_FIRST_ROWS], fillvalue=""), strict=False)
    measures = {place for place, (name, first) in enumerate(firsts) if _holds_measures(name, first, decimal)}
    most_rows = min(MAX_ROWS, MAX_CELLS // width)
    # pandas uses several threads only on a file that it opens itself, and reads to its end.
    file.seek(0)
    above = file.read(layout.body_start)
    by_path = lines is not None and lines <= most_rows and above.count(b"\n") == 1 and b' "' not in above
    body = pd.read_csv(
        path.absolute() if by_path else file,
        skiprows=int(by_path),
        nrows=None if by_path else most_rows + 1,
        compression=None,
        sep=separator,
        decimal=decimal,
        names=range(width),
        # With a space added, which is stripped later, the patient 'NA' is not taken as missing.
        converters={place: "{} ".format for place in range(width) if place not in measures},
        keep_default_na=False,
        na_values=_MISSING_NUMBERS,
        skipinitialspace=True,
    )
    if len(body) > most_rows:
        raise InputError(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it.")
    check_last_row(file, layout, path)

    columns = [one.to_numpy(float) if one.dtype.kind in "fiu" else cells.texts(one) for _, one in body.items()]
    filled = np.any([pd.notna(column) for column in columns], axis=0)
    filled[-1:] &= columns[0][-1:] != "```"  # A table pasted from a web page may end with its code fence.
    if not filled.any():
        raise InputError(f"{path} has column names ({listing(header)}) but no rows below them.")

    table: dict[str, Any] = {}
    columns = columns if filled.all() else [column[filled] for column in columns]
    names = distinct_names(header, columns, path)
    for place, column in enumerate(columns):
        if place < len(header) and header[place]:
            table[names[place]] = _numbers_or_text(names[place], column, decimal, path)
        elif place >= len(header) and pd.notna(column).any():
            raise InputError(
                f"Row {pd.notna(column).argmax() + 1} of {path} has more cells than there are column names. "
                f"Name every column, and put quotation marks around a cell that holds {separator!r}."
            )
        elif pd.notna(column).any() and not (place == 0 and cells.are_row_numbers(column)):
            # pandas and R leave the column of row names without a name.
            name = "id" if place == 0 and "id" not in map(role_of, header) else f"column {place + 1}"
            table[name] = pd.array(column, dtype="str")
    numbers = {name: place for place, name in enumerate(names) if name and columns[place].dtype == float}
    return _with_block(table, list(numbers), body.iloc[slice(None) if filled.all() else filled, list(numbers.values())])


def _with_block(table: dict[str, Any], names: list[str], numbers: pd.DataFrame) -> pd.DataFrame:
    """The table, whose named columns are those of ``numbers``. Putting them together one by one would copy them."""
    block = numbers.to_numpy(float)
    block.setflags(write=True)
    others = pd.DataFrame({name: table[name] for name in table.keys() - names}, range(len(block)))
    return pd.concat([pd.DataFrame(block, columns=names, copy=False), others], axis=1)[list(table)]


def _holds_measures(name: str, first_cells: tuple[str, ...], decimal: str) -> bool:
    """Whether a column is a radiomic feature, or has no role and starts with numbers of four decimals or more."""
    if is_radiomic(name):
        return True
    fine = any(len(cell.partition(decimal)[2]) >= 4 for cell in first_cells)
    return fine and not role_of(name) and all(map(cells.is_number, filter(None, first_cells)))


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
    kinds = [
        dtype == np.float64 and (is_radiomic(name) or not _is_count_with_gaps(frame.iloc[:, place]))
        for place, (name, dtype) in enumerate(frame.dtypes.items())
    ]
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
    if not column.hasnans:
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
    text = cells.escape_formula(readable(cells.text_of(value) or ""))
    return ('"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text).encode()
