"""From what the scene gave to the files that a command takes."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.files import read_table, write_table
from robustrad.io.tables.roles import role_of
from RobustRadiomicsLib.Columns import CASE_COLUMNS, loadColumns
from RobustRadiomicsLib.worker.outputs import columns_of

# Files beside a feature table that say how it was made, which a model needs to predict from scans.
_COMPANIONS = ("*settings.json", "dictionary.npz")


def table_file(source: Mapping[str, Any], folder: Path) -> Path:
    """The source's own file if that says the same as the scene, else a new one in ``folder``."""
    if "rows" in source:
        write_table(pd.DataFrame(source["rows"]), folder / "cohort.csv")
        return folder / "cohort.csv"
    if "view" not in source:
        return Path(source["file"])
    shown, origin = pd.DataFrame(loadColumns(source["view"])), Path(source["file"] or "")
    path = folder / "table.csv"
    if origin.is_file():
        with suppress(InputError):  # The user may have mended in the scene what is wrong with the file.
            original = pd.DataFrame(columns_of(read_table(origin)))
            shown = _with_all_digits(shown, original)
            if shown.equals(original):
                return origin
        path = folder / f"{origin.name.partition('.')[0]}.csv"
        _anchor_paths(shown, Path(source["cohort"] or origin).parent)
        folder.mkdir(parents=True, exist_ok=True)
        for companion in (file for pattern in _COMPANIONS for file in origin.parent.glob(pattern)):
            shutil.copyfile(companion, folder / companion.name)
    unfilled = [name for name in ("outcome", "site") if name in shown and (shown[name] == "").all()]
    write_table(shown.drop(columns=unfilled), path)
    return path


def _with_all_digits(shown: pd.DataFrame, original: pd.DataFrame) -> pd.DataFrame:
    """Restores the digits that saving the scene cut off, in every cell that the user has not changed."""
    numeric = shown.select_dtypes(float).columns.intersection(original.select_dtypes(float).columns)
    keys = [name for name in (*CASE_COLUMNS, "variant", "feature") if name in shown and name in original]
    ours, theirs = (_row_names(table, keys) for table in (shown, original))
    exact = original[numeric].set_axis(theirs).reindex(ours).to_numpy()
    values = shown[numeric].to_numpy()
    restored = np.where(np.isclose(values, exact, rtol=1e-5, atol=0), exact, values)
    return pd.concat([shown.drop(columns=numeric), pd.DataFrame(restored, columns=numeric)], axis=1)[shown.columns]


def _row_names(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    names = pd.Series([repr(cells) for cells in table[keys].to_numpy().tolist()])
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])


def _anchor_paths(cohort: pd.DataFrame, folder: Path) -> None:
    """Makes the table's paths absolute, since its copy lies in another folder."""
    for name in cohort:
        if role_of(name) in ("image", "mask"):
            cohort[name] = [cell and str(folder / cell.strip('" ').replace("\\", "/")) for cell in cohort[name]]
