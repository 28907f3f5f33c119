"""The cases that a model learns from, out of the tables of a study."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables.columns import find_column
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.model.dataset import Dataset
from robustrad.model.outcomes.classes import Classes
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.robustness.variants import AUGMENTATIONS
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse
from robustrad.settings.robustness import Perturbation, PerturbationSettings, RotationSettings
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import column_names, features_of, learn_clinical, learn_parts, measurements_of
from robustrad.tables.measurements import CLINICAL, CaseLayout, Measurements
from robustrad.tables.sites import batch_column, respelt
from robustrad.wording import listing

_TWIN_EVIDENCE = 10
"""Cases that agree in this many different values are one scan."""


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
    named = [settings.outcome, settings.batch or "", *settings.clinical, *combat.covariates, *combat.categorical]
    table = replace(table.without_features([*named, *settings.ignore]), notes=())
    outcome, batch = find_column(table.rows, settings.outcome), batch_column(table.rows, settings)
    batch = None if batch == outcome and not settings.batch else batch
    combat, clinical = respelt(combat, table.rows, batch), learn_clinical(table.rows, settings.clinical)
    if outcome in (batch, *clinical):
        raise InputError(f"The outcome '{outcome}' cannot also be the site or a clinical column. Name another column.")
    texts = [name for name in combat.covariates if table.rows[name].dtype.kind not in "fiu" and name != outcome]
    table = table.with_classes(filter(None, (batch, *texts)))
    layout, notes = (
        CaseLayout(learn_parts(table), clinical, batch, list(combat.covariates)),
        list(table.with_classes([outcome]).notes),
    )

    outcomes = outcomes_by_case(table, outcome)
    usable = outcomes[outcomes.notna() & outcomes.index.isin(table.cases[table.measured] if only is None else only)]
    measurements = measurements_of(table, layout, usable.index, column_names(layout, table.names))
    sites = sorted({site for labels in measurements.sites.values() for site in labels.tolist() if site})
    if sites and combat.reference is not None and combat.reference not in sites:
        raise InputError(f"The reference '{combat.reference}' is not a site. {suggestion(combat.reference, sites)}")
    patients = _patients(usable.index, measurements, notes)
    dataset = Dataset(measurements, Classes.of(usable, patients, settings), patients)
    flow = {
        "Rows in the table": len(table),
        "Cases, with readers and sequences merged": len(outcomes),
        "Cases with an outcome": int(outcomes.notna().sum()),
        "Cases with an outcome and features": len(usable),
        "Patients": len(np.unique(patients)),
    }
    if not any(role_of(name) in ("patient", "case", "id") and table.rows[name].notna().any() for name in table.rows):
        notes.append(
            "There is no column 'patient'. If a patient has several scans or rows, the result is too good: add one."
        )
    if not any(map(is_radiomic, table.names)):
        notes.append(
            f"Every numeric column without a role was taken for a feature ({listing(table.names, 5)}). "
            "Name any other with --ignore."
        )
    if left_out := len(outcomes) - len(usable):
        notes.append(f"{left_out} of {len(outcomes)} cases were left out for lack of an outcome or of features.")
    if len(layout.parts) == 1 and (averaged := usable.index.isin(table.cases[table.cases.duplicated()]).sum()):
        notes.append(f"{averaged} case(s) have several rows, which were averaged. A 'case' column tells lesions apart.")
    if "variant" in copied:
        dataset = _with_perturbed(dataset, copied["variant"], layout, usable.index, settings)
    if "angle" in copied:
        dataset = _with_rotated(dataset, copied["angle"], layout, usable.index, settings)
    return TrainingSet(dataset, layout, combat, table, usable.index, flow, notes)


def outcomes_by_case(table: FeatureTable, column: str) -> pd.Series:
    """Each case's class, in the order of the cases' names."""
    column = find_column(table.rows, column)
    by_case = table.with_classes([column]).rows[column].set_axis(table.cases).groupby(level=[0, 1])
    if len(mixed := by_case.nunique().loc[lambda count: count > 1]):
        raise InputError(
            f"The rows of one case have different outcomes: {listing(mixed.index.get_level_values(1), 5)}. "
            "Correct them, or tell a patient's lesions apart in a column 'case'."
        )
    return by_case.first()


def _patients(cases: pd.MultiIndex, measured: Measurements, notes: list[str]) -> np.ndarray:
    """Number the patients. One scan entered under two names would otherwise be on both sides of a split."""
    patients = pd.factorize(cases.get_level_values(0))[0]
    features = np.ascontiguousarray(measured.values[:, ~np.strings.startswith(measured.names, CLINICAL)])
    first: dict[bytes, int] = {}
    twins = 0
    for case, values in enumerate(features):
        twin = first.setdefault(values.tobytes(), case)
        if patients[twin] != patients[case] and len(np.unique(values)) >= _TWIN_EVIDENCE:
            patients[patients == patients[case]] = patients[twin]
            twins += 1
    if twins:
        notes.append(f"{twins} case(s) have exactly the features of another patient's, and were kept in the same fold.")
    return patients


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
    return columns, {copy: features_of(rows, layout, cases, names[columns]) for copy, rows in table.copies()}


def _laid_over(dataset: Dataset, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    laid = dataset.measured.values.copy()
    laid[:, columns] = values
    return laid
