"""What the perturbation and the rotation step share."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.tables.columns import find_column
from robustrad.jobs.copies import CopySettings
from robustrad.jobs.extractors import Extractors
from robustrad.jobs.patch_learning import PatchExtractors
from robustrad.settings.presets import PRESETS
from robustrad.settings.robustness import FEWEST_CASES, LONE_LESION_DRAWS, PerturbationSettings, RotationSettings
from robustrad.settings.sources import FilePath, Params
from robustrad.study.context import Context
from robustrad.study.dictionaries import DICTIONARY_FILE, read_dictionaries
from robustrad.study.results import Results
from robustrad.tables.delta import Delta, with_changes
from robustrad.tables.feature_table import FeatureTable

S = TypeVar("S", PerturbationSettings, RotationSettings)


def paper_or_params(step: str, preset: str | None, params: Params) -> Params:
    if preset not in (None, "paper"):
        raise InputError(f"There is no preset '{preset}'. {suggestion(str(preset), ['paper'])}")
    if preset and params is not None:
        raise InputError("The preset is itself a parameter file. Give either the preset or your own parameters.")
    return PRESETS[step].paper_extraction if preset else params


def with_draws(settings: S, cohort: Cohort) -> S:
    """Fill in the number of draws. Too few cases to compare with each other are compared with many of their own."""
    lone = len({(row.patient, row.case) for row in cohort.rows}) < FEWEST_CASES
    return replace(settings, draws=settings.draws or (LONE_LESION_DRAWS if lone else 1))


def copies_in(context: Context, step: str) -> CopySettings | None:
    """The settings by which the copies in a step's table were made, if it has any."""
    settings = getattr(context.settings, step, None)
    return with_draws(settings, context.study.cohort) if settings and context.tables[step].copied_by else None


def extractors_of(context: Context, dictionary: FilePath | bytes | None) -> Extractors:
    return context.extractors if dictionary is None else read_dictionaries(dictionary, context.study.cohort)


def copy_results(context: Context, table: FeatureTable, name: str, extractors: Extractors) -> Results:
    """A table of copies as results, with what a model needs to measure new scans alike."""
    if isinstance(extractors, PatchExtractors):
        table = replace(table, origin=replace(table.origin, dictionary=extractors.to_bytes()))
    results = context.results_of(table, name)
    results.settings |= {"extraction": context.study.extraction.as_mapping(), "seed": context.settings.seed}
    if table.origin.dictionary:
        results.files[DICTIONARY_FILE] = table.origin.dictionary
    return results


def judged_apart(table: FeatureTable) -> Iterator[FeatureTable]:
    """The rows of each sequence, region and time point, with prefixed names. Pooled, any feature would look reliable.

    Lesions that are cases of their own stay together, whatever their region.
    """
    table = with_changes(table, Delta.of(table))
    across = ["sequence"] * (len(set(table.labels("sequence"))) > 1) + table.varying_in_cases(["region", "timepoint"])
    for prefix, part in sorted(table.split(table.parts(across)).items()):
        yield replace(part, names=[f"{prefix}__{name}" if prefix else name for name in part.names])


def require_one_lesion_a_case(cohort: Cohort, reader: str | None = None) -> None:
    """Refuse a case whose rows have different labels, unless they are marked as its parts or its readers."""
    rows = cohort.table.assign(reader=cohort.table[find_column(cohort.table, reader)]) if reader else cohort.table
    for part in judged_apart(FeatureTable.of(rows)):
        replace(part, rows=part.rows.filter(["label", "label_channel", "reader"])).require_readers({"": {}})


def stacked_copies(part: FeatureTable, planned: list[tuple[str, int]] | list[tuple[float, int]]) -> np.ndarray:
    """Each case's values as ``[copy, case, feature]``, with the copies in their planned order."""
    copies = dict(part.copies())
    return np.array([copies[copy].by_case().values for copy in planned])
