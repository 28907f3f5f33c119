"""Learning habitats from some of a cohort's lesions, and the tables of their features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.habitats.centres import Habitats, learn_habitats, pool
from robustrad.io.row import Row
from robustrad.jobs.copies import planned_copies
from robustrad.jobs.habitats import HabitatJobs, LabelMap, MeasuredLesion, Plan, SampledLesion
from robustrad.jobs.measuring import compile_engine
from robustrad.runtime.cache import Measured
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.study.habitat_cohort import HabitatCohort
from robustrad.study.measure import NO_UNITS, tabulate
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.pet_units import unconverted_among_suv

Done = TypeVar("Done", SampledLesion, MeasuredLesion)


@dataclass(frozen=True)
class Samples:
    """Each lesion's voxels to learn from, as ``HabitatJobs.sample`` gives them. No sample depends on another lesion."""

    cohort: HabitatCohort
    by_lesion: list[SampledLesion | Failure]

    @classmethod
    def of(cls, cohort: HabitatCohort, jobs: HabitatJobs, workers: Workers, seeds: Sequence[int], plan: Plan) -> Self:
        return cls(cohort, _for_each(cohort, jobs, workers, partial(jobs.sample, seeds, plan), "Sampling voxels"))

    def pooled(self, sample: int = 0, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The voxels and weights of the lesions whose rows are marked True, or of all."""
        lesions = zip(self.cohort.lesions, self.by_lesion, strict=True)
        offered = [(places[0], drawn) for places, drawn in lesions if rows is None or rows[places[0]]]
        found = [
            (voxels, self.cohort.scans.rows[place].patient)
            for place, drawn in offered
            if not isinstance(drawn, Failure) and (voxels := drawn.samples[sample]) is not None
        ]
        if not found:
            first = next((f" The first: {drawn.reason}" for _, drawn in offered if isinstance(drawn, Failure)), "")
            raise InputError(f"There is no lesion to learn habitats from.{first}")
        return pool(*zip(*found, strict=True))

    def learn(self, seed: int, sample: int = 0, rows: np.ndarray | None = None) -> Habitats:
        return learn_habitats(*self.pooled(sample, rows), self.cohort.settings, seed)


@dataclass(frozen=True)
class HabitatTables:
    """A cohort's habitats under several sets of centres and plans of copies, from one reading of each lesion."""

    cohort: HabitatCohort
    plans: Sequence[Plan]
    columns: Sequence[str]
    by_lesion: list[MeasuredLesion | Failure]

    @classmethod
    def measure(
        cls,
        cohort: HabitatCohort,
        jobs: HabitatJobs,
        workers: Workers,
        sets: Sequence[Habitats],
        plans: Sequence[Plan],
        columns: Sequence[str],
        draw: bool = False,
    ) -> Self:
        measure = partial(jobs.measure, sets, plans, columns, draw)
        return cls(cohort, plans, columns, _for_each(cohort, jobs, workers, measure, "Measuring habitats"))

    def table(self, plan: int = 0, chosen: int = 0) -> FeatureTable:
        """The table of one plan and one set of centres, by their places."""
        copies = planned_copies(settings) if (settings := self.plans[plan]) else {}
        return tabulate(self.cohort.with_habitats(), enumerate(self._rows(plan, chosen)), self.columns, copies)

    def label_maps(self) -> dict[int, LabelMap]:
        """By the place of their row in the cohort."""
        return {
            place: label_map
            for places, lesion in zip(self.cohort.lesions, self.by_lesion, strict=True)
            if not isinstance(lesion, Failure)
            for place, label_map in zip(places, lesion.label_maps, strict=True)
        }

    def _rows(self, plan: int, chosen: int) -> Iterator[Measured | Failure]:
        found = {
            place: (sequence, lesion)
            for places, lesion in zip(self.cohort.lesions, self.by_lesion, strict=True)
            for sequence, place in enumerate(places)
        }
        for place in self.cohort.places:
            sequence, lesion = found.get(place) or (0, Failure(self.cohort.refusals[place]))
            for habitat in range(self.cohort.settings.count):
                yield lesion if isinstance(lesion, Failure) else lesion.features[plan, chosen, sequence, habitat]


def _for_each(
    cohort: HabitatCohort, jobs: HabitatJobs, workers: Workers, job: Callable[[list[Row]], Done], description: str
) -> list[Done | Failure]:
    """The job's result for each lesion. One whose PET is not in the others' SUV fails in all its sequences."""
    compile_engine(jobs.extraction.common.setting.convention)
    lesions = cohort.rows_of_lesions()
    results = workers.map(job, lesions, description)
    headers = pd.DataFrame(
        acquisition | {"lesion": number, "sequence": row.sequence}
        for number, (rows, result) in enumerate(zip(lesions, results, strict=True))
        if not isinstance(result, Failure)
        for row, acquisition in zip(rows, result.acquisitions, strict=True)
    )
    unconverted = {headers["lesion"][place] for place in unconverted_among_suv(headers)}
    return [Failure(NO_UNITS) if number in unconverted else result for number, result in enumerate(results)]
