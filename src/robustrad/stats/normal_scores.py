"""Normal scores: each value replaced by the standard normal value that has the same rank."""

import numpy as np
from scipy.special import ndtri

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
    return np.array([np.interp(*column) for column in zip(values.T, sources, targets, strict=True)]).T


def often_tied(values: np.ndarray) -> np.ndarray:
    """Which columns have one value in more than 5% of the rows, and in more than two."""
    ordered, most = np.sort(np.ascontiguousarray(values.T)), max(2, int(_TIED_SHARE * len(values)))
    return (ordered[:, most:] == ordered[:, :-most]).any(axis=1)
