"""One lesion's voxels, with their values in every sequence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from robustrad.errors import InputError
from robustrad.features.habitats.contour import Contour
from robustrad.features.maps import voxel_values
from robustrad.features.region import Region, checked_box, resegment
from robustrad.settings.catalogue import CONVENTIONS
from robustrad.settings.extraction import Parameters
from robustrad.settings.habitats import HabitatSettings
from robustrad.volume import Volume

LEAST_OVERLAP, USUAL_OVERLAP = 0.5, 0.8


class LesionVoxels:
    """The voxels of the finest sequence that lie in the contour of every sequence. These are what is clustered.

    ``regions`` and ``parameters`` have an entry for each of the settings' sequences.
    """

    def __init__(self, regions: Sequence[Region], parameters: Sequence[Parameters], settings: HabitatSettings) -> None:
        self.regions, self._parameters, self._settings = regions, parameters, settings
        self._kept = list(map(_within_range, regions, parameters))
        self._contours = [Contour(region.image, region.mask) for region in regions]
        self._finest = int(np.argmin(np.log([contour.voxel_volume for contour in self._contours]).round(3)))
        image, mask = regions[self._finest].image, regions[self._finest].mask
        finest = self._contours[self._finest]
        numbers = [contour.numbers_at(finest.points) for contour in self._contours]
        in_all = np.min(numbers, axis=0) >= 0
        self.overlap = in_all.sum() * finest.voxel_volume / max(contour.volume for contour in self._contours)
        """The share of the largest contour that lies in all of them."""
        self._chosen = in_all & np.all([kept[at] for kept, at in zip(self._kept, numbers, strict=True)], axis=0)
        if not self._chosen.any():
            raise self._apart() if not in_all.any() else InputError("No voxel lies in resegmentRange in all sequences.")
        shared = np.zeros(mask.shape, bool)
        shared[mask] = self._chosen
        self._shared = Contour(image, shared)
        self.values = self._values()
        """As ``[voxel, channel]``, with NaN where a map is undefined."""

    def require_overlap(self) -> tuple[str, ...]:
        """Refuse contours that do not show one lesion. Returns a note if they differ more than usual."""
        if self.overlap < LEAST_OVERLAP:
            raise self._apart()
        return (f"The sequences' contours share only {self.overlap:.0%}.",) if self.overlap < USUAL_OVERLAP else ()

    def on_grid_of(self, sequence: int, labels: np.ndarray) -> np.ndarray:
        """The ``labels`` of the clustered voxels, for each voxel of one sequence's contour. Out of range, it is 0."""
        return labels[self._nearest[sequence]] * self._kept[sequence]

    def label_map(self, sequence: int, labels: np.ndarray, scan: Volume, mask: np.ndarray) -> np.ndarray:
        """The same for each voxel of the mask as it was read, before any resampling."""
        return self.on_grid_of(sequence, labels)[self._contours[sequence].nearest(Contour(scan, mask).points)]

    @cached_property
    def _nearest(self) -> list[np.ndarray]:
        return [self._shared.nearest(contour.points) for contour in self._contours]

    def _values(self) -> np.ndarray:
        columns = []
        for sequence, contour in enumerate(self._contours):
            own = np.where(self._kept[sequence][:, None], self._measure(sequence), np.nan)
            columns.append(
                own[self._chosen] if sequence == self._finest else contour.interpolate(own, self._shared.points)
            )
        values = np.hstack(columns)
        return standardised(values, *mean_and_spread(values)) if self._settings.relative_to == "lesion" else values

    def _measure(self, sequence: int) -> np.ndarray:
        region, settings = self.regions[sequence], self._settings
        columns = [region.image.array[region.mask][:, None]] if settings.intensity else []
        maps = voxel_values(region, with_every_map(self._parameters[sequence]), settings.maps, settings.radius)
        return np.hstack([*columns, maps], dtype=float)

    def _apart(self) -> InputError:
        return InputError(
            f"The contours of {' and '.join(self._settings.sequences)} share {self.overlap:.0%} in patient space, and "
            f"habitats need {LEAST_OVERLAP:.0%}. Register the scans and give them one contour, or cluster one sequence "
            "with --sequences."
        )


def with_every_map(parameters: Parameters) -> Parameters:
    """A feature may be clustered by without being among those that are measured."""
    families = CONVENTIONS[parameters.setting.convention]
    usual = {name: () for name, family in families.items() if family.default}
    return replace(parameters, featureClass={**parameters.featureClass, **usual})


def mean_and_spread(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, without its gaps. A constant column has a spread of 0."""
    known = np.ma.masked_invalid(values)
    mean = np.ma.filled(np.ma.average(known, axis=0, weights=weights), 0)
    spread = np.sqrt(np.ma.filled(np.ma.average((known - mean) ** 2, axis=0, weights=weights), 0))
    return mean, np.where(spread > 1e-9 * np.abs(mean), spread, 0)


def standardised(values: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Z-scores, with 0 for a gap and for a constant column."""
    return np.divide(values - mean, spread, out=np.zeros(values.shape), where=np.isfinite(values) & (spread > 0))


def _within_range(region: Region, parameters: Parameters) -> np.ndarray:
    """Which of the mask's voxels the intensity range keeps."""
    box = checked_box(region.mask)
    return resegment(region.image.array[box], region.mask[box], parameters.setting)[region.mask[box]]
