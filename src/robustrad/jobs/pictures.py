"""The pictures of a case, and the facts that tell a wrong contour. They are made while its scan is in memory."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robustrad.io.images.case import Case
from robustrad.io.images.pictures import is_picture
from robustrad.io.row import Row
from robustrad.jobs.modality import modality_of
from robustrad.kernel import kernel
from robustrad.report.pictures.slices import Viewer
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.volume import Volume, bounding_box, grow, touches_edge

LESION_PICTURE = "lesion"
SPECK = 0.05
"""A separate piece is a speck if it has less than this share of the largest piece's voxels."""
_TILE_PIXELS, _PAGE_PIXELS = 128, 384
_MOST_MARKS, _MOST_ANGLES = 8, 4
_FEWEST_SLICES = 6  # A thinner lesion may well be widest in its first slice.
_SAMPLED_VOXELS = 5000

Pictures = dict[str, Any]
"""By what they show, as plain data that the cache can keep."""
Draw = Callable[[Case, Row], Any]


@dataclass(frozen=True)
class Artist:
    """What to draw of each lesion. Rings are not drawn."""

    of_every_row: Mapping[str, Draw] = field(default_factory=dict)
    of_examples: Mapping[str, Draw] = field(default_factory=dict)
    examples: Collection[Row] = ()

    def wanted(self, row: Row) -> Mapping[str, Draw]:
        return {} if row.ring else {**self.of_every_row, **(self.of_examples if row in self.examples else {})}

    def draw(self, case: Case, row: Row) -> Pictures:
        """A picture that cannot be drawn is None."""
        pictures: Pictures = {}
        for name, draw in self.wanted(row).items():
            pictures[name] = None
            with suppress(Exception):  # A picture must never cost a case its features.
                pictures[name] = draw(case, row)
        return pictures


def lesion_picture(case: Case, row: Row, large: bool = False) -> dict[str, Any]:
    """Two small views of the contour on its scan, or three large ones; and the columns that ``suspects`` reads."""
    modality = modality_of(case, row, _SAMPLED_VOXELS)
    viewer = Viewer(case.image, case.mask, modality, _PAGE_PIXELS if large else _TILE_PIXELS, not is_picture(row.image))
    inside, shape = viewer.mask[viewer.box].copy("C"), viewer.mask.shape
    values = viewer.scan.array[viewer.box][inside].astype(float)
    mean = float(values[known].mean()) if (known := np.isfinite(values)).any() else math.nan
    pieces = _pieces(inside)
    sizes, firsts = pieces[np.argsort(-pieces[:, 0], kind="stable")].T
    corner = [side.start for side in viewer.box]
    marks = [np.add(np.unravel_index(first, inside.shape), corner) for first in firsts[1 : 1 + _MOST_MARKS]]
    size = len(values) * math.prod(case.image.spacing)
    flat_ends = (max(areas[0], areas[-1]) / max(areas) for areas in viewer.areas if len(areas) >= _FEWEST_SLICES)
    facts = {
        "modality": modality,
        "voxels": len(values),
        **({"volume_ml": size / 1000} if case.mask.ndim == 3 else {"area_mm2": size}),
        "mean_intensity": mean,
        "relative_intensity": mean / _tissue_level(case.image.array) if modality == "MR" else math.nan,
        "pieces": len(sizes),
        "specks": int(np.count_nonzero(sizes < SPECK * sizes[0])),
        "flat_end": float(max(flat_ends, default=0)),
        "touches_edge": touches_edge(viewer.box, shape),
    }
    planes = viewer.scan.planes()[: 3 if large else 2]
    views = [(viewer.plane_name(axis), viewer.view(axis, marks=marks)) for axis in planes]
    return {"views": views, "window": viewer.window.name, "facts": facts}


def perturbed_picture(
    extractors: Callable[[Row], Any], settings: PerturbationSettings, seed: int, case: Case, row: Row
) -> list[tuple[str, str]]:
    """The first draw of each perturbed contour over the drawn one, on the grid where they are measured."""
    from robustrad.robustness.perturbation import perturbed_contours, slice_plane

    contours = perturbed_contours(extractors(row), case.image, case.mask, settings, seed, row.key)
    image, masks = _on_wider_grid(case.image, contours)
    viewer = Viewer(
        image, masks.pop("original"), modality_of(case, row, _SAMPLED_VOXELS), _PAGE_PIXELS, not is_picture(row.image)
    )
    axis = viewer.scan.order.index(slice_plane(case.image, settings) or 0)
    return [(name, viewer.view(axis, {"changed": mask})) for name, mask in masks.items()]


def rotated_picture(
    extractors: Callable[[Row], Any], settings: RotationSettings, seed: int, case: Case, row: Row
) -> list[tuple[str, str]]:
    """The lesion upright and in the first draw of a few angles, as it is measured, all in one window."""
    from robustrad.robustness.rotation import rotated_lesions

    extractor = extractors(row)
    places = np.unique(np.linspace(0, len(settings.levels) - 1, _MOST_ANGLES).round().astype(int))
    angles = [settings.levels[place] for place in places]
    # Normalised intensities have no units by which to choose a window.
    modality = "MR" if extractor.parameters.setting.normalize else modality_of(case, row, _SAMPLED_VOXELS)
    regions = rotated_lesions(extractor, case.image, case.mask, angles, settings, seed, row.key)
    viewers = [Viewer(region.image, region.mask, modality, _PAGE_PIXELS, is_placed=False) for region in regions]
    for viewer in viewers:
        viewer.window = viewers[0].window
    return [(f"{angle:g}°", one.view(one.scan.planes()[0])) for angle, one in zip(angles, viewers, strict=True)]


def _on_wider_grid(image: Volume, contours: Mapping[str, Volume]) -> tuple[Volume, dict[str, np.ndarray]]:
    """The scan and the contours on the contours' grid, with room for some surroundings in the picture."""
    grid = next(iter(contours.values()))
    box = bounding_box(np.any([contour.array for contour in contours.values()], axis=0))
    grid = grid.crop(box)
    room = np.ceil(10 / np.array(grid.spacing)).astype(int) * (np.array(image.array.shape[::-1]) > 1)
    masks = {name: np.pad(contour.array[box], room[::-1, None]) for name, contour in contours.items()}
    wider = replace(grid, array=masks["original"], origin=tuple(grid.position(-room).tolist()))
    corners = image.indices(wider.position(np.array([0 * room, wider.array.shape[::-1]])))[:, ::-1]
    near = tuple(slice(int(low), int(high)) for low, high in np.sort(corners, axis=0).T)
    import SimpleITK as sitk

    scan = image.crop(grow(near, 2, image.array.shape)).to_sitk()
    values = sitk.Resample(scan, wider.to_sitk(), sitk.Transform(), sitk.sitkLinear, math.nan, sitk.sitkFloat32)
    real = bounding_box(np.isfinite(sitk.GetArrayViewFromImage(values)))
    return Volume.from_sitk(values).crop(real), {name: mask[real] for name, mask in masks.items()}


@kernel
def _pieces(mask: np.ndarray) -> np.ndarray:
    """For each piece of a mask, its size and its first voxel. Pieces do not touch even at a corner."""
    unseen, (depth, height, width) = mask.copy(), mask.shape
    waiting, found = np.empty(np.count_nonzero(mask), np.int64), []
    for first in np.flatnonzero(mask):
        if not unseen.flat[first]:
            continue
        unseen.flat[first], waiting[0], done, size = False, first, 0, 1
        while done < size:
            z, y, x = waiting[done] // (height * width), waiting[done] // width % height, waiting[done] % width
            done += 1
            for k in range(max(z - 1, 0), min(z + 2, depth)):
                for j in range(max(y - 1, 0), min(y + 2, height)):
                    for i in range(max(x - 1, 0), min(x + 2, width)):
                        if unseen[k, j, i]:
                            unseen[k, j, i], waiting[size] = False, (k * height + j) * width + i
                            size += 1
        found.append((size, first))
    return np.array(found)


def _tissue_level(voxels: np.ndarray) -> float:
    """The mean of the voxels that are brighter than the scan's mean, which leaves out the air."""
    sample = voxels[(slice(None, None, int((voxels.size / _SAMPLED_VOXELS) ** (1 / voxels.ndim)) + 1),) * voxels.ndim]
    sample = np.nan_to_num(sample.astype(float), posinf=0, neginf=0)
    brighter = sample[sample > sample.mean()]
    return (float(brighter.mean()) if brighter.size else 0) or math.nan
