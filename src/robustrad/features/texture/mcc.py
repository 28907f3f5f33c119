"""The maximal correlation coefficient: the second singular value of a co-occurrence matrix scaled by its margins.

The first is 1 and its vector is known, so Lanczos's method finds the second from a few products with the matrix.
"""

import math

import numpy as np
from numba import uint64

from robustrad.kernel import kernel

_EPSILON = float(np.spacing(1))
_SETTLED = 1e-13
# Any start without a pattern will do.
_START = np.random.default_rng(0).uniform(-1, 1, 251)


@kernel
def maximal_correlation(
    cells: np.ndarray, places: np.ndarray, rows: np.ndarray, columns: np.ndarray, total: float, symmetric: bool
) -> float:
    """The coefficient, from a matrix's filled cells (which are overwritten), their places, and its sums."""
    count = uint64(len(rows))
    if count < 2:
        return 1.0
    # PyRadiomics's epsilon matters for the rarest levels of a large region.
    epsilon = _EPSILON * total * total
    for at in range(uint64(len(cells))):
        cells[at] /= math.sqrt(rows[places[0, at]] * columns[places[1, at]] + epsilon)
    most = 2 * len(rows) + 8
    vectors, tridiagonal = np.zeros((4, count)), np.empty((2, most))
    first, current, product, between = vectors[0], vectors[1], vectors[2], vectors[3]
    for j in range(count):
        first[j] = math.sqrt(columns[j] / total)
        product[j] = _START[j % uint64(251)] if columns[j] else 0.0
    largest, steps = 0.0, 0
    length = _without(first, product)
    while length > 1e-9 and steps < most:
        for j in range(count):
            current[j], product[j], between[j] = product[j] / length, -length * current[j], 0.0
        # Adding to one row again and again is slow, so a symmetric matrix is used transposed both times.
        _add_product(cells, places[1 - symmetric], places[int(symmetric)], current, between)
        _add_product(cells, places[0], places[1], between, product)
        diagonal = 0.0
        for j in range(count):
            diagonal += product[j] * current[j]
        for j in range(count):
            product[j] -= diagonal * current[j]
        tridiagonal[0, steps], tridiagonal[1, steps] = diagonal, length * length
        length = _without(first, product)
        steps += 1
        if steps % 3 == 0 or length <= 1e-9:
            before, largest = largest, _largest_eigenvalue(tridiagonal, steps)
            if largest - before <= _SETTLED * largest or largest > 1 - 1e-9:
                break
    return math.sqrt(largest) if largest > 1e-14 else 0.0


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
def _add_product(
    cells: np.ndarray, sources: np.ndarray, targets: np.ndarray, vector: np.ndarray, result: np.ndarray
) -> None:
    for at in range(uint64(len(cells))):
        result[targets[at]] += cells[at] * vector[sources[at]]


@kernel
def _largest_eigenvalue(tridiagonal: np.ndarray, size: int) -> float:
    """A tridiagonal matrix's largest eigenvalue, by Laguerre's method, from its diagonal and squared off-diagonal."""
    value = 0.0
    for row in range(size):
        value += tridiagonal[0, row]
    value = min(value, 1.0)
    for _ in range(30):
        # The characteristic polynomial and two derivatives, with each row scaled to keep them in range.
        p, slope, curve, last_p, last_slope, last_curve = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
        scale = 1 / value
        for row in range(uint64(size)):
            gap, link = (value - tridiagonal[0, row]) * scale, tridiagonal[1, row] * scale * scale
            curve, last_curve = gap * curve + 2 * scale * slope - link * last_curve, curve
            slope, last_slope = gap * slope + scale * p - link * last_slope, slope
            p, last_p = gap * p - link * last_p, p
            if abs(slope) < 1e-100:
                p, slope, curve = p * 1e100, slope * 1e100, curve * 1e100
                last_p, last_slope, last_curve = last_p * 1e100, last_slope * 1e100, last_curve * 1e100
        if not p > 0:
            break
        change = size * p / (slope + math.sqrt(max((size - 1) * ((size - 1) * slope**2 - size * p * curve), 0.0)))
        value -= change
        if change < 1e-14 * value:
            break
    return value
