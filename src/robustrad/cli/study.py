from pathlib import Path
from typing import Annotated, Any

import typer

import robustrad
from robustrad.cli.options import (
    Batch,
    CohortArgument,
    Jobs,
    Outcome,
    OutputFile,
    OutputFolder,
    Scheduler,
    Seed,
    split_list,
    with_settings,
)
from robustrad.settings.presets import PresetName
from robustrad.settings.study import StudySettings
from robustrad.study.results import Results

Preset = Annotated[PresetName | None, typer.Option(help="The default study, or a paper's.")]
Params = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A PyRadiomics parameter file. Default: what suits the cohort.")
]
Clinical = Annotated[str | None, typer.Option(metavar="COLUMN,...", help="Columns such as age that join the features.")]


def demo(
    output: OutputFolder = Path("demo"), jobs: Jobs = None, scheduler: Scheduler = None, seed: Seed = 0
) -> Results:
    """Run a whole study on a generated cohort."""
    return robustrad.demo(output, jobs=jobs, scheduler=scheduler, seed=seed)


@with_settings(StudySettings, hide_sections=True)
def init(
    cohort: CohortArgument,
    output: OutputFile = Path("study.yaml"),
    preset: Preset = None,
    params: Params = None,
    outcome: Outcome = None,
    batch: Batch = None,
    clinical: Clinical = None,
    **settings: Any,
) -> Results:
    """Write a commented study file that suits a cohort.

    Any setting of a step can be given as --STEP-SETTING, such as --model-repeats 10.
    """
    return robustrad.init(
        cohort, output, preset=preset, params=params, **_with_columns(settings, outcome, batch, clinical)
    )


@with_settings(StudySettings, hide_sections=True)
def run(
    study: Annotated[Path, typer.Argument(help="A study file, or a cohort table to study with a preset.")],
    output: OutputFolder,
    preset: Preset = None,
    params: Params = None,
    outcome: Outcome = None,
    batch: Batch = None,
    clinical: Clinical = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Run every step of a study, from scans to one report.

    Options win over the study file. Any setting of a step can be given as --STEP-SETTING, such as --model-repeats 10.
    """
    settings = _with_columns(settings, outcome, batch, clinical)
    return robustrad.run(study, output, preset=preset, params=params, jobs=jobs, scheduler=scheduler, **settings)


def _with_columns(
    settings: dict[str, Any], outcome: str | None, batch: str | None, clinical: str | None
) -> dict[str, Any]:
    columns = {"outcome": outcome, "batch": batch, "clinical": clinical and split_list(clinical)}
    return settings | {"model": settings.get("model", {}) | {key: value for key, value in columns.items() if value}}
