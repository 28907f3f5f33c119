"""Patch-based texture features of a cohort."""

from functools import partial
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import read_case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.jobs.patch_learning import PatchExtractors
from robustrad.report.steps.patches import patches_section
from robustrad.runtime.workers import Workers
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings
from robustrad.settings.sources import FilePath, Params
from robustrad.study.measure import cohort_files, cohort_of, feature_results
from robustrad.study.output import FolderOutput
from robustrad.study.patch_study import DICTIONARY_FILE, PatchStudy, read_dictionaries
from robustrad.study.results import Results
from robustrad.volume import Volume


def patches(
    cohort: FilePath | pd.DataFrame,
    output: FilePath | None = None,
    *,
    params: Params = None,
    dictionary: FilePath | bytes | None = None,
    label_images: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Learn a dictionary of patterns for each sequence, or take a saved one, and measure every case with it.

    Further keywords are those of ``PatchSettings``. ``label_images`` also writes each row's first image of labels.

    >>> robustrad.patches("cohort.csv", "results", grid="full").table
    """
    chosen, extraction = parse(PatchSettings, settings), read_extraction(params)
    cases = cohort_of(cohort)
    inputs = [cohort, params, dictionary, *cohort_files(cases)]
    out = FolderOutput(output, inputs, "Patch textures", ["features.csv", "conventional.csv", DICTIONARY_FILE])
    study = PatchStudy(cases, chosen, extraction, Workers(jobs, scheduler), out.cache, seed)
    extractors = study.extractors() if dictionary is None else read_dictionaries(dictionary, cases)
    if dictionary is not None:
        _refuse_other_settings(chosen, list(settings), extractors)
    results = patches_step(study, extractors)
    if dictionary is None and "outcome" in cases.table:
        results.summary.append(
            "This dictionary has seen every case. To compare patch and conventional features with a dictionary "
            "learnt in each training fold, use: robustrad run COHORT --preset patch-texture"
        )
    if label_images:
        results.files |= _label_images(cases, results.table, extractors, extraction.default_label)
    return out.write(results)


def patches_step(study: PatchStudy, extractors: PatchExtractors) -> Results:
    """The patch features, the conventional ones in a table of their own, and the dictionary."""
    table = study.measure(extractors)
    conventional = [name for name in extractors.columns if name.startswith("quantized-")]
    results = feature_results(table.drop(columns=conventional), study.cohort)
    if conventional:
        results.tables["conventional"] = pd.concat([table.loc[:, :"note"], table[conventional]], axis=1)
    results.files[DICTIONARY_FILE] = extractors.to_bytes()
    results.sections.append(patches_section(extractors.dictionaries))
    results.settings["patches"] = extractors.settings
    return results


def _refuse_other_settings(chosen: PatchSettings, given: list[str], extractors: PatchExtractors) -> None:
    for name in given:
        if getattr(chosen.filled(), name) != (saved := getattr(extractors.settings, name)):
            raise InputError(f"The dictionary was learnt with {name} = {saved}. Leave that setting out, or learn anew.")


def _label_images(
    cohort: Cohort, table: pd.DataFrame, extractors: PatchExtractors, label: str | None
) -> dict[str, Any]:
    """By file name, what makes each image when it is written, so that no more than one is in memory."""
    column = extractors.columns[0]
    first = PatchExtractors(extractors.dictionaries, only=[column])
    return {
        f"labels/row-{number}_{column.split('_')[0]}.nrrd": partial(_label_image, first, row, label)
        for number, (row, measured) in enumerate(zip(cohort.rows, table[column].notna(), strict=True), start=1)
        if measured
    }


def _label_image(extractors: PatchExtractors, row: Row, label: str | None) -> Volume:
    case = read_case(row.image, row.mask, row.label, label)
    return next(extractors(row).label_images(case.image, case.mask))[1]
