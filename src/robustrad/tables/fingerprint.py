"""A small sample of a table's feature values, by which its settings file knows it again.

It holds each feature's range, and every row's values in some of the features. So it still fits a table that was
sorted, rounded, cut down or given further columns, and no longer fits once values were changed.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

_CELLS, _FEWEST_COLUMNS = 8000, 8
_ROWS_COMPARED = 1000
_SINGLE = np.finfo(np.float32)


def fingerprint(table: pd.DataFrame, features: Sequence[str]) -> dict[str, str]:
    """The fingerprint as plain text, for a JSON file."""
    values = _values(table, features)
    sampled = values[:, _spread(len(features), max(_CELLS // max(len(table), 1), _FEWEST_COLUMNS))]
    return {
        "features": " ".join(map(_key, features)),
        "ranges": _packed(_ranges(values)),
        "rows": _packed(sampled),
        "shape": f"{len(sampled)} {sampled.shape[1]}",
    }


def fits(stored: Mapping[str, str], table: pd.DataFrame) -> bool:
    """Whether the table's features have the values that the fingerprint was taken from. A damaged one fits nothing."""
    try:
        keys = stored["features"].split(" ")
        ranges = _unpacked(stored["ranges"]).reshape(2, len(keys))
        rows = _unpacked(stored["rows"]).reshape(*map(int, stored["shape"].split()))
        sampled = _spread(len(keys), rows.shape[1])
    except (LookupError, TypeError, ValueError, AttributeError):
        return False
    numeric = {_key(name): name for name, dtype in table.dtypes.items() if dtype.kind in "fiu"}
    present = np.array([place for place, key in enumerate(keys) if key in numeric], int)
    values = _values(table, [numeric[keys[place]] for place in present])
    if not (present.size and _within(_ranges(values), ranges[:, present])):
        return False
    compared = values[_spread(len(values), _ROWS_COMPARED)][:, np.isin(present, sampled)]
    rows = rows[:, np.isin(sampled, present)]
    return all(_is_among(row, rows) for row in compared)


def _key(name: object) -> str:
    """The name as it survives R and spreadsheets, which change letter case and punctuation."""
    return re.sub(r"\W", "_", str(name).casefold())


def _spread(length: int, most: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _values(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    values = table[list(names)].to_numpy(float, na_value=np.nan)
    return np.where(np.abs(values) < _SINGLE.max, values, np.nan)


def _ranges(values: np.ndarray) -> np.ndarray:
    return np.array([extreme.reduce(values, initial=np.nan) for extreme in (np.fmin, np.fmax)])


def _packed(values: np.ndarray) -> str:
    return b64encode(values.astype("<f4").tobytes()).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.frombuffer(b64decode(text), "<f4").astype(float)


def _rounding(value: float) -> float:
    """How far rounding may have moved a value: half of its last digit, and the fingerprint's own precision."""
    last_digit = Decimal(f"{value:.12g}").normalize().as_tuple().exponent
    return 0.5 * 10.0 ** int(last_digit) + 1e-6 * abs(value) + float(_SINGLE.tiny)


def _within(found: np.ndarray, stored: np.ndarray) -> bool:
    return all(
        np.isnan(low) or (low + _rounding(low) >= least and high - _rounding(high) <= most)
        for low, high, least, most in zip(*found, *stored, strict=True)
    )


def _is_among(row: np.ndarray, rows: np.ndarray) -> bool:
    for column in np.flatnonzero(~np.isnan(row)):
        rows = rows[np.abs(rows[:, column] - row[column]) <= _rounding(row[column])]
    return len(rows) > 0
