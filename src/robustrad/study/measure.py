"""From a cohort to a feature table: read each case, measure it unless it is cached, and keep a row for a failure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.images.case import dimensions_of
from robustrad.jobs.measuring import CaseJob, Measure, compile_engine
from robustrad.report.steps.features import cases_section
from robustrad.runtime.cache import Cache
from robustrad.runtime.progress import announce
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath
from robustrad.study.results import Results


class Account(str):
    """A sentence about the cohort's rows. A study keeps those of its first table, and drops the later ones'."""


def cohort_of(
    source: FilePath | pd.DataFrame,
    mask: FilePath | None = None,
    label: int | str | None = None,
    clinical: FilePath | pd.DataFrame | None = None,
) -> Cohort:
    """The cohort of a table, or of one image and its mask. ``label`` serves the rows that name none."""
    if mask is not None:
        if not isinstance(source, str | PathLike) or not isinstance(mask, str | PathLike):
            raise InputError("To make a table, give the image and the mask as paths.")
        source = pd.DataFrame({"image": [fspath(source)], "mask": [fspath(mask)]})
    elif isinstance(source, str | PathLike) and Path(source).is_file() and dimensions_of(Path(source)):
        raise InputError(f"'{source}' is an image. Give its mask after it, or give a cohort table.")
    cohort = read_cohort(source, clinical)
    if label is None:
        return cohort
    rows = tuple(replace(row, label=row.label or str(label)) for row in cohort.rows)
    return replace(cohort, rows=rows, table=cohort.table.assign(label=[row.label for row in rows]))


def map_cases(
    cohort: Cohort,
    measure: Measure,
    workers: Workers,
    *,
    columns: Sequence[str],
    description: str,
    recipe: object,
    cache: Path | None,
    variants: Mapping[str, Sequence[Any]] | None = None,
    facts: Sequence[str] = (),
    default_label: int | str | None = None,
) -> pd.DataFrame:
    """The feature table: the cohort's columns, any variants and facts, ``status``, ``note``, then ``columns``.

    ``measure(case, row)`` gives one ``Features`` for each variant. ``variants`` names them, as in
    ``{"angle": [0, 5, 10]}``; without it there is one. ``facts`` names leading values that describe a variant and
    are no features. ``recipe`` holds every setting and seed that the values depend on; of the row they may depend
    on ``key`` and ``sequence`` alone.
    """
    count = len(next(iter(variants.values()))) if variants else 1
    store = Cache.for_settings(cache, [recipe, [*facts, *columns], variants, default_label]) if cache else None
    values = np.full((len(cohort.rows), count, len(facts) + len(columns)), np.nan)
    notes = np.empty((len(cohort.rows), count), dtype=object)
    acquisitions: list[dict[str, Any]] = [{}] * len(cohort.rows)

    for note in cohort.notes:
        announce(note)
    compile_engine()
    if len(cohort.rows) == 1 and not workers.scheduler:
        workers = Workers(jobs=1)  # There is no other case to shield from a crash.
    for index, result in workers.stream(CaseJob(measure, default_label, store), cohort.rows, description):
        if isinstance(result, Failure):
            notes[index] = result.reason
        else:
            values[index], notes[index], acquisitions[index] = result.values, result.notes, result.acquisition

    known, features = np.hsplit(values.reshape(notes.size, -1), [len(facts)])
    missing = np.isnan(features).sum(axis=1)
    added = pd.DataFrame(
        {name: list(labels) * len(cohort.rows) for name, labels in (variants or {}).items()}
        | dict(zip(facts, known.T, strict=True))
        | {
            "status": np.select([missing == len(columns), missing > 0], ["failed", "partial"], "ok"),
            "note": pd.array(notes.ravel(), dtype="str"),
        }
    )
    carried = _carried(cohort.table, pd.DataFrame(acquisitions))
    carried = carried.rename(columns=lambda name: f"cohort_{name}" if name.casefold() in added else name)
    carried = carried.loc[carried.index.repeat(count)].reset_index(drop=True)
    return pd.concat([carried, added, pd.DataFrame(features, columns=list(columns), copy=False)], axis=1)


def feature_results(table: pd.DataFrame, cohort: Cohort) -> Results:
    """A feature table as results, with an account of its rows."""
    rows = table.loc[:, :"note"]
    counts = rows["status"].value_counts()
    sentence = (
        f"{table.shape[1] - rows.shape[1]:,} features for {len(rows):,} {'row' if len(rows) == 1 else 'rows'}: "
        f"{', '.join(f'{count:,} {status}' for status, count in counts.items())}."
    )
    reasons = rows.loc[rows["status"] == "failed", "note"]
    summary = [sentence]
    if len(reasons):
        summary.append(f"The column 'note' gives the reason for each failure. The first: {reasons.iloc[0]}")
    return Results(
        tables={"features": table},
        sections=[cases_section(rows, sentence, list(cohort.notes))],
        failed=len(reasons),
        summary=[Account(sentence) for sentence in (*cohort.notes, *summary)],
    )


def cohort_files(cohort: Cohort) -> list[Path]:
    return [path for row in cohort.rows for path in (row.image, row.mask)]


def _carried(table: pd.DataFrame, acquisition: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, and those from the scans' headers that the user has not given."""
    taken = {name.casefold() for name in table}
    return pd.concat([table, acquisition[[name for name in acquisition if name.casefold() not in taken]]], axis=1)
