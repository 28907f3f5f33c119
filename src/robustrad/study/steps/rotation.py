"""The rotation study: which features depend on how the lesion lies in the scanner."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from robustrad.io.cohort import Cohort
from robustrad.jobs.copies import CopyMeasure
from robustrad.report.steps.rotation import rotation_section, rotation_summary
from robustrad.robustness.aggregation import band_averages, with_averages
from robustrad.robustness.groups import rotation_by, with_groups
from robustrad.robustness.rotation import FACTS, planned_angles, rotated_features
from robustrad.robustness.rotation_effect import RotationTest
from robustrad.runtime.progress import announce
from robustrad.runtime.workers import Workers
from robustrad.settings.catalogue import split_name
from robustrad.settings.parsing import parse
from robustrad.settings.robustness import ROTATION_PAPER_PARAMS, RotationSettings
from robustrad.settings.sources import FilePath, Params
from robustrad.study.lesions import Lesions, by_row, copy_results, lesions_of, preset_or_params, run_alone, with_draws
from robustrad.study.measure import cohort_of, map_cases
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results

_LEVELS = "grey levels of "


def rotate(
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
    """Extract features from rotated lesions, and test each against the angle.

    Further keywords are those of ``RotationSettings``. The preset takes the place of ``params``. With a
    patch ``dictionary``, its features are studied in place of the engine's.

    >>> robustrad.rotate("cohort.csv", "results", preset="paper", angles=[10, 30]).tables["rotation"]
    """
    step = partial(rotate_step, settings=parse(RotationSettings, settings))
    out = FolderOutput(output, [cohort, params, dictionary], "Rotation study", ["features.csv", "rotation.csv"])
    params = preset_or_params(preset, params, ROTATION_PAPER_PARAMS)
    return out.write(run_alone(step, cohort_of(cohort), params, dictionary, Workers(jobs, scheduler), out.cache, seed))


def rotated_table(
    cohort: Cohort,
    settings: RotationSettings,
    *,
    extractors: Any,
    recipe: object,
    workers: Workers,
    cache: Path | None,
    seed: int,
    default_label: int | str | None = None,
    images: tuple[str, ...] = (),
) -> pd.DataFrame:
    """The feature table with a row for every angle, and a column of grey-level counts for each of ``images``.

    ``extractors`` has ``columns`` and gives each row's extractor.
    """
    settings = with_draws(settings, cohort)
    table = map_cases(
        cohort,
        CopyMeasure(rotated_features, extractors, settings, seed, FACTS, images),
        workers,
        columns=extractors.columns,
        description="Rotating lesions",
        recipe=[recipe, settings.of_the_copies(), seed],
        cache=cache,
        variants=dict(zip(("angle", "draw"), zip(*planned_angles(settings), strict=True), strict=True)),
        facts=[*FACTS, *(_LEVELS + image for image in images)],
        default_label=default_label,
    )
    return with_averages(table, list(band_averages(extractors.columns, settings.aggregation)))


def rotate_step(cohort: Cohort, settings: RotationSettings, *, extractors: Any, **work: Any) -> Results:
    """The table, the tests and their report. The keywords are those of ``rotated_table``."""
    settings = with_draws(settings, cohort)
    images = tuple(dict.fromkeys(name.image for name in map(split_name, extractors.columns) if name))
    table = rotated_table(cohort, settings, extractors=extractors, images=images, **work)
    level_columns = [_LEVELS + image for image in images]
    levels = pd.DataFrame(by_row(table, cohort, level_columns)[:, 0], columns=images)
    table = table.drop(columns=level_columns)
    columns = list(table.columns[table.columns.get_loc("note") + 1 :])

    announce("Testing each feature against the angle.")
    values, mirrored = by_row(table, cohort, columns), by_row(table, cohort, ["mirrored"])[:, 0, 0]
    tests = [_test(values, lesions, columns, mirrored, levels, settings) for lesions in lesions_of(cohort)]
    effects = pd.concat(tests, ignore_index=True)
    groups = rotation_by(effects, ("kind", "filter", "family"))

    results = copy_results(table, cohort)
    results.tables |= {"rotation": effects, "rotation_groups": groups}
    results.settings["rotation"] = settings
    results.metrics["rotation"] = {
        "cases": int(effects["cases"].max()),
        "features": len(effects),
        "affected": int(effects["affected"].sum()),
        "median_iqr": groups[groups["by"] == "kind"].set_index("group")["median_iqr"].to_dict(),
    }
    if effects["cases"].any():
        results.summary += rotation_summary(effects, groups)
        results.sections.append(rotation_section(effects, groups, table.loc[:, "angle":"status"], settings))
    else:
        results.summary.append(f"No lesion could be rotated. {table['note'].iloc[-1]}")
    return results


def _test(
    values: np.ndarray,
    lesions: Lesions,
    columns: list[str],
    mirrored: np.ndarray,
    levels: pd.DataFrame,
    settings: RotationSettings,
) -> pd.DataFrame:
    copies = lesions.values(values).swapaxes(0, 1)
    turned = np.split(copies[1:], len(settings.levels) - 1)
    test = RotationTest(
        dict(zip(settings.levels, [copies[0], *turned], strict=True)),
        [lesions.prefix + name for name in columns],
        settings,
    )
    table = with_groups(test.table())
    return table.assign(
        iqr_clear_of_border=test.iqr_by_angle(lesions.values(mirrored) == 0).mean(axis=1).to_numpy(),
        grey_levels=table["filter"].map(levels.iloc[lesions.rows].median()),
        cases=np.count_nonzero(np.isfinite(copies[1:]).any(axis=(0, 2))),
    )
