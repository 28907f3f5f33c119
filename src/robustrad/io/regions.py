"""Gives the rows of a cohort their labels: one for all, or a row for each."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import segments_in
from robustrad.io.images.labels import label_for
from robustrad.io.row import Choice, Row
from robustrad.io.tables.cells import texts
from robustrad.io.tables.columns import classes
from robustrad.settings.sources import Labels
from robustrad.wording import name_key

# A region's label and its name. Both are None where the mask cannot be read.
Region = tuple[str | None, str | None]

_READERS = 2  # Each holds a whole mask in memory.


def with_labels(cohort: Cohort, label: int | str | None = None, labels: Labels = None) -> Cohort:
    """The cohort with labels for the rows that name none.

    Args:
        label: The one region to measure.
        labels: Regions that each get a row, with the label as ``region``; or ``all``, for all that each mask has.

    Example:
        >>> with_labels(read_cohort("cohort.csv"), labels=["1+2+4", 4])
    """
    written = labels.split(",") if isinstance(labels, str) else [labels] if isinstance(labels, int) else labels or ()
    wanted = list(dict.fromkeys(filter(None, (str(one).strip() for one in written))))
    if wanted and label is not None:
        raise InputError("--label chooses one region, and --labels a row for each of several. Give only one of them.")
    if wanted and all(row.label for row in cohort.rows):
        return replace(cohort, notes=(*cohort.notes, "Every row names its own label, so --labels split none."))
    if wanted:
        return _row_for_each(cohort, wanted)
    if label is None:
        return cohort
    rows = tuple(replace(row, label=row.label or str(label)) for row in cohort.rows)
    return replace(cohort, rows=rows, table=cohort.table.assign(label=[row.label for row in rows]))


def _row_for_each(cohort: Cohort, wanted: list[str]) -> Cohort:
    masks = list(dict.fromkeys((row.mask, row.choice) for row in cohort.rows if not row.label))
    if list(map(name_key, wanted)) == ["all"]:
        with ThreadPoolExecutor(_READERS) as pool:
            regions = dict(zip(masks, pool.map(lambda mask: regions_in(*mask), masks), strict=True))
    else:
        regions = {mask: [(label, label) for label in wanted] for mask in masks}

    earlier = texts(cohort.table["region"]) if "region" in cohort.table else [None] * len(cohort.rows)
    places: list[int] = []
    rows: list[Row] = []
    names: list[str | None] = []
    for place, (row, region) in enumerate(zip(cohort.rows, earlier, strict=True)):
        found = [(row.label, row.label)] if row.label else regions[row.mask, row.choice]
        for label, name in found:
            places.append(place)
            rows.append(replace(row, label=label, key=row.key + ("" if row.label else label or "")))
            names.append(name if not region else region if len(found) == 1 else f"{region}-{name}")

    notes = list(cohort.notes)
    if kept := sum(bool(row.label) for row in cohort.rows):
        notes.append(f"{kept:,} row(s) name their own label, and were not split. Empty those cells to split them too.")
    table = cohort.table.iloc[places].reset_index(drop=True).assign(label=[row.label for row in rows], region=names)
    return Cohort(table.assign(region=classes(table, "region", notes)), tuple(rows), tuple(notes))


def regions_in(mask: Path, choice: Choice) -> list[Region]:
    """The label and the name of each region that is drawn in a mask."""
    try:
        segments = segments_in(mask, choice)
    except InputError:  # The row fails later, with the cause.
        segments = []
    regions: list[Region] = []
    for segment in segments:
        label = label_for(segment, segments)
        regions.append((label, label if segment.name in ("", label) else f"{segment.name} {label}"))
    return regions or [(None, None)]
