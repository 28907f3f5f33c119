"""Dates as people type them. The order of day and month is read from the cells, and never assumed."""

import re

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.classes import without_unknown

_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"((?:19|20)\d\d)(?:[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|(\d\d)(\d\d))\.?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}){_TIME}")
_MONTH_NAMED = re.compile(
    rf"(?:(\d\d?)(?:st|nd|rd|th)?\W*([a-z]{{3,}})|([a-z]{{3,}})\W*(\d\d?)(?:st|nd|rd|th)?\b)\W*(\d{{4}}){_TIME}"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ADVICE = "Write the dates as 2021-03-25."


def looks_like_dates(column: pd.Series) -> bool:
    cells = without_unknown(column).dropna().str.lower()
    return any(pattern.fullmatch(cell) for cell in cells for pattern in (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED))


def days_between(start: pd.Series, end: pd.Series) -> pd.Series:
    """The days from one column of dates to another, and NaN where either is empty."""
    first, last = day_numbers([start, end], f"the columns '{start.name}' and '{end.name}'")
    return last - first


def day_numbers(columns: list[pd.Series], where: str) -> list[pd.Series]:
    """Columns of dates that are written alike, as numbers of days. ``where`` names them in messages."""
    columns = [without_unknown(column).str.lower() for column in columns]
    cells = pd.concat(columns).dropna().unique().tolist()
    day_first = _is_day_first(cells, where)
    days = {cell: _day(cell, day_first, where) for cell in cells}
    return [column.map(days).astype(float) for column in columns]


def _is_day_first(cells: list[str], where: str) -> bool:
    pairs = {cell: (int(found[1]), int(found[2])) for cell in cells if (found := _YEAR_LAST.fullmatch(cell))}
    day_first, month_first = ([cell for cell, pair in pairs.items() if pair[place] > 12] for place in (0, 1))
    if day_first and month_first:
        raise InputError(f"In {where}, '{day_first[0]}' has the day first and '{month_first[0]}' the month. {_ADVICE}")
    if not (day_first or month_first) and (unclear := [cell for cell, (a, b) in pairs.items() if a != b]):
        raise InputError(f"In {where}, nothing shows whether '{unclear[0]}' has the day or the month first. {_ADVICE}")
    # A spreadsheet that expects the other order converts the dates that it can, wrongly, and leaves the rest as text.
    converted = [int(found[3] or found[5]) for cell in cells if (found := _YEAR_FIRST.fullmatch(cell))]
    if pairs and len(converted) > 2 and max(converted) <= 12 and len(day_first + month_first) == len(pairs):
        raise InputError(
            f"In {where}, only the dates with a day above 12, such as '{next(iter(pairs))}', are text. A spreadsheet "
            f"has probably swapped the day and the month of the others. Check them against the source. {_ADVICE}"
        )
    return bool(day_first)


def _day(cell: str, day_first: bool, where: str) -> int:
    """The number of a date's day."""
    year = month = day = "0"
    if found := _YEAR_FIRST.fullmatch(cell):
        year, month, day = filter(None, found.groups())
    elif found := _YEAR_LAST.fullmatch(cell):
        day, month, year = found.group(1, 2, 3) if day_first else found.group(2, 1, 3)
    elif (found := _MONTH_NAMED.fullmatch(cell)) and (name := (found[2] or found[3])[:3]) in _MONTHS:
        day, month, year = found[1] or found[4], str(_MONTHS.index(name) + 1), found[5]
    try:
        return int(np.datetime64(f"{year:0>4}-{month:0>2}-{day:0>2}", "D").astype(int))
    except ValueError:
        raise InputError(f"In {where}, '{cell}' is not a date with a day, a month and a full year. {_ADVICE}") from None
