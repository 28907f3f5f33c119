"""A matrix as a list of its filled cells, which is what the formulas read."""

from typing import NamedTuple

import numpy as np

from robustrad.kernel import kernel


class Cells(NamedTuple):
    counts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


@kernel
def empty_cells(room: int) -> Cells:
    return Cells(np.empty(room), np.empty(room, np.uint32), np.empty(room, np.uint32))
