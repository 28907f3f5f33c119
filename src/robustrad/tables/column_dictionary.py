"""The table that explains a feature table's columns."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from robustrad.io.tables.roles import is_radiomic
from robustrad.settings.glossary import Description, describe
from robustrad.tables.delta import CHANGE_OF_PREFIX
from robustrad.tables.record import FOLDER_RECORD, record_beside


def dictionary_name(table: str) -> str:
    """t.dictionary.csv for t.csv, named like the table's settings."""
    return record_beside(Path(table)).name.removesuffix(FOLDER_RECORD) + "dictionary.csv"


def column_dictionary(columns: Iterable[object]) -> pd.DataFrame:
    """A row for each column that is one of our features."""
    described = ((column, _described(str(column))) for column in columns if is_radiomic(column))
    return pd.DataFrame(
        [
            (name, one.name, one.family, one.filter or "none", one.aggregation, one.unit, one.code)
            for name, one in described
            if one
        ],
        columns=["column", "name", "family", "filter", "aggregation", "unit", "ibsi_code"],
    )


def _described(column: str) -> Description | None:
    if (one := describe(column)) is None or not (kind := CHANGE_OF_PREFIX.get(one.part)):
        return one
    return one._replace(name=f"{one.name}, {kind} change from the baseline", unit=one.unit * (kind == "absolute"))
