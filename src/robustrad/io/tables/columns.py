"""What the columns of a table are for: identifiers, classes and clinical data."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables import cells
from robustrad.io.tables.classes import as_text, one_spelling, respellings, without_unknown
from robustrad.io.tables.files import read_table
from robustrad.io.tables.roles import COHORT_ROLES, is_radiomic, role_of
from robustrad.settings.sources import TableSource
from robustrad.wording import Remark, listing, name_key, numbered_rows

JOINED = "robustrad.joined"
"""The key of ``attrs`` under which a loaded table lists the columns that came from the clinical table."""


_KEYS = ("patient", "case", "id")


def load_table(
    source: TableSource, clinical: TableSource | None = None, patient_column: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A cohort or feature table, and notes on what was put right.

    Columns with a role get its lower-case name and hold text, each class has one spelling, and a clinical table is
    joined by patient. ``patient_column``, which may be in either table, becomes ``patient``.
    """
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(
            f"A table is a path or a DataFrame, not {type(source).__name__}. For a step's results, give their '.table'."
        )
    table = _with_roles(source.reset_index(drop=True) if isinstance(source, pd.DataFrame) else read_table(source))
    if table.empty:
        raise InputError("The table has no rows. Add one row for each image and mask.")
    if len(table) > 1 and any(name_key(cell).rstrip(":") in ("total", "totals", "sum") for cell in table.iloc[-1, :1]):
        raise InputError(f"The table's last row, '{table.iloc[-1, 0]}', is a total and not a case. Delete that row.")
    named_here = bool(patient_column and (clinical is None or column_named(table, patient_column)))
    if patient_column and named_here:
        table = _with_patients(table, patient_column)
    _check_identifiers(table)
    notes: list[str] = []
    if clinical is not None:
        try:
            extra, _ = load_table(clinical)
        except InputError as error:
            raise InputError(f"In the clinical table: {error}") from None
        # In a clinical table with no other identifier, the named column is the one to join by.
        is_key = named_here or not any(role_of(name) in _KEYS for name in extra)
        if patient_column and is_key and column_named(extra, patient_column):
            extra, named_here = _with_patients(extra, patient_column), True
        before, table = set(table), _join(table, extra, notes)
        if patient_column and not named_here:
            _check_identifiers(table := _with_patients(table, patient_column))
        table.attrs[JOINED] = [name for name in table if name not in before]
    for role in ("outcome", "site", "sequence", "region", "timepoint", "reader"):
        if role in table:
            table[role] = one_spelling(table[role], notes)
    for name in table.select_dtypes(["str", "object"]):
        if role_of(name) or not cells.mostly_numbers(column := cells.texts(table[name])):
            continue
        if isinstance(source, pd.DataFrame) and (numbers := cells.numbers(column, ".")) is not None:
            table[name] = numbers  # pandas leaves a column with one '#NAME?' as text.
        else:
            opening = f"The column '{name}' is read as text:"
            shared = f"{opening} not all of its cells are plain numbers."
            notes.append(Remark(f"{opening} {cells.not_a_number(name, column, '.')}", shared=shared))
    return table, notes


def with_feature_names(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The table with these features' names, where one column has each in another letter case or punctuation."""
    respelt = defaultdict(list)
    for column in table.columns.difference(names := list(names)):
        respelt[_words(column)].append(column)
    found = {name: respelt[_words(name)] for name in names if name not in table}
    return table.rename(columns={columns[0]: name for name, columns in found.items() if len(columns) == 1})


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


def _with_roles(table: pd.DataFrame) -> pd.DataFrame:
    table = table.rename(columns=lambda name: str(name).strip())
    claims = defaultdict(list)
    for name in table.columns:
        claims[role_of(name)].append(name)
    for role in (*COHORT_ROLES, "status", "note"):
        names = [name for name in claims[role] if name_key(name) == role] or claims[role]
        if len(names) > 1:
            raise InputError(f"The columns {listing(names)} all stand for '{role}'. Rename or delete all but one.")
        if names:
            table = table.rename(columns={names[0]: role})
            table[role] = as_text(table[role])
    return table


def _with_patients(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table with this column as its patients. One that was called so before still tells the cases apart."""
    if (column := find_column(table, name)) == "patient":
        return table
    if "patient" in table:
        table = table.rename(columns={"patient": "cohort_patient" if "case" in table else "case"})
    if role_of(column):
        return pd.concat([as_text(table[column]).rename("patient"), table], axis=1)
    return table.assign(**{column: as_text(table[column])}).rename(columns={column: "patient"})


def _check_identifiers(table: pd.DataFrame) -> None:
    """Either fault would let one patient stand on both sides of a validation split."""
    if "patient" not in table or table["patient"].isna().all():
        return
    if table["patient"].hasnans:
        rows = listing(table.index[table["patient"].isna()] + 1)
        raise InputError(f"The column 'patient' is empty in row {rows}. Fill in every row, and unmerge merged cells.")
    if respelt := respellings(table["patient"]):
        raise InputError(f"One patient is spelt in several ways: {listing(map(repr, respelt[0]))}. Use one spelling.")


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column's name. The user's ``status`` is found where ours has displaced it."""
    if (column := column_named(table, name)) is not None:
        return column
    others = [str(column) for column in table.columns if not is_radiomic(column)] or list(map(str, table.columns))
    advice = suggestion(name, others) if len(others) <= 30 else f"Its columns are {listing(others, 30)}."
    raise InputError(f"The table has no column '{name}'. {advice}")


def column_named(table: pd.DataFrame, name: str) -> str | None:
    """As ``find_column``, with None for a column that is absent."""
    displaced = () if role_of(name) in COHORT_ROLES else (f"cohort_{name}", f"cohort_{name_key(name)}")
    if exact := [column for column in (*displaced, name) if column in table.columns]:
        return exact[0]
    wanted = {name_key(name), role_of(name), *map(name_key, displaced)}
    if name.startswith("cohort_") and not has_our_status(table):
        wanted.add(name_key(name.removeprefix("cohort_")))
    return next((column for column in table.columns if name_key(column) in wanted), None)


def classes(table: pd.DataFrame, name: str, notes: list[str] | None = None) -> pd.Series:
    """A column of classes or sites as text, with one spelling for each, 2 for 2.0, and NaN for the unknown."""
    column = without_unknown(table[find_column(table, name)], notes)
    return one_spelling(column.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True), notes)


def amounts_or_classes(table: pd.DataFrame, name: str, notes: list[str] | None = None) -> pd.Series:
    """A clinical column as numbers if all that is known of it are numbers, and else as classes."""
    if (column := table[find_column(table, name)]).dtype.kind in "fiu":
        return column
    column = classes(table, name, notes)
    if (numbers := cells.numbers(texts := cells.texts(column), ".")) is not None:
        return pd.Series(numbers, column.index, name=column.name)
    if cells.mostly_numbers(texts) or cells.are_amounts_with_unit(texts):
        raise InputError(cells.not_a_number(name, texts, "."))
    return column


def patient_source(table: pd.DataFrame) -> str | None:
    """The column that tells the patients apart, if any does."""
    return next((name for name in _identifiers(table) if name in table and table[name].notna().any()), None)


def _identifiers(table: pd.DataFrame) -> list[str]:
    return ["patient", "case", *(name for name in table if role_of(name) == "id")]


def patients(table: pd.DataFrame, unnamed: Iterable[str] | None = None) -> pd.Series:
    """Who each row of a loaded table is: its patient, else its case, else its ID, else ``unnamed`` or the row."""
    return _first_given(table, _identifiers(table), unnamed)


def cases(table: pd.DataFrame, unnamed: Iterable[str] | None = None) -> pd.Series:
    """What each row shows: its case, else its patient, else ``unnamed`` or the row. Unique only with the patient."""
    return _first_given(table, ["case", "patient"], unnamed)


def _first_given(table: pd.DataFrame, names: list[str], unnamed: Iterable[str] | None) -> pd.Series:
    unnamed = (f"row {row + 1}" for row in table.index) if unnamed is None else unnamed
    found = pd.Series(list(unnamed), index=table.index, dtype="str")
    for name in reversed(names):
        if name in table:
            found = as_text(table[name]).fillna(found)
    return found


def _join(table: pd.DataFrame, clinical: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    keys = [role for role in ("patient", "case") if role in table and role in clinical]
    left, right = keys, keys
    if not keys:
        left, right = ([name for name in side if role_of(name) in ("patient", "id")][:1] for side in (table, clinical))
    if not left or not right:
        raise InputError(
            f"A clinical table is joined by a 'patient' column in both tables. It has {listing(clinical.columns)}; "
            f"the other has {listing(table.columns)}. --patient-column names another column."
        )
    clinical = clinical.drop_duplicates()
    ours, theirs = (
        pd.Index([" / ".join(map(name_key, row)) for row in side.to_numpy()]) for side in (table[left], clinical[right])
    )
    if theirs.has_duplicates:
        twice = listing(clinical[right[0]][theirs.duplicated()].unique())
        values = clinical.groupby(theirs).nunique(dropna=False).max()
        raise InputError(
            f"The clinical table has rows that differ for {twice}, in {listing(map(repr, values.index[values > 1]))}. "
            "Keep one row for each patient."
        )
    if not ours.isin(theirs).any():
        raise InputError(
            f"No patient of the clinical table ({listing(clinical[right[0]], 3)}) is in the other table "
            f"({listing(table[left[0]].unique(), 3)}). Spell them alike; a spreadsheet may have dropped leading zeros."
        )
    if len(lacking := table[left[0]][~ours.isin(theirs)].unique()):
        opening, rows = "No row in the clinical table for:", numbered_rows(table.index[~ours.isin(theirs)] + 1)
        notes.append(Remark(f"{opening} {listing(lacking, 100)}.", "caution", shared=f"{opening} {rows}."))
    if len(unused := clinical[right[0]][~theirs.isin(ours)].unique()):
        opening, rows = "Only in the clinical table:", numbered_rows(clinical.index[~theirs.isin(ours)] + 1)
        notes.append(Remark(f"{opening} {listing(unused, 100)}.", shared=f"{opening} its {rows}."))

    added = clinical.drop(columns=right).set_axis(theirs).reindex(ours).set_axis(table.index)
    if has_our_status(table):  # A hospital's 'status' or 'variant' is not ours.
        taken = set(table.columns).intersection(("status", "note", "variant", "angle", "draw", "harmonized"))
        added = added.rename(columns=lambda name: f"cohort_{name}" if name_key(name) in taken else name)
    known = {name_key(name): name for name in table.columns}
    for name in [name for name in added.columns if name_key(name) in known]:
        old, new = table[known[name_key(name)]], added.pop(name)
        if len(clashes := table.index[old.notna() & new.notna() & (old.map(name_key) != new.map(name_key))]):
            raise InputError(
                f"The two tables disagree on '{name}' in row {listing(clashes + 1)}. Keep it in one of them."
            )
        table[old.name] = new if old.isna().all() else old.where(old.notna(), new)
    first = next((place for place, name in enumerate(table.columns) if name == "status" or is_radiomic(name)), None)
    return pd.concat([table.iloc[:, :first], added, table.iloc[:, first or table.shape[1] :]], axis=1)


def has_our_status(table: pd.DataFrame) -> bool:
    """Whether the column 'status' comes from an extraction, and not from a hospital's records."""
    return "status" in table and bool(table["status"].isin(["ok", "partial", "failed"]).all())
