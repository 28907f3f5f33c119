"""Moves a window over each filtered image of a region, in pieces that threads share."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from robustrad.errors import InputError
from robustrad.features.columns import FamilyColumns, list_columns
from robustrad.features.extractor import filter_responses
from robustrad.features.lesion import Lesion, slice_axis
from robustrad.features.maps.families import MAPPED, Measure, Windows
from robustrad.features.maps.window import Track
from robustrad.features.neighbours import Neighbours
from robustrad.features.region import Region
from robustrad.features.resampling import as_3d
from robustrad.features.sample import Sample
from robustrad.features.texture.lattice import Lattice
from robustrad.settings.catalogue import split_name
from robustrad.settings.extraction import ImageSettings, Parameters
from robustrad.settings.ibsi import Aggregation
from robustrad.settings.maps import MAPPED_FAMILIES
from robustrad.volume import grow, within

_PIECE = 1 << 17  # The voxels that enter a piece's windows: enough to hide Python's share, few enough to cancel.


class Piece(NamedTuple):
    """Some features of some voxels. ``values`` has a row for each feature."""

    features: slice
    voxels: slice
    values: np.ndarray
    why_undefined: str  # Empty if the filter gave no image, which has a note of its own.


def has_map(column: str) -> bool:
    return bool((name := split_name(column)) and name.family in MAPPED_FAMILIES)


def mapped_names(parameters: Parameters, dimensions: int) -> tuple[str, ...]:
    """The columns of these parameters that a window can have."""
    return tuple(filter(has_map, list_columns(parameters, dimensions, None).names))


class Mapper:
    """The maps of one region. They cover ``box``, and have values at the voxels of ``mask``, which has its shape."""

    def __init__(
        self, region: Region, parameters: Parameters, names: Sequence[str], radius: int, masked: bool = True
    ) -> None:
        self._region, self._radius, self._masked = region, radius, masked
        self._columns = list_columns(parameters, region.mask.ndim, frozenset(names))
        self.names, self.notes = self._columns.names, list(region.notes)
        if whole := [name for name in self.names if not has_map(name)]:
            raise InputError(f"{whole[0]} describes a whole region, so it has no map.")
        self._lesion = lesion = Lesion(region, region.mask, parameters.setting, self._columns)
        if lesion.refusal:
            raise lesion.refusal
        self.box = tuple(
            slice(max(side.start, limit.start), min(side.stop, limit.stop))
            for side, limit in zip(grow(lesion.box, radius, region.mask.shape), lesion.window, strict=True)
        )
        self.mask = np.zeros(region.mask[self.box].shape, bool)
        self.mask[within(lesion.box, self.box)] = lesion.measured

    def pieces(self, threads: int = 1) -> Iterator[Piece]:
        """All values, family by family. Only a few pieces are ahead of the reader, so it can stop at any time."""
        undefined: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(np.count_nonzero(self.mask), bool))
        for piece in _in_threads(self._tasks(), threads):
            if piece.why_undefined and (gaps := np.isnan(piece.values).any(axis=0)).any():
                undefined[piece.why_undefined][piece.voxels] |= gaps
            yield piece
        for cause, voxels in undefined.items():
            self.notes.append(f"Some values are undefined in {voxels.sum():,} of the windows, since {cause}.")

    def _tasks(self) -> Iterator[Callable[[], Piece]]:
        box = self._lesion.box if self._masked else self.box
        visited = as_3d(self.mask[within(box, self.box)])
        seen = visited if self._masked else np.ones_like(visited)
        track_of = cache(partial(Track, seen, visited))
        for step in self._columns.filters:
            neighbours_of = cache(partial(self._neighbours, step.setting))
            for name, response in filter_responses(step, self._region.image, self._lesion.window, box):
                sample = self._sample(name, response, seen, neighbours_of(None))
                for columns in step.images[name].values():
                    neighbours = neighbours_of(columns.aggregation)
                    track = track_of(neighbours.lattice.mask.shape)
                    windows = Windows(name, sample, track, neighbours) if sample else None
                    measure = MAPPED[columns.name](windows, columns.wanted) if windows else None
                    size = max(_PIECE * track.shape[2] // len(track.offsets), 16)
                    for start in range(0, len(track.corners), size):
                        yield partial(_piece, measure, columns, start, track.corners[start : start + size])

    def _neighbours(self, setting: ImageSettings, how: Aggregation | None) -> Neighbours:
        """The neighbours within a window. It lies in one slice where features are those of single slices."""
        image, in_slices = self._region.image, how.in_slices if how else setting.force2D
        across, lift = slice_axis(image, setting) if in_slices else None, 3 - image.array.ndim
        flat = across if setting.force2D or (how and how.by_slice) else None
        shape = [1 if axis < lift or axis == flat else 2 * self._radius + 1 for axis in range(3)]
        lattice = Lattice(np.ones(shape, bool), max(setting.distances))
        return Neighbours(lattice, (1.0,) * lift + image.spacing[::-1], setting, across, bool(how and how.merged))

    def _sample(self, name: str, response: np.ndarray | str, seen: np.ndarray, neighbours: Neighbours) -> Sample | None:
        if not isinstance(response, str):
            sample = Sample(name, response[seen], neighbours, neighbours.setting)
            if math.isfinite(sample.high - sample.low):
                return sample
            response = "the filter is undefined where the scan is flat"
        self.notes.append(f"No values, since {response}: {name}.")
        return None


def _in_threads(tasks: Iterator[Callable[[], Piece]], threads: int) -> Iterator[Piece]:
    if threads == 1:
        yield from (task() for task in tasks)
        return
    waiting: deque[Future[Piece]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            waiting.append(pool.submit(task))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _piece(measure: Measure | None, columns: FamilyColumns, start: int, corners: np.ndarray) -> Piece:
    voxels = slice(start, start + len(corners))
    if measure is None:
        return Piece(columns.columns, voxels, np.full((len(columns.places), len(corners)), np.nan), "")
    return Piece(columns.columns, voxels, measure(corners).T[columns.places], columns.family.undefined)


def voxel_values(region: Region, parameters: Parameters, names: Sequence[str], radius: int) -> np.ndarray:
    """The named features in a masked window around each voxel, as (voxels of ``region.mask`` in C order, names).

    A value is NaN where the window has too few voxels, and at voxels outside ``resegmentRange``.
    """
    values = np.full((np.count_nonzero(region.mask), len(names)), np.nan)
    if names:
        mapper = Mapper(region, parameters, names, radius)
        measured = np.zeros(region.mask.shape, bool)
        measured[mapper.box] = mapper.mask
        rows = np.flatnonzero(measured[region.mask])
        for piece in mapper.pieces():
            for name, found in zip(mapper.names[piece.features], piece.values, strict=True):
                values[np.ix_(rows[piece.voxels], np.equal(names, name))] = found[:, None]
    return values
