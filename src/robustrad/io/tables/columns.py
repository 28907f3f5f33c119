"""What the columns of a table are for: identifiers, classes and clinical data."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable

import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables import cells
from robustrad.io.tables.files import read_table
from robustrad.io.tables.roles import COHORT_ROLES, is_radiomic, role_of
from robustrad.settings.sources import TableSource
from robustrad.wording import listing, name_key


def load_table(source: TableSource, clinical: TableSource | None = None) -> tuple[pd.DataFrame, list[str]]:
    """A cohort or feature table, and notes on what was put right.

    Columns with a role get its lower-case name and hold text, each class has one spelling, and a clinical table is
    joined by patient.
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
    _check_identifiers(table)
    notes: list[str] = []
    if clinical is not None:
        try:
            extra, _ = load_table(clinical)
        except InputError as error:
            raise InputError(f"In the clinical table: {error}") from None
        table = _join(table, extra, notes)
    for role in ("outcome", "site", "sequence", "region"):
        if role in table:
            table[role] = classes(table, role, notes)
    for name in table.select_dtypes(["str", "object"]):
        if not role_of(name) and cells.mostly_numbers(column := cells.texts(table[name])):
            notes.append(f"The column '{name}' is read as text: {cells.not_a_number(name, column, '.')}")
    return table, notes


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
            table[role] = _text(table[role])
    return table


def _text(column: pd.Series) -> pd.Series:
    return pd.Series(cells.texts(column), index=column.index, dtype="str", name=column.name)


def _check_identifiers(table: pd.DataFrame) -> None:
    """Either fault would let one patient stand on both sides of a validation split."""
    if "patient" not in table or table["patient"].isna().all():
        return
    if table["patient"].hasnans:
        rows = listing(table.index[table["patient"].isna()] + 1)
        raise InputError(f"The column 'patient' is empty in row {rows}. Fill in every row, and unmerge merged cells.")
    if respelt := _spellings(table["patient"]):
        raise InputError(f"One patient is spelt in several ways: {listing(map(repr, respelt[0]))}. Use one spelling.")


def _spellings(column: pd.Series) -> list[list[str]]:
    """Each value that is spelt in several ways, the commonest first."""
    counts = Counter(column.dropna())
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling != name_key(spelling), spelling)):
        groups[name_key(spelling)].append(spelling)
    return [group for group in groups.values() if len(group) > 1]


def find_column(table: pd.DataFrame, name: str) -> str:
    """The table's own spelling of a column's name."""
    if name in table.columns:
        return name
    for column in table.columns:
        if name_key(column) == name_key(name) or column == role_of(name):
            return column
    others = [str(column) for column in table.columns if not is_radiomic(column)] or list(map(str, table.columns))
    advice = suggestion(name, others) if len(others) <= 30 else f"Its columns are {listing(others, 30)}."
    raise InputError(f"The table has no column '{name}'. {advice}")


def classes(table: pd.DataFrame, name: str, notes: list[str] | None = None) -> pd.Series:
    """A column of classes or batches as text, with one spelling for each and NaN for 'n/a'. Merges go into notes."""
    column = _text(table[find_column(table, name)])
    column = column.mask(column.str.lower().isin(cells.MISSING))
    for usual, *others in _spellings(column):
        column = column.mask(column.isin(others), usual)
        if notes is not None:
            notes.append(f"In column '{column.name}', {listing(map(repr, others))} was read as '{usual}'.")
    return column


def spelt_as(column: pd.Series, known: Iterable[str]) -> pd.Series:
    """A column of classes in the spellings that an earlier table had, where it had them."""
    spellings = {name_key(label): label for label in known}
    return column.map(lambda label: spellings.get(name_key(label), label), na_action="ignore")


def patients(table: pd.DataFrame, unnamed: Iterable[str] | None = None) -> pd.Series:
    """Who each row of a loaded table is: its patient, else its case, else its ID, else ``unnamed`` or the row."""
    return _first_given(table, ["patient", "case", *(name for name in table if role_of(name) == "id")], unnamed)


def cases(table: pd.DataFrame, unnamed: Iterable[str] | None = None) -> pd.Series:
    """What each row shows: its case, else its patient, else ``unnamed`` or the row. Unique only with the patient."""
    return _first_given(table, ["case", "patient"], unnamed)


def _first_given(table: pd.DataFrame, names: list[str], unnamed: Iterable[str] | None) -> pd.Series:
    unnamed = (f"row {row + 1}" for row in table.index) if unnamed is None else unnamed
    found = pd.Series(list(unnamed), index=table.index, dtype="str")
    for name in reversed(names):
        if name in table:
            found = _text(table[name]).fillna(found)
    return found


def _join(table: pd.DataFrame, clinical: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    keys = [role for role in ("patient", "case") if role in table and role in clinical]
    left, right = keys, keys
    if not keys:
        left, right = ([name for name in side if role_of(name) in ("patient", "id")][:1] for side in (table, clinical))
    if not left or not right:
        raise InputError(
            f"A clinical table is joined by a 'patient' column in both tables. It has {listing(clinical.columns)}; "
            f"the other has {listing(table.columns)}."
        )
    clinical = clinical.drop_duplicates()
    ours, theirs = (
        pd.Index([" / ".join(map(name_key, row)) for row in side.to_numpy()]) for side in (table[left], clinical[right])
    )
    if theirs.has_duplicates:
        twice = listing(clinical[right[0]][theirs.duplicated()].unique())
        raise InputError(f"The clinical table has rows that differ for {twice}. Keep one row for each patient.")
    if not ours.isin(theirs).any():
        raise InputError(
            f"No patient of the clinical table ({listing(clinical[right[0]], 3)}) is in the other table "
            f"({listing(table[left[0]].unique(), 3)}). Spell them alike; a spreadsheet may have dropped leading zeros."
        )
    if len(lacking := table[left[0]][~ours.isin(theirs)].unique()):
        notes.append(f"No row in the clinical table for: {listing(lacking, 100)}.")
    if len(unused := clinical[right[0]][~theirs.isin(ours)].unique()):
        notes.append(f"Only in the clinical table: {listing(unused, 100)}.")

    added = clinical.drop(columns=right).set_axis(theirs).reindex(ours).set_axis(table.index)
    known = {name_key(name): name for name in table.columns}
    for name in [name for name in added.columns if name_key(name) in known]:
        old, new = table[known[name_key(name)]], added.pop(name)
        if len(rows := table.index[old.notna() & new.notna() & (old.map(name_key) != new.map(name_key))]):
            raise InputError(f"The two tables disagree on '{name}' in row {listing(rows + 1)}. Keep it in one of them.")
        table[old.name] = new if old.isna().all() else old.where(old.notna(), new)
    first = next((place for place, name in enumerate(table.columns) if name == "status" or is_radiomic(name)), None)
    return pd.concat([table.iloc[:, :first], added, table.iloc[:, first or table.shape[1] :]], axis=1)


def has_our_status(table: pd.DataFrame) -> bool:
    """Whether the column 'status' comes from an extraction, and not from a hospital's records."""
    return "status" in table and bool(table["status"].isin(["ok", "partial", "failed"]).all())
