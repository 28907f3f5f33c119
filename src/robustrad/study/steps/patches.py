"""Patch-based texture features of a cohort."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from robustrad.errors import InputError
from robustrad.features.patches.dictionary import suv_by_sequence
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.copies import measure_copies
from robustrad.jobs.measuring import measure_plainly
from robustrad.jobs.patch_learning import PatchExtractors
from robustrad.report.steps.patches import patches_section, symbols_section
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.parsing import parse, take_checked
from robustrad.settings.patches import PatchSettings
from robustrad.settings.rings import RingSettings
from robustrad.settings.sources import FilePath, Labels, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.context import Addition, Context, Step, Study
from robustrad.study.copies import copies_in
from robustrad.study.dictionaries import DICTIONARY_FILE, learn_dictionaries, read_dictionaries
from robustrad.study.measure import cohort_of
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.origin import Origin
from robustrad.volume import Volume


def patches(
    cohort: TableSource,
    output: OutputPath = None,
    *,
    params: Params = None,
    label: int | str | None = None,
    labels: Labels = None,
    dictionary: FilePath | bytes | None = None,
    label_images: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, PatchSettings, RingSettings],
) -> Results:
    """Compute texture features on learnt 3D patterns in place of grey levels.

    Args:
        cohort, output, params: The table of scans, the folder to write to, and a PyRadiomics parameter file or auto.
        dictionary: Use this dictionary.npz, with its settings, and learn none.
        label_images: Also write each row's first image of patch labels.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: Those of ``PatchSettings`` and ``RingSettings``.

    Example:
        >>> robustrad.patches("cohort.csv", "results", grid="full").table
    """
    rows_wanted = take_checked(settings, RingSettings)
    chosen = StudySettings(seed=seed, patches=parse(PatchSettings, settings), **rows_wanted)
    rows = cohort_of(cohort, label=label, labels=labels)
    study = Study.of_scans(rows, params, chosen, cohort, dictionary, check_width=False)
    saved = None if dictionary is None else read_dictionaries(dictionary, study.cohort)
    learnt = saved.settings if saved else chosen.patches.filled()
    if other := [name for name in settings if getattr(chosen.patches.filled(), name) != getattr(learnt, name)]:
        raise InputError(
            f"The dictionary was learnt with {other[0]} = {getattr(learnt, other[0])}. "
            "Leave that setting out, or learn anew."
        )
    if saved:
        study = replace(study, extraction=study.extraction.with_suv(suv_by_sequence(saved.dictionaries)))
    return run_alone(Patches(saved, label_images), study, output, Workers(jobs, scheduler))


@dataclass
class Patches(Step[PatchSettings]):
    saved: PatchExtractors | None = None
    label_images: bool = False
    name, title, writes = "patches", "Patch textures", ("features.csv", "conventional.csv", DICTIONARY_FILE)

    def run(self, context: Context, settings: PatchSettings) -> Results:
        extractors = self.saved or learn_dictionaries(context.study, context.workers)
        table = context.measure(measure_plainly(extractors, "Measuring patch textures"))
        table = replace(table, origin=Origin(dictionary=extractors.to_bytes()))
        conventional = [name for name in table.names if name.startswith("quantized-")]
        textures = table.select([name for name in table.names if name.startswith("patch-")])
        results = context.results_of(textures, "patch_features")
        if conventional:
            results.tables["conventional"] = table.select(conventional).frame()
        results.files[DICTIONARY_FILE] = table.origin.dictionary
        results.sections.append(patches_section(extractors.dictionaries))
        results.sections += [symbols_section()] if conventional and context.whole_study else []
        results.settings[self.name] = extractors.settings
        if not (self.saved or context.whole_study) and "outcome" in table.rows:
            results.summary.append(
                "This dictionary has seen every case. To compare patch and conventional features with a dictionary "
                "learnt in each training fold, use: robustrad run COHORT --preset patch-texture"
            )
        if self.label_images:
            results.files |= _label_images(context.study, table, extractors)
        return results

    def in_folds(self, context: Context, teachers: Sequence[np.ndarray]) -> Iterator[Addition]:
        for rows in teachers:
            yield partial(_with_patches, context, learn_dictionaries(context.study, context.workers, rows))


STEP = Patches()


def _with_patches(context: Context, extractors: PatchExtractors, step: str, table: FeatureTable) -> FeatureTable:
    if copies := copies_in(context, step):
        measurement = measure_copies(extractors, copies, context.settings.seed)
    else:
        measurement = measure_plainly(extractors, "Measuring patch textures")
    table = table.with_features(extractors.columns, context.measure(measurement).values)
    return replace(table, origin=replace(table.origin, dictionary=extractors.to_bytes()))


def _label_images(
    study: Study, table: FeatureTable, extractors: PatchExtractors
) -> Iterator[tuple[str, Callable[[], Volume]]]:
    """Each file's name, and a function that makes its image, so that only one is in memory at a time."""
    column = table.names[0]
    make = partial(_label_image, PatchExtractors(extractors.dictionaries, only=[column]), study.extraction)
    for number, (row, measured) in enumerate(zip(study.cohort.rows, table.select([column]).measured, strict=True), 1):
        if measured and not row.ring:
            yield f"labels/row-{number}_{column.split('_')[0]}.nrrd", partial(make, row)


def _label_image(extractors: PatchExtractors, extraction: Extraction, row: Row) -> Volume:
    case = read_row(row, extraction)
    return next(extractors(row).label_images(case.image, case.mask))[1]
