"""Tests of association between two labellings of the same cases."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

_CELLS_AT_ONCE = 1 << 21
_RANKED_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Association:
    cases: int
    chi2: float
    p_chi2: float
    p: float  # By permutation; it holds for sparse tables, where the chi-squared distribution does not.
    v: float
    v_by_chance: float
    v_corrected: float


def cramers_v(counts: np.ndarray) -> tuple[float, float]:
    """Cramér's V of a table of counts, and the p-value of Pearson's chi-squared."""
    if min(counts.shape) < 2:
        return 0.0, 1.0
    statistic = _chi_squared(counts)
    return float(_v(statistic, counts)), float(chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), statistic))


def associate(
    first: np.ndarray, second: np.ndarray, patients: np.ndarray, permutations: int, random: np.random.Generator
) -> Association | None:
    """Chi-squared and Cramér's V over the cases that have both labels, or None if either label never varies."""
    known = (first != "") & (second != "")
    first, second, patients = (np.unique(part[known], return_inverse=True)[1] for part in (first, second, patients))
    cases, rows, columns = len(first), len(np.unique(first)), len(np.unique(second))
    if min(rows, columns) < 2:
        return None

    def tables(arrangements: np.ndarray) -> np.ndarray:
        cells = first * columns + second[arrangements] + np.arange(len(arrangements))[:, None] * rows * columns
        return np.bincount(cells.ravel(), minlength=len(arrangements) * rows * columns).reshape(-1, rows, columns)

    [counts] = tables(np.arange(cases)[None])
    observed, (v, p_chi2) = float(_chi_squared(counts)), cramers_v(counts)
    step = max(1, _CELLS_AT_ONCE // max(cases, counts.size))
    shuffled = np.concatenate(
        [
            _chi_squared(tables(_shuffles(patients, min(step, permutations - done), random)))
            for done in range(0, permutations, step)
        ]
    )
    freedom = (rows - 1) * (columns - 1)
    corrected_size = min(size - (size - 1) ** 2 / (cases - 1) for size in (rows, columns)) - 1
    excess = max(0, observed / cases - freedom / (cases - 1))
    return Association(
        cases=cases,
        chi2=observed,
        p_chi2=p_chi2,
        p=(1 + int(np.count_nonzero(shuffled >= observed - 1e-9))) / (1 + permutations),
        v=v,
        v_by_chance=float(_v(shuffled, counts).mean()),
        v_corrected=(excess / corrected_size) ** 0.5 if corrected_size > 0 else np.nan,
    )


def _chi_squared(counts: np.ndarray) -> np.ndarray:
    """Pearson's chi-squared of a table, or of each in a stack of tables that have the same margins."""
    one = counts.reshape(-1, *counts.shape[-2:])[0]
    expected = np.outer(one.sum(axis=1), one.sum(axis=0)) / one.sum()
    return ((counts - expected) ** 2 / expected).sum(axis=(-2, -1))


def _v(statistic: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (statistic / (counts.sum() * (min(counts.shape) - 1))) ** 0.5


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
    """P-values corrected for multiple testing by Holm's method."""
    order = np.argsort(p)
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def kruskal_wallis(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each column's p-value, with its gaps left out; NaN where it is constant or has values in one group only."""
    from scipy.stats import kruskal

    p, present, alike = np.full(values.shape[1], np.nan), np.isfinite(values), defaultdict(list)
    # SciPy would test each column with gaps by itself. Those with the same gaps go in one call.
    for column, pattern in enumerate(np.ascontiguousarray(present.T)):
        alike[pattern.tobytes()].append(column)
    step = max(1, _RANKED_AT_ONCE // max(len(values), 1))  # SciPy takes ten times the memory of what it ranks.
    for columns in (group[start : start + step] for group in alike.values() for start in range(0, len(group), step)):
        block, labels = values[np.ix_(rows := present[:, columns[0]], columns)], groups[rows]
        if len(names := np.unique(labels)) > 1 and (varies := np.ptp(block, axis=0) > 0).any():
            p[np.array(columns)[varies]] = kruskal(*(block[labels == name][:, varies] for name in names)).pvalue
    return p
