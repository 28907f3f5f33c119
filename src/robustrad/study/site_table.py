"""A feature table as harmonisation and clustering see it: cases at sites, in blocks of one sequence and region."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.covariates import as_labels
from robustrad.io.tables.columns import cases, classes, feature_columns, find_column, load_table, patients
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.sources import TableSource
from robustrad.study.merging import PART_ROLES, separate_copies, unchanged
from robustrad.wording import name_key

MOST_CLASSES = 500


@dataclass(frozen=True)
class Rows:
    """Feature values, and the other columns of the same rows. ``described`` is indexed by patient and case."""

    described: pd.DataFrame
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.described.iloc[rows], self.values[rows])

    def labels(self, column: str) -> np.ndarray:
        return as_labels(self.described[column])

    @property
    def patients(self) -> np.ndarray:
        """Numbered in the order of the rows."""
        return pd.factorize(self.described.index.get_level_values(0))[0]

    def blocks(self) -> dict[str, np.ndarray]:
        """The rows of each sequence and region, by a name that is empty if the table has neither."""
        parts = [self.labels(role) for role in PART_ROLES if role in self.described]
        names = np.array([" ".join(filter(None, row)) for row in zip(*parts, strict=True)] or [""] * len(self.values))
        return {name: np.flatnonzero(names == name) for name in np.unique(names).tolist()}

    def cases(self, *apart: str) -> "Rows":
        """One row for each case that has values, and for each of its values in the columns ``apart``.

        Several readers are averaged, and perturbed or rotated copies are left out.
        """
        originals = unchanged(*separate_copies(self.described.reset_index(drop=True))).index.to_numpy()
        rows = self[originals[np.isfinite(self.values).any(axis=1)[originals]]]
        keys = [*(rows.described.index.get_level_values(level) for level in (0, 1)), *map(rows.labels, apart)]
        values = pd.DataFrame(np.where(np.isfinite(rows.values), rows.values, np.nan), copy=False)
        described = rows.described.groupby(keys, sort=False).first().droplevel(list(range(2, len(keys))))
        return Rows(described, values.groupby(keys, sort=False).mean().to_numpy()).ordered()

    def ordered(self) -> "Rows":
        """In an order that only the values decide, so that no result depends on the order of the user's rows."""
        return self[np.argsort([row.tobytes() for row in self.values], kind="stable")]


@dataclass(frozen=True)
class SiteTable:
    """A loaded table, with the user's names for columns turned into the table's own."""

    table: pd.DataFrame
    features: list[str]
    rows: Rows
    batch: str | None
    outcome: str | None
    settings: HarmonizationSettings
    notes: list[str]

    @classmethod
    def load(
        cls,
        source: TableSource,
        settings: HarmonizationSettings,
        batch: str | None,
        outcome: str | None,
        ignore: Iterable[str] = (),
        labels: Iterable[str] = (),
    ) -> Self:
        """``labels`` are further columns of classes. Neither they nor any other named column is a feature."""
        table, notes = load_table(source)
        batch, outcome = (
            find_column(table, name) if name else role if role in table else None
            for name, role in ((batch, "site"), (outcome, "outcome"))
        )
        settings = in_words_of(table, settings, batch)
        covariates = settings.covariates
        named = [name for name in (batch, outcome, *labels, *settings.categorical) if name]
        for name in dict.fromkeys(named + [name for name in covariates if table[name].dtype.kind not in "fiu"]):
            column = classes(table, name, notes)
            table[column.name] = column
            if column.nunique() > MOST_CLASSES:
                raise InputError(
                    f"The column '{name}' has {column.nunique()} different values, and the limit for classes is "
                    f"{MOST_CLASSES}. Name another column, or group its values."
                )
        if empty := [name for name in covariates if table[name].isna().all()]:
            raise InputError(f"The covariate '{empty[0]}' has no values. Fill it in, or leave it out.")
        features = feature_columns(table, [*([ignore] if isinstance(ignore, str) else ignore), *named, *covariates])
        return cls(table, features, rows_of(table, features), batch, outcome, settings, notes)

    def require_batch(self) -> str:
        if self.batch is None:
            raise InputError("The table has no column 'site'. Name the column of scanners or sites with --batch.")
        return self.batch

    def fit(self, block: Rows) -> ComBat:
        """ComBat for one block's cases. A block whose scanners do not include the reference is pooled."""
        batch, settings = self.require_batch(), self.settings
        if settings.reference not in block.labels(batch) and settings.reference in self.rows.labels(batch):
            settings = replace(settings, reference=None)
        return ComBat.from_settings(settings, self.outcome or "outcome").fit(
            pd.DataFrame(block.values, columns=self.features, copy=False),
            batch=block.labels(batch),
            covariates=block.described[list(settings.covariates)],
        )


def in_words_of(table: pd.DataFrame, settings: HarmonizationSettings, batch: str | None) -> HarmonizationSettings:
    """The settings, with columns and the reference spelt as the table spells them. Categorical ones are covariates."""
    categorical = tuple(find_column(table, name) for name in settings.categorical)
    covariates = tuple(dict.fromkeys([*(find_column(table, name) for name in settings.covariates), *categorical]))
    sites = classes(table, batch).dropna().unique() if batch and settings.reference else ()
    reference = next((site for site in sites if name_key(site) == name_key(settings.reference)), settings.reference)
    return replace(settings, covariates=covariates, categorical=categorical, reference=reference)


def rows_of(table: pd.DataFrame, features: Sequence[str]) -> Rows:
    identity = pd.MultiIndex.from_arrays([patients(table), cases(table)], names=[None, None])
    return Rows(table.drop(columns=features).set_axis(identity), table[features].to_numpy(float, na_value=np.nan))


def apply_combat(combat: ComBat, rows: Rows, batch: str) -> tuple[np.ndarray, list[str]]:
    """The harmonised values of rows that hold the fit's features, and each row's note."""
    values = pd.DataFrame(rows.values, columns=combat.feature_names_in_, copy=False)
    given = {"batch": rows.labels(batch), "covariates": rows.described}
    return combat.transform(values, **given).to_numpy(), combat.notes(values, **given)
