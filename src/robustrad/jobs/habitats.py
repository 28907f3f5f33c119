"""Sampling and measuring one lesion's habitats. Its scans are read once, however many sets of habitats there are."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor, Features
from robustrad.features.habitats.centres import Habitats, sample_voxels
from robustrad.features.habitats.extractor import HabitatExtractor
from robustrad.features.habitats.voxels import LesionVoxels, with_every_map
from robustrad.features.region import Region, prepare
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.copies import CopySettings, planned_copies
from robustrad.jobs.measuring import acquisition_of
from robustrad.robustness.perturbation import perturbed_regions
from robustrad.robustness.rotation import rotated_regions
from robustrad.runtime.cache import Measured
from robustrad.settings.extraction import Extraction, PreparationSettings
from robustrad.settings.habitats import HabitatSettings
from robustrad.settings.robustness import PerturbationSettings
from robustrad.volume import Volume

Plan = CopySettings | None
"""The perturbed or rotated copies to make of a lesion, the unchanged one first; or None for the lesion alone."""


@dataclass(frozen=True)
class LabelMap:
    """Habitats on a scan's own grid. It is packed, as a whole cohort's wait in memory until they are written."""

    grid: Volume
    shape: tuple[int, ...]
    packed: bytes

    def __call__(self) -> Volume:
        return self.grid.with_array(np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(self.shape))


@dataclass(frozen=True)
class SampledLesion:
    acquisitions: list[dict[str, str]]
    samples: list[np.ndarray | None]
    """The lesion's voxels for each seed, then each further copy's, or None if it has none."""


@dataclass(frozen=True)
class MeasuredLesion:
    acquisitions: list[dict[str, str]]
    features: dict[tuple[int, int, int, int], Measured]
    """By the place of the plan, the set of habitats, the sequence and the habitat."""
    label_maps: list[LabelMap]


@dataclass(frozen=True)
class HabitatJobs:
    """Each method takes one lesion's rows, in the order of the settings' sequences."""

    extraction: Extraction
    settings: HabitatSettings
    seed: int

    def sample(self, seeds: Sequence[int], plan: Plan, rows: Sequence[Row]) -> SampledLesion:
        """Voxels to learn from."""
        cases = self._read(rows)
        itself = self._itself(rows, cases)
        samples: list[np.ndarray | None] = [sample_voxels(itself.values, seed) for seed in seeds]
        for number, copy in enumerate(self._copies(rows, cases, plan, itself)):
            if number:
                samples.append(None if isinstance(copy, str) else sample_voxels(copy.values, self.seed))
        return SampledLesion([case.acquisition for case in cases], samples)

    def measure(
        self, sets: Sequence[Habitats], plans: Sequence[Plan], columns: Sequence[str], draw: bool, rows: Sequence[Row]
    ) -> MeasuredLesion:
        """The features of every copy under every set of habitats. With ``draw``, also the first set's label maps."""
        cases, count = self._read(rows), self.settings.count
        itself = self._itself(rows, cases)
        notes = itself.require_overlap()
        extractors = [HabitatExtractor(self.extraction.of(row.sequence), columns, cases[0].mask.ndim) for row in rows]
        places = list(product(range(len(rows)), range(len(sets)), range(count)))

        def features_of(copy: LesionVoxels | str) -> list[Features]:
            if isinstance(copy, str):
                return [Features.unmeasured(tuple(columns), copy)] * len(places)
            labelings = [habitats.labels(copy.values) for habitats in sets]
            return [
                features
                for sequence, extractor in enumerate(extractors)
                for features in extractor.measure(
                    copy.regions[sequence], (copy.on_grid_of(sequence, labels) for labels in labelings), count
                )
            ]

        measured, unchanged, acquisitions = {}, features_of(itself), list(map(acquisition_of, cases))
        for place, plan in enumerate(plans):
            made = self._copies(rows, cases, plan, itself)
            by_copy = [unchanged if copy is itself else features_of(copy) for copy in made]
            for (sequence, chosen, habitat), copies in zip(places, zip(*by_copy, strict=True), strict=True):
                said = [" ".join([*cases[sequence].notes, *notes, *copy.notes]) for copy in copies]
                values = np.array([copy.values for copy in copies])
                measured[place, chosen, sequence, habitat] = Measured(values, said, acquisitions[sequence])
        label_maps = list(self._label_maps(rows, cases, itself, sets[0])) if draw else []
        return MeasuredLesion(acquisitions, measured, label_maps)

    def _read(self, rows: Sequence[Row]) -> list[Case]:
        cases = [read_row(row, self.extraction) for row in rows]
        if len({case.mask.ndim for case in cases}) > 1:
            raise InputError("Some of the sequences are 2D and some 3D. Cluster one kind, with --sequences.")
        return cases

    def _extractors(self, rows: Sequence[Row], cases: Sequence[Case]) -> list[Extractor]:
        """They only prepare the scans, and keep the same surroundings whichever features are then asked for."""
        return [Extractor(with_every_map(self.extraction.of(row.sequence)), None, cases[0].mask.ndim) for row in rows]

    def _joined(self, rows: Sequence[Row], regions: Sequence[Region]) -> LesionVoxels:
        return LesionVoxels(regions, [self.extraction.of(row.sequence) for row in rows], self.settings)

    def _itself(self, rows: Sequence[Row], cases: Sequence[Case]) -> LesionVoxels:
        extractors = self._extractors(rows, cases)
        regions = [extractor.prepare(case.image, case.mask) for extractor, case in zip(extractors, cases, strict=True)]
        lesion = self._joined(rows, regions)
        lesion.require_overlap()
        return lesion

    def _copies(
        self, rows: Sequence[Row], cases: Sequence[Case], plan: Plan, itself: LesionVoxels
    ) -> Iterator[LesionVoxels | str]:
        """Each planned copy's voxels, or the reason why it has none."""
        if plan is None:
            yield itself
            return
        scans = list(zip(self._extractors(rows, cases), cases, rows, strict=True))
        if isinstance(plan, PerturbationSettings):
            made = [perturbed_regions(one, case.image, case.mask, plan, self.seed, row.key) for one, case, row in scans]
        else:  # One key turns all the sequences alike, so that they stay registered.
            key = rows[0].key
            made = [rotated_regions(one, case.image, case.mask, plan, self.seed, key) for one, case, _ in scans]
        by_copy, reason = zip(*made, strict=True), ""
        for number in range(len(planned_copies(plan)["draw"])):
            copy: LesionVoxels | str = reason
            try:
                if regions := next(by_copy, None):
                    unchanged = isinstance(plan, PerturbationSettings) and not number
                    copy = itself if unchanged else self._joined(rows, regions)
            except InputError as error:
                copy = reason = str(error)
            yield copy

    def _label_maps(
        self, rows: Sequence[Row], cases: Sequence[Case], lesion: LesionVoxels, habitats: Habitats
    ) -> Iterator[LabelMap]:
        labels = habitats.labels(lesion.values)
        for sequence, (row, case) in enumerate(zip(rows, cases, strict=True)):
            smallest = self.extraction.of(row.sequence).setting.minimumIslandSize
            mask = prepare(case.image, case.mask, PreparationSettings(minimumIslandSize=smallest)).mask
            array = np.zeros(mask.shape, np.uint8)
            array[mask] = lesion.label_map(sequence, labels, case.image, mask)
            yield LabelMap(case.image.with_array(np.empty(0)), array.shape, zlib.compress(array.data, 1))
