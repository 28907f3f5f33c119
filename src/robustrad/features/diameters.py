"""The largest distances between the vertices of a mask's surface, found among the corners of convex hulls."""

import math
from collections.abc import Sequence

import numpy as np
from numba import uint64

from robustrad.kernel import kernel


def diameters(padded: np.ndarray, places: Sequence[np.ndarray], spacing: np.ndarray) -> tuple[list[float], np.ndarray]:
    """The largest distance within a plane across z, y and x, and then in space. The mask has an empty border.

    ``places`` says where its planes lie along each axis. Also gives the points, in mm, among which the corners of
    the surface's convex hull are.
    """
    vertices, shape = _vertices(padded, *places), np.array([2 * kept[-1] + 2 for kept in places])
    found, corners = [], np.ones(len(vertices), bool)
    for axis in range(3):
        others = [other for other in range(3) if other != axis]
        distance, on_hull = _planar(vertices, axis, *others, shape, spacing / 2)
        found.append(distance)
        corners &= on_hull
    # A corner of the hull in space is a corner in each of the three planes through it.
    points = vertices[corners] * (spacing / 2)
    return [*found, _largest_distance(np.ascontiguousarray(points.T), len(points))], points


@kernel
def _vertices(padded: np.ndarray, z_at: np.ndarray, y_at: np.ndarray, x_at: np.ndarray) -> np.ndarray:
    """The points halfway between a voxel inside and one outside, in half voxels."""
    flat = padded.reshape(padded.size)
    _, height, width = padded.shape
    steps, count = (height * width, width, 1), 0
    for step in steps:
        for at in range(uint64(padded.size - step)):
            count += flat[at] != flat[at + uint64(step)]
    vertices, found = np.empty((count, 3), np.int64), 0
    for axis, step in enumerate(steps):
        for at in range(uint64(padded.size - step)):
            if flat[at] != flat[at + uint64(step)]:
                z, rest = divmod(np.int64(at), height * width)
                y, x = divmod(rest, width)
                vertices[found, 0], vertices[found, 1], vertices[found, 2] = 2 * z_at[z], 2 * y_at[y], 2 * x_at[x]
                vertices[found, axis] += 1
                found += 1
    return vertices


@kernel
def _planar(
    vertices: np.ndarray, across: int, down: int, along: int, shape: np.ndarray, spacing: np.ndarray
) -> tuple[float, np.ndarray]:
    """The largest distance within a plane, and which vertices are corners of their plane's hull."""
    ends = np.empty((shape[across], 2, shape[down]), np.int64)
    ends.fill(-1)
    for number in range(len(vertices)):
        plane, row = vertices[number, across], vertices[number, down]
        for end in range(2):
            known = ends[plane, end, row]
            if known < 0 or (vertices[number, along] > vertices[known, along]) == end:
                ends[plane, end, row] = number
    largest, on_hull = 0.0, np.zeros(len(vertices), np.bool_)
    chain, points = np.empty(shape[down], np.int64), np.zeros((3, 2 * shape[down]))
    for plane in range(shape[across]):
        count = 0
        for end in range(2):
            # Andrew's monotone chain over one end of each row.
            length = 0
            for row in range(shape[down]):
                new = ends[plane, end, row]
                if new < 0:
                    continue
                while length > 1:
                    a, b = chain[length - 2], chain[length - 1]
                    bulge = (vertices[b, along] - vertices[a, along]) * (row - vertices[a, down])
                    bulge -= (vertices[new, along] - vertices[a, along]) * (vertices[b, down] - vertices[a, down])
                    if bulge * (2 * end - 1) > 0:
                        break
                    length -= 1
                chain[length] = new
                length += 1
            for link in range(length):
                on_hull[chain[link]] = True
                points[0, count] = vertices[chain[link], down] * spacing[down]
                points[1, count] = vertices[chain[link], along] * spacing[along]
                count += 1
        largest = max(largest, _largest_distance(points, count))
    return largest, on_hull


@kernel
def _largest_distance(points: np.ndarray, count: int) -> float:
    largest = 0.0
    for i in range(uint64(count)):
        for j in range(i):
            square = (points[0, i] - points[0, j]) ** 2 + (points[1, i] - points[1, j]) ** 2
            largest = max(largest, square + (points[2, i] - points[2, j]) ** 2)
    return math.sqrt(largest)
