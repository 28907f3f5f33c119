"""Contours redrawn from SLIC superpixels, in a volume whose first axis runs through its slices."""

import numpy as np

from robustrad.features.threads import in_threads, threads_for
from robustrad.kernel import exact_kernel, inlined
from robustrad.volume import Box, bounding_box, grow

MARGIN_MM = 25.0
_COMPACTNESS = 0.05
_ROUNDS = 10
_FEWEST_PIXELS = 4
_ALWAYS_KEPT, _NEVER_KEPT = 0.9, 0.2
_GAUSSIAN = np.exp(-(np.arange(-4, 5) ** 2) / 2)
_GAUSSIAN /= _GAUSSIAN.sum()
# Pixels are held in square tiles, because a loop of fixed length over one tile compiles to a few vector instructions.
_SIDE = 8
_TILE = _SIDE * _SIDE
_TILE_ROW, _TILE_COLUMN = (axis.astype(np.float32) for axis in np.divmod(np.arange(_TILE), _SIDE))


class Superpixels:
    """The superpixels of about ``area`` mm² that touch a lesion. ``pixel`` is the size of a row and a column in mm."""

    def __init__(self, image: np.ndarray, mask: np.ndarray, pixel: tuple[float, float], area: float) -> None:
        margin = tuple(int(np.ceil(MARGIN_MM / side)) for side in pixel)
        self._shape, self._box = mask.shape, grow(bounding_box(mask), (0, *margin), mask.shape)
        image, mask = image[self._box], mask[self._box]
        lesion = image[mask]
        low, high = float(lesion.min()), float(lesion.max())
        span = high - low or 1.0
        self._labels = np.zeros(mask.shape, np.int32)
        chances, sizes = [np.zeros(1)], []
        count = 1

        def divided(z: int) -> tuple[int, Box, np.ndarray]:
            crop = grow(bounding_box(mask[z]), margin, mask.shape[1:])
            scaled = np.subtract(image[z][crop], low - 0.1 * span, dtype=float) / (1.2 * span)
            return z, crop, slic(scaled, pixel[0] / pixel[1], area / (pixel[0] * pixel[1]))

        for z, crop, labels in in_threads(
            divided, np.flatnonzero(mask.any(axis=(1, 2))).tolist(), threads_for(len(lesion))
        ):
            size = np.bincount(labels.ravel())
            overlap = np.bincount(labels[mask[z][crop]], minlength=len(size)) / size
            chance = np.where(overlap >= _ALWAYS_KEPT, 1.0, np.where(overlap <= _NEVER_KEPT, 0.0, overlap))
            chance[overlap.argmax()] = 1.0
            self._labels[z][crop] = labels + count
            count += len(size)
            chances.append(chance)
            sizes.append(size[overlap > 0])
        self._chances = np.concatenate(chances)
        self.mean_area = float(np.concatenate(sizes).mean() * pixel[0] * pixel[1])

    def redraw(self, random: np.random.Generator) -> np.ndarray:
        """A mask of whole superpixels, each kept by chance according to how much of it lies in the lesion."""
        result = np.zeros(self._shape, bool)
        result[self._box] = (random.random(len(self._chances)) < self._chances).take(self._labels)
        return result


def slic(image: np.ndarray, aspect: float, pixels: float) -> np.ndarray:
    """Connected superpixels of about so many pixels, numbered from 0, of a slice that is clipped to [0, 1].

    ``aspect`` is a pixel's height over its width.
    """
    wanted = max(min(round(image.size / pixels), image.size // _FEWEST_PIXELS), 1)
    steps = _grid_steps(image.shape, wanted, aspect)
    rows, columns = (np.arange(step // 2, size, round(step)) for step, size in zip(steps, image.shape, strict=True))
    count = len(rows) * len(columns)
    reach = [2 * round(step) for step in _grid_steps(image.shape, count, aspect)]
    unit = max(round(steps[0]) * aspect, round(steps[1]))
    labels = _cluster(_smooth(image), rows, columns, *reach, (aspect / unit) ** 2, 1 / unit**2)
    return _connect(labels, int(0.5 * image.size / count), int(3 * image.size / count))


def _grid_steps(shape: tuple[int, ...], cells: int, aspect: float) -> list[float]:
    """The height and width in pixels of so many cells, as square as the image allows."""
    side = (shape[0] * shape[1] / cells) ** 0.5
    steps = [side / aspect**0.5, side * aspect**0.5]
    for axis in (0, 1):
        if steps[axis] > shape[axis]:
            steps[axis], steps[1 - axis] = shape[axis], shape[1 - axis] / cells
    return [max(step, 1) for step in steps]


@exact_kernel
def _smooth(image: np.ndarray) -> np.ndarray:
    """The slice clipped to [0, 1], with NaN as 0, blurred by one pixel, and scaled to compete with distance."""
    height, width = image.shape
    reach = len(_GAUSSIAN) // 2
    across, line = np.empty((height, width)), np.empty(width + 2 * reach)
    for y in range(height):
        for x in range(width):
            line[x + reach] = min(image[y, x], 1.0) if image[y, x] > 0 else 0.0
        for x in range(reach):
            line[x] = line[reach + _reflect(x - reach, width)]
            line[width + reach + x] = line[reach + _reflect(width + x, width)]
        for x in range(width):
            total = 0.0
            for tap in range(2 * reach + 1):
                total += _GAUSSIAN[tap] * line[x + tap]
            across[y, x] = total
    result = np.zeros((height, width))
    for y in range(height):
        for tap in range(2 * reach + 1):
            source, weight, target = across[_reflect(y + tap - reach, height)], _GAUSSIAN[tap] / _COMPACTNESS, result[y]
            for x in range(width):
                target[x] += weight * source[x]
    return result


@inlined
def _reflect(index: int, size: int) -> int:
    index %= 2 * size
    return min(index, 2 * size - 1 - index)


@exact_kernel
def _cluster(
    image: np.ndarray, rows: np.ndarray, columns: np.ndarray, y_reach: int, x_reach: int, per_y: float, per_x: float
) -> np.ndarray:
    """K-means on position and intensity, from centres on a grid. Each competes only for the pixels in its reach."""
    height, width = image.shape
    tiles_across = (width + _SIDE - 1) // _SIDE
    tiles = (height + _SIDE - 1) // _SIDE * tiles_across
    count = len(rows) * len(columns)
    values = np.full(tiles * _TILE, np.inf, np.float32)  # no centre wins a pixel beyond the edge
    for y in range(height):
        for x in range(width):
            values[_place(y, x, tiles_across)] = image[y, x]
    # The last centre stands for none.
    centres, sums = np.zeros((count + 1, 3), np.float32), np.zeros((count + 1, 4))
    for k in range(count):
        centres[k, 0], centres[k, 1] = rows[k // len(columns)], columns[k % len(columns)]
    nearest, before = np.full(tiles * _TILE, count, np.int32), np.full(tiles * _TILE, count, np.int32)
    distances = np.empty(tiles * _TILE, np.float32)
    y_weight, x_weight = np.float32(per_y), np.float32(per_x)

    for _ in range(_ROUNDS):
        distances.fill(np.inf)
        for k in range(count):
            cy, cx, grey = centres[k, 0], centres[k, 1], centres[k, 2]
            if np.isnan(cy):
                continue
            y0, y1 = int(max(cy - y_reach, 0)), min(int(cy + y_reach), height - 1)
            x0, x1 = int(max(cx - x_reach, 0)), min(int(cx + x_reach), width - 1)
            y_middle, y_half = np.float32((y0 + y1) / 2), np.float32((y1 - y0) / 2)
            x_middle, x_half = np.float32((x0 + x1) / 2), np.float32((x1 - x0) / 2)
            for ty in range(y0 // _SIDE, y1 // _SIDE + 1):
                for tx in range(x0 // _SIDE, x1 // _SIDE + 1):
                    first = np.uint64((ty * tiles_across + tx) * _TILE)
                    tile_y, tile_x = np.float32(ty * _SIDE), np.float32(tx * _SIDE)
                    for i in range(_TILE):
                        at = first + np.uint64(i)
                        py, px = tile_y + _TILE_ROW[i], tile_x + _TILE_COLUMN[i]
                        dy, dx, dg = py - cy, px - cx, values[at] - grey
                        distance = y_weight * dy * dy + x_weight * dx * dx + dg * dg
                        wins = (
                            (distance < distances[at]) & (abs(py - y_middle) <= y_half) & (abs(px - x_middle) <= x_half)
                        )
                        distances[at] = distance if wins else distances[at]
                        nearest[at] = np.int32(k) if wins else nearest[at]

        changed = False
        for tile in range(tiles):
            tile_top, tile_left = tile // tiles_across * _SIDE, tile % tiles_across * _SIDE
            for i in range(_TILE):
                at = np.uint64(tile * _TILE + i)
                old, new = before[at], nearest[at]
                if old != new:
                    changed, before[at] = True, new
                    for j, amount in enumerate(
                        (tile_top + float(i // _SIDE), tile_left + float(i % _SIDE), np.float64(values[at]), 1.0)
                    ):
                        sums[old, j] -= amount
                        sums[new, j] += amount
        if not changed:
            break
        for k in range(count):
            for j in range(3):
                centres[k, j] = sums[k, j] / sums[k, 3]

    labels = np.full((height + 2, width + 2), -1, np.int32)
    for y in range(height):
        for x in range(width):
            labels[y + 1, x + 1] = nearest[_place(y, x, tiles_across)]
    return labels


@inlined
def _place(y: int, x: int, tiles_across: int) -> int:
    return (y // _SIDE * tiles_across + x // _SIDE) * _TILE + y % _SIDE * _SIDE + x % _SIDE


@exact_kernel
def _connect(framed: np.ndarray, smallest: int, largest: int) -> np.ndarray:
    """Number the connected pieces of clusters inside a frame of -1. A small piece joins a neighbour."""
    width = framed.shape[1]
    clusters, labels = framed.reshape(-1), np.full(framed.size, -1, np.int32)
    piece = np.empty(largest + 4, np.int64)
    count = 0
    for start in range(len(clusters)):
        if clusters[start] < 0 or labels[start] >= 0:
            continue
        labels[start], piece[0] = count, start
        size, visited, neighbour = 1, 0, 0
        while visited < size < largest:
            for offset in (1, -1, width, -width):
                at = piece[visited] + offset
                if labels[at] < 0 and clusters[at] == clusters[start]:
                    labels[at], piece[size] = count, at
                    size += 1
                    if size == largest:
                        break
                elif 0 <= labels[at] != count:
                    neighbour = labels[at]
            visited += 1
        if size < smallest:
            for member in range(size):
                labels[piece[member]] = neighbour
        else:
            count += 1
    return labels.reshape(framed.shape)[1:-1, 1:-1].copy()
