"""The habitats of new cases, by the centres that a model holds."""

from collections.abc import Sequence
from dataclasses import replace

from robustrad.errors import InputError
from robustrad.features.habitats.centres import Habitats
from robustrad.io.cohort import Cohort
from robustrad.jobs.habitats import HabitatJobs, Plan
from robustrad.jobs.reliability import CONTOURS, ROTATIONS, with_changes
from robustrad.runtime.workers import Workers
from robustrad.settings.habitats import HABITAT_SHARE
from robustrad.study.habitat_cohort import HabitatCohort
from robustrad.study.habitat_tables import HabitatTables
from robustrad.study.predict.requirements import Requirements
from robustrad.tables.feature_table import FeatureTable


def habitat_cohort(wanted: Requirements, cohort: Cohort) -> HabitatCohort:
    return HabitatCohort.for_learnt(cohort, Habitats.from_document(wanted.habitats or {}))


def measure_habitats(
    wanted: Requirements, cohort: Cohort, columns: Sequence[str], workers: Workers, seed: int, with_copies: bool
) -> list[FeatureTable]:
    """The habitats' shares and ``columns``: of the cases themselves and then, if wanted, of each of the ``COPIES``."""
    if wanted.extraction is None:
        raise InputError("This model does not know how its habitats were extracted. Train it again with --params.")
    lesions, learnt = habitat_cohort(wanted, cohort), Habitats.from_document(wanted.habitats or {})
    itself = replace(ROTATIONS, angles=ROTATIONS.angles[:1]) if wanted.from_rotation else None
    plans: list[Plan] = [None, itself, CONTOURS, ROTATIONS] if with_copies else [None, itself]
    jobs, columns = HabitatJobs(wanted.extraction, lesions.settings, seed), [*dict.fromkeys([HABITAT_SHARE, *columns])]
    measured = HabitatTables.measure(lesions, jobs, workers, [learnt], plans, columns)
    table = measured.table()
    by_plan = (measured.table(plan).values.reshape(len(table), -1, len(columns)) for plan in range(1, len(plans)))
    own, *groups = (values.swapaxes(0, 1) for values in by_plan)
    return [replace(table, values=values) for values in with_changes(own[0], groups)]
