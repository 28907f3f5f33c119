"""Reads the structures of an RTSTRUCT."""

from pathlib import Path

import numpy as np
import pydicom

from robustrad.errors import InputError
from robustrad.io.dicom.contours import enclosed
from robustrad.io.dicom.files import items
from robustrad.io.dicom.planes import on_lattice, slice_gap, stacked
from robustrad.io.dicom.references import References, sources_in
from robustrad.io.dicom.series import Scan
from robustrad.io.images.labels import Segment
from robustrad.io.images.layout import check_size
from robustrad.volume import Volume

_FLAT = 0.2  # of a slice: coordinates are stored rounded
_THICKEST_SLICE_MM = 10.1
# INTERPOLATED_PLANAR is not in the standard, but some planning systems write it.
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR", "INTERPOLATED_PLANAR")
_OPEN = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")


class Structures:
    """An RTSTRUCT file."""

    def __init__(self, dataset: pydicom.FileDataset) -> None:
        self.references = References(Path(str(dataset.filename)), dataset)
        self._rois = {int(roi.ROINumber): roi for roi in dataset.StructureSetROISequence}
        self._contours: dict[int, list[pydicom.Dataset]] = {number: [] for number in self._rois}
        for roi in items(dataset, "ROIContourSequence"):
            self._contours.setdefault(int(roi.ReferencedROINumber), []).extend(items(roi, "ContourSequence"))

    def segments(self, drawn_only: bool) -> list[Segment]:
        """Planning systems add empty structures and marker points, which ``drawn_only`` leaves out."""
        return [
            Segment(number, str(roi.get("ROIName") or "").strip())
            for number, roi in self._rois.items()
            if not drawn_only or any(map(_is_closed, self._contours[number]))
        ]

    def frame_of_reference(self, segment: Segment) -> str | None:
        return self._rois[segment.number].get("ReferencedFrameOfReferenceUID")

    def region(self, segment: Segment, image: Volume, scan: Scan | None, notes: list[str]) -> Volume:
        """The structure as a boolean volume that is not empty."""
        contours = list(filter(_is_closed, self._contours[segment.number]))
        if not contours:
            raise InputError(f"The structure {segment} has no closed contours. Draw it, or name another.")
        points = list(map(_points, contours))
        grid = _grid(points, image)
        outlines = [grid.indices(one) for one in points]
        if max(np.ptp(outline[:, 2]) for outline in outlines) > _FLAT:
            raise InputError("The contours do not lie in parallel planes. Export the structure as a label map.")

        heights = np.array([outline[:, 2].mean() for outline in outlines])
        order = np.argsort(heights, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(heights[order]) > 0.05) + 1)
        levels = heights[[group[0] for group in groups]]
        on_slices = grid is image and on_lattice(levels, 1, _FLAT)
        thicknesses = self._thicknesses(levels, grid, on_slices, self._is_drawn_on(scan, contours))
        if thicknesses is None:
            whole, place = np.unique(np.rint(heights), return_inverse=True)
            levels, groups = whole, [np.flatnonzero(place == number) for number in range(len(whole))]
            if len(levels) <= np.ptp(levels):
                notes.append("The structure skips some slices, which were left empty.")
            thicknesses = np.ones(len(levels))
        else:
            apart = np.median(thicknesses) * grid.spacing[2]
            notes.append(
                f"The contours are {apart:.3g} mm apart, and not one on each slice; each voxel took the nearest."
            )

        corners = np.concatenate(outlines)[:, :2]
        low = np.rint(corners.min(axis=0))
        columns, rows = (int(side) for side in np.rint(corners.max(axis=0)) - low + 1)
        check_size((columns, rows, len(groups)), "The structure")
        exclusive = any(contour.ContourGeometricType == "CLOSEDPLANAR_XOR" for contour in contours)
        planes = [
            enclosed([outlines[one][:, :2] - low for one in group], (rows, columns), exclusive) for group in groups
        ]
        first = Volume(
            planes[0][None], grid.spacing, tuple(grid.position(np.append(low, levels[0])).tolist()), grid.direction
        )
        region = stacked(planes, (levels - levels[0]) * grid.spacing[2], thicknesses * grid.spacing[2], first, image)
        if not region.array.any():
            raise InputError(f"The structure {segment} is too small to cover the centre of any voxel. Draw it larger.")
        return region

    def _is_drawn_on(self, scan: Scan | None, contours: list[pydicom.Dataset]) -> bool | None:
        """Whether the contours were drawn on the scan's own slices, or None if the files do not say."""
        if scan is None:
            return None
        if self.references.series == {scan.uid}:  # An anonymiser may have left the slices' UIDs as they were.
            return True
        if sources := sources_in(item for contour in contours for item in items(contour, "ContourImageSequence")):
            return not sources.isdisjoint(scan.slices)
        return scan.uid in self.references.series if self.references.series else None

    def _thicknesses(
        self, levels: np.ndarray, grid: Volume, on_slices: bool, is_drawn_on_scan: bool | None
    ) -> np.ndarray | None:
        """How thick the slice under each plane was, in slices of the grid. None if it was the image's own slice."""
        if on_slices and is_drawn_on_scan:
            return None
        gaps, thickest = np.diff(levels), _THICKEST_SLICE_MM / grid.spacing[2]
        if len(gaps) == 0 or (len(gaps) == 1 and gaps[0] > thickest):
            thickness = 1.0 if on_slices and is_drawn_on_scan is None else self._gap_of_others(grid, thickest)
            return None if on_slices and thickness < 1.5 else np.full(len(levels), thickness)
        # Without word of another series, only three planes at a steady, wider gap show that there was one.
        is_steady_and_wide = len(gaps) > 1 and 1.5 < gaps.min() > np.median(gaps) / 1.5
        if on_slices and is_drawn_on_scan is None and not is_steady_and_wide:
            return None
        # A gap far wider than those beside it parts two lesions. Any other is the distance between slices.
        beside = np.fmax(np.append(np.nan, gaps[:-1]), np.append(gaps[1:], np.nan))
        between_slices = np.where((gaps > 1.5 * beside) | (gaps > max(thickest, 1.5 * gaps.min())), np.nan, gaps)
        thicknesses = np.fmin(np.append(np.nan, between_slices), np.append(between_slices, np.nan))
        thicknesses = np.nan_to_num(thicknesses, nan=gaps.min())
        return None if on_slices and np.abs(thicknesses - 1).max() < 2 * _FLAT else thicknesses

    def _gap_of_others(self, grid: Volume, thickest: float) -> float:
        """A lone contour's slice was as thick as those of the file's longest structure, or else as the grid's."""
        longest = max(self._contours.values(), key=len)
        gaps = np.diff(np.sort([grid.indices(_points(contour)[0])[2] for contour in longest if _is_closed(contour)]))
        gaps = gaps[gaps > 0.05]
        return max(float(np.median(gaps)), 1.0) if len(gaps) > 1 and np.median(gaps) <= thickest else 1.0


def _is_closed(contour: pydicom.Dataset) -> bool:
    kind = contour.ContourGeometricType
    if kind not in _CLOSED + _OPEN:
        raise ValueError(f"a contour has the unknown type {kind!r}")
    return kind in _CLOSED and int(contour.NumberOfContourPoints) > 0


def _points(contour: pydicom.Dataset) -> np.ndarray:
    """Straight from the stored text: pydicom would make an object of each number."""
    points = np.array(contour.get_item("ContourData").value.rstrip(b"\0 ").split(b"\\"), float).reshape(-1, 3)
    # Some writers do not count a last point that repeats the first.
    if abs(len(points) - int(contour.NumberOfContourPoints)) > 1 or not np.abs(points).max() < 1e6:
        raise ValueError("a contour does not hold the points that it claims")
    return points


def _grid(contours: list[np.ndarray], image: Volume) -> Volume:
    """The image if the contours are parallel to its slices, else a grid of finer pixels in the contours' planes."""
    if all(np.ptp(image.indices(contour)[:, 2]) < _FLAT for contour in contours):
        return image
    spreads = (np.linalg.svd(np.cov(contour.T, bias=True)) for contour in contours)
    direction = max(spreads, key=lambda spread: spread.S[1]).U
    spacing = (*(min(image.spacing) / 2,) * 2, slice_gap(image, direction))
    return Volume(image.array, spacing, image.origin, tuple(direction.ravel().tolist()))
