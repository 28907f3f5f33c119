"""Rings inside and outside a contour, derived on the grid on which they are measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor, Features
from robustrad.features.region import Region, Room, checked_box
from robustrad.settings.rings import Ring
from robustrad.volume import Box, Volume, bounding_box, grow, within

_ROUNDING = 1 + 1e-6  # Headers store voxel sizes in single precision, and 4 x 1.25 mm must still be 5 mm.
CUT = "The edge of the image cuts this ring."
_ONE_SLICE = "The lesion is drawn on one slice, and its ring reaches into others."


@dataclass(frozen=True, eq=False)
class TurnedRegion(Region):
    """A region whose point ``x`` shows the scan at ``rotation @ x + offset``."""

    rotation: np.ndarray = field(kw_only=True)
    offset: np.ndarray = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Surroundings:
    """Where a ring may lie. Each is placed in patient space, on any grid."""

    scan: Volume
    within: Sequence[Volume] = ()
    """Masks of which a ring's voxel must lie in one, if there are any."""
    avoid: Volume | None = None


def derive_ring(
    region: Region, contour: np.ndarray, ring: Ring, surroundings: Surroundings
) -> tuple[np.ndarray, list[str]]:
    """The ring of a contour on the region's grid, and notes on it. Raises InputError if it is empty.

    Outside the contour, a voxel's distance is that from its centre to the nearest centre inside. Inside, it is minus
    that to the nearest centre outside. What lies beyond the scan is neither.
    """
    spacing, drawn = region.image.spacing[::-1], checked_box(contour)
    # The box reaches one voxel past the array, which shows whether the scan ends there.
    deep = [size > 1 for size in surroundings.scan.array.shape]
    reach = tuple(int(max(ring.stop, 0) * _ROUNDING / size) + 1 for size in spacing)
    kept = grow(drawn, reach, contour.shape)
    box = tuple(slice(side.start - extra, side.stop + extra) for side, extra in zip(kept, deep, strict=True))
    inside = np.zeros([side.stop - side.start for side in box], bool)
    inside[within(kept, box)] = contour[kept]
    scanned = _covered(region, box, surroundings.scan)

    found, cut = np.zeros_like(inside), False
    if ring.stop > 0:
        distances = _distances(inside, spacing)
        found |= _between(distances, ring.start, ring.stop)
        cut |= bool((_between(distances, 0, ring.stop) & ~scanned).any())
    if ring.start < 0:
        near = within(tuple(slice(a.start - b, a.stop + b) for a, b in zip(drawn, deep, strict=True)), box)
        found[near] |= inside[near] & _between(
            _distances(~inside[near] & scanned[near], spacing), -ring.stop, -ring.start
        )
        if not scanned[near].all():
            cut |= bool((inside[near] & (_distances(~scanned[near], spacing) <= max(spacing) * _ROUNDING)).any())
    found = (found & scanned)[within(kept, box)]
    if not found.any():
        raise InputError(f"The {ring.name} is empty: {_why_empty(ring, spacing, cut)}.")

    mask = np.zeros(contour.shape, bool)
    mask[kept] = _limited(found, region, kept, ring, surroundings)
    spreads = any(a.stop - a.start == 1 < b.stop - b.start for a, b in zip(drawn, bounding_box(found), strict=True))
    return mask, [CUT] * cut + [_ONE_SLICE] * (spreads and contour.ndim == 3)


class RingExtractor:
    """Has an extractor's interface for one case, and measures the ring of each contour in the contour's place."""

    def __init__(self, extractor: Extractor, ring: Ring, surroundings: Surroundings, notes: Sequence[str] = ()) -> None:
        self._extractor, self._ring, self._surroundings, self._notes = extractor, ring, surroundings, tuple(notes)
        self.ring_reach = max(ring.stop, 0.0) * _ROUNDING
        """The mm by which the measured voxels can lie outside the contour."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._extractor, name)

    def extract(self, image: Volume, mask: np.ndarray) -> Features:
        return self.measure(self.prepare(image, mask))[0]

    def prepare(self, image: Volume, mask: np.ndarray, room: Room = 0.0) -> Region:
        """The scan is prepared for the lesion, so that its rings share its grid and its scale of intensities."""
        return self._extractor.prepare(image, mask, tuple(np.full(mask.ndim, self.ring_reach) + room))

    def measure(self, region: Region, masks: Sequence[np.ndarray] | None = None) -> list[Features]:
        rings, remarks, empty = [], [], {}
        for place, contour in enumerate([region.mask] if masks is None else masks):
            try:
                ring, notes = derive_ring(region, contour, self._ring, self._surroundings)
            except InputError as error:
                empty[place] = Features.unmeasured(self._extractor.columns, error)
            else:
                rings.append(ring)
                remarks.append(notes)
        measured = [
            replace(features, notes=(*self._notes, *notes, *features.notes))
            for features, notes in zip(self._extractor.measure(region, rings), remarks, strict=True)
        ]
        for place, features in empty.items():
            measured.insert(place, features)
        return measured

    def ring_mask(self, image: Volume, mask: np.ndarray, room: Room = 0.0) -> Volume:
        """The ring that ``extract`` measures, on the grid where it is measured."""
        region = self.prepare(image, mask, room)
        return region.image.with_array(derive_ring(region, region.mask, self._ring, self._surroundings)[0])


def _distances(targets: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """From each voxel to the nearest target. The axes of a grid are at right angles, so its direction plays no part."""
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(~targets, spacing) if targets.any() else np.full(targets.shape, np.inf)


def _between(distances: np.ndarray, near: float, far: float) -> np.ndarray:
    return (distances > max(near, 0) * _ROUNDING) & (distances <= far * _ROUNDING)


def _why_empty(ring: Ring, spacing: Sequence[float], cut: bool) -> str:
    if ring.stop - ring.start < min(spacing):
        return f"it is thinner than a voxel ({min(spacing):.3g} mm). Widen it, or resample more finely"
    if ring.stop <= 0 and not cut:
        return f"no voxel of the lesion lies over {-ring.stop + 0:g} mm inside its contour"
    return "the image ends before it"


def _limited(found: np.ndarray, region: Region, box: Box, ring: Ring, surroundings: Surroundings) -> np.ndarray:
    """The ring's voxels in the box, without those that its limits keep out."""
    if ring.intensities:
        (low, high), values = ring.intensities, region.image.array[box][found]
        found[found] = (values >= low) & (values <= high)
        if not found.any():
            raise InputError(
                f"The {ring.name} is empty: its intensities run from {values.min():.4g} to {values.max():.4g}, and "
                f"--ring-range keeps {low:g} to {high:g}."
            )
    if surroundings.within or surroundings.avoid:
        voxels = [index + side.start for index, side in zip(np.nonzero(found), box, strict=True)]
        allowed = np.full(len(voxels[0]), not surroundings.within)
        for mask in surroundings.within:
            allowed |= _sampled(region, voxels, mask)
        if surroundings.avoid:
            allowed &= ~_sampled(region, voxels, surroundings.avoid)
        if not allowed.any():
            raise InputError(f"The {ring.name} is empty: --ring-within or --ring-avoid keeps all of it out.")
        found[found] = allowed
    return found


def _nearest(region: Region, voxels: Sequence[np.ndarray], other: Volume) -> tuple[list[np.ndarray], np.ndarray]:
    """For the region's voxels, the index of the nearest one in another volume, and whether that lies within it."""
    axes, origin = region.image.axes, np.array(region.image.origin)
    if isinstance(region, TurnedRegion):
        axes, origin = region.rotation @ axes, region.rotation @ origin + region.offset
    matrix, start = np.linalg.solve(other.axes, axes)[::-1, ::-1], np.linalg.solve(other.axes, origin - other.origin)
    indices, covered = [], np.ones(np.broadcast_shapes(*(index.shape for index in voxels)), bool)
    for steps, first, size in zip(matrix, start[::-1], other.array.shape, strict=True):
        # Without the terms that are zero but for rounding, an unturned grid needs one row of numbers for each axis.
        position = first + sum(step * index for step, index in zip(steps, voxels, strict=True) if abs(step) > 1e-9)
        indices.append(index := np.floor(position + 0.5 + 1e-9).astype(np.intp))
        covered &= (index >= 0) & (index < size)
    return indices, covered


def _covered(region: Region, box: Box, scan: Volume) -> np.ndarray:
    """Which voxels of a box lie in the scan. Rotation mirrors a scan past its edge, and resampling pads it."""
    return _nearest(region, np.ogrid[box], scan)[1]


def _sampled(region: Region, voxels: Sequence[np.ndarray], mask: Volume) -> np.ndarray:
    indices, covered = _nearest(region, voxels, mask)
    covered[covered] = mask.array[tuple(index[covered] for index in indices)]
    return covered
