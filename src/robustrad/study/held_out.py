"""The patients that ``test_where`` keeps out of everything that a model learns."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.tables.classes import spelt_as
from robustrad.io.tables.columns import classes, column_named, find_column
from robustrad.settings.model import ModelSettings
from robustrad.settings.schema import pairs_of
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.patients import linked_patients
from robustrad.tables.vocabulary import identifies


def held_out_patients(table: FeatureTable, settings: ModelSettings) -> pd.Index:
    """Those with any row that meets the condition, and those who share a scan with one of them."""
    if not settings.test_where:
        return pd.Index([])
    ((name, value),) = pairs_of([settings.test_where]).items()
    table = table.originals()
    if identifies(column := find_column(table.rows, name)):
        raise InputError(
            f"The column '{column}' names single cases, so --test-where cannot use it. Mark the test patients in a "
            "column of their own, and give that, such as --test-where dataset=test."
        )
    labels = classes(table.rows, column)
    known = sorted(labels.dropna().unique())
    if not (meets := (labels == spelt_as(pd.Series([value]), known).iloc[0]).to_numpy()).any():
        raise InputError(f"No row has '{value}' in the column '{column}' of --test-where. {suggestion(value, known)}")
    cases = table.cases.unique()
    groups = linked_patients(table, cases, table.by_case(table.parts(table.varying_in_cases()), cases).values)[0]
    if (held := np.isin(groups, groups[cases.isin(table.cases[meets])])).all():
        raise InputError(
            f"Every patient has a row with {column}={value}, so --test-where leaves nobody to train on. "
            "Choose a column that tells the patients apart, such as their site."
        )
    return cases[held].unique(0)


def rows_of(patients: pd.Index, table: FeatureTable) -> np.ndarray:
    return table.cases.get_level_values(0).isin(patients)


def for_training(tables: Mapping[str, FeatureTable], settings: ModelSettings) -> Mapping[str, FeatureTable]:
    """A study's tables without any row or copy of the held-out patients."""
    if not settings.test_where:
        return tables
    patients = held_out_patients(tables["features"], settings)
    return {step: table.take(~rows_of(patients, table)) for step, table in tables.items()}


def training_cohort(cohort: Cohort, settings: ModelSettings) -> Cohort:
    """The cohort without the held-out patients. Columns from the scans' headers come only later, and hold none out."""
    if settings.test_column.casefold().startswith("dicom_") and not column_named(cohort.table, settings.test_column):
        return cohort
    table = FeatureTable.of(cohort.table)
    return part_of(cohort, ~rows_of(held_out_patients(table, settings), table)) if settings.test_where else cohort


def part_of(cohort: Cohort, rows: np.ndarray) -> Cohort:
    return replace(cohort, table=cohort.table[rows].reset_index(drop=True), rows=tuple(compress(cohort.rows, rows)))
