"""Gives each lesion of a cohort a further row for each ring."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.row import Row
from robustrad.io.tables.columns import classes
from robustrad.settings.habitats import is_habitat
from robustrad.settings.rings import LESION, RingSettings, is_ring


def with_rings(
    cohort: Cohort, settings: RingSettings, keep_name: bool = True, wanted: Callable[[str], bool] = bool
) -> Cohort:
    """The cohort with each lesion's rings after it, named in the column ``region``.

    Args:
        keep_name: Whether a ``region`` that all the rows share stays the lesion's name.
        wanted: Says by its name whether a ring gets a row.

    Example:
        >>> with_rings(read_cohort("cohort.csv"), RingSettings(rings=("0:5", "-2:0")))
    """
    if not settings.rings or any(row.ring for row in cohort.rows):
        return cohort
    cohort, prefixes = with_lesion_names(cohort, keep_name)
    made: list[tuple[int, Row, str]] = []
    for place, (row, name, prefix) in enumerate(zip(cohort.rows, cohort.table["region"], prefixes, strict=True)):
        made.append((place, row, name))
        for ring in settings.rings_of(row.sequence):
            if wanted(region := prefix + ring.name):
                # The key stays, so that a ring follows the very contours that its lesion is perturbed to.
                made.append((place, replace(row, ring=ring), region))
    places, rows, regions = zip(*made, strict=True)
    return Cohort(cohort.table.iloc[list(places)].reset_index(drop=True).assign(region=regions), rows, cohort.notes)


def with_lesion_names(cohort: Cohort, keep_name: bool = True) -> tuple[Cohort, list[str]]:
    """The cohort with a ``region`` for each lesion, and what starts the names of each one's rings and habitats."""
    table, notes = cohort.table, list(cohort.notes)
    names = classes(table, "region").fillna("").tolist() if "region" in table else [""] * len(cohort.rows)
    if taken := next((name for name in names if is_ring(name) or is_habitat(name)), None):
        raise InputError(f"The cohort has rows of the region '{taken}' already. Keep only the lesions' rows.")
    in_case = defaultdict(set)
    for row, name in zip(cohort.rows, names, strict=True):
        in_case[row.patient, row.case].add(name)
    several = any(len(regions) > 1 for regions in in_case.values())
    # A left and a right nodule are two cases with the same parts: a lesion, its rings and its habitats.
    if not several and set(names) - {"", LESION} and (len(set(names)) > 1 or not keep_name):
        table, names = table.assign(cohort_region=table["region"]), [""] * len(names)
        notes.append("The column 'region' names the lesions' parts, so the cohort's own is carried as 'cohort_region'.")
    prefixes = [f"{name}-" if several and name not in ("", LESION) else "" for name in names]
    return Cohort(table.assign(region=[name or LESION for name in names]), cohort.rows, tuple(notes)), prefixes


def require_ring_sequences(cohort: Cohort, settings: RingSettings) -> None:
    """Refuse a range of intensities for a sequence that the cohort lacks, which would limit nothing."""
    present = sorted({row.sequence.casefold() for row in cohort.rows if row.sequence})
    if absent := sorted(settings.ranges().keys() - {"", *present}):
        advice = suggestion(absent[0], present) if present else "Add a column 'sequence', or leave out the name."
        raise InputError(f"--ring-range names the sequence '{absent[0]}', which the cohort lacks. {advice}")
