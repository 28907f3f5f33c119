"""Undoes what saving and reading a table node did to it, so that only the user's edits differ from its file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.cells import text_of
from RobustRadiomicsLib.Columns import CASE_COLUMNS

_GARBLED = (
    "Slicer has garbled this table, since a cell holds a quote mark, tab or line break, and your edits cannot be told "
    "from the damage. Choose its file as the input: {}"
)


def ungarbled(shown: pd.DataFrame, original: pd.DataFrame, origin: Path, source: Mapping[str, Any]) -> pd.DataFrame:
    """Takes from the file what Slicer's reader has mangled or shifted, so that it is not taken for edits."""
    has_tabs, words = source["garbled"] != ".csv", original.select_dtypes(exclude=float)
    unsafe = '["\t\r\n]' if has_tabs else '["\r\n]'
    if any(re.search(unsafe, name) and name not in shown for name in original):
        raise InputError(_GARBLED.format(origin))
    awkward = pd.DataFrame({name: words[name].str.contains(unsafe) for name in words}, original.index, dtype=bool)
    if has_tabs and (first := original.columns[0]) in words:
        awkward[first] |= words[first].str.match(r"\s|$")
    if not awkward.any(axis=None) or not len(shown):
        return shown

    common = [name for name in original if name in shown]
    as_text = {
        name: original[name].map(lambda cell: text_of(cell) or "")
        for name in shown.select_dtypes(exclude=float)
        if name in original
    }
    typed, keys = original.assign(**as_text)[common], _keys(shown, original) or common[:1]
    places = _row_names(shown, keys).get_indexer(_row_names(typed, keys))
    found = shown.iloc[places].set_axis(original.index)
    differs = pd.DataFrame({name: ~_are_same(found[name], typed[name]) for name in common}, original.index)
    mangled = awkward.reindex(columns=common, fill_value=False) & differs
    # A shift changes the cells after the mangled one, up to the last. An edit seldom does.
    is_shifted = (mangled.shift(1, axis=1, fill_value=False) & differs).any(axis=1) & differs.iloc[:, -1]
    replaced = awkward.any(axis=1) & ((places < 0) | is_shifted)
    if not (garbled := replaced | (mangled.any(axis=1) & (places >= 0))).any():
        return shown

    kept = ~replaced & (places >= 0)
    strays = np.setdiff1d(range(len(shown)), places[places >= 0])
    breaks, is_lost = words.map(lambda cell: len(re.findall("\r\n|[\r\n]", cell))).sum(axis=1), replaced & (places < 0)
    # A row that the file lacks is the user's own, or else a garbled one, or a piece that follows one.
    after = [places[row] + step + 1 for row in np.flatnonzero(garbled) for step in range(breaks[row])]
    is_piece = np.isin(strays, after) | is_lost.any()
    if is_piece.sum() != len(after) + is_lost.sum():
        raise InputError(_GARBLED.format(origin))
    source["notes"].append(
        f"Slicer had garbled {garbled.sum():,} of the table's rows. What it lost was read from {origin.name}."
    )
    mended = pd.concat([found[kept], typed[replaced]])
    mended[common] = mended[common].mask(mangled.loc[mended.index], typed.loc[mended.index])
    # Each row goes back to its place in the scene's table, or else after the file's row before it.
    order = pd.Series(places, original.index).mask(places < 0).ffill().fillna(-1).loc[mended.index].tolist()
    own = strays[~is_piece]
    mended = pd.concat([mended, shown.iloc[own]])
    return mended.iloc[np.lexsort([mended.index, [*order, *own]])].reset_index(drop=True)


def _are_same(shown: pd.Series, original: pd.Series) -> np.ndarray:
    if shown.dtype.kind in "fiu" and original.dtype.kind == "f":
        return np.isclose(shown, original, rtol=1e-5, atol=0, equal_nan=True)
    return (shown == original).to_numpy()


def with_all_digits(shown: pd.DataFrame, original: pd.DataFrame) -> pd.DataFrame:
    """Restores the digits that saving the scene cut off, in every cell that the user has not changed."""
    numeric = shown.select_dtypes(float).columns.intersection(original.select_dtypes(float).columns)
    ours, theirs = (_row_names(table, _keys(shown, original)) for table in (shown, original))
    exact = original[numeric].set_axis(theirs).reindex(ours).to_numpy()
    values = shown[numeric].to_numpy()
    restored = np.where(np.isclose(values, exact, rtol=1e-5, atol=0), exact, values)
    return pd.concat([shown.drop(columns=numeric), pd.DataFrame(restored, columns=numeric)], axis=1)[shown.columns]


def _keys(shown: pd.DataFrame, original: pd.DataFrame) -> list[str]:
    return [name for name in (*CASE_COLUMNS, "variant", "feature") if name in shown and name in original]


def _row_names(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    names = pd.Series([repr(cells) for cells in table[keys].to_numpy().tolist()])
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])
