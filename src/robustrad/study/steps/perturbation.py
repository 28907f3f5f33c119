"""The perturbation study: which features survive another contour, and still tell the lesion from its surroundings."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.columns import column_named, find_column
from robustrad.jobs.copies import measure_copies
from robustrad.jobs.extractors import Extractors
from robustrad.report.steps.perturbation import perturbation_section, perturbation_summary
from robustrad.report.steps.repeats import repeats_section, repeats_summary
from robustrad.robustness.foresight import Foresight
from robustrad.robustness.perturbation import planned_variants
from robustrad.robustness.repeats import RepeatKind, agrees
from robustrad.robustness.stability import PerturbationTest, movement
from robustrad.robustness.variants import CONTOUR_FACTS
from robustrad.runtime.workers import Workers
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.parsing import parse, take_checked
from robustrad.settings.rings import RingSettings
from robustrad.settings.robustness import FEWEST_CASES, PerturbationSettings
from robustrad.settings.sources import FilePath, Labels, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.stats.icc import Anova
from robustrad.study.context import Context, Step, Study
from robustrad.study.copies import (
    copy_results,
    extractors_of,
    judged_apart,
    paper_or_params,
    require_one_lesion_a_case,
    stacked_copies,
    with_draws,
)
from robustrad.study.gallery import SHEET_FILES
from robustrad.study.measure import cohort_of
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.repeats import repeats_in

_VERDICTS = ["stable", "discriminative", "robust", "passes"]
_ALWAYS = ["feature", "icc_erosion", "icc_dilation", "icc_contour", "icc_translation", *_VERDICTS]
_Compared = dict[RepeatKind, list[tuple[int, pd.DataFrame]]]


def perturb(
    cohort: TableSource,
    output: OutputPath = None,
    *,
    params: Params = None,
    label: int | str | None = None,
    labels: Labels = None,
    preset: Literal["paper"] | None = None,
    dictionary: FilePath | bytes | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, PerturbationSettings, RingSettings, DeltaSettings],
) -> Results:
    """Find the features that survive a slightly different contour, and notice a misplaced one.

    Args:
        cohort, output, params: The table of scans, the folder to write to, and a PyRadiomics parameter file or auto.
        preset: Extract as Lo Iacono et al. did, in place of a parameter file.
        dictionary: Study the patch features of this dictionary.npz instead.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: Those of ``PerturbationSettings``, ``RingSettings`` and ``DeltaSettings``.

    Example:
        >>> robustrad.perturb("cohort.csv", "results", area_change=0.2).tables["robustness"]
    """
    rows_wanted = take_checked(settings, RingSettings, DeltaSettings)
    chosen = StudySettings(seed=seed, perturbation=parse(PerturbationSettings, settings), **rows_wanted)
    rows = cohort_of(cohort, label=label, labels=labels)
    params = paper_or_params(STEP.name, preset, params)
    study = Study.of_scans(rows, params, chosen, cohort, dictionary, check_width=dictionary is None)
    return run_alone(Perturbation(dictionary), study, output, Workers(jobs, scheduler))


@dataclass
class Perturbation(Step[PerturbationSettings]):
    dictionary: FilePath | bytes | None = None
    name, title, writes = "perturbation", "Perturbation study", ("features.csv", "robustness.csv", *SHEET_FILES)

    def check(self, study: Study, settings: PerturbationSettings) -> None:
        _reader_column(FeatureTable.of(study.cohort.table), settings)
        require_one_lesion_a_case(study.cohort, settings.reader)

    def run(self, context: Context, settings: PerturbationSettings) -> Results:
        settings, extractors = with_draws(settings, context.study.cohort), extractors_of(context, self.dictionary)
        table = _measured_once(context, extractors)
        reader = _reader_column(table.originals(), settings)
        compared: _Compared = defaultdict(list)
        verdicts = pd.concat(
            [_judge(part, reader, settings, compared) for part in judged_apart(table)], ignore_index=True
        )
        verdicts = verdicts.reindex(columns=list(dict.fromkeys([*_ALWAYS, *verdicts])))
        verdicts = verdicts.astype({name: "boolean" for name in _VERDICTS if verdicts[name].isna().any()})

        results, cases = copy_results(context, table, "perturbed_features", extractors), int(verdicts["cases"].max())
        results.tables["robustness"] = verdicts
        results.settings[self.name] = settings
        results.metrics[self.name] = {"cases": cases, "features": len(verdicts)} | {
            name: int(verdicts[name].sum()) for name in _VERDICTS if verdicts[name].notna().any()
        }
        if cases:
            results.summary.append(perturbation_summary(verdicts, settings))
            results.sections.append(perturbation_section(verdicts, table.rows.loc[:, "variant":"status"], settings))
        if comparisons := [Foresight.of(kind, parts) for kind, parts in compared.items()]:
            results.summary += [repeats_summary(found, settings) for found in comparisons]
            results.sections.append(repeats_section(comparisons, settings))
            results.metrics[self.name] |= {found.kind: found.metrics() for found in comparisons}
        return results


STEP = Perturbation()


def unchanged_contours(context: Context) -> FeatureTable:
    """The study's plain feature table. The unchanged contours' rows equal it, so nothing is extracted twice."""
    table = _measured_once(context, context.extractors).originals()
    return replace(table, rows=table.rows.drop(columns=["variant", "draw", *CONTOUR_FACTS]).reset_index(drop=True))


def _measured_once(context: Context, extractors: Extractors) -> FeatureTable:
    if STEP.name not in context.tables:
        settings = with_draws(context.settings.perturbation, context.study.cohort)
        context.tables[STEP.name] = context.measure(measure_copies(extractors, settings, context.settings.seed))
    return context.tables[STEP.name]


def _reader_column(table: FeatureTable, settings: PerturbationSettings) -> str | None:
    """The column that tells all the repeats of each case apart, if there is one."""
    column = find_column(table.rows, settings.reader) if settings.reader else column_named(table.rows, "reader")
    for part in judged_apart(table) if column else ():
        twice = np.flatnonzero(part.told_apart(str(column)).cases.duplicated())
        if len(twice) and settings.reader:
            raise InputError(
                f"The case '{part.cases[twice[0]][1]}' has several rows with '{part.labels(column)[twice[0]]}' in the "
                f"column '{column}'. Name a column that tells a case's readers or scans apart, or none."
            )
        if len(twice):
            return None
    return column


def _judge(part: FeatureTable, reader: str | None, settings: PerturbationSettings, compared: _Compared) -> pd.DataFrame:
    """One part's verdicts. Those of its readers and repeat scans are also added to ``compared``."""
    planned = planned_variants(settings)
    copies = stacked_copies(part, planned)
    first_draws = {name: values for (name, draw), values in zip(planned, copies, strict=True) if draw == 1}
    verdicts = PerturbationTest(first_draws, part.names, settings).table()
    cases = np.count_nonzero(np.isfinite(copies[0]).any(axis=1))
    if cases < FEWEST_CASES:
        verdicts = verdicts.drop(columns=_VERDICTS, errors="ignore")
    verdicts = verdicts.assign(cases=cases)
    for kind, repeats in repeats_in(part.originals(), reader).items():
        if squares := repeats.squares(settings):
            agreeing = agrees(squares, settings)
            compared[kind].append((len(set(repeats.cases)), verdicts.assign(real=squares.icc, agrees=agreeing)))
            verdicts = _with_agreement(verdicts, kind, squares, agreeing)
    return verdicts.assign(**movement(copies, [name for name, _ in planned]))


def _with_agreement(verdicts: pd.DataFrame, kind: RepeatKind, squares: Anova, agreeing: np.ndarray) -> pd.DataFrame:
    """A feature on which real readers or scans disagree is not robust, whatever the perturbations say."""
    # Where no scan has two readers, 'readers' are the rows that the column 'reader' tells apart.
    names = ["readers"] * ("icc_readers" not in verdicts) + ["retest"] * (kind == "retest")
    ends = dict(zip(("", "_low", "_high"), (squares.icc, *squares.interval), strict=True))
    columns = {f"icc_{name}{end}": values for name in names for end, values in ends.items()}
    columns["reproducible"] = verdicts.get("reproducible", True) & agreeing
    judged = {name: verdicts[name] & (agreeing | ~verdicts["tested"]) for name in verdicts.filter(["robust", "passes"])}
    return verdicts.assign(**columns, **judged)
