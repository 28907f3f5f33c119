"""Puts a mask on its image's grid, through patient space."""

from collections.abc import Sequence
from itertools import product
from operator import attrgetter

import numpy as np

from robustrad.errors import InputError
from robustrad.io.images.layout import Placement, placement
from robustrad.volume import Volume, bounding_box
from robustrad.wording import Remark

MOST_OUTSIDE = 0.05

_SAME_PLACE_MM = 5e-5  # NIfTI's single-precision header alone moves a corner by less.
_SAME_VOXEL = 0.01
_grid = attrgetter("array.shape", "spacing", "origin", "direction")


def align(mask: Volume, image: Volume, notes: list[str]) -> np.ndarray:
    """Resamples a boolean mask that is not empty onto the image's grid, by nearest neighbour."""
    shape = image.array.shape
    if _grid(mask) == _grid(image):
        return mask.array
    if mask.array.ndim != len(shape):
        mask = _with_dimensions_of(image, mask)
    shift = ""
    if mask.array.shape == shape:
        offset = np.linalg.norm(mask.position(_corners(shape)) - image.position(_corners(shape)), axis=1).max()
        if offset < _SAME_VOXEL * min(image.spacing):
            if offset > _SAME_PLACE_MM:
                notes.append(f"The mask's grid is {offset:.2g} mm from the image's, which was taken as rounding.")
            return mask.array
        if np.allclose(mask.axes, image.axes, atol=1e-3):
            shift = f", shifted by {offset:.3g} mm"

    region = mask.crop(bounding_box(mask.array))
    inside = _share_inside(region, image)
    has_blank_origin = _has_blank_origin(mask, image)
    if inside < 1 - MOST_OUTSIDE or has_blank_origin:
        cause = "The mask's origin is 0, so it seems to have been saved without its position. " * has_blank_origin
        raise InputError(
            f"{cause}{1 - inside:.0%} of the mask lies outside the image{shift}. The region spans {_extent(region)}, "
            f"and the image {_extent(image)}. Check that they belong together, or export the mask again with this "
            "image as its reference."
        )
    aligned = _resample(region, image)
    if not aligned.any():
        raise InputError("The region is too small to cover the centre of any image voxel. Draw it on this image.")
    if shift or inside < 1 or not _is_crop(region, image):
        notes.append(
            Remark(
                f"The mask is on another grid{shift}. It was aligned in patient space; {inside:.1%} lies in the image.",
                "aligned",
            )
        )
    return aligned


def as_drawn(
    mask: Volume, others: Sequence[Placement], image: Volume, image_others: Sequence[Placement], notes: list[str]
) -> Volume:
    """Moves a mask onto the image's voxels, if it lies on them by a second placement in either file's header.

    Programs differ in which they go by, such as a NIfTI's sform or its qform, and save the mask with that one.
    """
    if not (others or image_others) or mask.array.ndim != image.array.ndim:
        return mask
    pairs = [(mask, image)]
    pairs += [(Volume(mask.array, *other), image) for other in others]
    pairs += [(mask, Volume(image.array, *other)) for other in image_others]
    fits = [(drawn, grid) for drawn, grid in pairs if _shares_voxels(drawn, grid)]
    whole = [
        (drawn, grid) for drawn, grid in fits if np.allclose(_limits(drawn), _limits(grid), 0, min(grid.spacing) / 2)
    ]
    if not fits:
        notes.append("A header gives two positions, and the mask is on the grid of neither. The usual one was taken.")
        return mask
    drawn, grid = (whole or fits)[0]
    if drawn is mask and grid is image:
        return mask
    notes.append(
        "A header gives two positions. The mask lies on the image's voxels by the second, so that paired them."
    )
    axes = image.axes @ np.rint(np.linalg.solve(grid.axes, drawn.axes))
    spacing, corner = np.linalg.norm(axes, axis=0), np.rint(grid.indices(np.array(drawn.origin)))
    return Volume(mask.array, *placement(spacing, image.position(corner), axes / spacing))


def _shares_voxels(mask: Volume, grid: Volume) -> bool:
    """Whether the mask's voxels are the grid's, though perhaps cropped or reoriented, and its region lies within."""
    steps, corner = np.rint(np.linalg.solve(grid.axes, mask.axes)), np.rint(grid.indices(np.array(mask.origin)))
    corners = _corners(mask.array.shape)
    misfit = np.abs(grid.indices(mask.position(corners)) - corner - corners @ steps.T).max()
    return misfit < 5 * _SAME_VOXEL and np.abs(steps).sum() == len(steps) and _share_inside(mask, grid) == 1


def _has_blank_origin(mask: Volume, image: Volume) -> bool:
    """Whether the mask has the image's size but lost its position. It may still land in the image by chance."""
    if mask.array.shape != image.array.shape or any(mask.origin):
        return False
    covers_the_image = np.abs(_limits(mask) - _limits(image)).max() < min(image.spacing) / 2
    return not covers_the_image and (any(image.origin) or set(mask.spacing) == {1})


def _with_dimensions_of(image: Volume, mask: Volume) -> Volume:
    """Gives the mask as many axes as the image. One is 2D, so the other must be a single slice."""
    slices = len(image.array if image.array.ndim == 3 else mask.array)
    if slices > 1:
        raise InputError(
            f"The image is {image.array.ndim}D and the mask is {mask.array.ndim}D, so which of the {slices} slices "
            "they share is unknown. Save both with the same dimensions."
        )
    if image.array.ndim == 2:
        return Volume(mask.array[0], mask.spacing[:2], mask.origin[:2], mask.direction[:2] + mask.direction[3:5])
    direction = np.reshape(image.direction, (3, 3))
    direction[:2, :2] = np.reshape(mask.direction, (2, 2))
    spacing, origin = (*mask.spacing, image.spacing[2]), (*mask.origin, image.origin[2])
    return Volume(mask.array[None], spacing, origin, tuple(direction.ravel().tolist()))


def _corners(shape: tuple[int, ...]) -> np.ndarray:
    """The outer corners of a grid, as (x, y, z) indices."""
    return np.array(list(product(*((-0.5, size - 0.5) for size in reversed(shape)))))


def _is_crop(region: Volume, image: Volume) -> bool:
    """Whether the region's voxels are voxels of the image, so that aligning it changes nothing."""
    corners = _corners(region.array.shape)
    shifts = image.indices(region.position(corners)) - corners
    return bool(np.abs(shifts - np.rint(shifts[0])).max() < _SAME_VOXEL)


def _share_inside(region: Volume, image: Volume) -> float:
    voxels = np.flatnonzero(region.array)
    sample = np.unravel_index(voxels[:: len(voxels) // 100_000 + 1], region.array.shape)
    where = image.indices(region.position(np.column_stack(sample[::-1]))) + 0.5
    return float(((where >= 0) & (where <= image.array.shape[::-1])).all(axis=1).mean())


def _limits(volume: Volume) -> np.ndarray:
    corners = volume.position(_corners(volume.array.shape))
    return np.column_stack([corners.min(axis=0), corners.max(axis=0)])


def _extent(volume: Volume) -> str:
    spans = (f"{axis} {low:.1f} to {high:.1f}" for axis, (low, high) in zip("xyz", _limits(volume), strict=False))
    return f"{', '.join(spans)} mm"


def _resample(region: Volume, image: Volume) -> np.ndarray:
    import SimpleITK as sitk

    reach = image.indices(region.position(_corners(region.array.shape)))[:, ::-1]
    box = tuple(
        slice(max(int(low), 0), min(int(high) + 2, size))
        for low, high, size in zip(reach.min(0), reach.max(0), image.array.shape, strict=True)
    )
    aligned = np.zeros(image.array.shape, bool)
    target = image.with_array(aligned).crop(box).to_sitk()
    moved = sitk.Resample(region.to_sitk(), target, interpolator=sitk.sitkNearestNeighbor)
    aligned[box] = sitk.GetArrayViewFromImage(moved)
    return aligned
