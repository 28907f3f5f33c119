"""Wavelet features averaged over bands, so that no one direction decides them."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

_BAND = re.compile(r"((?:.*__)?wavelet\d*-)([LH]{2,3})(_[^_]+(?:_[^_]+)+)")


def band_averages(columns: Sequence[str], how: str) -> dict[str, list[str]]:
    """The name of each average, with the columns it is made of.

    ``orientation`` gives ``wavelet-meanLLH`` and ``wavelet-meanLHH``, which stand beside LLL and HHH. ``all`` gives
    ``wavelet-meanXXX``. An average is offered only if all its bands are there.
    """
    averages = {}
    for match in filter(None, map(_BAND.fullmatch, columns if how != "none" else ())):
        start, band, end = match.groups()
        name = f"{start}mean{'X' * len(band) if how == 'all' else ''.join(sorted(band, reverse=True))}{end}"
        averages[name] = bands_of(name)
    known = set(columns)
    return {name: bands for name, bands in averages.items() if len(bands) > 1 and known.issuperset(bands)}


def bands_of(column: str) -> list[str]:
    """The columns that must be extracted to get this one: its bands if it is an average, else itself."""
    match = re.fullmatch(r"((?:.*__)?wavelet\d*-)mean([LHX]{2,3})(_[^_]+(?:_[^_]+)+)", column)
    if not match:
        return [column]
    start, kind, end = match.groups()
    bands = map("".join, product("LH", repeat=len(kind)))
    return [start + band + end for band in bands if "X" in kind or band.count("H") == kind.count("H")]


def with_averages(table: pd.DataFrame, averages: Sequence[str]) -> pd.DataFrame:
    """The table with those of the named columns that it lacks and that are averages of its bands."""
    added = {
        name: np.mean([table[band].to_numpy(float) for band in bands], axis=0)
        for name, bands in zip(averages, map(bands_of, averages), strict=True)
        if name not in table and all(band in table for band in bands)
    }
    return pd.concat([table, pd.DataFrame(added, table.index)], axis=1) if added else table
