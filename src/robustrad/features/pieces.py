"""A mask whose pieces lie far apart, such as a lesion with stray voxels, measured without the space between them.

Each piece is prepared and filtered with its own surroundings, on the grid of the whole mask. The pieces are then put
side by side by leaving out the empty planes, which changes no voxel's neighbours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robustrad.features.columns import Columns, FilterColumns
from robustrad.features.filters.registry import FILTERS
from robustrad.features.filters.view import Responses
from robustrad.features.filters.wavelet import unwrapped_reach
from robustrad.features.region import FAR_MM, Drawing, Region, Room
from robustrad.settings.catalogue import ImageType
from robustrad.volume import Box, Volume, bounding_box, grow, overlap

_MOST_PIECES = 32  # Their surroundings are in memory together.


@dataclass(frozen=True, eq=False)
class Piece:
    region: Region
    window: Box
    box: Box  # of its mask, in its own region
    place: Box  # of the same voxels among all pieces


@dataclass(frozen=True, eq=False)
class PiecedRegion(Region):
    pieces: Sequence[Piece] = field(kw_only=True)

    def joined(self, responses: Sequence[Responses], box: Box) -> Responses:
        """Each filtered image within the box, from its responses in each piece."""
        for of_pieces in zip(*responses, strict=True):
            name, parts = of_pieces[0][0], [response for _, response in of_pieces]
            reason = next((part for part in parts if isinstance(part, str)), None)
            yield name, reason or _pasted(self.mask.shape, self.pieces, parts)[box]


def in_pieces(drawing: Drawing, columns: Columns, room: Room) -> PiecedRegion | None:
    """The mask's region, piece by piece. None if that would save little, or could change a value."""
    image, setting, shape = drawing.image, drawing.setting, drawing.mask.shape
    resampled = drawing.new_spacing is not None
    if not 1 < len(drawing.pieces) <= _MOST_PIECES or setting.is_ibsi or columns.has_peaks:
        return None
    if setting.biasCorrection or (resampled and setting.interpolator != "sitkBSpline"):
        return None
    spacing = tuple(image.spacing if drawing.new_spacing is None else drawing.new_spacing)[::-1]
    reaches = [_reach(step, spacing) for step in columns.filters]
    if None in reaches or max(spacing) > FAR_MM / 4:
        return None

    def around(piece: Box, reach: np.ndarray) -> Box:
        return grow(piece, tuple(np.ceil((reach + 2) * spacing / image.spacing[::-1]).astype(int).tolist()), shape)

    parts = [around(piece, np.max([(0,) * len(shape), *filter(None, reaches)], axis=0)) for piece in drawing.pieces]
    if 2 * sum(drawing.mask[overlap(part, drawing.box)].size for part in parts) > drawing.mask[drawing.box].size:
        return None
    regions = []
    for piece, part in zip(drawing.pieces, parts, strict=True):
        region = drawing.prepared(room, part)
        # Other pieces may lie within this one's surroundings.
        mask, own = np.zeros_like(region.mask), _covering(image.crop(piece), region.image)
        mask[own] = region.mask[own]
        if mask.any():
            regions.append(replace(region, mask=mask))
    wrapping = [unwrapped_reach(step.setting) for step in columns.filters if step.image_type is ImageType.Wavelet]
    if not regions or any(_wraps(region, reach) for region in regions for reach in wrapping):
        return None
    return _side_by_side(regions, max((max(step.setting.distances) for step in columns.filters), default=1))


def _reach(step: FilterColumns, spacing: tuple[float, ...]) -> tuple[int, ...] | None:
    """How far a filter looks, if its values depend on nothing else: not on the box, nor on a voxel's index."""
    chosen = FILTERS[step.image_type]
    if step.image_type is ImageType.Wavelet:
        return (unwrapped_reach(step.setting),) * len(spacing)
    if step.image_type in (ImageType.LBP2D, ImageType.LBP3D) or not chosen.shareable(step.setting):
        return None
    return chosen.reach(step.setting, spacing)


def _covering(piece: Volume, grid: Volume) -> Box:
    """The voxels of a parallel grid that cover a volume, and one more on each side."""
    corners = piece.position(np.array([np.zeros(piece.array.ndim), piece.array.shape[::-1]]) - 0.5)
    first, last = np.linalg.solve(grid.axes, (corners - grid.origin).T)[::-1].T
    return tuple(slice(max(int(start), 0), int(end) + 2) for start, end in zip(first, last, strict=True))


def _wraps(region: Region, reach: int) -> bool:
    sides = zip(bounding_box(region.mask), region.window or (), strict=True)
    return any(side.start - reach < limit.start or side.stop + reach > limit.stop for side, limit in sides)


def _side_by_side(regions: Sequence[Region], gap: int) -> PiecedRegion:
    """One region of several on one grid, with at least ``gap`` empty planes wherever any were left out."""
    first, boxes = regions[0].image, [bounding_box(region.mask) for region in regions]
    corners = [
        np.linalg.solve(first.axes, np.subtract(one.image.origin, first.origin)).round()[::-1] for one in regions
    ]
    spans = np.array([[(side.start, side.stop) for side in box] for box in boxes]) + np.array(corners, int)[:, :, None]
    planes = tuple(
        np.unique(np.concatenate([np.arange(start - 1, stop + gap) for start, stop in spans[:, axis]]))
        for axis in range(spans.shape[1])
    )
    pieces = [
        Piece(region, region.window or (), box, tuple(_places(planes, span)))
        for region, box, span in zip(regions, boxes, spans, strict=True)
    ]
    shape = tuple(map(len, planes))
    values = _pasted(shape, pieces, [piece.region.image.array[piece.box] for piece in pieces])
    mask = _pasted(shape, pieces, [piece.region.mask[piece.box] for piece in pieces])
    return PiecedRegion(first.with_array(values), mask, notes=regions[0].notes, planes=planes, pieces=pieces)


def _places(planes: Sequence[np.ndarray], span: np.ndarray) -> Iterator[slice]:
    for kept, (start, stop) in zip(planes, span, strict=True):
        first = int(np.searchsorted(kept, start))
        yield slice(first, first + int(stop - start))


def _pasted(shape: tuple[int, ...], pieces: Sequence[Piece], parts: Sequence) -> np.ndarray:
    whole = np.zeros(shape, parts[0].dtype)
    for piece, part in zip(pieces, parts, strict=True):
        whole[piece.place] = part
    return whole
