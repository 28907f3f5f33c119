"""The cases that a model learns from, out of the tables of a study."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.features.habitats.extractor import habitat_columns
from robustrad.io.tables.columns import find_column
from robustrad.io.tables.roles import is_radiomic
from robustrad.model.dataset import Dataset
from robustrad.model.outcomes.kinds import outcome_of
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.robustness.variants import AUGMENTATIONS
from robustrad.settings.habitats import HABITAT_SHARE, HabitatSettings, is_habitat
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse
from robustrad.settings.robustness import Perturbation, PerturbationSettings, RotationSettings
from robustrad.study.repeat_filters import with_repeat_tests
from robustrad.tables.delta import Delta, with_changes
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import (
    column_names,
    features_of,
    learn_clinical,
    learn_parts,
    measurements_of,
    with_all_parts,
)
from robustrad.tables.measurements import CaseLayout, Measurements, belongs
from robustrad.tables.outcome_columns import outcomes_by_case
from robustrad.tables.patients import assumption_about_patients, linked_patients
from robustrad.tables.sites import batch_column, refuse_outcome_as_covariate, respelt
from robustrad.tables.timepoints import with_visits
from robustrad.tables.vocabulary import identifies
from robustrad.wording import Doubt, Remark, caution, lacking_what, listing, number_of


@dataclass(frozen=True)
class TrainingSet:
    dataset: Dataset
    layout: CaseLayout
    combat: HarmonizationSettings
    """With the table's own spellings."""
    table: FeatureTable
    """The rows that the cases were made from."""
    cases: pd.MultiIndex
    flow: dict[str, int]
    notes: list[str]


def training_set(
    tables: Mapping[str, FeatureTable],
    settings: ModelSettings,
    combat: HarmonizationSettings,
    only: pd.MultiIndex | None = None,
) -> TrainingSet:
    """The cases of a study's ``tables``, with their copies. ``only`` fixes the cases, where they are settled."""
    copied = {table.copied_by: table for table in tables.values()}
    # A rotation study's reference comes first, so that its copies differ from their case in the angle alone.
    table = copied.get("angle", tables["features"]).originals()
    recorded = copied["variant"].origin.settings.get("perturbation") if "variant" in copied else None
    judging = parse(PerturbationSettings, recorded or {})
    table, layout, combat, outcomes, notes = describe_cases(table, settings, combat, judging.reader)
    known = outcomes.notna().all(axis=1)
    usable = outcomes[known & outcomes.index.isin(table.cases[table.measured] if only is None else only)]
    measurements = measurements_of(table, layout, usable.index, _measured_columns(table, layout))
    sites = sorted({site for labels in measurements.sites.values() for site in labels.tolist() if site})
    if sites and combat.reference is not None and combat.reference not in sites:
        raise InputError(f"The reference '{combat.reference}' is not a site. {suggestion(combat.reference, sites)}")
    features = np.ascontiguousarray(measurements.values[:, belongs(measurements.names, "")])
    patients, joined = linked_patients(table, usable.index, features)
    if joined:
        notes.append(
            f"{number_of(joined, 'patient', 'shares', 'share')} a scan with another. Such patients stay in one fold."
        )
    dataset = Dataset(measurements, outcome_of(usable, patients, settings), patients)
    flow = {
        "Rows in the table": len(table),
        "Cases, with readers and sequences merged": len(outcomes),
        "Cases with an outcome": int(known.sum()),
        "Cases with an outcome and features": len(usable),
        "Patients": len(np.unique(patients)),
    }
    if not (table.origin.settings.get("features") or settings.features or any(map(is_radiomic, table.names))):
        taken = f"Every numeric column without a role was taken for a feature ({listing(table.names, 5)})."
        notes.append(caution(f"{taken} Choose among them with --features.", Doubt.BIASED))
    if left_out := len(outcomes) - len(usable):
        unknown = int((~known).sum())
        why = lacking_what({"no outcome": unknown, "no features": left_out - unknown})
        notes.append(caution(f"{left_out} of {len(outcomes)} cases were left out: {why}."))
    notes += map(caution, _about_gaps(measurements, layout))
    if settings.each_sequence and not any(is_radiomic(name) or "__" in name for name in measurements.names.tolist()):
        notes.append("No sequence was tried alone: give each a row, or start its columns' names as in 'T1__Mean'.")
    if "variant" in copied:
        dataset = _with_perturbed(dataset, copied["variant"], layout, usable.index, settings)
    if "angle" in copied:
        dataset = _with_rotated(dataset, copied["angle"], layout, usable.index, settings)
    dataset, on_repeats = with_repeat_tests(dataset, table, layout, usable.index, settings, judging)
    return TrainingSet(dataset, layout, combat, table, usable.index, flow, notes + on_repeats)


def describe_cases(
    table: FeatureTable, settings: ModelSettings, combat: HarmonizationSettings, reader: str | None
) -> tuple[FeatureTable, CaseLayout, HarmonizationSettings, pd.DataFrame, list[str]]:
    """All that the columns other than features decide, so that a cohort can be checked before it is measured.

    Returns the cleaned table, its layout, ComBat's settings in its spellings, each case's outcome, and notes.
    """
    refuse_outcome_as_covariate(settings, combat)
    named = [*settings.outcome_columns, settings.batch or "", *settings.clinical, *combat.covariates]
    named += combat.categorical
    table = replace(table.without_features([*named, *settings.ignore]), notes=())
    rows = table.rows.assign(reader=table.rows[find_column(table.rows, reader)]) if reader else table.rows
    outcome, batch = [find_column(rows, name) for name in settings.outcome_columns], batch_column(rows, settings)
    batch = None if batch in outcome and not settings.batch else batch
    clinical = [find_column(rows, name) for name in settings.clinical]
    if twice := [name for name in outcome if name in (batch, *clinical)]:
        raise InputError(f"The outcome '{twice[0]}' cannot also be the site or a clinical column. Name another column.")
    kept_by_name = (batch or "", *clinical, *(find_column(rows, name) for name in combat.covariates))
    if personal := next(filter(identifies, kept_by_name), None):
        raise InputError(
            f"The column '{personal}' identifies patients, and the model would hold its values. "
            "As a site, a clinical column or a covariate, name one that identifies nobody."
        )
    # A clinical column that is marked as categorical does not become a covariate of ComBat by that.
    categorical = [find_column(rows, name) for name in combat.categorical]
    unasked = set(clinical).difference(find_column(rows, name) for name in combat.covariates)
    combat = respelt(
        replace(combat, categorical=tuple(name for name in categorical if name not in unasked)), rows, batch
    )
    covariates = [name for name in combat.covariates if name not in outcome]
    table = replace(table, rows=rows).with_classes(
        [*filter(None, [batch]), *(name for name in categorical if name in clinical)], [*clinical, *covariates]
    )
    if delta := Delta.of(table):
        table = with_visits(table, delta.timepoints)
    parts, categories = learn_parts(with_changes(table.select([]), delta)), learn_clinical(table.rows, clinical)
    layout = CaseLayout(parts, categories, batch, list(combat.covariates), delta.as_mapping() if delta else None)
    outcomes = outcomes_by_case(table, settings, notes := list(table.notes))
    if assumption := assumption_about_patients(table, [*named, *settings.ignore]):
        notes.append(caution(assumption, Doubt.BIASED))
    for column in (*clinical, *covariates):
        table.case_values(column, outcomes.index)
    if averaged := table.require_readers(layout.parts):
        averaging = f"{number_of(averaged, 'case', 'has', 'have')} several rows, which were averaged."
        is_meant = not table.select([]).told_apart("sequence", "region", "timepoint", "reader").cases.has_duplicates
        notes.append(Remark(averaging, "finding") if is_meant else f"{averaging} A 'case' column tells lesions apart.")
    return table, layout, combat, outcomes, notes


def _measured_columns(table: FeatureTable, layout: CaseLayout) -> np.ndarray:
    """The names of a case's values. Only habitats have a share, and they may have fewer features than their lesion."""
    names = column_names(layout, table.names)
    if not table.habitats:
        return names
    of_habitats = habitat_columns(table.names, parse(HabitatSettings, table.habitats["settings"]))
    parts = [belongs(names, prefix) for prefix, part in layout.parts.items() if is_habitat(part.get("region", ""))]
    features = pd.Series(names).str.rpartition("__")[2]
    return names[np.where(np.any(parts, axis=0), features.isin(of_habitats), features != HABITAT_SHARE)]


def _about_gaps(measured: Measurements, layout: CaseLayout) -> list[str]:
    """A sentence for each set of cases that lacks whole parts. One missing scan takes its rings and changes with it."""
    lacked = defaultdict(list)
    for prefix in layout.parts if len(layout.parts) > 1 else ():
        cases = np.flatnonzero(np.isnan(measured.values[:, belongs(measured.names, prefix)]).all(axis=1))
        lacked[tuple(cases)].append(f"'{prefix}'")
    return [
        f"{len(cases)} of {len(measured.values)} cases lack all of {listing(names, 4)}, whose features were imputed."
        for cases, names in lacked.items()
        if cases
    ]


def _with_perturbed(
    dataset: Dataset, table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex, settings: ModelSettings
) -> Dataset:
    columns, copies = _copies(dataset, table, layout, cases)
    first_draws = {str(variant): values for (variant, draw), values in copies.items() if draw == 1}
    made = tuple(kind for kind in get_args(Perturbation) if any(name.split("+")[0] == kind for name in first_draws))
    if "perturbation" in settings.robustness_filters and made:
        judging = parse(
            PerturbationSettings, (table.origin.settings.get("perturbation") or {}) | {"perturbations": made}
        )
        test = PerturbationTest(first_draws, dataset.measured.names[columns].tolist(), judging)
        dataset = replace(dataset, tests=[*dataset.tests, (columns, test)])
    if "perturbation" in settings.resamplers:
        strong = sorted((copy for copy in copies if copy[0] in AUGMENTATIONS), key=lambda copy: copy[::-1])
        augmented, plain = [_laid_over(dataset, columns, copies[copy]) for copy in strong], dataset.measured.values
        dataset = replace(dataset, augmented=[np.where(np.isnan(values), plain, values) for values in augmented])
    return dataset


def _with_rotated(
    dataset: Dataset, table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex, settings: ModelSettings
) -> Dataset:
    columns, copies = _copies(dataset, table, layout, cases)
    draws = {float(angle): [copies[copy] for copy in copies if copy[0] == angle] for angle, _ in copies}
    if "rotation" in settings.robustness_filters:
        judging = parse(RotationSettings, table.origin.settings.get("rotation") or {})
        by_angle = {angle: np.array(values) for angle, values in draws.items()}
        test = RotationTest(by_angle, dataset.measured.names[columns].tolist(), judging)
        dataset = replace(dataset, tests=[*dataset.tests, (columns, test)])
    turned = {angle: _laid_over(dataset, columns, values[0]) for angle, values in draws.items() if angle}
    return replace(dataset, turned=turned)


def _copies(
    dataset: Dataset, table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex
) -> tuple[np.ndarray, dict[tuple[str | float, int], np.ndarray]]:
    """The dataset's columns that a table of copies has, and their values for each variant or angle and draw."""
    names = dataset.measured.names
    columns = np.flatnonzero(np.isin(names, column_names(layout, table.names)) & dataset.radiomic)
    copies = with_all_parts(table, layout).copies()
    return columns, {copy: features_of(rows, layout, cases, names[columns]) for copy, rows in copies}


def _laid_over(dataset: Dataset, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    laid = dataset.measured.values.copy()
    laid[:, columns] = values
    return laid
