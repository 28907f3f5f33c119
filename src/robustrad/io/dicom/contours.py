"""Finds the pixels that the contours of one plane enclose (PS3.3 C.8.8.6)."""

import numpy as np

_ON_PATH = 1e-5  # of a pixel
_ROUNDING = 0.02  # of a pixel: coordinates are stored with few digits


def enclosed(outlines: list[np.ndarray], shape: tuple[int, int], exclusive: bool) -> np.ndarray:
    """The pixels whose centre lies within the outlines or on one of them.

    Args:
        outlines: Closed polygons, as (x, y) pixel indices.
        shape: The plane's rows and columns.
        exclusive: Whether overlaps cancel out. Otherwise they count once, and an outline within another is a hole.
    """
    outlines = [np.rint(one) if np.abs(one - np.rint(one)).max() < _ROUNDING else one.round(6) for one in outlines]
    plane = np.zeros(shape, bool)
    if exclusive:
        for outline in outlines:
            plane ^= _interior(outline, shape)
        for outline in outlines:
            plane[_path(outline)] = True
        return plane
    for outer, holes in _with_holes(outlines):
        part = _interior(outer, shape)
        for hole in holes:
            part &= ~_interior(hole, shape)
        for outline in (outer, *holes):
            part[_path(outline)] = True
        plane |= part
    return plane


def _with_holes(outlines: list[np.ndarray]) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Each outer outline with the outlines directly within it. An outline within a hole is an outer one again."""
    lows, highs = (np.array([end(outline, axis=0) for outline in outlines]) for end in (np.min, np.max))
    within = ((lows[:, None] > lows - _ROUNDING) & (highs[:, None] < highs + _ROUNDING)).all(axis=2)
    np.fill_diagonal(within, False)
    for inner, outer in np.argwhere(within):
        within[inner, outer] = _lies_within(outlines[inner], outlines[outer])
    within &= ~within.T  # A repeated outline is no hole in itself.
    levels = np.zeros(len(outlines), int)
    for inner in np.argsort(within.sum(axis=1)):
        levels[inner] = levels[within[inner]].max(initial=-1) + 1
    return [
        (outlines[outer], [outlines[hole] for hole in np.flatnonzero(within[:, outer] & (levels == level + 1))])
        for outer, level in enumerate(levels)
        if level % 2 == 0
    ]


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether the corners of one outline, and the middles of its sides, are all inside another or on it."""
    from skimage.measure import points_in_poly

    points = np.concatenate([inner, (inner + np.roll(inner, -1, axis=0)) / 2])
    sides = np.roll(outer, -1, axis=0) - outer
    for point in points[~points_in_poly(points, outer)]:
        along = (((point - outer) * sides).sum(axis=1) / (sides**2).sum(axis=1).clip(1e-12)).clip(0, 1)
        if np.linalg.norm(outer + along[:, None] * sides - point, axis=1).min() > _ROUNDING:
            return False
    return True


def _interior(polygon: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Each side flips, in every row that it crosses, the pixels to its right."""
    (x, y), (next_x, next_y) = polygon.T, np.roll(polygon, -1, axis=0).T
    levels = np.arange(shape[0])[:, None]
    rows, sides = np.nonzero((y <= levels) != (next_y <= levels))
    crossings = x[sides] + (rows - y[sides]) * (next_x - x)[sides] / (next_y - y)[sides]
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).astype(int).clip(0, shape[1])), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def _path(polygon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pixel centres that the sides pass through."""
    sides = np.roll(polygon, -1, axis=0) - polygon
    # Each side is tried at the whole numbers along the axis on which it is longer.
    longer = np.abs(sides).argmax(axis=1)
    starts, lengths = (array[np.arange(len(polygon)), longer] for array in (polygon, sides))
    firsts = np.ceil(np.minimum(starts, starts + lengths) - _ON_PATH)
    counts = (np.floor(np.maximum(starts, starts + lengths) + _ON_PATH) - firsts + 1).astype(int)
    side = np.repeat(np.arange(len(polygon)), counts)
    steps = firsts[side] + np.arange(len(side)) - (counts.cumsum() - counts)[side]
    shares = (steps - starts[side]) / np.where(lengths, lengths, 1)[side]
    points = polygon[side] + shares.clip(0, 1)[:, None] * sides[side]
    centres = np.rint(points[np.abs(points - np.rint(points)).max(axis=1) < _ON_PATH]).astype(int)
    return centres[:, 1], centres[:, 0]
