"""The cases that a model learns from, out of the tables of a study."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables.columns import classes, feature_columns, find_column
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.model.dataset import Dataset
from robustrad.model.outcomes.classes import Classes
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.robustness.stability import PerturbationTest
from robustrad.robustness.variants import AUGMENTATIONS
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.robustness import Perturbation, PerturbationSettings, RotationSettings
from robustrad.study.merging import (
    Merger,
    column_names,
    identities,
    learn_clinical,
    learn_parts,
    names_every_row,
    source_of,
    unchanged,
)
from robustrad.study.site_table import in_words_of
from robustrad.tables.measurements import CLINICAL, CaseLayout, Measurements
from robustrad.wording import listing

_TWIN_EVIDENCE = 10
"""Cases that agree in this many different values are one scan."""


@dataclass(frozen=True)
class Tables:
    plain: pd.DataFrame | None
    perturbed: pd.DataFrame | None = None
    rotated: pd.DataFrame | None = None
    perturbation: PerturbationSettings = PerturbationSettings()  # noqa: RUF009
    rotation: RotationSettings = RotationSettings()  # noqa: RUF009

    @property
    def base(self) -> pd.DataFrame:
        return unchanged(self.plain, self.perturbed, self.rotated)


@dataclass(frozen=True)
class TrainingSet:
    dataset: Dataset
    layout: CaseLayout
    combat: HarmonizationSettings
    """With the table's own spellings."""
    described: pd.DataFrame
    """Each case's other columns, indexed by the place of its first row."""
    identity: pd.MultiIndex
    case_of_row: np.ndarray
    """Each row's case, or -1 if it is left out."""
    flow: dict[str, int]
    notes: list[str]


def check_columns(table: pd.DataFrame, settings: ModelSettings, combat: HarmonizationSettings) -> None:
    """Refuse what would stop the model step and is plain from a cohort's own columns, before anything is extracted."""
    for name in filter(None, (settings.batch, *combat.covariates, *combat.categorical)):
        find_column(table, name)
    identity = identities(table, [])
    learn_clinical(table, settings.clinical)
    outcome = outcomes_by_case(table, identity, settings, []).dropna()
    Classes.of(outcome, outcome.index.get_level_values(0).to_numpy(), settings)


def training_set(
    tables: Tables, settings: ModelSettings, combat: HarmonizationSettings, only: pd.MultiIndex | None = None
) -> TrainingSet:
    """``only`` fixes the cases, where an earlier call has settled them."""
    table = tables.base
    notes: list[str] = []
    outcome, batch = find_column(table, settings.outcome), _batch(table, settings)
    combat = in_words_of(table, combat, batch)
    covariates = list(combat.covariates)
    clinical = learn_clinical(table, settings.clinical)
    if outcome in (batch, *clinical):
        raise InputError(f"The outcome '{outcome}' cannot also be the site or a clinical column. Name another column.")
    labelled = filter(None, (batch, *(name for name in covariates if table[name].dtype.kind not in "fiu")))
    table = table.assign(**{name: classes(table, name, notes) for name in labelled if name != outcome})
    features = feature_columns(table, [*settings.ignore, *filter(None, (outcome, batch, *covariates, *clinical))])
    identity = identities(table, features)
    layout = CaseLayout(learn_parts(table, identity), clinical, batch, covariates)

    outcomes = outcomes_by_case(table, identity, settings, notes)
    measured = identity[np.isfinite(table[features].to_numpy(float, na_value=np.nan)).any(axis=1)]
    usable = outcomes[outcomes.notna() & outcomes.index.isin(measured if only is None else only)]
    merger = Merger.of(table, layout, usable.index, identity)
    measurements = merger.measurements(column_names(layout, features))
    sites = sorted({site for labels in measurements.sites.values() for site in labels.tolist() if site})
    if sites and combat.reference is not None and combat.reference not in sites:
        raise InputError(f"The reference '{combat.reference}' is not a site. {suggestion(combat.reference, sites)}")
    patients = _patients(usable.index, measurements, notes)
    cases = Dataset(measurements, Classes.of(usable, patients, settings), patients)
    flow = {
        "Rows in the table": len(table),
        "Cases, with readers and sequences merged": len(outcomes),
        "Cases with an outcome": int(outcomes.notna().sum()),
        "Cases with an outcome and features": len(usable),
        "Patients": len(np.unique(patients)),
    }
    if not any(role_of(name) in ("patient", "case", "id") and table[name].notna().any() for name in table):
        notes.append(
            "There is no column 'patient'. If a patient has several scans or rows, the result is too good: add one."
        )
    if not any(map(is_radiomic, features)):
        notes.append(
            f"Every numeric column without a role was taken for a feature ({listing(features, 5)}). "
            "Name any other with --ignore."
        )
    if left_out := len(outcomes) - len(usable):
        notes.append(f"{left_out} of {len(outcomes)} cases were left out for lack of an outcome or of features.")
    if len(layout.parts) == 1 and (averaged := int((np.bincount(merger.case[merger.case >= 0]) > 1).sum())):
        notes.append(f"{averaged} case(s) have several rows, which were averaged. A 'case' column tells lesions apart.")
    cases = _with_copies(cases, merger, tables, settings)
    return TrainingSet(cases, layout, combat, merger.described(features), usable.index, merger.case, flow, notes)


def _batch(table: pd.DataFrame, settings: ModelSettings) -> str | None:
    if settings.batch:
        return find_column(table, settings.batch)
    return "site" if "site" in table and find_column(table, settings.outcome) != "site" else None


def outcomes_by_case(
    table: pd.DataFrame, identity: pd.MultiIndex, settings: ModelSettings, notes: list[str]
) -> pd.Series:
    """Each case's class, in the order of the identifiers."""
    by_case = classes(table, settings.outcome, notes).set_axis(identity).groupby(level=[0, 1])
    if len(mixed := by_case.nunique().loc[lambda count: count > 1]):
        raise InputError(
            f"The rows of one case have different outcomes: {listing(mixed.index.get_level_values(1), 5)}. "
            "Correct them, or tell a patient's lesions apart in a column 'case'."
        )
    return by_case.first()


def _patients(keys: pd.MultiIndex, measured: Measurements, notes: list[str]) -> np.ndarray:
    """Numbers for the patients. One scan entered under two names would otherwise be on both sides of a split."""
    patients = pd.factorize(keys.get_level_values(0))[0]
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


def _with_copies(cases: Dataset, merger: Merger, tables: Tables, settings: ModelSettings) -> Dataset:
    names, own = cases.measured.names, cases.measured.values
    tests: list[tuple[np.ndarray, PerturbationTest | RotationTest]] = []
    if tables.perturbed is not None:
        columns, copies = _copies(tables.perturbed, "variant", merger, names)
        first_draws = {variant: values for (variant, draw), values in copies.items() if draw == 1}
        present = {variant.split("+")[0] for variant in first_draws}
        made = tuple(kind for kind in get_args(Perturbation) if kind in present)
        if "perturbation" in settings.robustness_filters and made:
            judging = replace(tables.perturbation, perturbations=made)
            tests.append((columns, PerturbationTest(first_draws, names[columns].tolist(), judging)))
        if "perturbation" in settings.resamplers:
            strong = sorted((key for key in copies if key[0] in AUGMENTATIONS), key=lambda key: key[::-1])
            augmented = [_over(own, columns, copies[key]) for key in strong]
            cases = replace(cases, augmented=[np.where(np.isnan(values), own, values) for values in augmented])
    if tables.rotated is not None:
        columns, copies = _copies(tables.rotated, "angle", merger, names)
        if "rotation" in settings.robustness_filters:
            angles = {angle: np.array([copies[key] for key in copies if key[0] == angle]) for angle, _ in copies}
            tests.append((columns, RotationTest(angles, names[columns].tolist(), tables.rotation)))
        turned = {angle: _over(own, columns, values) for (angle, draw), values in copies.items() if angle and draw == 1}
        cases = replace(cases, turned=turned)
    return replace(cases, tests=tests)


def _copies(
    table: pd.DataFrame, by: str, merger: Merger, names: np.ndarray
) -> tuple[np.ndarray, dict[tuple, np.ndarray]]:
    """The columns that a table of copies has, and their values for each variant or angle and each draw."""
    columns = np.flatnonzero(
        [not name.startswith(CLINICAL) and source_of(name, merger.layout) in table for name in names.tolist()]
    )
    return columns, {key: own.values(names[columns]) for key, own in each_copy(table, by, merger)}


def each_copy(table: pd.DataFrame, by: str, merger: Merger) -> Iterator[tuple[tuple, Merger]]:
    if not (names_every_row(table) or {"image", "mask"} <= set(table)):
        raise InputError(
            f"The table has copies of its cases (column '{by}'), but no 'patient' column to say whose. Add one."
        )
    everything = Merger.of(table, merger.layout, merger.keys, identities(table, []))
    draws = table["draw"] if "draw" in table else np.ones(len(table), int)
    for key, rows in table.groupby([table[by], draws]).indices.items():
        yield key, Merger(table.iloc[rows], merger.layout, merger.keys, everything.case[rows])


def _over(own: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    laid = own.copy()
    laid[:, columns] = values
    return laid
