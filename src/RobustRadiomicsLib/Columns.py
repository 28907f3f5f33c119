"""A table on its way between Slicer and the worker, with every digit and no parsing."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

Columns = dict[str, np.ndarray]

CASE_COLUMNS = ("patient", "case", "sequence", "region", "image", "mask", "label")
"""Those that say which row of a cohort a row of results is about."""


def saveColumns(columns: Columns, path: Path) -> Path:
    with path.open("wb") as file:
        for array in (texts(columns), *columns.values()):
            np.save(file, array)
    return path


def loadColumns(path: str | Path) -> Columns:
    with Path(path).open("rb") as file:
        return {name: np.load(file) for name in np.load(file).tolist()}


def texts(values: Iterable[str]) -> np.ndarray:
    return np.array(list(values), dtype=str)
