"""Habitats of a cohort: their label maps, shares and features."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.features.habitats.centres import Habitats
from robustrad.features.habitats.extractor import habitat_columns
from robustrad.features.habitats.stability import separation
from robustrad.features.habitats.voxels import with_every_map
from robustrad.features.maps.mapper import mapped_names
from robustrad.io.files import read_mapping
from robustrad.io.parameters import read_stored_extraction
from robustrad.jobs.extractors import cohort_dimensions
from robustrad.jobs.habitats import HabitatJobs
from robustrad.report.steps.habitats import Findings, habitats_section, habitats_summary
from robustrad.runtime.progress import announce
from robustrad.runtime.workers import Workers
from robustrad.settings.habitats import HABITAT_SHARE, HabitatSettings
from robustrad.settings.parsing import parse
from robustrad.settings.sources import AUTO, FilePath, Labels, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.causes import by_cause
from robustrad.study.context import Addition, Context, Step, Study
from robustrad.study.copies import copies_in
from robustrad.study.default_width import UnsuitedWidthError
from robustrad.study.habitat_cohort import HabitatCohort
from robustrad.study.habitat_stability import CONTOURS, seeds_from, stability_table
from robustrad.study.habitat_tables import HabitatTables, Samples
from robustrad.study.measure import cohort_of
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.delta import with_change_columns, with_delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.origin import LEARNT_HABITATS, Origin

HABITATS_FILE = "habitats.json"
_CHOSEN = "The default bin width does not suit these scans, so the settings were chosen as --params auto does."
_COUNTS_TRIED = range(2, 7)
_FREE_WHEN_SAVED = ("measure", "stability")


def habitats(
    cohort: TableSource,
    output: OutputPath = None,
    *,
    params: Params = None,
    label: int | str | None = None,
    labels: Labels = None,
    centres: FilePath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, HabitatSettings],
) -> Results:
    """Cluster the lesions' voxels into habitats that the cohort shares, and measure each.

    Args:
        cohort, output, params: The table of scans, the folder to write to, and a PyRadiomics parameter file or auto.
        centres: Use this habitats.json, with its settings and parameter file, and learn none.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: Those of ``HabitatSettings``.

    Example:
        >>> robustrad.habitats("cohort.csv", "results", count=2).table
    """
    chosen, saved = parse(HabitatSettings, settings), None
    if centres is not None:
        saved, params = _read_saved(centres, chosen, list(settings), params)
        chosen = replace(saved.settings, measure=settings.get("measure", saved.settings.measure), stability=False)
        saved = replace(saved, settings=chosen)
    rows = cohort_of(cohort, label=label, labels=labels)
    bins = chosen.measure != "share" or bool(chosen.maps)
    whole = StudySettings(seed=seed, habitats=chosen)
    try:
        study = Study.of_scans(rows, params, whole, cohort, centres, check_width=bins)
    except UnsuitedWidthError:  # Unlike with 'extract', nobody expects PyRadiomics's defaults here.
        study = Study.of_scans(replace(rows, notes=(*rows.notes, _CHOSEN)), AUTO, whole, cohort)
    return run_alone(HabitatStep(saved), study, output, Workers(jobs, scheduler))


@dataclass
class HabitatStep(Step[HabitatSettings]):
    saved: Habitats | None = None
    name, title, writes = "habitats", "Habitats", ("features.csv", "habitats.csv", HABITATS_FILE)

    def check(self, study: Study, settings: HabitatSettings) -> None:
        cohort = self._cohort(study, settings)
        cohort.require_every_sequence()
        offered = mapped_names(with_every_map(study.extraction.common), cohort_dimensions(study.cohort.rows))
        if unknown := [name for name in settings.maps if name not in offered]:
            raise InputError(f"These settings give no map '{unknown[0]}'. {suggestion(unknown[0], offered)}")

    def _cohort(self, study: Study, settings: HabitatSettings) -> HabitatCohort:
        if self.saved:
            return HabitatCohort.for_learnt(study.cohort, self.saved)
        return HabitatCohort.of(study.cohort, settings)

    def run(self, context: Context, settings: HabitatSettings) -> Results:
        study, workers, seed = context.study, context.workers, context.settings.seed
        cohort = self._cohort(study, settings)
        jobs = HabitatJobs(study.extraction, cohort.settings, seed)
        columns = habitat_columns(context.extractors.columns, settings)
        seeds, contours = (seeds_from(seed), CONTOURS) if settings.stability else ([seed], None)
        samples = Samples.of(cohort, jobs, workers, seeds, contours)
        learnt = self.saved or samples.learn(seed)
        measured = HabitatTables.measure(cohort, jobs, workers, [learnt], [None], columns, draw=True)
        record = {"extraction": study.extraction.as_mapping(), LEARNT_HABITATS: learnt.as_document()}
        table = with_delta(replace(measured.table(), origin=Origin(record)), study.delta)

        voxels = samples.pooled()
        counts = [] if self.saved else sorted({*_COUNTS_TRIED, settings.count})
        findings = Findings(
            learnt,
            *voxels,
            _shares(table, cohort),
            stability_table(samples, learnt, jobs, workers) if settings.stability else None,
            pd.DataFrame(separation(learnt, counts, *voxels, seed)),
        )
        results = _results_of(context, table, cohort)
        results.tables["habitats"] = findings.centres
        if findings.stability is not None:
            results.tables["habitat_stability"] = findings.stability
        results.files[HABITATS_FILE] = learnt.as_document() | {"extraction": record["extraction"]}
        results.files |= {
            f"labels/row-{place + 1}_habitats.nrrd": made for place, made in sorted(measured.label_maps().items())
        }
        results.sections.append(habitats_section(findings, context.whole_study and "model" in context.settings.steps))
        results.summary += habitats_summary(findings)
        results.settings |= record | {self.name: cohort.settings, "seed": seed}
        if not (self.saved or context.whole_study) and "outcome" in table.rows:
            results.summary.append(
                "These habitats have seen every case. For a model that learns them in each training fold, use: "
                "robustrad run COHORT --steps habitats,model"
            )
        return results

    def in_folds(self, context: Context, teachers: Sequence[np.ndarray]) -> Iterator[Addition]:
        """All the folds share one sampling of each lesion, and one more reading of it."""
        study, workers, seed, steps = context.study, context.workers, context.settings.seed, list(context.tables)
        cohort = HabitatCohort.of(study.cohort, context.settings.habitats)
        jobs = HabitatJobs(study.extraction, cohort.settings, seed)
        samples, sets = Samples.of(cohort, jobs, workers, [seed], None), []
        for done, rows in enumerate(teachers):
            announce("Learning each fold's habitats", done, len(teachers))
            sets.append(samples.learn(seed, rows=rows))
        announce("Learning each fold's habitats", len(sets), len(sets))
        plans = [copies_in(context, step) for step in steps]
        columns = habitat_columns(context.extractors.columns, cohort.settings)
        measured = HabitatTables.measure(cohort, jobs, workers, sets, plans, columns)

        def add(fold: int, step: str, table: FeatureTable) -> FeatureTable:
            origin = replace(table.origin, settings=table.origin.settings | {LEARNT_HABITATS: sets[fold].as_document()})
            return replace(table.followed_by(measured.table(steps.index(step), fold)), origin=origin)

        return (partial(add, fold) for fold in range(len(sets)))


STEP = HabitatStep()


def _read_saved(path: FilePath, chosen: HabitatSettings, given: list[str], params: Params) -> tuple[Habitats, Params]:
    """The saved habitats, and the parameter file that they were learnt with."""
    saved = Habitats.from_document(stored := read_mapping(path))
    ours, theirs = asdict(chosen), asdict(saved.settings)
    if other := [name for name in given if name not in _FREE_WHEN_SAVED and ours[name] != theirs[name]]:
        raise InputError(
            f"The habitats were learnt with {other[0]} = {theirs[other[0]]}. Leave that setting out, or learn anew."
        )
    if params is not None:
        raise InputError("Saved habitats hold only for the parameter file that is saved with them. Leave out --params.")
    if not isinstance(stored.get("extraction"), dict):
        raise InputError(f"'{path}' lacks its parameter file. Give the {HABITATS_FILE} that 'habitats' wrote.")
    return saved, read_stored_extraction(stored["extraction"]).as_mapping()


def _results_of(context: Context, table: FeatureTable, cohort: HabitatCohort) -> Results:
    """In a whole study, only the rows count as failed whose lesion did not fail before."""
    if not context.whole_study:
        return context.results_of(table)
    was_measured = context.tables["features"].measured[cohort.places].repeat(cohort.settings.count)
    failed = table.rows[~table.measured & was_measured]
    summary = by_cause(failed, "failed in habitat_features.csv")
    return Results({"habitat_features": with_change_columns(table).frame()}, failed=len(failed), summary=summary)


def _shares(table: FeatureTable, cohort: HabitatCohort) -> pd.DataFrame:
    """Each measured lesion's shares in its first sequence, by patient, in an order that is not the user's."""
    shares = pd.DataFrame(table.select([HABITAT_SHARE]).values.reshape(-1, cohort.settings.count), cohort.places)
    first = [places[0] for places in cohort.lesions]
    shares = shares.loc[first].set_axis([cohort.scans.rows[place].patient for place in first]).dropna()
    return shares.sort_values(list(shares), ascending=False)
