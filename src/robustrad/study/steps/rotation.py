"""The rotation study: which features depend on how the lesion lies in the scanner."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd

from robustrad.jobs.copies import levels_column, measure_copies
from robustrad.report.privacy import anonymous_notes
from robustrad.report.steps.rotation import rotation_section, rotation_summary
from robustrad.robustness.aggregation import band_averages, with_averages
from robustrad.robustness.groups import rotation_by, with_groups
from robustrad.robustness.rotation import planned_angles
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.runtime.progress import announce
from robustrad.runtime.workers import Workers
from robustrad.settings.catalogue import split_name
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.parsing import parse, take_checked
from robustrad.settings.rings import RingSettings
from robustrad.settings.robustness import RotationSettings
from robustrad.settings.sources import FilePath, Labels, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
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


def rotate(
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
    **settings: Annotated[Any, RotationSettings, RingSettings, DeltaSettings],
) -> Results:
    """Find the features that change when a lesion is turned.

    Args:
        cohort, output, params: The table of scans, the folder to write to, and a PyRadiomics parameter file or auto.
        preset: Extract as Wong et al. did, in place of a parameter file.
        dictionary: Study the patch features of this dictionary.npz instead.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: Those of ``RotationSettings``, ``RingSettings`` and ``DeltaSettings``.

    Example:
        >>> robustrad.rotate("cohort.csv", "results", preset="paper", angles=[10, 30]).tables["rotation"]
    """
    rows_wanted = take_checked(settings, RingSettings, DeltaSettings)
    chosen = StudySettings(seed=seed, rotation=parse(RotationSettings, settings), **rows_wanted)
    rows = cohort_of(cohort, label=label, labels=labels)
    params = paper_or_params(STEP.name, preset, params)
    study = Study.of_scans(rows, params, chosen, cohort, dictionary, check_width=dictionary is None)
    return run_alone(Rotation(dictionary), study, output, Workers(jobs, scheduler))


@dataclass
class Rotation(Step[RotationSettings]):
    dictionary: FilePath | bytes | None = None
    name, title, writes = "rotation", "Rotation study", ("features.csv", "rotation.csv", *SHEET_FILES)

    def check(self, study: Study, settings: RotationSettings) -> None:
        require_one_lesion_a_case(study.cohort, study.settings.perturbation.reader)

    def run(self, context: Context, settings: RotationSettings) -> Results:
        settings, extractors = with_draws(settings, context.study.cohort), extractors_of(context, self.dictionary)
        images = list(dict.fromkeys(name.image for name in map(split_name, extractors.columns) if name))
        table = context.measure(measure_copies(extractors, settings, context.settings.seed, images))
        if averages := list(band_averages(table.names, settings.aggregation)):
            table = table.with_features(averages, with_averages(table.frame(), averages)[averages].to_numpy())

        announce("Testing each feature against the angle.")
        effects = pd.concat([_test(part, images, settings) for part in judged_apart(table)], ignore_index=True)
        groups = rotation_by(effects, ("kind", "filter", "family"))
        table = context.tables[self.name] = replace(table, rows=table.rows.drop(columns=map(levels_column, images)))

        results = copy_results(context, table, "rotated_features", extractors)
        results.tables |= {"rotation": effects, "rotation_groups": groups}
        results.settings[self.name] = settings
        results.metrics[self.name] = {
            "cases": int(effects["cases"].max()),
            "features": len(effects),
            "affected": int(effects["affected"].sum()),
            "median_iqr": groups[groups["by"] == "kind"].set_index("group")["median_iqr"].to_dict(),
        }
        if effects["cases"].any():
            results.summary += rotation_summary(effects, groups)
            results.sections.append(rotation_section(effects, groups, table.rows.loc[:, "angle":"status"], settings))
        else:
            results.summary.append(f"No lesion could be rotated. {anonymous_notes(table.rows.tail(1))[0]}")
        return results


STEP = Rotation()


def _test(part: FeatureTable, images: list[str], settings: RotationSettings) -> pd.DataFrame:
    copies, upright = stacked_copies(part, planned_angles(settings)), part.originals()
    turned = np.split(copies[1:], len(settings.levels) - 1)
    test = RotationTest(dict(zip(settings.levels, [copies[0], *turned], strict=True)), part.names, settings)
    effects, mirrored = with_groups(test.table()), FeatureTable.of(upright.rows, ["mirrored"]).by_case().values[:, 0]
    return effects.assign(
        iqr_clear_of_border=test.iqr_by_angle(mirrored == 0).mean(axis=1).to_numpy(),
        grey_levels=effects["filter"].map({image: upright.rows[levels_column(image)].median() for image in images}),
        cases=np.count_nonzero(np.isfinite(copies[1:]).any(axis=(0, 2))),
    )
