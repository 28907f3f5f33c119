"""The perturbed copies of one lesion, and their features."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from robustrad.features import spline
from robustrad.features.extractor import Extractor
from robustrad.features.intensity import fill_gaps
from robustrad.features.lesion import slice_axis
from robustrad.features.region import Region, checked_box
from robustrad.features.resampling import as_3d, target_spacing
from robustrad.randomness import generator
from robustrad.robustness.masks import dilation_reach, resize, translate
from robustrad.robustness.superpixels import MARGIN_MM, Superpixels
from robustrad.robustness.variants import AUGMENTATIONS, ORIGINAL, TRANSLATIONS, Variant
from robustrad.settings.extraction import ImageSettings
from robustrad.settings.robustness import PerturbationSettings
from robustrad.volume import Volume, bounding_box, grow

_OF_THE_IMAGE = ("noise", "shift")
_MASKS_AT_ONCE = 32
_DISTURBED_MM = 40.0  # how far around the lesion noise and shift reach; beyond it no filter would notice
_QUARTILE_OF_NORMAL = 0.6744897501960817


def planned_variants(settings: PerturbationSettings) -> list[tuple[str, int]]:
    """The name and draw of each copy, the original first."""
    draws = range(1, (settings.draws or 1) + 1)

    def random(*names: str) -> list[tuple[str, int]]:
        return [(name, draw) for name in names if name in settings.perturbations for draw in draws]

    return [
        (ORIGINAL, 1),
        *random("erosion", "dilation", "contour"),
        *((name, 1) for name in TRANSLATIONS if "translation" in settings.perturbations),
        *((name, draw + 1) for name in AUGMENTATIONS for draw in range(settings.augmentation_draws)),
        *random(*_OF_THE_IMAGE),
    ]


def perturbed_features(
    extractor: Extractor, image: Volume, mask: np.ndarray, settings: PerturbationSettings, seed: int = 0, key: str = ""
) -> list[Variant]:
    """The features of every planned copy. ``seed`` and ``key``, which names the case, fix all random draws."""
    region = _prepare(extractor, image, mask, settings)
    contours = _contours(region, image, settings, seed, key)
    variants = []
    while batch := list(islice(contours, _MASKS_AT_ONCE)):
        labels, masks, notes = zip(*batch, strict=True)
        for label, of_contour, features in zip(labels, notes, extractor.measure(region, masks), strict=True):
            variants.append(Variant(label, replace(features, notes=(*of_contour, *features.notes))))
    for name, draw in planned_variants(settings)[len(variants) :]:
        disturbed = _disturb(image, mask, name, settings, generator(seed, key, name, draw))
        variants.append(Variant({"variant": name, "draw": draw}, extractor.extract(disturbed, mask)))
    return variants


def perturbed_regions(
    extractor: Extractor, image: Volume, mask: np.ndarray, settings: PerturbationSettings, seed: int, key: str
) -> Iterator[Region]:
    """Every copy that ``perturbed_features`` measures, one at a time."""
    region = _prepare(extractor, image, mask, settings)
    for _, contour, _ in _contours(region, image, settings, seed, key):
        yield region if contour is region.mask else replace(region, mask=contour, window=None)
    for name, draw in planned_variants(settings):
        if name in _OF_THE_IMAGE:
            yield extractor.prepare(_disturb(image, mask, name, settings, generator(seed, key, name, draw)), mask)


def perturbed_contours(
    extractor: Extractor, image: Volume, mask: np.ndarray, settings: PerturbationSettings, seed: int = 0, key: str = ""
) -> dict[str, Volume]:
    """The first draw of each contour that ``perturbed_features`` measures, on the grid where it is measured."""
    settings = replace(settings, draws=1, augmentation_draws=min(settings.augmentation_draws, 1))
    region = _prepare(extractor, image, mask, settings)
    contours = _contours(region, image, settings, seed, key)
    return {labels["variant"]: region.image.with_array(contour) for labels, contour, _ in contours}


def slice_plane(image: Volume, settings: PerturbationSettings) -> int | None:
    """The axis across the slices in which contours are changed. A 2D image has none."""
    return slice_axis(image, ImageSettings(force2Ddimension=settings.plane)) if image.array.ndim == 3 else None


def _prepare(extractor: Extractor, image: Volume, mask: np.ndarray, settings: PerturbationSettings) -> Region:
    """The region with as much room in the slice plane as any copy can need."""
    box, in_plane = checked_box(mask), np.arange(mask.ndim) != slice_plane(image, settings)
    resampled = target_spacing(image, box, extractor.parameters.setting)
    voxel = np.array(image.spacing if resampled is None else resampled)[::-1]
    per_voxel = image.spacing[::-1] / voxel
    extent = np.array([side.stop - side.start for side in box]) * per_voxel + 1
    change = max(settings.area_change, settings.augmentation_area_change * bool(settings.augmentation_draws))
    room = np.full(mask.ndim, dilation_reach(extent[in_plane].prod(), change, (mask.shape * per_voxel)[in_plane].min()))
    if "translation" in settings.perturbations:
        room = np.maximum(room, settings.translation * extent + 1)
    if "contour" in settings.perturbations or settings.augmentation_draws:
        room = np.maximum(room, MARGIN_MM / voxel)
    return extractor.prepare(image, mask, tuple(room * voxel * in_plane))


def _contours(
    region: Region, image: Volume, settings: PerturbationSettings, seed: int, key: str
) -> Iterator[tuple[dict[str, Any], np.ndarray, list[str]]]:
    """The labels, the mask and any notes of each copy that changes the mask alone."""
    across = slice_plane(image, settings)

    def in_slices(array: np.ndarray) -> np.ndarray:
        return array[None] if across is None else np.moveaxis(array, across, 0)

    @cache
    def superpixels(area: float) -> Superpixels:
        height, width = (size for axis, size in enumerate(region.image.spacing[::-1]) if axis != across)
        return Superpixels(in_slices(region.image.array), original, (height, width), area)

    original = in_slices(region.mask)
    box, voxels = bounding_box(original), np.count_nonzero(original)
    # The region's own mask, and no copy of it, keeps the window that a plain extraction has.
    yield {"variant": ORIGINAL, "draw": 1, "dice": 1.0, "volume_ratio": 1.0}, region.mask, []
    for name, draw in planned_variants(settings)[1:]:
        if name in _OF_THE_IMAGE:
            return
        large, facts, notes = name in AUGMENTATIONS, {}, []
        if name in TRANSLATIONS:
            mask = translate(original, {"y": 1, "x": 2}[name[-1]], settings.translation * (1 if "+" in name else -1))
            if lost := 1 - np.count_nonzero(mask) / voxels:
                notes.append(f"{lost:.1%} of the moved contour left the image.")
        elif name.startswith("contour"):
            pieces = superpixels(settings.augmentation_superpixel_area if large else settings.superpixel_area)
            mask = pieces.redraw(generator(seed, key, name, draw))
            mask, facts = _closed(mask) if settings.closing else mask, {"mean_superpixel_area": pieces.mean_area}
        else:
            change = settings.augmentation_area_change if large else settings.area_change
            mask = resize(original, -change if name.startswith("erosion") else change, generator(seed, key, name, draw))
            if name.startswith("dilation") and mask[box[0]].all(axis=(1, 2)).any():
                notes.append("The contour fills a whole slice, so dilation could grow it no further.")
        size = np.count_nonzero(mask)
        facts |= {
            "dice": 2 * np.count_nonzero(mask[box] & original[box]) / (size + voxels),
            "volume_ratio": size / voxels,
        }
        restored = mask[0] if across is None else np.ascontiguousarray(np.moveaxis(mask, 0, across))
        yield {"variant": name, "draw": draw, **facts}, restored, notes


def _closed(slices: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    return slices | ndimage.binary_closing(slices, ndimage.generate_binary_structure(2, 1)[None])


def _disturb(
    image: Volume, mask: np.ndarray, name: str, settings: PerturbationSettings, random: np.random.Generator
) -> Volume:
    """The scan as if taken again: with more noise, or moved by up to half a voxel under the contour."""
    image, _ = fill_gaps(image, mask)
    box = grow(bounding_box(mask), tuple(int(_DISTURBED_MM / size) + 1 for size in image.spacing[::-1]), mask.shape)
    near = image.array[box]
    if name == "noise":
        level = settings.noise or _noise_level(near, slice_plane(image, settings))
        changed = near + random.normal(0, level, near.shape)
    else:
        block = as_3d(near)
        positions = [np.arange(size) + random.uniform(-0.5, 0.5) for size in block.shape]
        changed = spline.sample_grid(spline.coefficients(block), positions).reshape(near.shape)
    # The stored type stays, since it decides how later steps round.
    if near.dtype.kind in "iu":
        changed = changed.round().clip(np.iinfo(near.dtype).min, np.iinfo(near.dtype).max)
    array = image.array.copy()
    array[box] = changed
    return image.with_array(array)


def _noise_level(array: np.ndarray, across: int | None) -> float:
    """The standard deviation of white noise, from the median of the slices' finest diagonal wavelet details."""
    import pywt

    plane = tuple(axis for axis in range(array.ndim) if axis != across)
    details = np.abs(pywt.dwt2(array.astype(float), "db2", axes=plane)[1][2])
    # Padding and masked-out air are flat, and hold no noise.
    details = details[details > 1e-9 * details.max()]
    return float(np.median(details)) / _QUARTILE_OF_NORMAL if details.size else 0.0
