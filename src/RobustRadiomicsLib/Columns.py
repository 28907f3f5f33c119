"""A table on its way between Slicer and the worker, with every digit and no parsing."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from robustrad.settings.rings import LESION, RING_NAME

Columns = dict[str, np.ndarray]

CASE_COLUMNS = ("patient", "case", "sequence", "region", "timepoint", "reader", "image", "mask", "label")
"""Those that say which row of a cohort a row of results is about."""
PART_OF_LESION = re.compile(rf"-?({RING_NAME}|habitat-\d+|^{LESION})$")
"""What the column ``region`` adds to the cohort's, in a result with rings or habitats."""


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
