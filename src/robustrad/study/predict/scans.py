"""New cases from their scans. Only the features that the model needs are computed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.features.patches import dictionary
from robustrad.io.cohort import Cohort
from robustrad.io.rings import with_lesion_names, with_rings
from robustrad.io.row import Row
from robustrad.jobs.extractors import AnyExtractor, cohort_dimensions
from robustrad.jobs.measuring import Measurement
from robustrad.jobs.pictures import LESION_PICTURE
from robustrad.jobs.reliability import COPIES, PredictionMeasure
from robustrad.robustness.aggregation import bands_of
from robustrad.runtime.workers import Workers
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction, Parameters
from robustrad.settings.habitats import is_habitat
from robustrad.settings.rings import LESION, is_ring
from robustrad.study.gallery import PARTS, Gallery, name_of
from robustrad.study.measure import measure_cohort
from robustrad.study.predict.new_cases import NewCases, table_of
from robustrad.study.predict.requirements import Requirements
from robustrad.tables.delta import CHANGE_OF_PREFIX
from robustrad.tables.feature_table import FeatureTable
from robustrad.wording import listing, name_key


def from_scans(
    wanted: Requirements, cohort: Cohort, workers: Workers, seed: int, with_copies: bool, with_pictures: bool = False
) -> NewCases:
    needed, kinds, extraction = wanted.columns(), COPIES if with_copies else [], wanted.extraction
    columns, draws = _extracted(needed), range(1 + len(kinds))
    cohort, _, extractors = plan_scans(wanted, cohort)
    measure = PredictionMeasure(extractors, columns, wanted.from_rotation, with_copies, seed)
    measurement = Measurement("Extracting the model's features", measure, columns, None, {"draw": draws})
    gallery = Gallery(large=True)
    reading = extraction or _for_patches(wanted)
    measured = measure_cohort(cohort, measurement, workers, reading, gallery=gallery if with_pictures else None)
    table = table_of(measured.frame(), needed)
    tables = [table.take(slice(draw, None, len(draws))) for draw in draws]
    if wanted.habitat_columns:
        from robustrad.study.predict.habitats import measure_habitats

        habitats = measure_habitats(wanted, cohort, _extracted(wanted.habitat_columns), workers, seed, with_copies)
        tables = [
            lesions.followed_by(table_of(more.select(columns).frame(), needed))
            for lesions, more in zip(tables, habitats, strict=True)
        ]
    new = NewCases.of(wanted, tables[0])
    owners, parts = new.cases.get_indexer(tables[0].cases), tables[0].rows.filter(PARTS)
    pictures = [
        (int(owners[place]), name_of(parts.iloc[place].to_dict()), found[LESION_PICTURE])
        for place, found in sorted(gallery.found.items())
        if found.get(LESION_PICTURE)
    ]
    return replace(new, copies=list(zip(kinds, tables[1:], strict=True)), pictures=pictures)


def plan_scans(wanted: Requirements, cohort: Cohort) -> tuple[Cohort, FeatureTable, Mapping[Row, list[AnyExtractor]]]:
    """The cohort with the model's rings, its rows and their extractors. Refuses what it lacks before any is read."""
    if not wanted.columns():
        raise InputError("This model uses no feature of a scan. Give it a feature table.")
    if wanted.harmonized:
        raise InputError("A model of a harmonised table cannot predict from scans. Train it on the raw table.")
    if kinds := [kind for name in wanted.columns() if (kind := CHANGE_OF_PREFIX.get(name.partition("__")[0]))]:
        raise InputError(
            "This model was trained on a table's columns of change alone, so it predicts from such a table. "
            f"Make one with 'robustrad extract --delta {kinds[0]}'."
        )
    cohort = _with_needed_rings(wanted, _with_sequences(wanted, cohort))
    table = FeatureTable.of(cohort.table)
    if wanted.habitat_columns:
        from robustrad.study.predict.habitats import habitat_cohort

        table = table.followed_by(FeatureTable.of(habitat_cohort(wanted, cohort).with_habitats().table))
    table = NewCases.of(wanted, table).table
    return cohort, table, _extractors(wanted, cohort, table)


def _with_sequences(wanted: Requirements, cohort: Cohort) -> Cohort:
    """Each row with the sequence that the table or --known gives it, or else with the model's only one."""
    known = {part.get("sequence", "") for part in wanted.layout.parts.values()}
    only, names = known.pop() if len(known) == 1 else "", FeatureTable.of(cohort.table).labels("sequence").tolist()
    rows = (replace(row, sequence=name or only) for row, name in zip(cohort.rows, names, strict=True))
    return replace(cohort, rows=tuple(rows))


def _with_needed_rings(wanted: Requirements, cohort: Cohort) -> Cohort:
    """A cohort that names the model's rings itself gives masks for them, and is left as it is."""
    if wanted.extraction is None or (
        not any(row.ring for row in cohort.rows) and any(map(is_ring, FeatureTable.of(cohort.table).labels("region")))
    ):
        return cohort
    regions = {prefix: part.get("region", "") for prefix, part in wanted.layout.parts.items()}
    needed = {name_key(region) for prefix, region in regions.items() if wanted.to_measure(prefix)}
    lesions = {region for region in regions.values() if not (is_ring(region) or is_habitat(region))}
    has_parts = wanted.extraction.rings.rings or wanted.habitats or LESION in lesions
    if has_parts and len(lesions) == 1 and "region" not in cohort.table:
        cohort = replace(cohort, table=cohort.table.assign(region=next(iter(lesions - {LESION}), None)))
    if has_parts and not any(row.ring for row in cohort.rows):
        cohort = with_lesion_names(cohort, lesions != {LESION})[0]
    return with_rings(cohort, wanted.extraction.rings, lesions != {LESION}, lambda name: name_key(name) in needed)


def _for_patches(wanted: Requirements) -> Extraction:
    """How to read scans for a model that knows only its patch dictionary."""
    learnt = dictionary.from_bytes(wanted.dictionary) if wanted.dictionary else {}
    return Extraction(Parameters()).with_suv(dictionary.suv_by_sequence(learnt))


def _extracted(needed: list[str]) -> list[str]:
    return list(dict.fromkeys(band for name in needed for band in bands_of(name)))


def _extractors(wanted: Requirements, cohort: Cohort, table: FeatureTable) -> Mapping[Row, list[AnyExtractor]]:
    """The extractors of each row that the model has a use for."""
    make = partial(_for_columns, wanted, cohort_dimensions(cohort.rows))
    by_row: dict[Row, list[AnyExtractor]] = {}
    sequences, extraction = table.labels("sequence"), wanted.extraction
    for prefix, part in wanted.layout.parts.items():
        if prefix in wanted.habitat_parts:
            continue
        if extraction and extraction.sequences and "sequence" not in {*part, *cohort.table}:
            raise InputError(
                f"The model measures each of {listing(extraction.sequences)} in its own way. "
                "Name the scan's in a column 'sequence', or with --known sequence=NAME."
            )
        places = np.flatnonzero(table.rows_of(wanted.layout.parts, prefix)[: len(cohort.rows)])
        named = {place: part.get("sequence", str(sequences[place])) for place in places}
        made = {name: make(_extracted(wanted.to_measure(prefix)), name) for name in set(named.values())}
        # Two parts may have the same files, as when one scan serves for two time points.
        by_row |= {cohort.rows[at]: by_row.get(cohort.rows[at], []) + made[name] for at, name in named.items()}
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
