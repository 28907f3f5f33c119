"""From a case to its maps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor
from robustrad.features.maps import Mapper, mapped_names
from robustrad.features.region import Region
from robustrad.features.threads import cores
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.jobs.rings import for_row
from robustrad.settings.extraction import Parameters
from robustrad.settings.maps import MapSettings
from robustrad.study.maps.feature_maps import FeatureMaps, VoxelTable
from robustrad.study.maps.store import Store
from robustrad.wording import listing

if TYPE_CHECKING:
    from robustrad.study.maps.contribution import Contribution

_SHORT_ADVICE = 200


def chosen(offered: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The offered maps that any of the patterns names."""
    wanted: set[str] = set()
    for pattern in patterns:
        if not (matching := [name for name in offered if fnmatchcase(name.casefold(), pattern.casefold())]):
            near = [name for name in offered if f"_{pattern.casefold()}_" in f"_{name.casefold()}_"]
            advice = f"Did you mean {listing(near, 3)}?" if near else suggestion(pattern, offered)
            raise InputError(
                f"No map is called '{pattern}'. "
                f"{advice if len(advice) < _SHORT_ADVICE else f'There are {listing(offered, 3)}.'} "
                "The parameter file or the model decides which features there are, and shape has no map."
            )
        wanted.update(matching)
    return [name for name in offered if name in wanted]


@dataclass(frozen=True)
class Plan:
    """The maps to make of one scan: the model's, if there is one, and those of the chosen features."""

    parameters: Parameters
    settings: MapSettings
    contribution: "Contribution | None" = None
    store: Store = field(default_factory=Store)

    def names(self, dimensions: int) -> list[str]:
        if self.contribution:
            return [*self.contribution.names, *chosen(self.contribution.features, self.settings.features)]
        if not (offered := mapped_names(self.parameters, dimensions)):
            raise InputError("These settings give no feature that has a map. Add firstorder or glcm to featureClass.")
        return chosen(offered, self.settings.features or ["*"])

    def make(self, case: Case, row: Row, jobs: int | None, progress: Callable[[int], None]) -> FeatureMaps:
        """``progress`` is told each time that a further hundredth is done."""
        names, contribution, settings = self.names(case.mask.ndim), self.contribution, self.settings
        score = contribution and contribution.at_site(case.acquisition)
        features, derived = (contribution.features, contribution.names) if contribution else (names, [])
        region = _region(Extractor(self.parameters, features, case.mask.ndim), case, row, settings.kernelRadius)
        mapper = Mapper(region, self.parameters, features, settings.kernelRadius, settings.maskedKernel)
        table = VoxelTable(self.store, [*features, *derived], region.image.crop(mapper.box).with_array(mapper.mask))
        _fill(table, mapper, jobs, progress)
        return FeatureMaps(
            table, names, settings.initValue, [*case.notes, *mapper.notes, *(score(table) if score else ())]
        )


def _region(extractor: Extractor, case: Case, row: Row, radius: int) -> Region:
    setting, measuring = extractor.parameters.setting, for_row(extractor, case, row)
    # PyRadiomics's windows end with its padDistance; the IBSI's see the whole image.
    room = radius * max(*case.image.spacing, *(setting.resampledPixelSpacing or ())) if setting.is_ibsi else 0.0
    region = measuring.prepare(case.image, case.mask, room)
    if row.ring:
        return replace(region, mask=measuring.ring_mask(case.image, case.mask, room).array, window=None)
    return region


def _fill(table: VoxelTable, mapper: Mapper, jobs: int | None, progress: Callable[[int], None]) -> None:
    done = told = 0
    progress(0)
    for piece in mapper.pieces(cores(jobs)):
        for name, values in zip(mapper.names[piece.features], piece.values, strict=True):
            table.write(name, piece.voxels.start, values)
        done += piece.values.size
        while told < 100 * done // (table.count * len(mapper.names)):
            progress(told := told + 1)
