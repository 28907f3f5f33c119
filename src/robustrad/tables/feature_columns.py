"""Which columns of a table are its features."""

from collections.abc import Iterable

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables import cells
from robustrad.io.tables.columns import find_column, has_our_status
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.wording import listing


def feature_columns(table: pd.DataFrame, ignore: Iterable[str] = ()) -> list[str]:
    """The columns with radiomic names if there are any, else the numeric ones that have no role.

    A cohort is refused: its numbers are ratings and clinical data, which may give the outcome away.
    """
    ignored = {find_column(table, name) for name in ignore}
    if named := [name for name in table.columns if is_radiomic(name)]:
        candidates = [name for name in named if name not in ignored]
    elif "image" in table and "mask" in table and not has_our_status(table):
        raise InputError(
            "The table lists images and masks, and has no radiomic features. Run 'robustrad extract' on it first. "
            "If its numeric columns are meant as the features, remove the columns 'image' and 'mask'."
        )
    else:
        candidates = [name for name in table.columns if name not in ignored and not role_of(name)]
    numeric = {name for name, dtype in table.dtypes.items() if dtype.kind in "fiu"}
    for name in candidates:
        if name not in numeric and (named or cells.mostly_numbers(cells.texts(table[name]))):
            fault = cells.not_a_number(name, cells.texts(table[name]), ".")
            raise InputError(f"{fault} If the column is no feature, name it in --ignore.")
    if not (features := [name for name in candidates if name in numeric]):
        raise InputError(f"The table has no features, only {listing(table.columns)}. Run 'robustrad extract' first.")
    return features
