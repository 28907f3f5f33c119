"""Finding the pattern that is nearest to each patch, without measuring the distance to most of them.

The nearest pattern has the highest score: its product with the patch, less half its squared norm. The patterns' few
principal components give every score to within the product of the norms that they leave out. That mostly leaves one
candidate, and only where it leaves several are those scored in full and in double precision.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numba import float32, int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from robustrad.errors import InputError
from robustrad.features.lanes import LANES, aligned_zeros, load, maximum, not_below, store
from robustrad.features.patches.scales import Scale
from robustrad.features.threads import in_threads, threads_for
from robustrad.kernel import bare_kernel, kernel

_LEFT_OUT = 0.006  # The share of the patterns' squares. It decides the speed, and no label.
_ROWS = 8  # of a matrix, whose sums stay in registers together
_PARTS, _LEAST_VOXELS = 32, 1 << 14  # Threads share a lesion's parts, and only those in hand are normalised.


class Patterns(NamedTuple):
    """Some dictionaries with one size of patch, end to end. The fields after ``middle`` are of the rows less it."""

    side: int
    dimensions: int
    rows: np.ndarray
    halves: np.ndarray  # of the rows' squared norms
    bounds: np.ndarray  # where each dictionary starts, and the last ends
    middle: float
    rounding: float  # how far single precision can move a product, as a share of its factors' norms
    largest: float  # squared norm
    basis: np.ndarray
    estimates: np.ndarray  # from a patch's components, the norm of its rest, and 1, to the most that a score can be
    rests: np.ndarray

    @classmethod
    def of(cls, dictionaries: Sequence[np.ndarray]) -> Self:
        rows = np.concatenate([patterns.reshape(len(patterns), -1) for patterns in dictionaries], dtype=float)
        centred = rows - rows.mean()
        spreads, axes = np.linalg.eigh(centred.T @ centred)
        basis = axes.T[np.cumsum(spreads) >= _LEFT_OUT * spreads.sum()]
        components, squares = centred @ basis.T, np.einsum("ij,ij->i", centred, centred)
        rounding = (len(basis) ** 0.5 + 2) * (rows.shape[1] + 4) * 2.0**-24
        rests = np.sqrt((1 + rounding) * squares - np.einsum("ij,ij->i", components, components))
        return cls(
            dictionaries[0].shape[1],
            dictionaries[0].ndim - 1,
            rows,
            np.einsum("ij,ij->i", rows, rows) / 2,
            np.cumsum([0, *map(len, dictionaries)]),
            rows.mean(),
            rounding,
            squares.max(),
            _in_tiles(basis),
            _in_tiles(np.column_stack([components, rests, -squares / 2])),
            rests.astype(np.float32),
        )


def nearest_patterns(scale: Scale, patterns: Patterns) -> np.ndarray:
    """Labels each voxel, from 1, with the pattern nearest to its patch: a row of labels for each dictionary."""
    if np.count_nonzero(scale.rim) != patterns.dimensions:
        kinds = ("a single slice", "volumes") if patterns.dimensions == 3 else ("a volume", "single slices")
        raise InputError("This image is {}, but the patch dictionary was learnt from {}.".format(*kinds))
    values, count, offsets = scale.values.ravel(), len(scale.centres), scale.offsets(patterns.side).ravel()
    labels, size = np.empty((len(patterns.bounds) - 1, count), np.uint16), max(count // _PARTS, _LEAST_VOXELS)

    def label_part(start: int) -> None:
        centres = scale.centres[start : start + size]
        low, high = centres[0] + offsets[0], centres[-1] + offsets[-1] + 1
        _label(scale.normalised(values[low:high]), centres - low, offsets, patterns, labels, start)

    in_threads(label_part, range(0, count, size), threads_for(count))
    return labels


def _in_tiles(matrix: np.ndarray) -> np.ndarray:
    padded = np.pad(matrix, [(0, -len(matrix) % _ROWS), (0, 0)])
    return padded.reshape(-1, _ROWS, matrix.shape[1]).swapaxes(1, 2).astype(np.float32, order="C")


@kernel
def _label(
    values: np.ndarray, centres: np.ndarray, offsets: np.ndarray, patterns: Patterns, labels: np.ndarray, start: int
) -> None:
    """Writes the centres' labels from the column ``start`` on. Each lane is one voxel."""
    size, kept = len(offsets), patterns.estimates.shape[1] - 2
    patches, components = aligned_zeros(size * LANES, np.float32), aligned_zeros((kept + _ROWS) * LANES, np.float32)
    scores = aligned_zeros(len(patterns.estimates) * _ROWS * LANES, np.float32)
    candidates, whole, best = np.empty(len(patterns.rows) + 1, np.int64), np.empty((LANES, size)), np.empty(LANES)
    for first in range(0, len(centres), LANES):
        count, gathered = min(LANES, len(centres) - first), 0
        _gather(values, centres, first, count, offsets, patterns.middle, patches)
        _multiply(patterns.basis, patches, components)
        _append_rest(patches, components, kept, patterns.rounding, patterns.largest)
        _multiply(patterns.estimates, components, scores)
        rest = load(components, kept * LANES, LANES)
        for number in range(len(labels)):
            low, high = patterns.bounds[number], patterns.bounds[number + 1]
            found, contested = _list_candidates(scores, low, high, patterns.rests, rest, count, candidates)
            for lane in range(LANES):
                best[lane] = -np.inf
            for candidate in candidates[:found]:
                row, lanes = candidate >> LANES, candidate & ((1 << LANES) - 1)
                while lanes:
                    lane, lanes = uint64(trailing_zeros(lanes)), lanes & (lanes - 1)
                    bit, voxel = 1 << int64(lane), uint64(first) + lane
                    if contested & bit:
                        if not gathered & bit:
                            gathered |= bit
                            for part in range(uint64(size)):
                                whole[lane, part] = values[uint64(centres[voxel] + offsets[part])]
                        product = 0.0
                        for part in range(uint64(size)):
                            product += whole[lane, part] * patterns.rows[uint64(row), part]
                        if product - patterns.halves[row] <= best[lane]:
                            continue
                        best[lane] = product - patterns.halves[row]
                    labels[uint64(number), uint64(start) + voxel] = row - low + 1


@bare_kernel
def _gather(
    values: np.ndarray,
    centres: np.ndarray,
    first: int,
    count: int,
    offsets: np.ndarray,
    middle: float,
    patches: np.ndarray,
) -> None:
    """Copies the patches of ``count`` voxels, less ``middle``. Voxels that follow each other are copied together."""
    lane = 0
    while lane < count:
        centre, length = centres[first + lane], 1
        while lane + length < count and centres[uint64(first + lane + length)] == centre + length:
            length += 1
        for part in range(len(offsets)):
            store(patches, part * LANES + lane, length, load(values, centre + offsets[uint64(part)], length) - middle)
        lane += length


@bare_kernel
def _multiply(tiles: np.ndarray, vectors: np.ndarray, products: np.ndarray) -> None:
    """The matrix times each lane's vector."""
    for tile in range(uint64(len(tiles))):
        a = b = c = d = e = f = g = h = load(vectors, 0, 0)
        for part in range(uint64(tiles.shape[1])):
            column, at = load(vectors, int64(part) * LANES, LANES), (tile, part)
            a, b = a + tiles[*at, 0] * column, b + tiles[*at, 1] * column
            c, d = c + tiles[*at, 2] * column, d + tiles[*at, 3] * column
            e, f = e + tiles[*at, 4] * column, f + tiles[*at, 5] * column
            g, h = g + tiles[*at, 6] * column, h + tiles[*at, 7] * column
        for row, product in enumerate((a, b, c, d, e, f, g, h)):
            store(products, (int64(tile) * _ROWS + row) * LANES, LANES, product)


@bare_kernel
def _append_rest(patches: np.ndarray, components: np.ndarray, kept: int, rounding: float, largest: float) -> None:
    """Follows the components with the norm that they leave out, raised to cover all rounding, and with 1."""
    squares = explained = load(patches, 0, 0)
    for at in range(0, len(patches), LANES):
        squares = squares + load(patches, at, LANES) * load(patches, at, LANES)
    for at in range(0, kept * LANES, LANES):
        explained = explained + load(components, at, LANES) * load(components, at, LANES)
    store(components, kept * LANES, LANES, (1 + 4 * rounding) * squares - explained + rounding * largest)
    for at in range(uint64(kept * LANES), uint64((kept + 1) * LANES)):
        components[at], components[at + uint64(LANES)] = np.sqrt(components[at]), float32(1)


@bare_kernel
def _list_candidates(
    scores: np.ndarray, low: int, high: int, rests: np.ndarray, rest: Any, count: int, candidates: np.ndarray
) -> tuple[int, int]:
    """Lists the rows that may be nearest in any lane, each followed by a bit for each lane.

    Returns their number, and the bits of the lanes that have several.
    """
    doubt, middle = rest * 2, (low + high) // 2
    lower = upper = load(scores, 0, 0) - np.inf
    for row in range(middle, high):  # In two halves, since each maximum waits for the one before.
        other = row - middle + low
        lower = maximum(lower, load(scores, other * LANES, LANES) - doubt * rests[uint64(other)])
        upper = maximum(upper, load(scores, row * LANES, LANES) - doubt * rests[uint64(row)])
    certain, used = maximum(lower, upper), (1 << count) - 1
    found = met = contested = 0
    for row in range(low, high):
        lanes = not_below(load(scores, row * LANES, LANES), certain) & used
        candidates[uint64(found)] = row << LANES | lanes
        found += lanes != 0
    for candidate in candidates[:found]:
        contested |= met & candidate
        met |= candidate
    return found, contested & used
