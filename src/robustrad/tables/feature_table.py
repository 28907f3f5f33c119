"""The feature table: the one place where rows become cases."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.covariates import as_labels
from robustrad.io.tables import columns
from robustrad.io.tables.roles import role_of
from robustrad.robustness.variants import ABOUT_COPIES, ORIGINAL
from robustrad.settings.habitats import is_habitat
from robustrad.settings.model import ColumnSettings
from robustrad.settings.sources import Document, TableSource
from robustrad.tables.feature_columns import feature_columns
from robustrad.tables.origin import LEARNT_HABITATS, Origin, origin_of, stamp
from robustrad.tables.pet_units import refuse_mixed_units
from robustrad.wording import listing, name_key

PART_ROLES = ("sequence", "region", "timepoint")
Parts = dict[str, dict[str, str]]
"""The kinds of row that stand side by side in a case: for each prefix of its columns, the value of each role."""
_ABOUT_THE_MASK = ("diagnostics_mask", "diagnostics_image-interpolated")
_FREE_BETWEEN_READERS = ("mask", "status", "note", "harmonized", *PART_ROLES)


@dataclass(frozen=True)
class FeatureTable:
    """Feature values, with the other columns of the same rows."""

    rows: pd.DataFrame
    """The other columns, indexed by each row's place in the table as it was read."""
    values: np.ndarray
    names: list[str]
    cases: pd.MultiIndex
    """Each row's patient and case."""
    origin: Origin = field(default_factory=Origin)
    notes: tuple[str, ...] = ()
    """What was put right in reading it."""

    @classmethod
    def read(
        cls, source: TableSource, settings: ColumnSettings, named: Iterable[str], clinical: TableSource | None = None
    ) -> Self:
        """Read a table. No column that is ignored, joined or ``named`` for another use is a feature."""
        frame, notes = columns.load_table(source, clinical, settings.patient_column)
        refuse_mixed_units(frame)
        others = {columns.find_column(frame, name) for name in (*settings.ignore, *named) if name}
        others.update(frame.attrs.get(columns.JOINED, ()))
        origin = origin_of(source, frame)
        recorded = origin.settings.get("features", ())
        table = cls.of(frame, feature_columns(frame, others, settings.features, recorded))
        left = [name for name in table.rows.select_dtypes("number") if name not in others and not role_of(name)]
        if left and not (recorded or settings.features or columns.has_our_status(frame)):
            notes.append(f"Not taken for features: {listing(left, 8)}. --features or --clinical would add them.")
        return replace(table, origin=origin, notes=(*notes, *origin.doubts))

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Sequence[str] = ()) -> Self:
        """A loaded table whose features are known."""
        rows, values = frame.drop(columns=list(names)), frame[list(names)].to_numpy(float, na_value=np.nan)
        rows.attrs = {}
        return cls(rows, values, list(names), _identify(rows, values, names))

    def __len__(self) -> int:
        return len(self.rows)

    def features(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, columns=self.names, copy=False)

    def frame(self) -> pd.DataFrame:
        """All the columns as one DataFrame, which carries the table's record."""
        return stamp(pd.concat([self.rows.reset_index(drop=True), self.features()], axis=1), self.origin, self.names)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, rows=self.rows.iloc[rows], values=self.values[rows], cases=self.cases[rows])

    def select(self, names: Sequence[str]) -> Self:
        """These features in this order, with NaN for any that the table lacks."""
        return replace(self, values=self.features().reindex(columns=names).to_numpy(float), names=list(names))

    def with_features(self, names: Sequence[str], values: np.ndarray) -> Self:
        values = np.hstack([self.values, values]) if self.names else values
        return replace(self, values=values, names=[*self.names, *names])

    def followed_by(self, other: Self) -> Self:
        """The rows of both tables, with NaN in the columns that one of them lacks."""
        names = list(dict.fromkeys([*self.names, *other.names]))
        rows = pd.concat([self.rows, other.rows], ignore_index=True)
        values = np.vstack([self.select(names).values, other.select(names).values])
        return replace(self, rows=rows, values=values, names=names, cases=self.cases.append(other.cases))

    def without_features(self, names: Collection[str]) -> Self:
        """The features among these columns become ordinary columns, as one that serves as a covariate must."""
        keys = set(map(name_key, names))
        moved = {name: column for name, column in zip(self.names, self.values.T, strict=True) if name_key(name) in keys}
        kept = self.select([name for name in self.names if name not in moved]) if moved else self
        return replace(kept, rows=self.rows.assign(**moved))

    def with_classes(self, names: Iterable[str], or_amounts: Iterable[str] = ()) -> Self:
        """These columns as text with one spelling for each class; those in ``or_amounts`` as numbers if they can be."""
        notes = list(self.notes)
        readers = dict.fromkeys(or_amounts, columns.amounts_or_classes) | dict.fromkeys(names, columns.classes)
        rows = self.rows.assign(**{name: read(self.rows, name, notes) for name, read in readers.items()})
        return replace(self, rows=rows, notes=tuple(notes))

    def labels(self, column: str | None) -> np.ndarray:
        """A column as text, with "" where a cell or the whole column is missing."""
        return as_labels(self.rows[column]) if column in self.rows else np.full(len(self), "")

    @property
    def patients(self) -> np.ndarray:
        """A number for each row's patient, counted in the order of the rows."""
        return pd.factorize(self.cases.get_level_values(0))[0]

    @property
    def measured(self) -> np.ndarray:
        """Which rows have any value."""
        return np.isfinite(self.values).any(axis=1)

    @property
    def has_habitats(self) -> bool:
        return any(map(is_habitat, np.unique(self.labels("region")).tolist()))

    @property
    def habitats(self) -> Document | None:
        """The learnt habitats behind its rows, if it has such rows and its record tells."""
        return self.origin.settings.get(LEARNT_HABITATS) if self.has_habitats else None

    @property
    def copied_by(self) -> str | None:
        """The column that tells perturbed or rotated copies from their case, if the table has copies."""
        if "variant" in self.rows and (self.rows["variant"] == ORIGINAL).any():
            return "variant"
        return "angle" if "angle" in self.rows and "draw" in self.rows and (self.rows["angle"] == 0).any() else None

    def originals(self) -> Self:
        """The rows that are not copies."""
        by = self.copied_by
        return self.take((self.rows[by] == (ORIGINAL if by == "variant" else 0)).to_numpy()) if by else self

    def copies(self) -> Iterable[tuple[tuple[str | float, int], Self]]:
        """Each variant or angle and its draw, with its rows. The originals are among them."""
        if not (by := self.copied_by):
            return ()
        if not (_names_every_row(self.rows) or {"image", "mask"} <= set(self.rows)):
            raise InputError(
                f"The table has copies of its cases (column '{by}'), but no 'patient' column to say whose. Add one."
            )
        groups = self.rows.groupby([self.rows[by], self.rows.get("draw", np.ones(len(self), int))])
        return ((copy, self.take(rows)) for copy, rows in groups.indices.items())

    def varying_in_cases(self, names: Sequence[str] = PART_ROLES, gaps: bool = True) -> list[str]:
        """Those of the columns that have more than one value in some case. With ``gaps``, an empty cell is a value."""
        rows = self.rows.filter(names).set_axis(self.cases)
        return [
            name for name, counts in rows.groupby(level=[0, 1]).nunique(dropna=not gaps).items() if counts.max() > 1
        ]

    def first_conflict(self, column: str) -> tuple[tuple[str, str], list[str]] | None:
        """A case whose rows have different values in a column, and those values. An empty cell is no value."""
        cells = pd.Series(self.labels(column), self.cases)[self.cases.duplicated(keep=False)]
        by_case = cells[cells != ""].groupby(level=list(range(self.cases.nlevels)))
        mixed = by_case.nunique().loc[lambda count: count > 1]
        return (mixed.index[0], sorted(set(by_case.get_group(mixed.index[0])))) if len(mixed) else None

    def parts(self, across: Sequence[str], separator: str = "_") -> Parts:
        """Each combination of values in the columns ``across``, under the name that they make."""
        kinds = sorted(set(zip(*map(self.labels, across), strict=True))) or [()]
        return {separator.join(filter(None, kind)): dict(zip(across, map(str, kind), strict=True)) for kind in kinds}

    def rows_of(self, parts: Parts, prefix: str) -> np.ndarray:
        """Which rows are of one part. Where there is only one, a row need not name it."""
        rows = np.ones(len(self), bool)
        for role, wanted in parts[prefix].items():
            if role in self.rows:
                labels, label = np.unique(self.labels(role), return_inverse=True)
                accepted = (name_key(wanted), "") if len(parts) == 1 else (name_key(wanted),)
                rows &= np.isin(list(map(name_key, labels)), accepted)[label]
            elif len({part[role] for part in parts.values()}) > 1:
                raise InputError(
                    f"The model needs {listing(parts)} of each case. "
                    f"Give a table with a row for each, told apart in a column '{role}'."
                )
        return rows

    def told_apart(self, *names: str) -> Self:
        """The table, in which rows that differ in these columns count as different cases."""
        levels = [self.cases.get_level_values(level) for level in range(self.cases.nlevels)]
        return replace(self, cases=pd.MultiIndex.from_arrays([*levels, *map(self.labels, names)]))

    def split(self, parts: Parts) -> Mapping[str, Self]:
        return {prefix: self.take(self.rows_of(parts, prefix)) for prefix in parts}

    def require_readers(self, parts: Parts) -> int:
        """Refuse to let rows be averaged unless they are readers of one case. Returns how many cases have several.

        Readers differ in the column ``reader``, or in nothing but their mask.
        """
        averaged: set[tuple[str, ...]] = set()
        free = (*_FREE_BETWEEN_READERS, *(ABOUT_COPIES if self.copied_by else ()))
        for part in self.select([]).split(parts).values():
            part = part.take(part.cases.duplicated(keep=False))
            averaged.update(part.cases.unique())
            by_reader = part.told_apart("reader")
            names = [name for name in part.rows if name not in free and not name.casefold().startswith(_ABOUT_THE_MASK)]
            names.sort(key=lambda name: (name != "label", name != "image"))
            if conflicts := {name: found for name in names if (found := by_reader.first_conflict(name))}:
                case = next(iter(conflicts.values()))[0]
                differing = (f"'{name}' ({listing(cells, 3)})" for name, (at, cells) in conflicts.items() if at == case)
                raise InputError(
                    f"The case '{case[1]}' has several rows that differ in {listing(differing, 5)}, and nothing says "
                    "what they are. Add a column that tells them apart: 'case' for separate lesions; 'region', "
                    "'sequence' or 'timepoint' for parts of one case, which stand side by side; or 'reader' for "
                    "readers and repeat scans, which are averaged."
                )
        return len(averaged)

    def by_case(self, parts: Parts | None = None, cases: pd.MultiIndex | None = None) -> Self:
        """One row for each of the ``cases``: by default all, in the order of their names.

        The rows of different ``parts`` stand side by side, under prefixed names. The rows of one case and part are
        readers, and are averaged. A value that is missing or infinite is NaN. Other columns keep their first value.
        """
        parts = parts or {"": {}}
        cases = self.cases.unique().sort_values() if cases is None else cases
        case_of_row = cases.get_indexer(self.cases)
        merged = np.full((len(cases), len(parts), len(self.names)), np.nan)
        for number, prefix in enumerate(parts):
            rows = self.rows_of(parts, prefix) & (case_of_row >= 0)
            values, case = self.values[rows], case_of_row[rows]
            values[np.isinf(values)] = np.nan
            if len(np.unique(case)) < len(case):
                order = np.argsort(np.nansum(values, axis=1), kind="stable")  # Row order must not reach the last digit.
                means = pd.DataFrame(values[order], copy=False).groupby(case[order]).mean()
                values, case = means.to_numpy(), means.index
            merged[case, number] = values
        every = range(len(cases))
        places = self.rows.index.to_series().groupby(case_of_row).first().reindex(every, fill_value=-1)
        rows = self.rows.groupby(case_of_row).first().reindex(every).set_axis(places)
        names = [f"{prefix}__{name}" if prefix else name for prefix in parts for name in self.names]
        return replace(self, rows=rows, values=merged.reshape(len(cases), len(names)), names=names, cases=cases)

    def case_values(self, column: str | None, cases: pd.MultiIndex) -> pd.Series:
        """Each case's value in a column, and NaN if it has none. Refuses a case whose rows disagree."""
        given = self.select([]).take(self.cases.isin(cases))
        if column and (conflict := given.first_conflict(column)):
            raise InputError(
                f"The rows of the case '{conflict[0][1]}' disagree on '{column}': {listing(conflict[1], 5)}. "
                "Give all the rows of a case one value, or tell a patient's lesions apart in a column 'case'."
            )
        cells = self.rows.get(column, pd.Series(np.nan, self.rows.index))
        cells = cells.set_axis(cases.get_indexer(self.cases)).dropna()
        return cells[~cells.index.duplicated()].reindex(range(len(cases)))

    def in_order_of_values(self) -> Self:
        """Sorted so that nothing computed from the rows depends on their order or their names."""
        return self.take(np.argsort([row.tobytes() for row in self.values], kind="stable"))


def _names_every_row(rows: pd.DataFrame) -> bool:
    return bool(rows.filter(["patient", "case"]).notna().any(axis=1).all())


def _identify(rows: pd.DataFrame, values: np.ndarray, names: Sequence[str]) -> pd.MultiIndex:
    """Each row's patient and case. A row that names neither goes by its files or its values, never by its place."""
    patient = case = None
    if _names_every_row(rows):
        pass
    elif "image" in rows and "mask" in rows:
        files = [as_labels(rows[role]) for role in ("image", "mask", "label") if role in rows]
        patient, case = files[0], ["\n".join(row) for row in zip(*files, strict=True)]
    else:
        order = np.argsort(names)
        digests = pd.Series([blake2b(row[order].tobytes(), digest_size=8).hexdigest() for row in values])
        patient = case = digests + digests.groupby(digests).cumcount().astype(str)
    return pd.MultiIndex.from_arrays([columns.patients(rows, patient), columns.cases(rows, case)], names=[None, None])
