"""Puts a sheared image, as from a tilted gantry, on a grid with square corners."""

import numpy as np

from robustrad.io.images.layout import check_size, placement
from robustrad.volume import Volume

_SQUARE = 2e-3  # The cosine of 89.9 degrees. Headers store their axes rounded.


def straightened(image: Volume, mask: np.ndarray, notes: list[str]) -> tuple[Volume, np.ndarray]:
    """Shifts rows and slices by whole voxels, so that no value is interpolated and every volume stays as it is.

    The image's edge is repeated into the corners that open up. An image that is not sheared is returned unchanged.
    """
    if image.array.ndim != 3:
        return image, mask
    direction = np.reshape(image.direction, (3, 3))
    if (cosine := np.abs(direction.T @ direction - np.eye(3)).max()) < _SQUARE:
        return image, mask
    # The slices stay whole. They are stacked along z, unless another axis is much coarser.
    through = int(np.argmax(np.multiply(image.spacing, (1, 1, 1.5))))
    order = [axis for axis in range(3) if axis != through] + [through]
    square, triangle = np.linalg.qr(image.axes[:, order])
    sides = np.diag(triangle)
    values, region = (array.T.transpose(order).T for array in (image.array, mask))
    slices, rows, columns = values.shape
    slopes = triangle / sides[:, None]
    row_shifts = np.rint(slopes[1, 2] * np.arange(slices)).astype(int)
    column_shifts = np.rint(np.add.outer(slopes[0, 2] * np.arange(slices), slopes[0, 1] * np.arange(rows))).astype(int)
    new_rows = np.arange(row_shifts.min(), rows + row_shifts.max())
    new_columns = np.arange(column_shifts.min(), columns + column_shifts.max())
    shape = (slices, len(new_rows), len(new_columns))
    check_size(shape[::-1], "The straightened image", values.itemsize)

    new_values, new_region = np.empty(shape, values.dtype), np.empty(shape, bool)
    for z in range(slices):
        y = (new_rows - row_shifts[z])[:, None]
        near_y = y.clip(0, rows - 1)
        x = new_columns - column_shifts[z, near_y]
        near_x = x.clip(0, columns - 1)
        new_values[z] = values[z, near_y, near_x]
        new_region[z] = region[z, near_y, near_x] & (y == near_y) & (x == near_x)

    back = np.argsort(order)
    origin = image.origin + (square * sides) @ (new_columns[0], new_rows[0], 0)
    new_values, new_region = (np.ascontiguousarray(array.T.transpose(back).T) for array in (new_values, new_region))
    tilt = np.degrees(np.arcsin(min(cosine, 1)))
    notes.append(
        f"The image is sheared by {tilt:.1f} degrees, as by a tilted gantry. Whole voxels were shifted to undo it."
    )
    return Volume(new_values, *placement(sides[back], origin, square[:, back])), new_region
