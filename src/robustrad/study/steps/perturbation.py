"""The perturbation study: which features survive another contour, and still tell the lesion from its surroundings."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.io.tables.cells import texts
from robustrad.io.tables.columns import find_column
from robustrad.jobs.copies import CopyMeasure
from robustrad.report.steps.perturbation import perturbation_section, perturbation_summary
from robustrad.robustness.perturbation import FACTS, perturbed_features, planned_variants
from robustrad.robustness.stability import PerturbationTest, movement, reader_agreement
from robustrad.runtime.workers import Workers
from robustrad.settings.parsing import parse
from robustrad.settings.robustness import FEWEST_CASES, PERTURBATION_PAPER_PARAMS, PerturbationSettings
from robustrad.settings.sources import FilePath, Params
from robustrad.study.lesions import Lesions, by_row, copy_results, lesions_of, preset_or_params, run_alone, with_draws
from robustrad.study.measure import cohort_of, map_cases
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results

_VERDICTS = ["stable", "discriminative", "robust"]
_ALWAYS = ["feature", "icc_erosion", "icc_dilation", "icc_contour", "icc_translation", *_VERDICTS]


def perturb(
    cohort: FilePath | pd.DataFrame,
    output: FilePath | None = None,
    *,
    params: Params = None,
    preset: Literal["paper"] | None = None,
    dictionary: FilePath | bytes | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Extract features under perturbed contours, and judge each by its ICCs.

    Further keywords are those of ``PerturbationSettings``. The preset takes the place of ``params``. With a
    patch ``dictionary``, its features are studied in place of the engine's.

    >>> robustrad.perturb("cohort.csv", "results", area_change=0.2).tables["robustness"]
    """
    step = partial(perturb_step, settings=parse(PerturbationSettings, settings))
    out = FolderOutput(output, [cohort, params, dictionary], "Perturbation study", ["features.csv", "robustness.csv"])
    params = preset_or_params(preset, params, PERTURBATION_PAPER_PARAMS)
    return out.write(run_alone(step, cohort_of(cohort), params, dictionary, Workers(jobs, scheduler), out.cache, seed))


def perturbed_table(
    cohort: Cohort,
    settings: PerturbationSettings,
    *,
    extractors: Any,
    recipe: object,
    workers: Workers,
    cache: Path | None,
    seed: int,
    default_label: int | str | None = None,
) -> pd.DataFrame:
    """The feature table with a row for every copy. ``extractors`` has ``columns`` and gives each row's extractor."""
    settings = with_draws(settings, cohort)
    return map_cases(
        cohort,
        CopyMeasure(perturbed_features, extractors, settings, seed, FACTS),
        workers,
        columns=extractors.columns,
        description="Perturbing contours",
        recipe=[recipe, settings.of_the_copies(), seed],
        cache=cache,
        variants=dict(zip(("variant", "draw"), zip(*planned_variants(settings), strict=True), strict=True)),
        facts=FACTS,
        default_label=default_label,
    )


def perturb_step(cohort: Cohort, settings: PerturbationSettings, *, extractors: Any, **work: Any) -> Results:
    """The table, the verdicts and their report. The keywords are those of ``perturbed_table``."""
    settings, columns = with_draws(settings, cohort), list(extractors.columns)
    groups = list(lesions_of(cohort))
    readers = _readers(cohort, groups, settings)
    table = perturbed_table(cohort, settings, extractors=extractors, **work)
    values = by_row(table, cohort, columns)
    verdicts = pd.concat([_judge(values, lesions, columns, readers, settings) for lesions in groups], ignore_index=True)
    verdicts = verdicts.reindex(columns=list(dict.fromkeys([*_ALWAYS, *verdicts])))
    verdicts = verdicts.astype({name: "boolean" for name in _VERDICTS if verdicts[name].isna().any()})

    results = copy_results(table, cohort)
    cases = int(verdicts["cases"].max())
    results.tables["robustness"] = verdicts
    results.settings["perturbation"] = settings
    results.metrics["perturbation"] = {"cases": cases, "features": len(verdicts)} | {
        name: int(verdicts[name].sum()) for name in _VERDICTS if verdicts[name].notna().any()
    }
    if cases:
        results.summary.append(perturbation_summary(verdicts, settings))
        results.sections.append(perturbation_section(verdicts, table.loc[:, "variant":"status"], settings))
    return results


def _readers(cohort: Cohort, groups: list[Lesions], settings: PerturbationSettings) -> np.ndarray | None:
    """Each row's reader, if the cohort names one for every repeat."""
    if settings.reader:
        column = find_column(cohort.table, settings.reader)
    elif not (column := next((name for name in cohort.table if name.casefold() == "reader"), "")):
        return None
    readers = np.array([reader or "" for reader in texts(cohort.table[column])])
    for lesions in groups:
        twice = lesions.rows[pd.MultiIndex.from_arrays([lesions.case, readers[lesions.rows]]).duplicated()]
        if len(twice) and settings.reader:
            raise InputError(
                f"The case '{cohort.rows[twice[0]].case}' has several rows with '{readers[twice[0]]}' in the column "
                f"'{column}'. Name a column that tells a case's readers or scans apart, or none."
            )
        if len(twice):
            return None
    return readers


def _judge(
    values: np.ndarray, lesions: Lesions, columns: list[str], readers: np.ndarray | None, settings: PerturbationSettings
) -> pd.DataFrame:
    plan, copies = planned_variants(settings), lesions.values(values).swapaxes(0, 1)
    first_draws = {name: copy for (name, draw), copy in zip(plan, copies, strict=True) if draw == 1}
    table = PerturbationTest(first_draws, [lesions.prefix + name for name in columns], settings).table()
    cases = np.count_nonzero(np.isfinite(copies[0]).any(axis=1))
    if cases < FEWEST_CASES:
        table = table.drop(columns=_VERDICTS, errors="ignore")
    named = None if readers is None else readers[lesions.rows]
    return table.assign(
        cases=cases,
        **reader_agreement(values[lesions.rows, 0], lesions.case, named, settings),
        **movement(copies, [name for name, _ in plan]),
    )
