"""A matrix that follows a sliding window. Most of its cells are empty, so it keeps a list of the others."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from robustrad.features.maps.window import GreyImage
from robustrad.features.texture.cells import Cells, empty_cells
from robustrad.kernel import inlined

_NO_CELL = 1 << 30


class Tally(NamedTuple):
    """A cell's key is its row, which is a strip's label, moved up by ``shift`` bits, and its column.

    The key 0 stands for no cell. Its count starts high, so that it never joins the list.
    """

    table: np.ndarray
    listed: np.ndarray
    shift: np.uint64
    cells: Cells

    @classmethod
    def of(cls, image: GreyImage, columns: int, dtype: type | np.dtype = np.int32) -> "Tally":
        rows, shift = image.most_levels() + 1, columns.bit_length()
        table, room = np.zeros(rows << shift, dtype), rows * (columns + 1)
        table[0] = _NO_CELL
        return cls(table, np.empty(room, np.uint32), np.uint64(shift), empty_cells(room))


@inlined
def count_in(tally: Tally, filled: int, keys: np.ndarray, voxels: np.ndarray, weight: float) -> int:
    """Counts the keys of those voxels. Returns how many cells are then listed."""
    found = uint64(filled)
    for number in range(uint64(len(voxels))):
        key = keys[voxels[number]]
        before = tally.table[key]
        tally.table[key], tally.listed[found] = before + weight, key
        found += uint64(before == 0)
    return int64(found)


@inlined
def count_out(tally: Tally, keys: np.ndarray, voxels: np.ndarray, weight: float) -> None:
    """Takes them out again. A cell that is emptied must not be counted into until ``list_cells`` has dropped it."""
    for number in range(uint64(len(voxels))):
        tally.table[keys[voxels[number]]] -= weight


@inlined
def list_cells(tally: Tally, filled: int, ranks: np.ndarray, columns: np.ndarray) -> int:
    """Drops the empty cells, and puts the others into ``cells``, with their rows and columns numbered anew."""
    found = uint64(0)
    for at in range(uint64(filled)):
        key = uint64(tally.listed[at])
        cell = tally.table[key]
        tally.listed[found], tally.cells.counts[found] = key, cell
        tally.cells.rows[found] = ranks[key >> tally.shift]
        tally.cells.columns[found] = columns[key & ((uint64(1) << tally.shift) - uint64(1))]
        found += uint64(cell != 0)
    return int64(found)


@inlined
def clear(tally: Tally, filled: int) -> None:
    for at in range(uint64(filled)):
        tally.table[tally.listed[at]] = 0
    tally.table[0] = _NO_CELL
