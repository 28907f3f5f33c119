"""Finds a text table's separator and its row of column names, and checks that the table is whole."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.row import CHOICE_COLUMNS
from robustrad.io.tables import cells
from robustrad.io.tables.roles import is_radiomic, role_of

_SAMPLE_ROWS = 40
_SAMPLE_LINES = 100_000
_MAX_LINE_BYTES = 2**24


@dataclass(frozen=True)
class Layout:
    """``sample`` has the first rows below the header, which start at the byte ``body_start``."""

    separator: str
    header: list[str]
    sample: list[list[str]]
    body_start: int


def find_layout(file: BinaryIO) -> Layout:
    """Takes the separator that makes the rows most regular. csv.Sniffer would give up at a title or a blank row."""

    def regularity(layout: Layout) -> tuple[int, int]:
        width = len(layout.header)
        return sum(len(row) >= width > 1 for row in [layout.header, *layout.sample]), width

    return max((_layout(file, separator) for separator in ",;\t"), key=regularity)


def check_last_row(file: BinaryIO, layout: Layout, path: Path) -> None:
    """Refuses a table that was cut off in mid-row. People who type a table may leave out a row's last cells."""
    start = file.seek(max(file.seek(0, io.SEEK_END) - _MAX_LINE_BYTES, 0))
    content = file.read()
    end = len(content) - content.endswith(b"\n")
    line = content[content.rfind(b"\n", 0, end) + 1 : end].decode(errors="replace").rstrip("\r").rpartition("\r")[2]
    if start + end <= layout.body_start or line.count('"') % 2 or line.strip() == "```":
        return
    row = next(csv.reader([line], delimiter=layout.separator, skipinitialspace=True))
    is_open = not content.endswith((b"\n", b"\r"))
    # A cut just after a separator leaves an empty cell.
    count = len(row) - (
        is_open and line.endswith(layout.separator) and is_radiomic(layout.header[-1]) and any(row[-2:])
    )
    lacking = list(filter(None, layout.header[count:]))
    earlier = layout.sample if len(layout.sample) >= _SAMPLE_ROWS // 2 else layout.sample[:-1]
    is_usual = any(len(one) <= count for one in earlier if one != row)
    if (
        lacking
        and any(map(cells.clean, row))
        and not is_usual
        and (is_open or len(lacking) > 3 or any(map(is_radiomic, lacking)))
    ):
        raise InputError(
            f"{path} is cut off: its last row, '{row[0][:40]}', stops before the column '{lacking[0]}'. "
            "Copy the file again. If the row is meant so, complete it; if it is a remark, delete it."
        )


def distinct_names(header: list[str], columns: list[np.ndarray], path: Path) -> list[str]:
    """Tells apart columns of one name that differ. Neither keeps the name, so no option can choose one by chance."""
    places = defaultdict(list)
    for place, name in enumerate(header):
        places[name].append(place)
    names = list(header)
    for name, (first, *others) in places.items():
        if not name or all(pd.Series(columns[first]).equals(pd.Series(columns[other])) for other in others):
            continue
        if (
            is_radiomic(name)
            or role_of(name) not in (None, "note", "status")
            or name.casefold() in (*CHOICE_COLUMNS, "modality")
        ):
            raise InputError(f"{path} has more than one column named {name}, and they differ. Rename or delete one.")
        for place in (first, *others):
            names[place] = f"{name} (column {place + 1})"
    return names


def _layout(file: BinaryIO, separator: str) -> Layout:
    file.seek(0)
    try:
        reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True)
        found = list(islice(((row, file.tell()) for row in reader if any(map(cells.clean, row))), _SAMPLE_ROWS))
    except csv.Error:  # With the wrong separator, a wide row is one overlong cell.
        found = []
    if not found:
        return Layout(separator, [], [], 0)
    rows = [row for row, _ in found]
    start = _header_row(rows)
    return Layout(separator, list(map(cells.clean, rows[start])), rows[start + 1 :], found[start][1])


def _lines(file: BinaryIO) -> Iterator[str]:
    for line in islice(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), _SAMPLE_LINES):
        if len(line) == _MAX_LINE_BYTES:
            raise pd.errors.ParserError("a line is over the limit of 16 MB")
        yield line.decode()


def _header_row(rows: list[list[str]]) -> int:
    """The first row that is about as full as the data, unless that is a title and a later one has the known names."""
    fullness = [sum(map(bool, map(str.strip, row[1:]))) for row in rows]
    usual = np.quantile(fullness[len(rows) // 2 :], 0.5, method="lower")
    full = [place for place in range(len(rows)) if 2 * fullness[place] > usual > 0] or [0]
    first, most = full[0], len(_known_names(rows[full[0]]))
    for place in full[1:6]:
        row, below = rows[place], rows[place + 1 :]
        # A class such as 'case' is no column's name: it stands beside numbers, or recurs.
        if not below or any(map(cells.is_number, map(str.strip, row[:200]))):
            continue
        known = [at for at in _known_names(row) if not any(one[at : at + 1] == [row[at]] for one in below)]
        has_numbers_below = any(map(cells.is_number, map(str.strip, below[0][:200])))
        # A title that was merged across the columns may be repeated in each.
        if len(set(rows[first])) == 1 or (len(known) > most and (len(known) > 1 or has_numbers_below)):
            first, most = place, len(known)
    return first


def _known_names(row: list[str]) -> list[int]:
    """The places of the cells that name a role or a radiomic feature."""
    return [place for place, cell in enumerate(row[:200]) if len(cell) < 200 and (role_of(cell) or is_radiomic(cell))]
