"""The maximal correlation coefficient: the second singular value of a co-occurrence matrix scaled by its margins.

The first is 1 and its vector is known, so Lanczos's method finds the second from a few products with the matrix.
"""

import math

import numpy as np
from numba import uint64

from robustrad.features.texture.cells import Cells
from robustrad.kernel import bare_kernel, inlined

_EPSILON = float(np.spacing(1))
_SETTLED = 1e-13
# Any start without a pattern will do.
_START = np.random.default_rng(0).uniform(-1, 1, 251)


@inlined
def mcc_room(count: int) -> int:
    """The size of the scratch array for a matrix of ``count`` levels."""
    return 8 * count + 16


@bare_kernel
def maximal_correlation(
    cells: Cells, filled: int, rows: np.ndarray, columns: np.ndarray, total: float, symmetric: bool, scratch: np.ndarray
) -> float:
    """The coefficient, from a matrix's filled cells (which are overwritten, and folded if symmetric) and its sums."""
    count = uint64(len(rows))
    if count < 2:
        return 1.0
    # PyRadiomics's epsilon matters for the rarest levels of a large region.
    epsilon = _EPSILON * total * total
    scaled, size = cells.counts[:filled], len(rows)
    for at in range(uint64(filled)):
        scaled[at] /= math.sqrt(rows[cells.rows[at]] * columns[cells.columns[at]] + epsilon)
    most = 2 * size + 8
    first, current, product = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
    between, diagonals, links = scratch[3 * size : 4 * size], scratch[4 * size :], scratch[4 * size + most :]
    for j in range(count):
        first[j], current[j] = math.sqrt(columns[j] / total), 0.0
        product[j] = _START[j % uint64(251)] if columns[j] else 0.0
    largest, steps = 0.0, 0
    length = _without(first, product)
    while length > 1e-9 and steps < most:
        for j in range(count):
            current[j], product[j], between[j] = product[j] / length, -length * current[j], 0.0
        _add_product(scaled, cells.columns, cells.rows, symmetric, current, between)
        _add_product(scaled, cells.rows, cells.columns, symmetric, between, product)
        diagonal = 0.0
        for j in range(count):
            diagonal += product[j] * current[j]
        for j in range(count):
            product[j] -= diagonal * current[j]
        diagonals[steps], links[steps] = diagonal, length * length
        length = _without(first, product)
        steps += 1
        if steps % 3 == 0 or length <= 1e-9:
            before, largest = largest, _largest_eigenvalue(diagonals, links, steps)
            if largest - before <= _SETTLED * largest or largest > 1 - 1e-9:
                break
    return math.sqrt(largest) if largest > 1e-14 else 0.0


@bare_kernel
def _without(unit: np.ndarray, vector: np.ndarray) -> float:
    """Take the part along a unit vector out of a vector, and return the length of the rest."""
    along = squares = 0.0
    for j in range(uint64(len(unit))):
        along += unit[j] * vector[j]
    for j in range(uint64(len(unit))):
        vector[j] -= along * unit[j]
        squares += vector[j] * vector[j]
    return math.sqrt(squares)


@bare_kernel
def _add_product(
    cells: np.ndarray, sources: np.ndarray, targets: np.ndarray, folded: bool, vector: np.ndarray, result: np.ndarray
) -> None:
    half = uint64((len(cells) + 1) // 2)
    for turn in range(uint64(len(cells))):
        # Adding to one row again and again is slow, so the two halves of the list take turns.
        at = (turn >> uint64(1)) + (turn & uint64(1)) * half
        source, target = sources[at], targets[at]
        result[target] += cells[at] * vector[source]
        if folded:
            result[source] += cells[at] * vector[target]


@bare_kernel
def _largest_eigenvalue(diagonals: np.ndarray, links: np.ndarray, size: int) -> float:
    """A tridiagonal matrix's largest eigenvalue, by Laguerre's method, from its diagonal and squared off-diagonal."""
    value = 0.0
    for row in range(size):
        value += diagonals[row]
    value = min(value, 1.0)
    for _ in range(30):
        # The characteristic polynomial and two derivatives, with each row scaled to keep them in range.
        p, slope, curve, last_p, last_slope, last_curve = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
        scale = 1 / value
        for row in range(uint64(size)):
            gap, link = (value - diagonals[row]) * scale, links[row] * scale * scale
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
