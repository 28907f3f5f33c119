"""Normal scores: each value replaced by the standard normal value that has the same rank."""

import numpy as np
from scipy.special import ndtri

from robustrad.kernel import exact_kernel
from robustrad.stats.change import quantiles

KNOTS = 33
_TIED_SHARE = 0.05


def knots_of(values: np.ndarray, count: int = KNOTS) -> np.ndarray:
    """For each column, a row of evenly spaced quantiles from its least value to its greatest. Gaps are left out."""
    return np.nan_to_num(quantiles(np.ascontiguousarray(values.T), tuple(np.linspace(0, 1, count))).T)


def scores_at(knots: np.ndarray, cases: int) -> np.ndarray:
    """The normal score at each knot of so many cases. Equal knots share the mean of theirs."""
    levels, equal = np.linspace(0, 1, knots.shape[1]), knots[:, :, None] == knots[:, None, :]
    return equal @ ndtri((levels * (cases - 1) + 0.5) / cases) / equal.sum(axis=2)


def interpolate(values: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Maps each column from its row of ``sources`` to its row of ``targets``. Values past the ends take the end's."""
    columns, sources, targets = (np.array(part, float, order="C") for part in (values.T, sources, targets))
    if sources.shape != targets.shape or len(sources) != len(columns) or (len(columns) and not sources.size):
        raise ValueError("Each column needs its row of sources, and as many targets.")
    _interpolate_rows(columns, sources, targets)
    return columns.T


@exact_kernel
def _interpolate_rows(rows: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> None:
    """``numpy.interp`` in place, to the last bit. Counting the knots below a value is faster than searching them."""
    count, below, slopes = sources.shape[1], np.empty(rows.shape[1], np.int64), np.zeros(sources.shape[1])
    for number in range(len(rows)):
        row, knots, heights = rows[number], sources[number], targets[number]
        below.fill(0)
        for knot in range(1, count):
            slopes[knot - 1] = (heights[knot] - heights[knot - 1]) / (knots[knot] - knots[knot - 1])
            limit = knots[knot]
            for at in range(np.uint64(len(row))):
                below[at] += limit <= row[at]
        for at in range(np.uint64(len(row))):
            knot = below[at]
            is_flat = row[at] <= knots[knot] or knot == count - 1
            row[at] = heights[knot] if is_flat else slopes[knot] * (row[at] - knots[knot]) + heights[knot]


def often_tied(values: np.ndarray) -> np.ndarray:
    """Which columns have one value in more than 5% of the rows, and in more than two."""
    ordered, most = np.sort(np.ascontiguousarray(values.T)), max(2, int(_TIED_SHARE * len(values)))
    return (ordered[:, most:] == ordered[:, :-most]).any(axis=1)
