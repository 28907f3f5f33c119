"""Turns the text in a table's cells into clean text or numbers."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
MISSING = frozenset({"na", "n/a", "n.a.", "nan", "null", "<na>", *_SPREADSHEET_ERRORS})

# A leading zero, or more digits than a float holds, marks an identifier.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:(?:0|[1-9]\d*)\{mark}\d*|\{mark}\d+|0|[1-9]\d{{0,14}})(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE
    )
    for mark in ".,"
}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# Thousands that cannot be mistaken: set apart by spaces, or followed by the other mark, as in 1.234,5.
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:(\s)\d{3}(?:\1\d{3})*(?:[.,]\d+)?|([.,])\d{3}(?:\2\d{3})*(?!\2)[.,]\d+)")
_FORMULA = re.compile(r"'*[=+\-@].", re.DOTALL)


def clean(cell: str) -> str:
    """Strips stray spaces, composes accents, and undoes ``escape_formula``."""
    cell = unicodedata.normalize("NFC", cell.replace("\r\n", "\n")).strip(" \0\u200b\ufeff").strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def escape_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text.lstrip()}" if _FORMULA.match(text.lstrip()) and not _NUMBER["."].fullmatch(text) else text


def text_of(value: object) -> str | None:
    """A value as people would type it: 7 for 7.0, and None for a missing one."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return None
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def texts(column: pd.Series) -> np.ndarray:
    """The cleaned cells, None where empty."""
    return np.array([clean(text_of(value) or "") or None for value in column.tolist()], dtype=object)


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that most numbers use. One like 1,234 could be either, and counts only between semicolons."""
    votes = {".": 0.0, ",": 0.0}
    for cell in map(str.strip, cells):
        for mark, number in _NUMBER.items():
            if mark in cell and number.fullmatch(cell):
                votes[mark] += 1e-6 * (separator == ";") if _THOUSANDS.fullmatch(cell) else 1
    return max(votes, key=votes.__getitem__)


def is_number(cell: str) -> bool:
    return any(number.fullmatch(cell) for number in _NUMBER.values())


def _ungrouped(column: np.ndarray) -> list[str]:
    """The cells with a plain minus and no thousands separators. A missing value becomes ''."""
    cells = ("" if cell is None or cell.lower() in MISSING else cell.replace("−", "-") for cell in column)
    return [cell.replace(found[1] or found[2], "") if (found := _GROUPED.fullmatch(cell)) else cell for cell in cells]


def numbers(column: np.ndarray, decimal: str) -> np.ndarray | None:
    """The cells as numbers, or None if any is something else or could be read in two ways."""
    cells = _ungrouped(column)
    present = [cell for cell in cells if cell]
    for mark, number in _NUMBER.items():
        if not all(map(number.fullmatch, present)):
            continue
        marked = [cell for cell in present if mark in cell]
        if mark != decimal and marked and all(map(_THOUSANDS.fullmatch, marked)):
            return None
        values = np.array([float(cell.replace(",", ".")) if cell else np.nan for cell in cells])
        return values.astype(np.int64) if all(cell.lstrip("+-").isdigit() for cell in cells) else values
    return None


def mostly_numbers(column: np.ndarray) -> bool:
    """Whether a column that did not read as numbers was meant to."""
    present = [cell for cell in _ungrouped(column) if cell]
    amounts = [cell for cell in present if re.fullmatch(r"[-+(]?\d+(?:[.,\s]\d+)*(?:[eE][-+]?\d+)?[-)]?", cell)]
    is_code = all(cell.isdigit() or re.fullmatch(r"\d+(\.\d+){2,}", cell) for cell in present)
    return 2 * len(amounts) > len(present) and not is_code


def are_amounts_with_unit(column: np.ndarray) -> bool:
    """Whether the cells are like '70 kg', and too many to be classes such as '1.5 T' and '3 T'."""
    amounts = {cell for cell in _ungrouped(column) if re.fullmatch(r"[$€£]?\s*[-+]?\d+([.,]\d+)*\s*\D*", cell)}
    return len(amounts) > 8 and len({re.sub(r"[-+\d.,\s]", "", cell) for cell in amounts} - {""}) == 1


def not_a_number(name: str, column: np.ndarray, decimal: str) -> str:
    """A message that names the cell which keeps a column from being numbers."""
    odd = {row: cell for row, cell in enumerate(_ungrouped(column)) if cell and not _NUMBER[decimal].fullmatch(cell)}
    # A number with the other decimal mark is the culprit only if nothing is worse.
    row = min(odd, key=lambda row: is_number(odd[row]), default=0)
    return (
        f"'{column[row]}' in row {row + 1} of column '{name}' is not a plain number. "
        f"Write it like -1234{decimal}5, or leave the cell empty."
    )


def are_row_numbers(column: np.ndarray) -> bool:
    """Whether the cells count up from 0 or from 1."""
    return any(all(cell == str(row) for row, cell in enumerate(column, first)) for first in (0, 1))
