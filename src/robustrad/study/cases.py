"""From a cohort to a feature table: read each case, measure it unless it is cached, and keep a row for a failure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustrad.io.cohort import Cohort, Row
from robustrad.names import split_name
from robustrad.study.measuring import CaseJob, Measure, compile_engine
from robustrad.study.tasks import Failure
from robustrad.study.cache import Cache
from robustrad.study.workers import Workers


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
    default_label: int | str | None = None,
) -> pd.DataFrame:
    """The feature table: the cohort's columns, any variant columns, ``status``, ``note``, then ``columns``.

    ``measure(case, row)`` gives one ``Features`` for each variant. ``variants`` names them, as in
    ``{"angle": [0, 5, 10]}``; without it there is one. ``recipe`` holds every setting and seed that the values
    depend on; of the row they may depend on ``key`` alone.
    """
    count = len(next(iter(variants.values()))) if variants else 1
    store = Cache.for_recipe(cache, [recipe, list(columns), variants, default_label]) if cache else None
    values = np.full((len(cohort.rows), count, len(columns)), np.nan)
    notes = np.empty((len(cohort.rows), count), dtype=object)
    acquisitions: list[dict[str, Any]] = [{}] * len(cohort.rows)

    compile_engine()
    if len(cohort.rows) == 1 and not workers.scheduler:
        workers = Workers(jobs=1)  # There is no other case to shield from a crash.
    for index, result in workers.stream(CaseJob(measure, default_label, store), cohort.rows, description):
        if isinstance(result, Failure):
            notes[index] = result.reason
        else:
            values[index], notes[index], acquisitions[index] = result.values, result.notes, result.acquisition

    features = pd.DataFrame(values.reshape(-1, len(columns)), columns=list(columns), copy=False)
    carried = _carried(cohort.table, pd.DataFrame(acquisitions))
    described = carried.loc[carried.index.repeat(count)].reset_index(drop=True)
    for name, labels in (variants or {}).items():
        described[name] = list(labels) * len(cohort.rows)
    missing = np.isnan(values).sum(axis=2).ravel()
    described["status"] = np.select([missing == len(columns), missing > 0], ["failed", "partial"], "ok")
    described["note"] = pd.Series(notes.ravel(), dtype=str)
    return pd.concat([described, features], axis=1)


def count_failed(table: pd.DataFrame) -> int:
    """The rows of a feature table that have no values."""
    return int((table["status"] == "failed").sum())


def _carried(table: pd.DataFrame, acquisition: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and the scanner's. A cohort that is an old feature table loses its old features."""
    table = table[[name for name in table if not split_name(name)]].reset_index(drop=True)
    # The user's own 'status' is often an outcome, and must not be lost under ours.
    table = table.rename(columns=lambda name: f"cohort_{name}" if name.casefold() in ("status", "note") else name)
    taken = {name.casefold() for name in table}
    return pd.concat([table, acquisition[[name for name in acquisition if name.casefold() not in taken]]], axis=1)
