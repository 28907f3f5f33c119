"""Zones: connected sets of voxels with one label."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from robustrad.features.lanes import LANES, store, whole_numbers
from robustrad.features.texture.lattice import BLOCKS_AT_ONCE, Blocks, Lattice, directions
from robustrad.kernel import kernel


class Zones(NamedTuple):
    labels: np.ndarray
    sizes: np.ndarray
    pieces: np.ndarray  # the piece of a zone that each voxel of the flat array belongs to
    parents: np.ndarray  # the piece that each piece was joined to; a zone's first piece is its own


def zones(labels: np.ndarray, lattice: Lattice, across: int | None = None, blocks: Blocks | None = None) -> Zones:
    """The zones in the lattice's flat array of labels, or in those ``blocks`` of it that make up whole slices."""
    return Zones(*find_zones(labels, blocks or lattice.blocks, *zone_links(lattice, across)))


def zone_links(lattice: Lattice, across: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The steps and the table that ``find_zones`` needs."""
    return lattice.steps(directions((1,), across)), _representatives(across)


@kernel
def zone_depths(pieces: np.ndarray, parents: np.ndarray, voxels: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Each zone's lowest value in the flat array of depths."""
    least = np.empty(len(parents), np.int32)
    least[:] = 1 << 16
    for voxel in voxels:
        least[pieces[voxel]] = min(least[pieces[voxel]], depths[voxel])
    for child in range(len(parents) - 1, -1, -1):
        least[parents[child]] = min(least[parents[child]], least[child])
    found = 0
    for root in range(len(parents)):
        least[found] = least[root]
        found += parents[root] == root
    return least[:found]


@kernel
def zone_matrix(labels: np.ndarray, sizes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Zones by (label, size) as a stack of one matrix, and the sizes that its columns stand for."""
    largest = 0
    for size in sizes:
        largest = max(largest, size)
    columns, found, distinct = np.zeros(largest + 1, np.int32), np.empty(len(sizes)), 0
    for size in sizes:
        if not columns[size]:
            found[distinct] = size
            distinct += 1
            columns[size] = distinct
    matrix = np.zeros((1, count, distinct), np.int32)
    for zone in range(len(sizes)):
        matrix[0, labels[zone] - 1, columns[sizes[zone]] - 1] += 1
    return matrix, found[:distinct]


@cache
def _representatives(across: int | None) -> np.ndarray:
    """A table from a set of earlier neighbours, as bits, to those that need a visit: one of each touching group."""
    steps = directions((1,), across)
    touching = (np.abs(steps[:, None] - steps).max(axis=2) <= 1) @ (1 << np.arange(len(steps)))
    around = np.zeros(1, np.int64)
    for neighbours in touching:
        around = np.concatenate([around, around | neighbours])
    left, chosen = np.arange(len(around)), np.zeros(len(around), np.int64)
    while left.any():
        group = left & -left
        chosen |= group
        for _ in steps:
            group = around[group] & left
        left &= ~group
    return chosen.astype(np.uint16)


@kernel
def find_zones(
    labels: np.ndarray, blocks: Blocks, steps: np.ndarray, representatives: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Union-find in one sweep. A parent always has a lower number than its child."""
    (voxels, starts, firsts, slots), same = blocks, np.empty(BLOCKS_AT_ONCE * LANES, np.uint16)
    piece_at, piece_labels = np.empty(len(labels), np.uint32), np.empty(len(voxels) + 1, np.int32)
    parents, sizes = np.empty(len(voxels) + 1, np.uint32), np.zeros(len(voxels) + 1, np.int32)
    back, pieces = np.zeros(17, np.uint64), uint64(0)
    for bit in range(len(steps)):
        back[bit] = steps[bit]
    for first in range(0, len(starts), BLOCKS_AT_ONCE):
        stop = min(first + BLOCKS_AT_ONCE, len(starts))
        for block in range(uint64(first), uint64(stop)):
            at = int64(starts[block])
            here = whole_numbers(labels, at)
            bits = here * 0
            for bit in range(len(steps) - 1, -1, -1):
                bits = bits + bits + (here == whole_numbers(labels, at - int64(back[uint64(bit)])))
            store(same, (int64(block) - first) * LANES, LANES, bits)
        for number in range(uint64(firsts[first]), uint64(firsts[stop])):
            voxel = uint64(voxels[number])
            links = uint32(representatives[same[slots[number]]])
            # Without a branch: a voxel with no link looks back at itself, and finds a new piece there.
            piece_at[voxel] = parents[pieces] = pieces
            piece_labels[pieces] = labels[voxel]
            pieces += uint64(links == 0)
            piece = parents[piece_at[voxel - back[trailing_zeros(uint32(links | 65536))]]]
            links = uint32(links & (links - 1))
            while links:
                other = parents[piece_at[voxel - back[trailing_zeros(links)]]]
                links = uint32(links & (links - 1))
                while parents[piece] != piece:
                    parents[piece] = parents[parents[piece]]
                    piece = parents[piece]
                while parents[other] != other:
                    parents[other] = parents[parents[other]]
                    other = parents[other]
                piece, other = min(piece, other), max(piece, other)
                parents[other] = piece
            piece_at[voxel] = piece
            sizes[piece] += 1
    for child in range(np.int64(pieces) - 1, -1, -1):
        if parents[child] != child:
            sizes[parents[child]] += sizes[child]
    found = 0
    for root in range(pieces):
        sizes[found], piece_labels[found] = sizes[root], piece_labels[root]
        found += parents[root] == root
    return piece_labels[:found], sizes[:found], piece_at, parents[:pieces]
