"""An image and its mask sampled on a turned grid."""

import numpy as np
from numba import uint64
from scipy import ndimage
from scipy.special import ndtr

from robustrad.features import spline
from robustrad.kernel import exact_kernel, kernel
from robustrad.volume import bounding_box, grow

# A cubic spline's coefficients forget a cut this many voxels away, to one part in 40,000.
SPLINE_MEMORY = 8
_OUTSIDE, _INSIDE, _NEAR_SURFACE = 0, 1, 2
# The share of a Gaussian one voxel wide that falls on the three nearest voxels, by position within the middle one.
_PLACES = 8192
_LABEL_WEIGHTS = np.diff(ndtr(np.arange(-1, 3) - (np.arange(_PLACES)[:, None] + 0.5) / _PLACES))


class Spline:
    """The cubic B-spline through a 3D array, mirrored at its edges."""

    def __init__(self, array: np.ndarray) -> None:
        self._coefficients = np.ascontiguousarray(np.pad(spline.coefficients(array), (1, 2), "reflect"))

    def sample(self, matrix: np.ndarray, start: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The array whose element at index ``i`` is the spline at ``start + matrix @ i``."""
        result = np.empty(shape)
        _sample(self._coefficients, np.ascontiguousarray(matrix), start, result)
        return result


class SmoothMask:
    """A 3D mask under SimpleITK's label-Gaussian interpolation: a weighted vote of the 27 nearest voxels."""

    def __init__(self, mask: np.ndarray) -> None:
        box = grow(bounding_box(mask), 2, mask.shape)
        self._corner, mask = np.array([side.start for side in box]), mask[box]
        self._votes = np.pad(np.where(mask, np.int8(1), np.int8(-1)), 1)  # nothing votes beyond the image
        near_surface = ndimage.maximum_filter(mask, 3) & ~ndimage.minimum_filter(mask, 3)
        self._states = np.where(near_surface, np.uint8(_NEAR_SURFACE), mask)
        self._outline = _row_ends(self._states != _OUTSIDE) + self._corner
        self.thin = np.count_nonzero(self.sample(np.eye(3), np.zeros(3))[0]) < np.count_nonzero(mask) / 2
        """Whether the vote would take most of the lesion, so that the nearest voxel decides instead."""
        if self.thin:
            self._states = mask.astype(np.uint8)

    def sample(self, matrix: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mask on the grid ``centre + matrix @ i``, in a box that holds all of it, and that box's first ``i``."""
        inverse = np.linalg.inv(matrix)
        outline, half_voxel = inverse @ (self._outline - centre).T, np.abs(inverse).sum(axis=1) / 2
        first, last = np.floor(outline.min(axis=1) - half_voxel), np.floor(outline.max(axis=1) + half_voxel)
        result = np.zeros((last - first + 1).astype(int), bool)
        start = centre - self._corner + matrix @ first
        _sample_mask(self._votes, self._states, np.ascontiguousarray(matrix), start, result)
        return result, first


def _row_ends(mask: np.ndarray) -> np.ndarray:
    """The first and last voxel of every row. However the mask is turned, its extremes are among them."""
    z, y = np.nonzero(mask.any(axis=2))
    rows = mask[z, y]
    ends = (rows.argmax(axis=1), mask.shape[2] - 1 - rows[:, ::-1].argmax(axis=1))
    return np.concatenate([np.column_stack([z, y, x]) for x in ends])


@kernel
def _sample(coefficients: np.ndarray, matrix: np.ndarray, start: np.ndarray, result: np.ndarray) -> None:
    depth, height, width = result.shape
    flat, row = coefficients.reshape(-1), uint64(coefficients.shape[2])
    plane = row * uint64(coefficients.shape[1])
    weights, corners = np.empty((3, 4, width)), np.empty(width, np.int64)
    for k in range(depth):
        for j in range(height):
            # A whole row's weights come first, in a loop that vectorises: twice as fast as voxel by voxel.
            corners.fill(0)
            for axis in range(3):
                size, step = coefficients.shape[axis], matrix[axis, 2]
                first, last = start[axis] + matrix[axis, 0] * k + matrix[axis, 1] * j, size - 4.0
                period = max(2 * last, 1e-9)
                w0, w1, w2, w3 = weights[axis, 0], weights[axis, 1], weights[axis, 2], weights[axis, 3]
                for i in range(width):
                    position = first + step * i
                    mirrored = min(abs(position - period * np.rint(position / period)), last)
                    corners[i] = corners[i] * size + int(mirrored)
                    w0[i], w1[i], w2[i], w3[i] = spline.cubic_weights(mirrored - np.floor(mirrored))
            for i in range(width):
                total = 0.0
                for a in range(4):
                    of_plane = 0.0
                    for b in range(4):
                        at, of_row = uint64(corners[i]) + uint64(a) * plane + uint64(b) * row, 0.0
                        for c in range(4):
                            of_row += weights[2, c, i] * flat[at + uint64(c)]
                        of_plane += weights[1, b, i] * of_row
                    total += weights[0, a, i] * of_plane
                result[k, j, i] = total


@exact_kernel
def _sample_mask(
    votes: np.ndarray, states: np.ndarray, matrix: np.ndarray, start: np.ndarray, result: np.ndarray
) -> None:
    depth, height, width = states.shape
    for k in range(result.shape[0]):
        for j in range(result.shape[1]):
            for i in range(result.shape[2]):
                z = start[0] + matrix[0, 0] * k + matrix[0, 1] * j + matrix[0, 2] * i + 0.5
                y = start[1] + matrix[1, 0] * k + matrix[1, 1] * j + matrix[1, 2] * i + 0.5
                x = start[2] + matrix[2, 0] * k + matrix[2, 1] * j + matrix[2, 2] * i + 0.5
                if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
                    continue
                plane, row, column = int(z), int(y), int(x)
                if states[plane, row, column] != _NEAR_SURFACE:
                    result[k, j, i] = states[plane, row, column] == _INSIDE
                    continue
                tz, ty, tx = int((z - plane) * _PLACES), int((y - row) * _PLACES), int((x - column) * _PLACES)
                total = 0.0
                for a in range(3):
                    for b in range(3):
                        line = 0.0
                        for c in range(3):
                            vote = votes[uint64(plane + a), uint64(row + b), uint64(column + c)]
                            line += _LABEL_WEIGHTS[tx, c] * vote
                        total += _LABEL_WEIGHTS[tz, a] * _LABEL_WEIGHTS[ty, b] * line
                result[k, j, i] = total > 0
