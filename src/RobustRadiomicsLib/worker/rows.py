"""Finds the row of a cohort that a row of results is about."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.regions import with_labels
from robustrad.io.row import Row
from robustrad.io.tables.cells import texts
from robustrad.wording import name_key
from RobustRadiomicsLib.Columns import PART_OF_LESION
from RobustRadiomicsLib.worker.work import Work

Cells = Mapping[str, str]

_APART_BY = ("sequence", "region", "timepoint", "reader")


def given_cohort(work: Work) -> Cohort:
    return with_labels(read_cohort(work.given), work.label, work.labels)


def find_row(work: Work, cells: Cells) -> Row | None:
    return found[1] if (found := find_place(work, cells)) else None


def find_place(work: Work, cells: Cells) -> tuple[int, Row] | None:
    """The first row that agrees in the columns both have: its place, and the row with its latest contour."""
    corrections, cohort = work.corrections, given_cohort(work)
    cells = {**cells, "region": PART_OF_LESION.sub("", cells.get("region", ""))}
    if corrections and "mask" in cells:
        named = Row(Path(), Path(cells["mask"]), cells.get("label"), "", "", "")
        if (original := corrections.original(named)) != named:
            cells |= {"mask": str(original.mask), "label": original.label or ""}
    columns = {role: texts(cohort.table[role]) for role in _APART_BY if role in cohort.table}
    for index, row in enumerate(map(corrections.original, cohort.rows) if corrections else cohort.rows):
        known = {"patient": row.patient, "case": row.case, "label": row.label}
        known |= {role: values[index] for role, values in columns.items()}
        if not row.label and cells.get("label"):  # The result was made with a label that the cohort does not state.
            row = replace(row, label=cells["label"])
            known |= {role: cells.get(role) for role in ("label", "region")}
        if all(name_key(known[role] or "") == name_key(cells[role]) for role in known if cells.get(role)) and all(
            _is_path(path, cells[role]) for role, path in (("image", row.image), ("mask", row.mask)) if role in cells
        ):
            return index, corrections.current(row) if corrections and "rows" not in work.source else row
    # The result's patient may come from another column, or from a clinical table.
    if {"image", "mask", "patient"} <= cells.keys():
        return find_place(work, {role: cell for role, cell in cells.items() if role != "patient"})
    return None


def _is_path(path: Path, cell: str) -> bool:
    """The cell's path may have been made absolute on the way."""
    return name_key(path.as_posix()).endswith(name_key(Path(cell.strip('" ').replace("\\", "/")).as_posix()))
