"""From the rows of a feature table to one row for each case: readers averaged, sequences and regions side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.covariates import as_labels
from robustrad.io.tables import cells
from robustrad.io.tables.columns import cases, classes, find_column, patients
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.robustness import perturbation, rotation
from robustrad.robustness.variants import ORIGINAL
from robustrad.tables.measurements import CLINICAL, CaseLayout, Measurements, belongs
from robustrad.wording import listing, name_key

PART_ROLES = ("sequence", "region")
MOST_CATEGORIES = 20
_ABOUT_COPIES = ("variant", "angle", "draw", *perturbation.FACTS, *rotation.FACTS)


def separate_copies(table: pd.DataFrame) -> tuple[pd.DataFrame | None, pd.DataFrame | None, pd.DataFrame | None]:
    """The table as plain, perturbed or rotated; the other two are None. Copies must never pass for cases."""
    if "variant" in table and (table["variant"] == ORIGINAL).any():
        return None, table, None
    if "angle" in table and "draw" in table and (table["angle"] == 0).any():
        return None, None, table
    return table, None, None


def unchanged(plain: pd.DataFrame | None, perturbed: pd.DataFrame | None, rotated: pd.DataFrame | None) -> pd.DataFrame:
    """The rows of the cases themselves. A rotation study's reference wins, so that only the angle differs from it."""
    if rotated is not None:
        return rotated[rotated["angle"] == 0]
    if plain is not None:
        return plain
    assert perturbed is not None
    return perturbed[perturbed["variant"] == ORIGINAL]


def names_every_row(table: pd.DataFrame) -> bool:
    return bool(table.filter(["patient", "case"]).notna().any(axis=1).all())


def identities(table: pd.DataFrame, features: Sequence[str]) -> pd.MultiIndex:
    """Each row's patient and case. Where a row names neither, its place among the rows must not matter."""
    if names_every_row(table):
        return pd.MultiIndex.from_arrays([patients(table), cases(table)])
    if "image" in table and "mask" in table:
        files = [as_labels(table[role]) for role in ("image", "mask", "label") if role in table]
        patient, case = files[0], ["\n".join(row) for row in zip(*files, strict=True)]
    else:
        values = np.ascontiguousarray(table[sorted(features)].to_numpy(float, na_value=np.nan))
        digests = pd.Series([blake2b(row.tobytes(), digest_size=8).hexdigest() for row in values])
        patient = case = digests + digests.groupby(digests).cumcount().astype(str)
    return pd.MultiIndex.from_arrays([patients(table, patient), cases(table, case)])


def learn_parts(table: pd.DataFrame, identity: pd.MultiIndex) -> dict[str, dict[str, str]]:
    """Rows get a prefix only for what differs within a case: a left and a right nodule are simply two cases."""
    labels = pd.DataFrame({role: as_labels(table[role]) for role in PART_ROLES if role in table}, identity)
    differing = [role for role in labels if labels[role].groupby(level=[0, 1]).nunique().max() > 1]
    constant = {role: labels[role].iloc[0] for role in labels if labels[role].nunique() == 1 and labels[role].iloc[0]}
    if not differing:
        return {"": constant}
    kinds = sorted(set(labels[differing].itertuples(index=False, name=None)))
    return {
        "_".join(filter(None, kind)) or "unnamed": constant | dict(zip(differing, kind, strict=True)) for kind in kinds
    }


def learn_clinical(table: pd.DataFrame, names: Sequence[str]) -> dict[str, list[str] | None]:
    clinical: dict[str, list[str] | None] = {}
    for name in names:
        column = find_column(table, name)
        if table[column].dtype.kind in "fiu":
            clinical[column] = None
            continue
        if cells.mostly_numbers(texts := cells.texts(table[column])) and cells.numbers(texts, ".") is None:
            raise InputError(cells.not_a_number(column, texts, "."))
        categories = sorted(classes(table, column).dropna().unique())
        if len(categories) > MOST_CATEGORIES or role_of(column) in ("patient", "case", "id", "image", "mask"):
            raise InputError(
                f"The clinical column '{column}' has {len(categories)} different texts, "
                f"such as {listing(categories, 3)}. "
                f"Name a column of numbers, or of at most {MOST_CATEGORIES} categories, that identifies nobody."
            )
        clinical[column] = categories
    return clinical


def column_names(layout: CaseLayout, features: Sequence[str]) -> np.ndarray:
    """Sorted, so that the order of a table's columns changes no result."""
    merged = [f"{prefix}__{name}" if prefix else name for prefix in layout.parts for name in features]
    clinical = [name for column, categories in layout.clinical.items() for name in _clinical_names(column, categories)]
    return np.array(sorted(merged) + sorted(clinical))


def source_of(name: str, layout: CaseLayout) -> str:
    """The table's column behind a feature of a case."""
    return next(
        name.removeprefix(f"{prefix}__" if prefix else "")
        for prefix in layout.parts
        if not prefix or name.startswith(f"{prefix}__")
    )


def _clinical_names(column: str, categories: list[str] | None) -> list[str]:
    return [CLINICAL + column] if categories is None else [f"{CLINICAL}{column}={category}" for category in categories]


@dataclass(frozen=True)
class Merger:
    """Merges a table's rows into the cases ``keys``. Rows of other cases, sequences or regions are left out."""

    table: pd.DataFrame
    layout: CaseLayout
    keys: pd.MultiIndex
    case: np.ndarray
    """Each row's place in ``keys``, or -1."""

    @classmethod
    def of(cls, table: pd.DataFrame, layout: CaseLayout, keys: pd.MultiIndex, identity: pd.MultiIndex) -> Self:
        return cls(table, layout, keys, keys.get_indexer(identity))

    def rows_of(self, prefix: str) -> np.ndarray:
        rows = self.case >= 0
        for role, wanted in self.layout.parts[prefix].items():
            if role in self.table:
                labels, label = np.unique(as_labels(self.table[role]), return_inverse=True)
                blank_serves = len(self.layout.parts) == 1
                rows &= np.array(
                    [name_key(own) == name_key(wanted) or (blank_serves and not own) for own in labels], bool
                )[label]
            elif len({part[role] for part in self.layout.parts.values()}) > 1:
                raise InputError(
                    f"The model needs {listing(self.layout.parts)} of each case. "
                    f"Give a table with a row for each, told apart in a column '{role}'."
                )
        return rows

    def values(self, names: np.ndarray) -> np.ndarray:
        """The features among ``names``. What the table lacks, and what is not finite, is NaN."""
        merged = np.full((len(self.keys), len(names)), np.nan)
        for prefix in self.layout.parts:
            rows, columns = self.rows_of(prefix), belongs(names, prefix)
            sources = [name.removeprefix(f"{prefix}__" if prefix else "") for name in names[columns].tolist()]
            values = self.table.reindex(columns=sources).to_numpy(float, na_value=np.nan)[rows]
            values, case = np.where(np.isfinite(values), values, np.nan), self.case[rows]
            if len(np.unique(case)) < len(case):
                order = np.argsort(
                    np.nansum(values, axis=1), kind="stable"
                )  # The readers' order must not reach the last digit.
                means = pd.DataFrame(values[order], copy=False).groupby(case[order]).mean()
                values, case = means.to_numpy(), means.index.to_numpy()
            merged[np.ix_(case, columns)] = values
        return merged

    def measurements(self, names: np.ndarray) -> Measurements:
        layout, values = self.layout, self.values(names)
        for column, categories in layout.clinical.items():
            for name, encoded in zip(
                _clinical_names(column, categories), self._clinical(column, categories), strict=True
            ):
                values[:, names == name] = encoded[:, None]
        sites = {
            prefix: as_labels(self.first(layout.batch, self.rows_of(prefix))) for prefix in layout.parts if layout.batch
        }
        covariates = pd.DataFrame({name: self.first(name) for name in layout.covariates}) if layout.covariates else None
        return Measurements(names, values, sites, covariates)

    def first(self, column: str, rows: np.ndarray | None = None) -> pd.Series:
        """Each case's value in a column: the least, if its rows differ, and NaN if the table has no such column."""
        given = self.table[column] if column in self.table else pd.Series(np.nan, self.table.index)
        chosen = (self.case >= 0 if rows is None else rows) & given.notna().to_numpy()
        by_case = given[chosen].set_axis(self.case[chosen]).sort_values(kind="stable")
        return by_case[~by_case.index.duplicated()].reindex(range(len(self.keys)))

    def described(self, features: Sequence[str]) -> pd.DataFrame:
        """The other columns that have one value for each case, indexed by the place of the case's first row."""
        known = {*features, "status", "note", *(_ABOUT_COPIES if "draw" in self.table else ())}
        carried = self.table[[name for name in self.table if name not in known and not is_radiomic(name)]]
        carried, case = carried.reset_index(drop=True)[self.case >= 0], self.case[self.case >= 0]
        by_case = carried.groupby(case)
        constant = (
            by_case.first().loc[:, by_case.nunique().max() <= 1]
            if len(carried.columns)
            else pd.DataFrame(index=range(len(self.keys)))
        )
        return constant.set_axis(carried.index[np.unique(case, return_index=True)[1]])

    def _clinical(self, column: str, categories: list[str] | None) -> np.ndarray:
        own = self.first(column)
        if categories is None:
            numbers = pd.to_numeric(own, errors="coerce").to_numpy(float, na_value=np.nan)
            return np.where(np.isfinite(numbers), numbers, np.nan)[None]
        members = np.array([name_key(label) for label in as_labels(own)]) == np.array(
            [[name_key(name)] for name in categories]
        )
        return np.where(members.any(axis=0), members, np.nan)
