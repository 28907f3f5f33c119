"""Whether two labellings of the same cases go together more than chance would have them."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Association:
    cases: int
    chi2: float
    p_chi2: float
    p: float  # By permutation; it holds for sparse tables, where the chi-squared distribution does not.
    v: float
    v_by_chance: float
    v_corrected: float


def associate(
    first: np.ndarray, second: np.ndarray, patients: np.ndarray, permutations: int, random: np.random.Generator
) -> Association | None:
    """Chi-squared and Cramér's V over the cases that have both labels, or None if either label never varies."""
    known = (first != "") & (second != "")
    first, second, patients = (np.unique(part[known], return_inverse=True)[1] for part in (first, second, patients))
    cases, rows, columns = len(first), len(np.unique(first)), len(np.unique(second))
    if min(rows, columns) < 2:
        return None
    expected = np.outer(np.bincount(first), np.bincount(second)).ravel() / cases

    def statistics(arrangements: np.ndarray) -> np.ndarray:
        cells = first * columns + second[arrangements] + np.arange(len(arrangements))[:, None] * len(expected)
        counts = np.bincount(cells.ravel(), minlength=len(arrangements) * len(expected)).reshape(-1, len(expected))
        return ((counts - expected) ** 2 / expected).sum(axis=1)

    observed = float(statistics(np.arange(cases)[None])[0])
    step = max(1, _CELLS_AT_ONCE // max(cases, len(expected)))
    shuffled = np.concatenate(
        [
            statistics(_shuffles(patients, min(step, permutations - done), random))
            for done in range(0, permutations, step)
        ]
    )
    largest, freedom = cases * (min(rows, columns) - 1), (rows - 1) * (columns - 1)
    corrected_size = min(size - (size - 1) ** 2 / (cases - 1) for size in (rows, columns)) - 1
    excess = max(0, observed / cases - freedom / (cases - 1))
    return Association(
        cases=cases,
        chi2=observed,
        p_chi2=float(chi2.sf(observed, freedom)),
        p=(1 + int(np.count_nonzero(shuffled >= observed - 1e-9))) / (1 + permutations),
        v=(observed / largest) ** 0.5,
        v_by_chance=float(np.sqrt(shuffled / largest).mean()),
        v_corrected=(excess / corrected_size) ** 0.5 if corrected_size > 0 else np.nan,
    )


def _shuffles(patients: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Orders of the cases in which whole patients change places with others who have as many cases."""
    orders = np.empty((count, len(patients)), int)
    by_patient = np.argsort(patients, kind="stable")
    sizes = np.bincount(patients)[patients[by_patient]]
    for size in np.unique(sizes):
        cases = by_patient[sizes == size].reshape(-1, size)
        orders[:, cases] = cases[random.permuted(np.tile(np.arange(len(cases)), (count, 1)), axis=1)]
    return orders


def holm(p: np.ndarray) -> np.ndarray:
    """P-values corrected for their number."""
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)
