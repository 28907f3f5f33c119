"""An image as an array with its place in patient space."""

import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Self, TypeGuard

import numpy as np

if TYPE_CHECKING:
    import SimpleITK as sitk

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Volume:
    """A 2D or 3D image. The array is indexed (z, y, x); the geometry is ITK's: (x, y, z), LPS, millimetres.

    The array keeps the type that the file stored, because PyRadiomics's numbers depend on it.
    """

    array: np.ndarray
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def from_sitk(cls, image: "sitk.Image") -> Self:
        """A volume that shares the image's memory."""
        import SimpleITK as sitk

        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        # The array keeps the image alive through this. It counts as writable, or numba would compile kernels twice.
        owner = SimpleNamespace(image=image, __array_interface__=interface | {"data": (interface["data"][0], False)})
        return cls(np.asarray(owner), image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    def to_sitk(self) -> "sitk.Image":
        import SimpleITK as sitk

        array = self.array.view(np.uint8) if self.array.dtype == bool else self.array
        image = sitk.GetImageFromArray(array, isVector=False)
        image.SetSpacing(self.spacing)
        image.SetOrigin(self.origin)
        image.SetDirection(self.direction)
        return image

    def with_array(self, array: np.ndarray) -> Self:
        """Other values on the same grid."""
        return replace(self, array=array)

    @property
    def axes(self) -> np.ndarray:
        """The matrix that takes an (x, y, z) index offset to an offset in patient space."""
        return np.reshape(self.direction, (self.array.ndim, -1)) * self.spacing

    def position(self, index: np.ndarray) -> np.ndarray:
        """The point in patient space of an (x, y, z) index, which may be fractional."""
        return self.origin + index @ self.axes.T

    def indices(self, points: np.ndarray) -> np.ndarray:
        """The fractional (x, y, z) indices of points in patient space."""
        return (points - self.origin) @ np.linalg.inv(self.axes).T

    def crop(self, box: Box) -> Self:
        """A view of the voxels in the box, still in place."""
        corner = self.position(np.array([side.start for side in reversed(box)]))
        return replace(self, array=self.array[box], origin=tuple(corner.tolist()))


def is_sitk_image(source: object) -> TypeGuard["sitk.Image"]:
    """Tells without loading SimpleITK, which takes longer than most lesions do."""
    return isinstance(source, getattr(sys.modules.get("SimpleITK"), "Image", ()))


def bounding_box(mask: np.ndarray) -> Box:
    """The smallest box that holds every voxel of a mask that is not empty."""
    box: list[slice] = []
    for _ in range(mask.ndim):
        filled = np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1))
        box.append(slice(int(filled[0]), int(filled[-1]) + 1))
        mask = np.logical_or.reduce(mask[box[-1]])
    return tuple(box)


def touches_edge(box: Box, shape: tuple[int, ...]) -> bool:
    """Whether the box reaches a face of the image. A single slice has no faces above and below it."""
    return any(size > 1 and (side.start == 0 or side.stop == size) for side, size in zip(box, shape, strict=True))


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, size) for size in shape)


def grow(box: Box, margin: int | tuple[int, ...], shape: tuple[int, ...]) -> Box:
    """The box with a margin of voxels on each side, as far as the image reaches."""
    margins = margin if isinstance(margin, tuple) else (margin,) * len(box)
    return tuple(
        slice(max(side.start - extra, 0), min(side.stop + extra, size))
        for side, extra, size in zip(box, margins, shape, strict=True)
    )


def within(box: Box, outer: Box) -> Box:
    """The same box, with its indices counted from the corner of ``outer``."""
    return tuple(slice(side.start - base.start, side.stop - base.start) for side, base in zip(box, outer, strict=True))


def outside(box: Box, outer: Box) -> Box:
    """A box within ``outer``, with its indices counted as those of ``outer`` are."""
    return tuple(slice(side.start + base.start, side.stop + base.start) for side, base in zip(box, outer, strict=True))


def overlap(box: Box, other: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, other, strict=True))
