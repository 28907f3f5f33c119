"""The maximal correlation coefficient: the second singular value of a co-occurrence matrix scaled by its margins.

The first is 1 and its vector is known, so Lanczos's method finds the second from a few products with the matrix.
"""

import math

import numpy as np
from numba import uint64

from robustrad.features.kernel import kernel

_EPSILON = float(np.spacing(1))
_SETTLED = 1e-11
# Any start without a pattern will do.
_START = np.random.default_rng(0).uniform(-1, 1, 251)


@kernel
def maximal_correlation(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, total: float) -> float:
    """Overwrites the matrix."""
    count = uint64(len(matrix))
    if count < 2:
        return 1.0
    # PyRadiomics's epsilon matters for the rarest levels of a large region.
    epsilon = _EPSILON * total * total
    for i in range(count):
        for j in range(count):
            matrix[i, j] /= math.sqrt(rows[i] * columns[j] + epsilon)
    most = 2 * len(matrix) + 8
    first, current, previous, product = np.empty(count), np.empty(count), np.zeros(count), np.empty(count)
    diagonal, beside = np.empty(most), np.empty(most)
    for j in range(count):
        first[j] = math.sqrt(columns[j] / total)
        product[j] = _START[j % uint64(251)] if columns[j] else 0.0
    largest, settled = 0.0, 0
    length = _without(first, product)
    for step in range(most):
        if length < 1e-9:
            break
        beside[step] = length
        for j in range(count):
            current[j] = product[j] / length
            product[j] = -length * previous[j]
            previous[j] = current[j]
        _add_gram_product(matrix, current, product)
        own = 0.0
        for j in range(count):
            own += product[j] * current[j]
        for j in range(count):
            product[j] -= own * current[j]
        diagonal[step] = own
        length = _without(first, product)
        estimate = _largest_eigenvalue(diagonal, beside, step + 1, largest) if step else own
        settled = settled + 1 if estimate - largest <= _SETTLED * estimate else 0
        largest = max(estimate, largest)
        if settled == 2:
            break
    return math.sqrt(largest) if largest > 1e-15 else 0.0


@kernel
def _without(unit: np.ndarray, vector: np.ndarray) -> float:
    """Take the part along a unit vector out of a vector, and return the length of the rest."""
    along = squares = 0.0
    for j in range(uint64(len(unit))):
        along += unit[j] * vector[j]
    for j in range(uint64(len(unit))):
        vector[j] -= along * unit[j]
        squares += vector[j] * vector[j]
    return math.sqrt(squares)


@kernel
def _add_gram_product(matrix: np.ndarray, vector: np.ndarray, result: np.ndarray) -> None:
    count = uint64(len(matrix))
    for i in range(count):
        weight = 0.0
        for j in range(count):
            weight += matrix[i, j] * vector[j]
        for j in range(count):
            result[j] += weight * matrix[i, j]


@kernel
def _largest_eigenvalue(diagonal: np.ndarray, beside: np.ndarray, size: int, before: float) -> float:
    """Of a tridiagonal matrix, by Laguerre's method from above. ``before`` is that without its last row."""
    half_gap = (before - diagonal[size - 1]) / 2
    value = before - half_gap + math.sqrt(half_gap**2 + beside[size - 1] ** 2)
    for _ in range(30):
        # The characteristic polynomial and two derivatives, with each row scaled to keep them in range.
        p, slope, curve, last_p, last_slope, last_curve = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for row in range(uint64(size)):
            scale = 1 / value
            gap, link = (value - diagonal[row]) * scale, (beside[row] * scale) ** 2
            curve, last_curve = gap * curve + 2 * scale * slope - link * last_curve, curve
            slope, last_slope = gap * slope + scale * p - link * last_slope, slope
            p, last_p = gap * p - link * last_p, p
            if abs(slope) < 1e-100:
                p, slope, curve = p * 1e100, slope * 1e100, curve * 1e100
                last_p, last_slope, last_curve = last_p * 1e100, last_slope * 1e100, last_curve * 1e100
        if p <= 0:
            break
        change = size * p / (slope + math.sqrt(max((size - 1) * ((size - 1) * slope**2 - size * p * curve), 0.0)))
        value -= change
        if change < 1e-13 * value:
            break
    return value
