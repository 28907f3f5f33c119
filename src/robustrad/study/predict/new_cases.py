"""Cases that a finished model has not seen, from a feature table or from scans."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor
from robustrad.harmonization.covariates import as_labels
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.tables.columns import classes, feature_columns, find_column, load_table, spelt_as
from robustrad.io.tables.roles import is_radiomic
from robustrad.jobs.reliability import COPIES, PredictionMeasure
from robustrad.model.evaluation.evaluation import External
from robustrad.model.file import Model
from robustrad.model.outcomes.protocol import Predictions
from robustrad.robustness.aggregation import bands_of, with_averages
from robustrad.robustness.variants import SMALL
from robustrad.runtime.workers import Workers
from robustrad.settings.catalogue import PATCH_COLUMNS
from robustrad.settings.extraction import Extraction
from robustrad.settings.model import ModelSettings
from robustrad.settings.sources import FilePath, TableSource
from robustrad.study.extraction import cohort_dimensions
from robustrad.study.measure import map_cases
from robustrad.study.merging import PART_ROLES, Merger, identities, learn_parts, separate_copies, source_of, unchanged
from robustrad.study.table_origin import require_same_origin, require_same_resampling
from robustrad.study.training_set import TrainingSet, each_copy, outcomes_by_case
from robustrad.tables.measurements import CLINICAL, Measurements, belongs
from robustrad.wording import listing, name_key


@dataclass(frozen=True)
class NewCases:
    merger: Merger
    measured: Measurements
    usable: np.ndarray
    """The cases that have any of the features needed."""
    copies: dict[str, list[np.ndarray]] = field(default_factory=dict)
    """Their values under perturbed contours (``contour``) and rotations (``rotation``), as far as those are known."""


def needed_columns(model: Model, prefix: str = "") -> list[str]:
    """The feature columns that a table must have: for all sequences and regions, or for the one with this prefix."""
    needed = model.pipeline.needed
    return list(dict.fromkeys(source_of(name, model.layout) for name in needed[belongs(needed, prefix)].tolist()))


def holds_scans(table: pd.DataFrame) -> bool:
    return "image" in table and "mask" in table and not any(map(is_radiomic, table))


def from_table(model: Model, table: pd.DataFrame, source: TableSource) -> NewCases:
    """``source`` is where the table was loaded from."""
    require_same_origin(model, source, table)
    needed = needed_columns(model)
    table = _with_features(table, needed)
    plain, perturbed, rotated = separate_copies(table)
    cases = _merged(model, unchanged(plain, perturbed, rotated))
    if perturbed is not None:
        cases.copies["contour"] = _copies(cases, perturbed[perturbed["variant"].isin(SMALL)], "variant")
    if rotated is not None:
        cases.copies["rotation"] = _copies(cases, rotated[rotated["angle"] != 0], "angle")
    return cases


def _with_features(table: pd.DataFrame, needed: list[str]) -> pd.DataFrame:
    """The table, with any averages of its wavelet bands, once it is sure to hold numbers for all that is needed."""
    table = with_averages(table, needed)
    if missing := [name for name in needed if name not in table]:
        raise InputError(
            f"The table lacks {len(missing)} of the {len(needed)} features that the model needs: "
            f"{listing(missing, 3)}. Extract it with the training table's settings, or give the scans themselves."
        )
    if needed:
        feature_columns(table[needed])
    return table


def from_scans(model: Model, cohort: Cohort, workers: Workers, seed: int, with_copies: bool) -> NewCases:
    """Only the features that the model needs are computed."""
    needed = needed_columns(model)
    if not needed:
        raise InputError("This model uses no feature of a scan. Give it a feature table.")
    if model.description.get("table_was_harmonized"):
        raise InputError("A model of a harmonised table cannot predict from scans. Train it on the raw table.")
    extraction = None if model.extraction is None else read_extraction(model.extraction)
    merger = _merged(model, cohort.table).merger  # Whatever the cohort lacks is refused before any scan is read.
    extractors = _extractors(model, extraction, cohort, merger)
    columns = list(dict.fromkeys(band for name in needed for band in bands_of(name)))
    copies = ["", *COPIES] if with_copies else [""]
    table = map_cases(
        cohort,
        PredictionMeasure(extractors, columns, model.from_rotation, with_copies, seed),
        workers,
        columns=columns,
        description="Extracting the model's features",
        recipe=None,
        cache=None,
        variants={"draw": range(len(copies))},
        default_label=extraction.default_label if extraction else None,
    )
    table = with_averages(table, needed)
    cases = _merged(model, table[table["draw"] == 0])
    for draw, kind in enumerate(copies[1:], 1):
        own = Merger(table[table["draw"] == draw], model.layout, cases.merger.keys, cases.merger.case)
        cases.copies.setdefault(kind, []).append(own.values(cases.measured.names))
    return cases


@dataclass(frozen=True)
class _ByPart:
    """The extractors for a row's sequence and region. A row that the model has no use for has none."""

    extractors: Mapping[str, list[Any]]
    prefixes: Mapping[str, str]

    def __call__(self, row: Row) -> list[Any]:
        return self.extractors[self.prefixes[row.key]] if row.key in self.prefixes else []


def _extractors(model: Model, extraction: Extraction | None, cohort: Cohort, merger: Merger) -> _ByPart:
    dimensions = cohort_dimensions(cohort)
    extractors: dict[str, list[Any]] = {}
    prefixes = {}
    named = as_labels(cohort.table.get("sequence", [""] * len(cohort.rows))).tolist()
    for prefix, part in model.layout.parts.items():
        if extraction and extraction.sequences and "sequence" not in {*part, *cohort.table}:
            raise InputError(
                f"The model measures each of {listing(extraction.sequences)} in its own way. "
                "Name the scan's in a column 'sequence', or with --known sequence=NAME."
            )
        columns = list(dict.fromkeys(band for name in needed_columns(model, prefix) for band in bands_of(name)))
        for place in np.flatnonzero(merger.rows_of(prefix)):
            sequence = part.get("sequence", named[place])
            prefixes[cohort.rows[place].key] = kind = f"{prefix}/{sequence}"
            if kind not in extractors:
                extractors[kind] = _for_columns(model, extraction, columns, sequence, dimensions)
    return _ByPart(extractors, prefixes)


def _for_columns(
    model: Model, extraction: Extraction | None, columns: list[str], sequence: str, dimensions: int
) -> list[Any]:
    extractors: list[Any] = []
    if ordinary := [name for name in columns if not name.startswith(PATCH_COLUMNS)]:
        if extraction is None:
            raise InputError(
                "This model does not know how its features were extracted, "
                "so it can only predict from a feature table. "
                "To predict from scans, train it again with --params."
            )
        extractors.append(Extractor(extraction.of(sequence), only=ordinary, dimensions=dimensions))
    if patches := [name for name in columns if name.startswith(PATCH_COLUMNS)]:
        from robustrad.features.patches.extractor import PatchExtractor

        if model.dictionary is None:
            raise InputError(
                "This model has no patch dictionary. Train it on a table that has its dictionary.npz beside it."
            )
        extractors.append(PatchExtractor.from_bytes(model.dictionary, sequence=sequence, only=patches))
    return extractors


def _merged(model: Model, table: pd.DataFrame) -> NewCases:
    layout, pipeline = model.layout, model.pipeline
    clinical = [name for name in layout.clinical if np.strings.startswith(pipeline.needed, CLINICAL + name).any()]
    known = {name_key(name): name for name in table}
    optional = [name for name in (layout.batch, *layout.covariates) if name and name_key(name) in known]
    table = table.assign(**{name: table[find_column(table, name)] for name in (*clinical, *optional)})
    if layout.batch in optional:
        sites = [site for combat in pipeline.preparation.combats.values() for site in combat.sites_]
        table[layout.batch] = spelt_as(classes(table, layout.batch), sites)
    for combat in pipeline.preparation.combats.values():
        for name, levels in combat.covariates_.items():
            if levels and name in optional:
                table[name] = spelt_as(classes(table, name), levels)
    identity = identities(table, [name for name in needed_columns(model) if name in table])
    merger = Merger.of(table, layout, identity.unique(), identity)
    for prefix, part in layout.parts.items():
        if not belongs(pipeline.needed, prefix).any():
            continue
        if not (rows := merger.rows_of(prefix)).any():
            wanted = " and ".join(f"the {role} '{name}'" for role, name in part.items())
            raise InputError(
                f"The model needs {wanted}, and no row has it. Add those rows, or spell them as in training."
            )
        if len(kinds := learn_parts(table.filter(PART_ROLES)[rows], identity[rows])) > 1:
            raise InputError(
                f"A case has rows of several sequences or regions ({listing(kinds, 5)}), where the model knows one. "
                "Keep the rows that are like those it was trained on, or tell lesions apart in a column 'case'."
            )
    measured = merger.measurements(pipeline.names)
    features = np.isin(pipeline.names, pipeline.needed) & belongs(pipeline.names, "")
    return NewCases(merger, measured, np.isfinite(measured.values[:, features]).any(axis=1) | (not features.any()))


def _copies(cases: NewCases, table: pd.DataFrame, by: str) -> list[np.ndarray]:
    return [own.values(cases.measured.names) for _, own in each_copy(table, by, cases.merger)]


def with_predictions(described: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The cases' own columns, then ours. Theirs are renamed where a name is taken."""
    ours = pd.DataFrame(columns)
    theirs = described.reset_index(drop=True).rename(columns=lambda name: f"cohort_{name}" if name in ours else name)
    return pd.concat([theirs, ours], axis=1)


def check_external(source: FilePath, study: TrainingSet, settings: ModelSettings) -> None:
    """Refuse before the long validation what can be seen from the table alone."""
    table = load_table(source)[0]
    study.dataset.outcome.of_other_cases(classes(table, settings.outcome).dropna())
    if not holds_scans(table):
        require_same_resampling(bool(study.dataset.turned), table)
        offered = study.dataset.measured.names[study.dataset.radiomic].tolist()
        _with_features(table, list(dict.fromkeys(source_of(name, study.layout) for name in offered)))
    if "patient" in table:
        trained = {name_key(patient) for patient in study.identity.get_level_values(0)}
        if shared := [patient for patient in table["patient"].dropna().unique() if name_key(patient) in trained]:
            raise InputError(
                f"The external table has patients of the training table: {listing(shared, 5)}. "
                "Remove them, or give them other identifiers if they are other people."
            )


def external_test(
    model: Model, source: TableSource, study: TrainingSet, settings: ModelSettings, workers: Workers, seed: int
) -> External:
    table = load_table(source)[0]
    cases = (
        from_scans(model, read_cohort(source), workers, seed, False)
        if holds_scans(table)
        else from_table(model, table, source)
    )
    merger, pipeline = cases.merger, model.pipeline
    outcomes = outcomes_by_case(merger.table, merger.keys[merger.case], settings, []).reindex(merger.keys)
    rows = np.flatnonzero(outcomes.notna().to_numpy() & cases.usable)
    if not len(rows):
        raise InputError("No case of the external table has both an outcome and features. Check that table.")
    rows = rows[merger.keys[rows].argsort()]
    measured = cases.measured.take(rows)
    _refuse_copies_of_training(measured, study.dataset.measured, pipeline.needed)
    truth, outputs = study.dataset.outcome.of_other_cases(outcomes.iloc[rows]).truth, pipeline.outputs(measured)
    predicted = pipeline.decision.link.predict(outputs)
    predictions = Predictions(np.arange(len(rows)), np.zeros(len(rows), int), truth, outputs, predicted)
    patients = pd.factorize(merger.keys[rows].get_level_values(0))[0]
    return External(predictions, patients, sum(map(bool, pipeline.warnings(measured))))


def _refuse_copies_of_training(external: Measurements, training: Measurements, needed: np.ndarray) -> None:
    theirs, ours = (side.values[:, pd.Index(side.names).get_indexer(needed)] for side in (external, training))
    distinct = {values.tobytes() for values in np.ascontiguousarray(ours)}
    seen = sum(values.tobytes() in distinct for values in np.ascontiguousarray(theirs))
    # Where training cases equal each other, the features are too coarse for equality to mean anything.
    if seen and len(distinct) > 0.9 * len(ours) and len(needed) >= 3:
        raise InputError(f"{seen} external case(s) have exactly the features of a training case. Remove them.")
