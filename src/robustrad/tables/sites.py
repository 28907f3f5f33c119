"""A feature table as harmonisation and clustering see it: cases at sites, in blocks of one sequence and region."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.harmonization.site_model import Note
from robustrad.io.tables.columns import classes, find_column
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ColumnSettings
from robustrad.tables.feature_table import FeatureTable, Parts
from robustrad.wording import name_key

MOST_CLASSES = 500


@dataclass(frozen=True)
class SiteTable:
    """A table with ComBat's settings, in which columns and sites are spelt as the table spells them."""

    table: FeatureTable
    batch: str | None
    outcome: str | None
    settings: HarmonizationSettings

    @classmethod
    def of(
        cls, table: FeatureTable, columns: ColumnSettings, settings: HarmonizationSettings, labels: Iterable[str] = ()
    ) -> Self:
        """``labels`` are further columns of classes."""
        refuse_outcome_as_covariate(columns, settings)
        named = [*columns.outcome_columns, columns.batch or "", *columns.ignore]
        table = table.without_features([*named, *settings.covariates, *settings.categorical, *labels])
        rows, batch = table.rows, batch_column(table.rows, columns)
        outcome = columns.class_column
        outcome = find_column(rows, outcome) if outcome and (outcome != "outcome" or "outcome" in rows) else None
        settings = respelt(settings, rows, batch)
        classed = [name for name in (batch, outcome, *labels, *settings.categorical) if name]
        table = table.with_classes(classed, settings.covariates)
        classed += list(table.rows[list(settings.covariates)].select_dtypes(exclude="number"))
        if crowded := [name for name in classed if table.rows[name].nunique() > MOST_CLASSES]:
            raise InputError(
                f"The column '{crowded[0]}' has {table.rows[crowded[0]].nunique()} different values, and the limit "
                f"for classes is {MOST_CLASSES}. Name another column, or group its values."
            )
        if empty := [name for name in settings.covariates if table.rows[name].isna().all()]:
            raise InputError(f"The covariate '{empty[0]}' has no values. Fill it in, or leave it out.")
        return cls(table, batch, outcome, settings)

    def require_batch(self) -> str:
        if self.batch is None:
            raise InputError("The table has no column 'site'. Name the column of scanners or sites with --batch.")
        return self.batch

    def fit(self, cases: FeatureTable) -> ComBat:
        """ComBat for one block's cases. A block whose scanners do not include the reference is pooled."""
        sites, settings = cases.labels(self.require_batch()), self.settings
        if settings.reference not in sites and settings.reference in self.table.labels(self.batch):
            settings = replace(settings, reference=None)
        combat = ComBat.from_settings(settings, self.outcome or "outcome")
        return combat.fit(cases.features(), batch=sites, covariates=cases.rows[list(settings.covariates)])


def refuse_outcome_as_covariate(columns: ColumnSettings, settings: HarmonizationSettings) -> None:
    """ComBat keeps classes out of its adjustment, but would write a time or an amount into each case's features."""
    covariates = set(map(name_key, (*settings.covariates, *settings.categorical)))
    if columns.kind != "classes" and (told := [n for n in columns.outcome_columns if name_key(n) in covariates]):
        raise InputError(
            f"'{told[0]}' is the outcome, so as a covariate it would leak into the features. Leave it out."
        )


def batch_column(rows: pd.DataFrame, columns: ColumnSettings) -> str | None:
    return find_column(rows, columns.batch) if columns.batch else "site" if "site" in rows else None


def respelt(settings: HarmonizationSettings, rows: pd.DataFrame, batch: str | None) -> HarmonizationSettings:
    """The settings, with columns and the reference spelt as in the table. Categorical columns become covariates."""
    categorical = tuple(find_column(rows, name) for name in settings.categorical)
    covariates = tuple(dict.fromkeys([*(find_column(rows, name) for name in settings.covariates), *categorical]))
    sites = classes(rows, batch).dropna().unique() if batch and settings.reference else ()
    reference = next((site for site in sites if name_key(site) == name_key(settings.reference)), settings.reference)
    return replace(settings, covariates=covariates, categorical=categorical, reference=reference)


def block_parts(table: FeatureTable, further: Iterable[str] = ()) -> Parts:
    """Every sequence and region, by a name that is empty if the table has neither. Each gets a fit of its own."""
    return dict(sorted(table.parts(["sequence", "region", *further], " ").items()))


def cases_at_sites(block: FeatureTable, batch: str) -> FeatureTable:
    """The cases that a fit learns from. A case counts once for each site and time point at which it was scanned."""
    block = block.originals()
    block = block.take(block.measured)
    visits = block.told_apart(batch, "timepoint")
    visits.require_readers({"": {}})
    return visits.by_case(cases=visits.cases.unique()).in_order_of_values()


def harmonised(table: FeatureTable, fits: Mapping[str, ComBat], batch: str) -> tuple[np.ndarray, list[list[Note]]]:
    """The values of every row under the fit of its block, and the notes on each row."""
    values, parts = table.values.copy(), block_parts(table)
    lacking = Note("untouched", "not harmonised: the fit lacks this sequence or region")
    notes = [[lacking] if measured else [] for measured in table.measured]
    for name in parts.keys() & fits.keys():
        block = table.take(rows := np.flatnonzero(table.rows_of(parts, name)))
        given = {"X": block.features(), "batch": block.labels(batch), "covariates": block.rows}
        values[rows] = fits[name].transform(**given)
        for row, found in zip(rows, fits[name].notes_with_kinds(**given), strict=True):
            notes[row] = found
    return values, notes
