"""The table that explains a feature table's columns."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from robustrad.io.tables.roles import is_radiomic
from robustrad.settings.catalogue import IBSI_FAMILIES, split_name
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
            (name, one.name, one.family, one.filter or "none", _aggregation(str(name), one), one.unit, one.code)
            for name, one in described
            if one
        ],
        columns=["column", "name", "family", "filter", "aggregation", "unit", "ibsi_code"],
    )


def _aggregation(column: str, one: Description) -> str:
    """A supplement must state the IBSI's usual aggregation too, which a column's name leaves out."""
    parts = split_name(column)
    if one.aggregation or not (parts and one.code and column.endswith(one.code)):
        return one.aggregation
    return {True: "3D, averaged", False: "3D", None: ""}[IBSI_FAMILIES[parts.family].directed]


def _described(column: str) -> Description | None:
    if (one := describe(column)) is None or not (kind := CHANGE_OF_PREFIX.get(one.part)):
        return one
    return one._replace(name=f"{one.name}, {kind} change from the baseline", unit=one.unit * (kind == "absolute"))
