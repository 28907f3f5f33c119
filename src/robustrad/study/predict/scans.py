"""New cases from their scans. Only the features that the model needs are computed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.patches import dictionary
from robustrad.io.cohort import Cohort
from robustrad.jobs.extractors import AnyExtractor, cohort_dimensions
from robustrad.jobs.measuring import Measurement
from robustrad.jobs.reliability import COPIES, PredictionMeasure
from robustrad.robustness.aggregation import bands_of
from robustrad.runtime.workers import Workers
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction, Parameters
from robustrad.study.measure import measure_cohort
from robustrad.study.predict.new_cases import NewCases, table_of
from robustrad.study.predict.requirements import Requirements
from robustrad.tables.feature_table import FeatureTable
from robustrad.wording import listing


def from_scans(wanted: Requirements, cohort: Cohort, workers: Workers, seed: int, with_copies: bool) -> NewCases:
    needed, kinds, extraction = wanted.columns(), COPIES if with_copies else [], wanted.extraction
    columns, draws = _extracted(needed), range(1 + len(kinds))
    rows, extractors = plan_scans(wanted, cohort)
    measure = PredictionMeasure(extractors, columns, wanted.from_rotation, with_copies, seed)
    measurement = Measurement("Extracting the model's features", measure, columns, None, {"draw": draws})
    # The table's sequences include one that was given with --known.
    named = (replace(row, sequence=str(name)) for row, name in zip(cohort.rows, rows.labels("sequence"), strict=True))
    measured = measure_cohort(
        replace(cohort, rows=tuple(named)), measurement, workers, extraction or _for_patches(wanted)
    )
    table = table_of(measured.frame(), needed)
    original, *copies = (table.take(slice(draw, None, len(draws))) for draw in draws)
    return replace(NewCases.of(wanted, original), copies=list(zip(kinds, copies, strict=True)))


def plan_scans(wanted: Requirements, cohort: Cohort) -> tuple[FeatureTable, Mapping[str, list[AnyExtractor]]]:
    """The cohort's rows and their extractors. Refuses whatever the cohort lacks, before any scan is read."""
    if not wanted.columns():
        raise InputError("This model uses no feature of a scan. Give it a feature table.")
    if wanted.harmonized:
        raise InputError("A model of a harmonised table cannot predict from scans. Train it on the raw table.")
    table = NewCases.of(wanted, FeatureTable.of(cohort.table)).table
    return table, _extractors(wanted, cohort, table)


def _for_patches(wanted: Requirements) -> Extraction:
    """How to read scans for a model that knows only its patch dictionary."""
    learnt = dictionary.from_bytes(wanted.dictionary) if wanted.dictionary else {}
    return Extraction(Parameters()).with_suv(dictionary.suv_by_sequence(learnt))


def _extracted(needed: list[str]) -> list[str]:
    return list(dict.fromkeys(band for name in needed for band in bands_of(name)))


def _extractors(wanted: Requirements, cohort: Cohort, table: FeatureTable) -> Mapping[str, list[AnyExtractor]]:
    """The extractors of each row that the model has a use for, by the row's key."""
    make = partial(_for_columns, wanted, cohort_dimensions(cohort.rows))
    by_row: dict[str, list[AnyExtractor]] = {}
    sequences, extraction = table.labels("sequence"), wanted.extraction
    for prefix, part in wanted.layout.parts.items():
        if extraction and extraction.sequences and "sequence" not in {*part, *cohort.table}:
            raise InputError(
                f"The model measures each of {listing(extraction.sequences)} in its own way. "
                "Name the scan's in a column 'sequence', or with --known sequence=NAME."
            )
        places = np.flatnonzero(table.rows_of(wanted.layout.parts, prefix))
        named = {place: part.get("sequence", str(sequences[place])) for place in places}
        made = {name: make(_extracted(wanted.columns(prefix)), name) for name in set(named.values())}
        by_row |= {cohort.rows[place].key: made[name] for place, name in named.items()}
    return by_row


def _for_columns(wanted: Requirements, dimensions: int, columns: list[str], sequence: str) -> list[AnyExtractor]:
    extractors: list[AnyExtractor] = []
    if ordinary := [name for name in columns if not name.startswith(PATCH_COLUMNS)]:
        if wanted.extraction is None:
            raise InputError(
                "This model does not know how its features were extracted, "
                "so it can only predict from a feature table. "
                "To predict from scans, train it again with --params."
            )
        extractors.append(Extractor(wanted.extraction.of(sequence), only=ordinary, dimensions=dimensions))
    if patches := [name for name in columns if name.startswith(PATCH_COLUMNS)]:
        from robustrad.features.patches.extractor import PatchExtractor

        if wanted.dictionary is None:
            raise InputError(
                "This model has no patch dictionary. Train it on a table that has its dictionary.npz beside it."
            )
        extractors.append(PatchExtractor.from_bytes(wanted.dictionary, sequence=sequence, only=patches))
    return extractors
