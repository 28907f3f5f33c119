"""The share and the features of each habitat of one scan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from robustrad.features.extractor import Extractor, Features
from robustrad.features.region import Region, window_of
from robustrad.settings.catalogue import PATCH_COLUMNS, ImageType, split_name
from robustrad.settings.extraction import Parameters
from robustrad.settings.habitats import HABITAT_SHARE, HabitatSettings
from robustrad.volume import bounding_box

_ABSENT = "The lesion has no voxel of this habitat."
_MASK_VOXELS_AT_ONCE = 100_000_000


def habitat_columns(offered: Iterable[str], settings: HabitatSettings) -> list[str]:
    """The share, and those of a lesion's columns that the settings ask for."""

    def wanted(column: str) -> bool:
        name = split_name(column)
        original = bool(name and name.image == ImageType.Original)
        first_order = bool(name and original and name.family == "firstorder")
        plain = not column.startswith((HABITAT_SHARE, *PATCH_COLUMNS))
        return {"all": plain, "original": original, "firstorder": first_order, "share": False}[settings.measure]

    return [HABITAT_SHARE, *filter(wanted, offered)]


class HabitatExtractor:
    """Measures habitats in the filtered images of their whole lesion, so that all share one filtering."""

    def __init__(self, parameters: Parameters, columns: Sequence[str], dimensions: int) -> None:
        self._setting = setting = parameters.setting
        # A range that follows the lesion's values has been applied to the lesion, and must not cut its habitats again.
        fixed = replace(setting, resegmentRange=setting.intensity_range or None, resegmentOutliers=None)
        within_lesion = replace(parameters, setting=fixed)
        self._extractor = Extractor(within_lesion, [name for name in columns if name != HABITAT_SHARE], dimensions)
        self._order = list(map([HABITAT_SHARE, *self._extractor.columns].index, columns))

    def measure(self, region: Region, labelings: Iterable[np.ndarray], count: int) -> Iterator[Features]:
        """The features of the habitats 1 to ``count`` in each labeling of the mask's voxels, in that order."""
        window = region.window or window_of(bounding_box(region.mask), region.mask.shape, self._setting)
        lesion = replace(region, window=window, shares_window=True)
        habitats = ((labels == number, labels) for labels in labelings for number in range(1, count + 1))
        while batch := list(islice(habitats, max(count, _MASK_VOXELS_AT_ONCE // lesion.mask.size))):
            measured = iter(self._features(lesion, [voxels for voxels, _ in batch if voxels.any()]))
            for voxels, labels in batch:
                features = next(measured) if voxels.any() else Features.unmeasured(self._extractor.columns, _ABSENT)
                share = np.count_nonzero(voxels) / np.count_nonzero(labels)
                yield Features(np.concatenate([[share], features.values])[self._order], features.notes)

    def _features(self, lesion: Region, habitats: list[np.ndarray]) -> list[Features]:
        if not self._extractor.columns:
            return [Features(np.empty(0))] * len(habitats)
        masks = [np.zeros(lesion.mask.shape, bool) for _ in habitats]
        for mask, voxels in zip(masks, habitats, strict=True):
            mask[lesion.mask] = voxels
        return self._extractor.measure(lesion, masks)
