"""Puts slices on a regular grid, although the gantry was tilted or the gaps between them vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.layout import check_size
from robustrad.io.images.shear import straightened
from robustrad.volume import Volume, bounding_box

_WOBBLE = 0.1  # of a gap: positions are stored rounded


def slice_axis(positions: np.ndarray, direction: np.ndarray, pixel: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The direction matrix of a stack, and each slice's distance from the first along its third axis.

    The positions are in order. With a tilted gantry, the third axis is not perpendicular to the slices. None if
    the positions do not lie on a line.
    """
    offsets = (positions - positions[0]) @ direction
    length = offsets[-1, 2]
    if np.linalg.norm(offsets[:, :2], axis=1).max() <= max(pixel / 2, 0.005 * length):
        return direction, offsets[:, 2]
    if length < np.linalg.norm(offsets[-1, :2]) or not np.allclose(
        offsets, np.outer(offsets[:, 2] / length, offsets[-1]), rtol=0, atol=pixel / 2
    ):
        return None
    distance = np.linalg.norm(positions[-1] - positions[0])
    sheared = np.column_stack([direction[:, :2], (positions[-1] - positions[0]) / distance])
    return sheared, offsets[:, 2] * distance / length


@dataclass(frozen=True, eq=False)
class Stack:
    """The slices as they were scanned.

    Args:
        slices: They have their mean gap as spacing, and a sheared direction if the gantry was tilted.
        depths: Each slice's true distance from the first, along the third axis.
        has_position: False for a radiograph or an ultrasound image, which has no place in patient space.
        path: Names the series in messages.
    """

    slices: Volume
    depths: np.ndarray
    has_position: bool
    path: Path

    def with_mask(
        self,
        find_region: Callable[[Volume, list[str]], Volume],
        align: Callable[[Volume, Volume, list[str]], np.ndarray],
        notes: list[str],
    ) -> tuple[Volume, np.ndarray]:
        """The image on a straight and even grid, and the mask on that grid.

        ``find_region`` reads the mask for a given grid, and ``align`` moves the region onto it.
        """
        if _is_even(self.depths):
            image, region = self.slices, find_region(self.slices, notes)
            if not self.has_position:
                region = self._with_our_pixel_size(region)
            elif self._ignores_positions(region, notes):
                region = image.with_array(region.array)
            mask = align(region, image, notes)
        else:
            image, mask = self._even_at_region(find_region, align, notes)
        return straightened(image, mask, notes)

    def even_slices(self) -> Volume:
        """The slices, for a series that is itself a mask."""
        if not _is_even(self.depths):
            raise self._gap_error(self._runs[0], self.depths[[0, -1]])
        return self.slices

    @property
    def _is_tilted(self) -> bool:
        return _tilt(self.slices) > 0.01

    def _with_our_pixel_size(self, region: Volume) -> Volume:
        """Programs disagree on the pixel size of an image without a position, so its mask goes by pixel."""
        image, axes = self.slices, region.array.ndim
        is_upright = np.allclose(
            np.reshape(region.direction, (axes, axes))[:2, :2], np.reshape(image.direction, (3, 3))[:2, :2]
        )
        if region.array.shape[-2:] == image.array.shape[-2:] and is_upright:
            if region.array.size == image.array.size:
                return image.with_array(region.array.reshape(image.array.shape))
            spacing, origin = image.spacing[:2] + region.spacing[2:], image.origin[:2] + region.origin[2:]
            return replace(region, spacing=spacing, origin=origin)
        if not np.allclose(region.spacing[:2], image.spacing[:2], rtol=1e-3):
            raise InputError(
                f"The mask has pixels of {region.spacing[0]:.4g} mm and the image of {image.spacing[0]:.4g} mm, and "
                "the image has no position by which to align them. Save the mask at the image's size."
            )
        return region

    def _ignores_positions(self, region: Volume, notes: list[str]) -> bool:
        """Whether the mask was drawn on the slices as ITK stacks them: straight, and at their mean gap."""
        slices = self.slices
        if region.array.shape != slices.array.shape or (_is_even(self.depths) and not self._is_tilted):
            return False
        ours, theirs = ([*one.origin, *one.axes[:, :2].ravel(), one.spacing[2]] for one in (slices, region))
        ignores = np.allclose(ours, theirs, rtol=0, atol=2e-3) and region.axes[:, 2] @ slices.axes[:, 2] > 0
        if ignores and not (_is_even(self.depths) and np.allclose(region.axes, slices.axes, atol=2e-3)):
            notes.append("The mask has the series' slices without their tilt or gaps, so it was paired slice by slice.")
        return bool(ignores)

    @cached_property
    def _runs(self) -> list[range]:
        """The stretches of evenly spaced slices, the longest first. Neighbours share a slice."""
        gaps, runs, start = np.diff(self.depths), [], 0
        while start < len(gaps):
            stop = start + 2
            while stop < len(self.depths) and _is_even(self.depths[start : stop + 1]):
                stop += 1
            runs.append(range(start, stop))
            start = stop - 1
        # Two or three slices far apart are what missing slices leave, and no change of protocol.
        usual = np.quantile(gaps, 0.5, method="lower")
        runs = [run for run in runs if len(run) > 3 or abs(self._gap(run) / usual - 1) < _WOBBLE] or runs
        return sorted(runs, key=len, reverse=True)

    def _gap(self, run: range) -> float:
        return float(self.depths[run[-1]] - self.depths[run[0]]) / (len(run) - 1)

    def _even_at_region(
        self,
        find_region: Callable[[Volume, list[str]], Volume],
        align: Callable[[Volume, Volume, list[str]], np.ndarray],
        notes: list[str],
    ) -> tuple[Volume, np.ndarray]:
        """Extends the even stretch that holds the region over the whole series."""
        draft = find_region(self._grid(self._runs[0])[0], [])
        by_slice = self._ignores_positions(draft, notes)
        span = self._span(draft, by_slice)
        run = max(self._runs, key=lambda run: min(self.depths[run[-1]], span[1]) - max(self.depths[run[0]], span[0]))
        grid, kept = self._grid(run)
        if by_slice:
            mask = np.zeros(grid.array.shape, bool)
            mask[kept] = draft.array[run.start : run.stop]
            is_whole = mask.sum() == draft.array.sum()
        else:
            mask = align(find_region(grid, notes), grid, notes)
            is_whole = mask.sum() == mask[kept].sum()
        if not is_whole:
            raise self._gap_error(run, span)
        notes.append(
            f"The slices are unevenly spaced. The {len(run)} around the region, {self._gap(run):.3g} mm apart, were "
            "kept as they are, and the rest were interpolated to that spacing."
        )
        return grid.with_array(self._interpolated(run, kept, len(grid.array))), mask

    def _span(self, region: Volume, by_slice: bool) -> np.ndarray:
        """The least and the greatest depth of the region."""
        if by_slice or region.array.ndim != 3:
            box = bounding_box(region.array)[0]
            return self.depths[[box.start, box.stop - 1]] if by_slice else self.depths[[0, -1]]
        voxels = np.flatnonzero(region.array)
        sample = np.unravel_index(voxels[:: len(voxels) // 100_000 + 1], region.array.shape)
        depths = self.slices.indices(region.position(np.column_stack(sample[::-1])))[:, 2] * self.slices.spacing[2]
        return np.array([depths.min(), depths.max()])

    def _grid(self, run: range) -> tuple[Volume, slice]:
        """An even grid through the run's slices that spans the series, still without values, and the run's place."""
        gap, start = self._gap(run), self.depths[run[0]]
        below, above = (int(length / gap + _WOBBLE) for length in (start, self.depths[-1] - self.depths[run[-1]]))
        shape = (below + len(run) + above, *self.slices.array.shape[1:])
        check_size(shape[::-1], self.path)
        origin = self.slices.position(np.array([0, 0, (start - below * gap) / self.slices.spacing[2]]))
        array, spacing = np.broadcast_to(self.slices.array[run[0]], shape), (*self.slices.spacing[:2], gap)
        return Volume(array, spacing, tuple(origin.tolist()), self.slices.direction), slice(below, below + len(run))

    def _interpolated(self, run: range, kept: slice, count: int) -> np.ndarray:
        slices = self.slices.array
        depths = self.depths[run[0]] + (np.arange(count) - kept.start) * self._gap(run)
        places = np.interp(depths, self.depths, np.arange(len(slices))).round(2)
        places[kept] = run
        array = np.empty((count, *slices.shape[1:]), slices.dtype)
        for z, place in enumerate(places):
            lower, share = int(place), place % 1
            plane = (1 - share) * slices[lower] + share * slices[lower + 1] if share else slices[lower]
            array[z] = np.rint(plane) if share and slices.dtype.kind != "f" else plane
        return array

    def _gap_error(self, run: range, span: np.ndarray) -> InputError:
        """Names the gap of another size that is nearest to the region."""
        gaps, usual = np.diff(self.depths), self._gap(run)
        distances = np.abs(self.depths[:-1] + gaps / 2 - span.mean())
        is_odd = np.abs(gaps - usual) >= min(_WOBBLE * usual, np.abs(gaps - usual).max())
        odd = int(np.where(is_odd, distances, np.inf).argmin())
        cause = "A slice is missing" if round(gaps[odd] / usual) >= 2 else "The slices are unevenly spaced"
        return InputError(
            f"{cause} within the region in {self.path}: slices {odd + 1} and {odd + 2} are {gaps[odd]:.3g} mm apart, "
            f"and others {usual:.3g} mm. Export the whole series again, or resample it to an even grid."
        )


def _is_even(depths: np.ndarray) -> bool:
    """Gaps may wobble a little, as long as no slice ends up out of place."""
    if len(depths) < 3:
        return True
    usual = np.quantile(np.diff(depths), 0.5, method="lower")
    return bool(np.abs(depths - np.linspace(depths[0], depths[-1], len(depths))).max() <= _WOBBLE * usual)


def _tilt(image: Volume) -> float:
    """The angle in degrees between the third axis and the normal of the slices."""
    across, down, through = np.reshape(image.direction, (3, 3)).T
    return float(np.degrees(np.arcsin(np.hypot(across @ through, down @ through))))
