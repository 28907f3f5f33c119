"""Who is one patient. A validation must never have the same person, or the same scan, on both sides."""

import shlex
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from robustrad.errors import InputError
from robustrad.io.tables.columns import patient_source
from robustrad.io.tables.roles import SHARED_SCAN, role_of
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.vocabulary import CLINICAL, NUMBERS, names_a_person, words
from robustrad.wording import name_key

_FEWEST_NAMES, _MOST_CASES_EACH = 10, 6
_SAME_VALUES = 10
"""Cases that agree in this many different values are one scan."""
_SCAN_COLUMNS = (SHARED_SCAN, "diagnostics_Image-original_Hash", "image")


def assumption_about_patients(table: FeatureTable, others: Collection[str]) -> str | None:
    """What stands for the patient, if the table has no such column. Raises InputError if another column may be it.

    ``others`` are the columns that the user has given another meaning.
    """
    if (source := patient_source(table.rows)) == "patient":
        return None
    assumed = f"each value of '{source}'" if source else "each scan" if "image" in table.rows else "each row"
    known = set(map(name_key, others))
    for name in table.rows:
        if name != source and name_key(name) not in known and (shared := _shared_identifier(table, name)):
            escape = f"--patient-column {shlex.quote(source)}" if source else f"--ignore {shlex.quote(name)}"
            raise InputError(
                f"There is no column 'patient', and '{name}' looks like an identifier that several cases share, as "
                f"they do '{shared}'. If it names the patient, add: --patient-column {shlex.quote(name)}\n"
                f"If {assumed} is another patient, add: {escape}"
            )
    return (
        f"There is no column 'patient', so {assumed} was taken for another patient. If a patient has several, the "
        "result is too good: name the patients' column with --patient-column."
    )


def _shared_identifier(table: FeatureTable, name: str) -> str | None:
    """A value that several supposed patients share, if the column is like an identifier."""
    if role_of(name) not in (None, "id") or name in _SCAN_COLUMNS or name.startswith(("dicom_", "diagnostics_")):
        return None
    pairs = pd.DataFrame({"value": table.labels(name), "patient": table.patients}).query("value != ''")
    counts = pairs.assign(value=pairs["value"].map(name_key)).drop_duplicates()["value"].value_counts()
    if not len(counts) or counts.iloc[0] == 1:
        return None
    if names_a_person(name) and len(counts) > 2:
        return str(counts.index[0])
    coded = bool(words(name) & NUMBERS) or table.rows[name].dtype.kind not in "fiubM"
    dated = counts.index.str.fullmatch(r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}.*").all()
    many = len(counts) >= max(_FEWEST_NAMES, counts.sum() / _MOST_CASES_EACH)
    return str(counts.index[0]) if coded and many and not dated and not words(name) & CLINICAL else None


def linked_patients(table: FeatureTable, cases: pd.MultiIndex, features: np.ndarray) -> tuple[np.ndarray, int]:
    """A number for each case's patient, and how many patients were joined to another because they share a scan.

    A scan is known by its voxels where we measured it, and else by its file or by the case's ``features``.
    """
    patients = pd.factorize(cases.get_level_values(0))[0]
    case_of_row = cases.get_indexer(table.cases)
    marks = [(case, values.tobytes()) for case, values in enumerate(features) if _is_distinctive(values)]
    for column in table.rows.filter(_SCAN_COLUMNS if "mask" in table.rows else _SCAN_COLUMNS[:-1]):
        marks += [(case, scan.encode()) for case, scan in zip(case_of_row, table.labels(column), strict=True) if scan]
    first: dict[bytes, int] = {}
    links = [(patients[case], first.setdefault(mark, patients[case])) for case, mark in marks if case >= 0]
    count = patients.max(initial=-1) + 1
    graph = coo_array((np.ones(len(links)), np.array(links, int).reshape(-1, 2).T), shape=(count, count))
    groups, group = connected_components(graph, directed=False)
    return np.unique(group, return_index=True)[1][group][patients], count - groups


def _is_distinctive(values: np.ndarray) -> bool:
    return len(np.unique(values)) >= _SAME_VALUES
