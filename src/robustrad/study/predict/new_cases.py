"""Cases that a finished model has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.classes import spelt_as
from robustrad.io.tables.columns import (
    amounts_or_classes,
    column_named,
    find_column,
    has_our_status,
    load_table,
    with_feature_names,
)
from robustrad.io.tables.roles import is_radiomic
from robustrad.robustness.aggregation import bands_of, with_averages
from robustrad.robustness.variants import ABOUT_COPIES, SMALL
from robustrad.settings.sources import TableSource
from robustrad.study.predict.requirements import Requirements
from robustrad.tables.feature_columns import require_numbers
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.layout import learn_parts, measurements_of, source_of
from robustrad.tables.measurements import Measurements, belongs
from robustrad.tables.origin import HARMONIZED, origin_of
from robustrad.tables.timepoints import with_visits
from robustrad.wording import listing, number_of

_UNSEEN_GAP = "It lacks all of '{}', and the model was not validated on such cases."

Ends = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""For each kind of copy, the least and the greatest of a model's outputs, as ``[case, output]``."""


@dataclass(frozen=True)
class NewCases:
    table: FeatureTable
    cases: pd.MultiIndex
    """In the order of the table."""
    measured: Measurements
    failures: np.ndarray
    """For each case, why it cannot be predicted; empty if it can."""
    copies: Sequence[tuple[str, FeatureTable]] = ()
    """Their rows under each perturbed ``contour`` and each ``rotation``, as far as those are known."""
    notes: list[str] = field(default_factory=list)
    pictures: Sequence[tuple[int, str, dict[str, Any]]] = ()
    """Of each lesion's row, if they were asked for: the place of its case, the row's name, and its picture."""

    @classmethod
    def of(cls, wanted: Requirements, table: FeatureTable) -> Self:
        layout, table = wanted.layout, replace(table, rows=_spelt_as_in_training(wanted, table.rows))
        if layout.delta and "timepoint" not in table.rows:
            raise InputError(
                f"The model needs each case at the time points {listing(layout.delta['timepoints'])}. "
                "Give a table with a row for each, told apart in a column 'timepoint'."
            )
        table = with_visits(table, layout.delta["timepoints"]) if layout.delta else table
        parts = {prefix: part for prefix, part in table.split(layout.parts).items() if wanted.to_measure(prefix)}
        absent = [prefix for prefix, part in parts.items() if not len(part)]
        if lacking := [prefix for prefix in absent if prefix not in wanted.optional_parts or len(absent) == len(parts)]:
            names = " and ".join(f"the {role} '{name}'" for role, name in layout.parts[lacking[0]].items())
            raise InputError(
                f"The model needs {names}, and no row has it. Add those rows, or spell them as in training."
            )
        for part in parts.values():
            if len(kinds := learn_parts(part)) > 1:
                raise InputError(
                    f"A case has rows of several sequences or regions ({listing(kinds, 5)}), or time points, where the "
                    "model knows one. Keep the rows like its training rows, or tell them apart in a column 'case'."
                )
        cases, averaged = table.cases.unique(), table.require_readers(layout.parts)
        measured = measurements_of(table, layout, cases, wanted.names)
        notes = [f"{number_of(averaged, 'case', 'has', 'have')} several rows, which were averaged."] if averaged else []
        return cls(table, cases, measured, failures_of(wanted, measured.values, table, cases), notes=notes)

    @property
    def usable(self) -> np.ndarray:
        return self.failures == ""


def load_new(
    source: TableSource, clinical: TableSource | None, wanted: Requirements
) -> tuple[pd.DataFrame | None, str | None]:
    """The table, or None for a folder; and the model's patient column, if the table has it too."""
    if isinstance(source, str | PathLike) and Path(source).is_dir():
        return None, None
    frame = load_table(source, clinical)[0]
    if patient_column := wanted.patient_column and column_named(frame, wanted.patient_column):
        return load_table(source, clinical, patient_column)[0], patient_column
    return frame, None


def holds_scans(table: pd.DataFrame, wanted: Requirements) -> bool:
    has_features = any(map(is_radiomic, table)) or not set(wanted.columns()).isdisjoint(table.columns)
    return "image" in table and "mask" in table and not has_features


def from_table(wanted: Requirements, frame: pd.DataFrame, source: TableSource) -> NewCases:
    """The cases of a feature table that was loaded from ``source``."""
    origin = origin_of(source, frame)
    frame = with_feature_names(frame, (one for name in wanted.columns() for one in {name, *bands_of(name)}))
    wanted.require_same_origin(
        FeatureTable.of(frame.filter(regex=f"^({HARMONIZED}|angle|draw|sequence|dicom_.*)$")), origin
    )
    offered = {source_of(name, wanted.layout) for name in wanted.names[belongs(wanted.names, "")].tolist()}
    table = table_of(frame, wanted.columns())
    used = {*wanted.layout.clinical, *wanted.layout.covariates}
    unneeded = offered.union(filter(is_radiomic, table.rows), origin.settings.get("features", ())) - used
    table = replace(table, rows=table.rows.drop(columns=list(unneeded), errors="ignore"))
    kind = "contour" if table.copied_by == "variant" else "rotation"
    copies = [(kind, rows) for (copy, _), rows in table.copies() if (copy in SMALL if kind == "contour" else copy)]
    new = NewCases.of(wanted, table.originals())
    if wanted.extraction and "extraction" not in origin.settings:
        new.notes.append(
            "Nothing records how this table was extracted, so that could not be checked against the model."
        )
    return replace(new, copies=copies)


def table_of(frame: pd.DataFrame, needed: list[str]) -> FeatureTable:
    """The table of the needed features alone. Averages of wavelet bands are worked out where they are absent."""
    frame = with_averages(frame, needed)
    if missing := [name for name in needed if name not in frame]:
        raise InputError(
            f"The table lacks {len(missing)} of the {len(needed)} features that the model needs: "
            f"{listing(missing, 3)}. Extract it with the training table's settings, or give the scans themselves."
        )
    require_numbers(frame, needed)
    return FeatureTable.of(frame, needed)


def prediction_table(table: FeatureTable, cases: pd.MultiIndex, columns: Mapping[str, object]) -> pd.DataFrame:
    """The columns that have one value in each case, then ours. The index is the place of the case's first row."""
    ours = ("status", "note") * has_our_status(table.rows) + ABOUT_COPIES * ("draw" in table.rows)
    names = [name for name in table.rows if name not in ours and not is_radiomic(name)]
    table = replace(table.select([]), rows=table.rows[names]).take(table.cases.isin(cases))
    described = table.by_case(cases=cases.unique()).rows.drop(columns=table.varying_in_cases(names, gaps=False))
    described = described.iloc[cases.unique().get_indexer(cases)]
    taken = {*columns, "status", "note"}
    return described.rename(columns=lambda name: f"cohort_{name}" if name in taken else name).assign(**columns)


def failures_of(wanted: Requirements, values: np.ndarray, table: FeatureTable, cases: pd.MultiIndex) -> np.ndarray:
    """Imputing is only trusted for the kinds of gap that the model was validated on, and for an absent habitat."""
    failures, lacking = np.full(len(values), "", object), wanted.lacking(values)
    for case in np.flatnonzero((shares := wanted.missing_share(values)) > wanted.most_missing):
        failures[case] = f"It lacks {shares[case]:.0%} of the features that the model needs."
    for prefix, lacks in lacking.items():
        if prefix not in wanted.optional_parts:
            failures[lacks] = _UNSEEN_GAP.format(prefix)
    if lacking:
        failures[np.all(list(lacking.values()), axis=0)] = "None of the features that the model needs has a value."
    for prefix in wanted.habitat_parts:
        if wanted.to_measure(prefix) and prefix not in wanted.optional_parts:
            rows = table.rows_of(wanted.layout.parts, prefix)
            found = rows & (table.labels("status") != "failed")
            failures[~cases.isin(table.cases[found])] = "Its habitats could not be found."
            failures[~cases.isin(table.cases[rows])] = _UNSEEN_GAP.format(prefix)
    return failures


def _spelt_as_in_training(wanted: Requirements, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with the model's spellings of its columns and of the sites and categories in them."""
    layout, spelt = wanted.layout, {}
    categories = {name: levels for name, levels in layout.clinical.items() if levels} | dict(wanted.categories or {})
    optional = [name for name in (layout.batch, *layout.covariates) if name and column_named(rows, name)]
    for name in (*wanted.clinical, *optional):
        column = find_column(rows, name)
        spelt[name] = (
            spelt_as(rows[column], categories[name]) if name in categories else amounts_or_classes(rows, column)
        )
    return rows.assign(**spelt)
