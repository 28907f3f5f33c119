"""One case's maps, as a mapping from name to image."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import SimpleITK as sitk

from robustrad.errors import suggestion
from robustrad.study.maps.store import Store
from robustrad.study.results import Results
from robustrad.volume import Volume
from robustrad.wording import listing

_BYTES = np.dtype(float).itemsize


class VoxelTable:
    """Named values of a region's voxels, in a store. ``mask`` is the region on the grid that its maps have."""

    def __init__(self, store: Store, names: Sequence[str], mask: Volume) -> None:
        self.count, self._store, self._shape = int(np.count_nonzero(mask.array)), store, mask.array.shape
        self._grid, packed = mask.with_array(np.empty(0)), np.packbits(mask.array)
        self._start = store.reserve(len(packed) + len(names) * self.count * _BYTES)
        store.write(self._start, packed)
        self._offsets = {name: self._start + len(packed) + at * self.count * _BYTES for at, name in enumerate(names)}

    def write(self, name: str, first: int, values: np.ndarray) -> None:
        self._store.write(self._offsets[name] + first * _BYTES, values)

    def read(self, name: str, voxels: slice = slice(None)) -> np.ndarray:
        first, stop, _ = voxels.indices(self.count)
        return self._store.read(self._offsets[name] + first * _BYTES, stop - first)

    def volume(self, name: str, outside: float) -> Volume:
        size = math.prod(self._shape)
        inside = np.unpackbits(self._store.read(self._start, -(-size // 8), np.uint8), count=size).view(bool)
        array = np.full(size, outside)
        array[inside] = self.read(name)
        return self._grid.with_array(array.reshape(self._shape))


class FeatureMaps(Mapping[str, sitk.Image]):
    """One case's maps by name. Each look-up builds a new image, so all of an organ's need not fit in memory.

    ``notes`` say what is undefined or doubtful. If the maps were written, ``results`` says where.
    """

    results: Results

    def __init__(self, table: VoxelTable, names: Sequence[str], outside: float, notes: Sequence[str]) -> None:
        self.table, self.notes, self._names, self.outside = table, list(notes), dict.fromkeys(names), outside

    def __getitem__(self, name: str) -> sitk.Image:
        if name not in self:
            raise KeyError(f"There is no map '{name}'. {suggestion(str(name), self)}")
        return self.table.volume(name, self.outside).to_sitk()

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[object, ...]:
        """A temporary file cannot go to another process, so the images do."""
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return f"Maps of {self.table.count:,} voxels: {listing(self, 5)}"
