"""What the perturbation and rotation studies share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.cohort import Cohort
from robustrad.io.parameters import read_extraction
from robustrad.runtime.workers import Workers
from robustrad.settings.robustness import FEWEST_CASES, LONE_LESION_DRAWS, PerturbationSettings, RotationSettings
from robustrad.settings.sources import FilePath, Params
from robustrad.study.extraction import Extractors
from robustrad.study.measure import feature_results
from robustrad.study.patch_study import DICTIONARY_FILE, read_dictionaries
from robustrad.study.results import Results

S = TypeVar("S", PerturbationSettings, RotationSettings)


@dataclass(frozen=True)
class Lesions:
    """The rows of one sequence and region. Pooling PET with MR, say, would make any feature look reliable."""

    prefix: str
    rows: np.ndarray
    """Their places in the cohort."""
    case: np.ndarray
    """For each of them, the number of its case. Readers and repeat scans share one."""

    def values(self, by_row: np.ndarray) -> np.ndarray:
        """From an array with the cohort's rows along its first axis, each case's mean over its readers."""
        values = by_row[self.rows]
        if len(self.rows) == self.case.max() + 1:
            return values
        means = pd.DataFrame(values.reshape(len(values), -1), copy=False).groupby(self.case).mean()
        return means.to_numpy().reshape(-1, *values.shape[1:])


def lesions_of(cohort: Cohort) -> Iterator[Lesions]:
    parts = cohort.table.reindex(columns=["sequence", "region"]).astype(object).fillna("").astype(str)
    cases = np.array([row.case for row in cohort.rows])
    # Lesions that are cases of their own stay together wherever they lie.
    parts = parts.loc[:, [parts["sequence"].nunique() > 1, parts["region"].groupby(cases).nunique().max() > 1]]
    prefixes = np.array(["_".join(filter(None, given)) for given in parts.to_numpy()])
    # In an order of their own, so that the cohort's order cannot change the last digit of a sum.
    ordered = np.argsort([row.key for row in cohort.rows], kind="stable")
    for prefix in np.unique(prefixes):
        rows = ordered[prefixes[ordered] == prefix]
        yield Lesions(f"{prefix}__" if prefix else "", rows, pd.factorize(cases[rows])[0])


def by_row(table: pd.DataFrame, cohort: Cohort, columns: list[str]) -> np.ndarray:
    """The columns of a table of copies, as cohort rows by copies by columns."""
    return table[columns].to_numpy(float).reshape(len(cohort.rows), -1, len(columns))


def with_draws(settings: S, cohort: Cohort) -> S:
    """Too few cases to compare with each other are compared with many draws of themselves."""
    lone = len({row.case for row in cohort.rows}) < FEWEST_CASES
    return replace(settings, draws=settings.draws or (LONE_LESION_DRAWS if lone else 1))


def copy_results(table: pd.DataFrame, cohort: Cohort) -> Results:
    """A table of copies as results. A case has failed when its unchanged copy has; other gaps are only noted."""
    results = feature_results(table.iloc[:: len(table) // len(cohort.rows)], cohort)
    results.tables["features"] = table
    return results


def run_alone(
    step: Callable[..., Results],
    cohort: Cohort,
    params: Params,
    dictionary: FilePath | bytes | None,
    workers: Workers,
    cache: Path | None,
    seed: int,
) -> Results:
    """A study as a command of its own, of the engine's features or else a patch dictionary's."""
    plan = read_extraction(params)
    patches = None if dictionary is None else read_dictionaries(dictionary, cohort)
    saved = {DICTIONARY_FILE: patches.to_bytes()} if patches else {}
    results = step(
        cohort,
        extractors=patches or Extractors(plan, cohort),
        recipe=[plan.as_mapping(), saved],
        workers=workers,
        cache=cache,
        seed=seed,
        default_label=plan.default_label,
    )
    results.settings |= {"extraction": plan.as_mapping(), "seed": seed}
    results.files |= saved
    return results


def preset_or_params(preset: str | None, params: Params, paper: Params) -> Params:
    if preset is None:
        return params
    if preset != "paper":
        raise InputError(f"There is no preset '{preset}'. {suggestion(preset, ['paper'])}")
    if params is not None:
        raise InputError("The preset is itself a parameter file. Give either the preset or your own parameters.")
    return paper
