"""What a table says of its patients and scans, case by case, for the table that opens a paper's results."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.columns import amounts_or_classes
from robustrad.io.tables.dates import looks_like_dates
from robustrad.io.tables.roles import role_of
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.measurements import CaseLayout
from robustrad.tables.vocabulary import identifies, words
from robustrad.wording import name_key

SCANNER_COLUMNS = {
    "dicom_modality": "Modality",
    "dicom_manufacturer": "Manufacturer",
    "dicom_scanner": "Scanner",
    "dicom_kernel": "Reconstruction kernel",
    "dicom_slice_thickness": "Slice thickness (mm)",
}
# Other columns are left out, since any of them might identify a patient.
_TELLING = """age sex gender race ethnicity weight height bmi smoking smoker alcohol ecog kps karnofsky stage tnm
    grade gleason birads pirads histology subtype hpv egfr kras idh mgmt psa cea treatment therapy
    chemotherapy radiotherapy surgery kvp kernel thickness manufacturer vendor scanner"""
_PERSONAL = """date dob birth born name id uid serial note notes comment comments by"""
_MOST_CATEGORIES = 40


def characteristics(
    table: FeatureTable, layout: CaseLayout, cases: pd.MultiIndex, outcome_columns: Collection[str]
) -> pd.DataFrame:
    """A row for each case: the model's clinical columns, others such as age or stage, and the scanners' headers.

    A column holds numbers or categories. One that differs between a case's sequences is given for each.
    """
    used = [*layout.clinical, *layout.covariates]
    told = {*map(name_key, outcome_columns), name_key(layout.batch)}
    names = [name for name in dict.fromkeys([*used, *table.rows]) if name_key(name) not in told]
    table, found = table.select([]), {}
    for name in (name for name in names if name in used or _is_telling(name, table.rows[name])):
        try:
            column = amounts_or_classes(table.rows, name)
        except InputError:  # Nobody asked for it, so an untidy column is no reason to stop.
            continue
        one = FeatureTable(column.to_frame(name), table.values, [], table.cases)
        title = SCANNER_COLUMNS.get(name, name)
        if one.varying_in_cases([name], gaps=False):
            for prefix in layout.parts:
                part = one.take(table.rows_of(layout.parts, prefix))
                found[f"{title}, {prefix}" if prefix else title] = _by_case(part, name, cases)
        else:
            found[title] = _by_case(one, name, cases)
    return pd.DataFrame({name: cells for name, cells in found.items() if _can_be_shown(cells)}, range(len(cases)))


def _is_telling(name: str, cells: pd.Series) -> bool:
    if name in SCANNER_COLUMNS:
        return True
    personal = words(name).intersection(_PERSONAL.split()) or role_of(name) or identifies(name)
    return bool(words(name).intersection(_TELLING.split())) and not personal and not looks_like_dates(cells)


def _by_case(table: FeatureTable, name: str, cases: pd.MultiIndex) -> pd.Series:
    """The least of each case's values, which does not depend on the order of its readers' rows."""
    cells = table.rows[name].set_axis(cases.get_indexer(table.cases)).replace([np.inf, -np.inf], np.nan)
    return cells.dropna().groupby(level=0).min().reindex(range(len(cases)))


def _can_be_shown(cells: pd.Series) -> bool:
    """Texts that are mostly one case's own may be free text."""
    if cells.dtype.kind in "fiu":
        return bool(cells.notna().any())
    return 0 < cells.nunique() <= min(_MOST_CATEGORIES, cells.count() / 2)
