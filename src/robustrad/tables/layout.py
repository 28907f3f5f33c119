"""From a feature table to what a model is given: the features, the encoded clinical columns and the sites."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.covariates import as_labels
from robustrad.tables.delta import Delta, with_changes
from robustrad.tables.feature_table import PART_ROLES, FeatureTable, Parts
from robustrad.tables.measurements import CaseLayout, Measurements, clinical_names
from robustrad.wording import listing, name_key

MOST_CATEGORIES = 20
_FEW_PARTS, _LEAST_FILLED = 4, 1 / 3


def learn_parts(table: FeatureTable) -> Parts:
    """Rows get a prefix only for what differs within a case: a left and a right nodule are simply two cases."""
    labels = {role: np.unique(table.labels(role)).tolist() for role in PART_ROLES}
    constant = {role: names[0] for role, names in labels.items() if len(names) == 1 and names[0]}
    parts = table.parts(across := table.varying_in_cases())
    filled = len(table.told_apart(*across).cases.unique()) / (len(parts) * len(table.cases.unique()) or 1)
    if len(parts) > _FEW_PARTS and filled < _LEAST_FILLED:
        raise InputError(
            f"The {' and '.join(map(repr, across))} of the rows take {len(parts)} values ({listing(parts, 3)}), and "
            "most cases lack most of them. They stand side by side, so name them alike in every case, such as "
            "'baseline' and 'follow-up' in place of dates. If the rows are separate lesions, add a column 'case'."
        )
    return {prefix or ("unnamed" if part else ""): constant | part for prefix, part in parts.items()}


def learn_clinical(rows: pd.DataFrame, names: Sequence[str]) -> dict[str, list[str] | None]:
    """Each of these cleaned columns, with its categories unless it holds numbers."""
    clinical: dict[str, list[str] | None] = dict.fromkeys(names)
    for column in rows[list(clinical)].select_dtypes(exclude="number"):
        categories = clinical[column] = sorted(rows[column].dropna().unique())
        if len(categories) > MOST_CATEGORIES:
            raise InputError(
                f"The clinical column '{column}' has {len(categories)} different texts, "
                f"such as {listing(categories, 3)}. "
                f"Name a column of numbers, or of at most {MOST_CATEGORIES} categories, that identifies nobody."
            )
    return clinical


def column_names(layout: CaseLayout, features: Sequence[str]) -> np.ndarray:
    """The names of a case's values. They are sorted, so that the order of a table's columns changes no result."""
    merged = [f"{prefix}__{name}" if prefix else name for prefix in layout.parts for name in features]
    clinical = [name for column, categories in layout.clinical.items() for name in clinical_names(column, categories)]
    return np.array(sorted(merged) + sorted(clinical))


def source_of(name: str, layout: CaseLayout) -> str:
    """The table's column behind a feature of a case."""
    starts = (f"{prefix}__" if prefix else "" for prefix in layout.parts)
    return next(name.removeprefix(start) for start in starts if name.startswith(start))


def with_all_parts(table: FeatureTable, layout: CaseLayout, unchanged: FeatureTable | None = None) -> FeatureTable:
    """The table with the rows of the layout's changes. A table of copies alone needs the ``unchanged`` one too."""
    return with_changes(table, Delta.stored(layout.delta), layout.batch, unchanged)


def features_of(table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex, names: np.ndarray) -> np.ndarray:
    """These cases' values of these features, with NaN for what the table lacks."""
    return np.array(with_all_parts(table, layout).by_case(layout.parts, cases).select(names.tolist()).values, order="C")


def measurements_of(table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex, names: np.ndarray) -> Measurements:
    table = with_all_parts(table, layout)
    values = features_of(table, layout, cases, names)
    for column, categories in layout.clinical.items():
        encoded = _encoded(table.case_values(column, cases), categories)
        for name, numbers in zip(clinical_names(column, categories), encoded, strict=True):
            values[:, names == name] = numbers[:, None]
    parts = table.select([]).split(layout.parts) if layout.batch else {}
    sites = {prefix: as_labels(part.case_values(layout.batch, cases)) for prefix, part in parts.items()}
    covariates = pd.DataFrame({name: table.case_values(name, cases) for name in layout.covariates})
    return Measurements(names, values, sites, covariates if layout.covariates else None)


def _encoded(column: pd.Series, categories: list[str] | None) -> np.ndarray:
    """One row of numbers, or a row of ones and zeros for each category. What is missing or unknown is NaN."""
    if categories is None:
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)[None]
    members = np.array(list(map(name_key, as_labels(column)))) == np.array([[name_key(name)] for name in categories])
    return np.where(members.any(axis=0), members, np.nan)
