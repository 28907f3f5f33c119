"""From planar contours in patient space to voxels."""

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.alignment import indices
from robustrad.io.images.files import check_size
from robustrad.volume import Volume

_FLAT = 0.2  # of a slice: coordinates are stored rounded


def rasterize(contours: list[np.ndarray], image: Volume, notes: list[str]) -> Volume:
    """A voxel is inside if its centre is within an odd number of a plane's contours, so a ring keeps its hole."""
    grid = _grid(contours, image, notes)
    outlines = [indices(contour, grid) for contour in contours]
    points = np.concatenate(outlines)
    low, high = np.rint(points.min(axis=0)), np.rint(points.max(axis=0))
    size = tuple(int(side) for side in high - low + 1)
    check_size(size, "The structure")
    array = np.zeros(size[::-1], bool)
    for outline in outlines:
        array[round(outline[:, 2].mean() - low[2])] ^= _fill(outline[:, :2] - low[:2], array.shape[1:])
    return Volume(array, grid.spacing, tuple(grid.position(low).tolist()), grid.direction)


def _fill(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each edge flips, in every row that it crosses, the pixels to its right."""
    (x, y), (next_x, next_y) = polygon.round(6).T, np.roll(polygon, -1, axis=0).round(6).T
    levels = np.arange(shape[0])[:, None]
    rows, edges = np.nonzero((y <= levels) != (next_y <= levels))
    crossings = x[edges] + (rows - y[edges]) * (next_x - x)[edges] / (next_y - y)[edges]
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).astype(int).clip(0, shape[1])), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def _grid(contours: list[np.ndarray], image: Volume, notes: list[str]) -> Volume:
    """The image's own grid if the contours lie on its slices, else a grid with a slice for each of their planes."""
    direction, pixel = np.reshape(image.direction, (3, 3)), image.spacing[:2]
    along_slices = all(np.ptp(indices(contour, image)[:, 2]) < _FLAT for contour in contours)
    if not along_slices:
        longest = max(contours, key=lambda contour: np.linalg.svd(contour - contour.mean(axis=0), compute_uv=False)[1])
        direction = np.linalg.svd(longest - longest.mean(axis=0), full_matrices=False)[2].T
        pixel = (min(image.spacing) / 2,) * 2
    normal = np.linalg.inv(direction)[2]
    slice_gap = float(np.abs(normal @ image.axes).max())
    heights = [(contour - image.origin) @ normal for contour in contours]
    if max(map(np.ptp, heights)) > _FLAT * slice_gap:
        raise InputError("The contours do not lie in parallel planes. Export the structure as a label map.")

    depths = np.sort([height.mean() for height in heights])
    depths = depths[np.diff(depths, prepend=-np.inf) > 0.05 * slice_gap]
    gaps = np.diff(depths)
    gap = float((depths[-1] - depths[0]) / np.rint(gaps / gaps.min()).sum()) if len(gaps) else slice_gap
    on_slices = along_slices and np.abs(depths / slice_gap - np.rint(depths / slice_gap)).max() < _FLAT
    drawn_on_thicker_slices = len(gaps) > 1 and 1.5 * slice_gap < gap > np.median(gaps) / 1.5
    if on_slices and not drawn_on_thicker_slices:
        if len(gaps) and gaps.max() > 1.5 * slice_gap:
            notes.append("The structure skips some slices, which were left empty.")
        return image
    notes.append(f"The contours are {gap:.3g} mm apart, and not one on each slice; each voxel took the nearest.")
    origin = image.origin + depths[0] * direction[:, 2]
    return Volume(image.array, (*pixel, gap), tuple(origin.tolist()), tuple(direction.ravel().tolist()))
