"""Slices of a scan with contours on them, as small SVG pictures. They hold no text of the user's."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from itertools import permutations
from typing import Self

import numpy as np

from robustrad.volume import Volume, bounding_box

SIDE = 100
"""Of a picture, in its own units."""
_CONTEXT, _LEAST_MARGIN = 1.8, 30.0
"""The field of view is this multiple of the lesion's length, and at least so many mm more than it."""
_PLANES = ("axial", "coronal", "sagittal")
_LEFT_AND_TOP = (("R", "A"), ("R", "S"), ("A", "S"))
_CT_WINDOWS = {"lung": (-1350.0, 150.0), "soft tissue": (-160.0, 240.0), "bone": (-450.0, 1050.0)}


@dataclass(frozen=True)
class Window:
    black: float
    white: float
    name: str

    def grey(self, values: np.ndarray) -> np.ndarray:
        shares = (values.astype(np.float32) - self.black) / ((self.white - self.black) or 1)
        return (np.fmin(np.fmax(shares, 0), 1) * 255 + 0.5).astype(np.uint8)


@dataclass(frozen=True)
class Upright:
    """A scan whose axes run to the feet, the back and the patient's left, as nearly as its grid allows."""

    array: np.ndarray
    spacing: list[float]
    order: tuple[int, ...]
    steps: tuple[slice, ...]

    @classmethod
    def of(cls, image: Volume) -> Self:
        """A view, without resampling. A 2D image becomes one axial slice."""
        order, steps = _turn_of(tuple(image.direction), image.array.ndim)
        spacing = [[*image.spacing, 1.0][2 - axis] for axis in order]
        return cls(_turned(image.array, order, steps), spacing, order, steps)

    def alike(self, mask: np.ndarray) -> np.ndarray:
        """Another array on the scan's grid, turned in the same way."""
        return _turned(mask, self.order, self.steps)

    def planes(self) -> list[int]:
        """The axes across which there is something to see, that of the acquired slices first."""
        if 1 in self.array.shape:
            return [self.array.shape.index(1)]
        z, y, x = map(math.log, self.spacing)
        first = min(range(3), key=lambda axis: round(abs((y - x, z - x, z - y)[axis]), 2))
        return [first, *(axis for axis in range(3) if axis != first)]


@lru_cache
def _turn_of(stored: tuple[float, ...], dimensions: int) -> tuple[tuple[int, ...], tuple[slice, ...]]:
    """The order of the array's axes, and the way along each, that come nearest to upright."""
    direction = np.eye(3)
    direction[:dimensions, :dimensions] = np.reshape(stored, (dimensions, -1))
    cosines = direction[::-1, ::-1] * [[-1], [1], [1]]
    order = max(permutations(range(3)), key=lambda axes: sum(abs(cosines[to, of]) for to, of in enumerate(axes)))
    return order, tuple(slice(None, None, -1 if cosines[to, of] < 0 else 1) for to, of in enumerate(order))


def _turned(array: np.ndarray, order: tuple[int, ...], steps: tuple[slice, ...]) -> np.ndarray:
    return (array[None] if array.ndim == 2 else array).transpose(order)[steps]


class Viewer:
    """Draws one lesion. Every view has the same scale and window, and passes through the lesion's widest slice."""

    def __init__(self, image: Volume, mask: np.ndarray, modality: str, pixels: int, is_placed: bool = True) -> None:
        """``pixels`` limits a picture's detail. An image that ``is_placed`` in a patient gets the sides' letters."""
        self.scan, self._pixels, self._is_placed = Upright.of(image), pixels, is_placed and mask.ndim == 3
        self.mask = self.scan.alike(mask)
        stored = [slice(0, 1), *bounding_box(mask)][-3:]  # Quicker in the stored order.
        self.box = tuple(
            side if step.step > 0 else slice(size - side.stop, size - side.start)
            for side, step, size in zip(
                (stored[axis] for axis in self.scan.order), self.scan.steps, self.mask.shape, strict=True
            )
        )
        axes = list(zip(self.box, self.mask.shape, self.scan.spacing, strict=True))
        length = max((side.stop - side.start) * step for side, size, step in axes if size > 1)
        whole = max(size * step for _, size, step in axes if size > 1)
        self.field = max(min(max(_CONTEXT * length, length + _LEAST_MARGIN), whole), 1.04 * length)
        self._start = [self._start_along(*axis) for axis in axes]
        self._seen = [
            slice(max(math.floor(start / step), 0), min(math.ceil((start + self.field) / step), size))
            for start, (_, size, step) in zip(self._start, axes, strict=True)
        ]
        inside = self.mask[self.box]
        rows = inside.sum(axis=2)
        self.areas = [counts.tolist() for counts in (rows.sum(axis=1), rows.sum(axis=0), inside.sum(axis=(0, 1)))]
        """For each axis, the mask's voxels in each slice of its box."""
        self._widest = [side.start + _middle_peak(areas) for side, areas in zip(self.box, self.areas, strict=True)]
        main = self.scan.planes()[0]
        self.window = window_for(self._slice(self.scan.array, main), self._slice(self.mask, main), modality)

    def view(self, axis: int, others: Mapping[str, np.ndarray] | None = None, marks: Sequence[np.ndarray] = ()) -> str:
        """The picture across an axis. ``others`` are more masks by their class, and ``marks`` are voxels to circle."""
        from PIL import Image

        rows, columns = (other for other in range(3) if other != axis)
        grey = Image.fromarray(_shrunk(self.window.grey(self._slice(self.scan.array, axis)), self._pixels))
        grey.save(jpeg := BytesIO(), "JPEG", quality=85)
        size = grey.size
        top, bottom, left, right = (
            self._place(end, along)
            for along in (rows, columns)
            for end in (self._seen[along].start, self._seen[along].stop)
        )
        parts = [
            f'<svg viewBox="0 0 {SIDE} {SIDE}" class="scan" role="img">',
            f'<g transform="matrix({(right - left) / size[0]:.5g} 0 0 {(bottom - top) / size[1]:.5g} {left:.2f} '
            f'{top:.2f})"><image width="{size[0]}" height="{size[1]}" preserveAspectRatio="none" '
            f'href="data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"/>',
        ]
        masks = {"contour": self.mask} | {kind: self.scan.alike(mask) for kind, mask in (others or {}).items()}
        for kind, mask in masks.items():
            drawn = _shrunk(self._slice(mask, axis) * np.uint8(255), self._pixels)
            parts.append(f'<path class="{kind}" d="{outline(drawn > 63)}"/>')
        parts.append("</g>")
        for voxel in marks:
            x, y = (self._place(voxel[along] + 0.5, along) for along in (columns, rows))
            parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4"/>')
        if self._is_placed:
            left_side, top_side = _LEFT_AND_TOP[axis]
            parts.append(f'<text x="2" y="52">{left_side}</text><text x="48" y="8">{top_side}</text>')
        bar = round_length(self.field / 3)
        parts.append(f'<path class="bar" d="M3 97h{bar / self.field * SIDE:.2f}"/><text x="3" y="94">{bar:g} mm</text>')
        return "".join([*parts, "</svg>"])

    def plane_name(self, axis: int) -> str:
        return _PLANES[axis] if self._is_placed else ""

    def _start_along(self, side: slice, size: int, step: float) -> float:
        """The field slides to stay in the scan, but shows a little of what is beyond an edge."""
        room, slack = size * step - self.field, 0.02 * self.field
        centred = ((side.start + side.stop) * step - self.field) / 2
        return min(max(centred, -slack), room + slack) if room > 0 else room / 2

    def _place(self, index: float, axis: int) -> float:
        return (index * self.scan.spacing[axis] - self._start[axis]) / self.field * SIDE

    def _slice(self, array: np.ndarray, axis: int) -> np.ndarray:
        return array[(*self._seen[:axis], self._widest[axis], *self._seen[axis + 1 :])]


def _middle_peak(areas: list[int]) -> int:
    most = max(areas)
    peaks = [place for place, area in enumerate(areas) if area == most]
    return peaks[len(peaks) // 2]


def _shrunk(values: np.ndarray, most: int) -> np.ndarray:
    """Bytes, averaged down to at most so many each way."""
    from PIL import Image

    if max(values.shape) <= most:
        return values
    size = min(values.shape[1], most), min(values.shape[0], most)
    return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.BOX))


def window_for(values: np.ndarray, inside: np.ndarray, modality: str) -> Window:
    """The usual window of the tissue on CT; from nothing in white to the hottest in black on PET; else the slice's."""
    known = np.isfinite(values)
    lesion, values = values[known & inside].astype(float), values[known].astype(float)
    if not lesion.size:
        return Window(0, 1, "")
    if modality == "CT":
        level = lesion.mean()
        # Lung is lighter than the air around a patient, which must not put a neck or a limb in the lung window.
        in_lung = level < -300 or np.count_nonzero((values > -950) & (values < -500)) > 0.15 * values.size
        tissue = "lung" if in_lung else "bone" if level > 240 else "soft tissue"
        return Window(*_CT_WINDOWS[tissue], f"{tissue} window")
    if modality == "PET":
        hottest = float(max(lesion.max(), np.quantile(values, 0.95)))
        return Window(hottest, 0, f"black at {hottest:.3g}")
    low, high = np.quantile(values, [0.005, 0.995]).tolist()
    return Window(low, max(high, float(np.quantile(lesion, 0.98))), "")


def outline(mask: np.ndarray) -> str:
    """An SVG path along the edges of a slice's voxels, so that it shows exactly those that are measured."""
    moves: list[str] = []
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), bool)
    padded[1:-1, 1:-1] = mask
    for form, array in ("M{1} {0}h{2}", padded), ("M{0} {1}v{2}", padded.T):
        edges = array[1:] != array[:-1]
        lines, ends = np.nonzero(edges[:, 1:] != edges[:, :-1])
        moves += map(form.format, lines[::2].tolist(), ends[::2].tolist(), (ends[1::2] - ends[::2]).tolist())
    return "".join(moves)


def round_length(most: float) -> float:
    """The greatest of 1, 2, 5, 10, 20 and so on that is at most this."""
    power = 10.0 ** math.floor(math.log10(most))
    return float(max(step * power for step in (1, 2, 5) if step == 1 or step * power <= most))
