from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import robustrad
from robustrad.cli.options import CohortArgument, Jobs, OutputFolder, Params, Scheduler, Seed, with_settings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.study.results import Results

Preset = Annotated[
    Literal["paper"] | None, typer.Option(help="Extract with the settings of the study's paper, in place of --params.")
]
Dictionary = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Study the patch features of this dictionary.npz instead.")
]


@with_settings(PerturbationSettings)
def perturb(
    cohort: CohortArgument,
    output: OutputFolder,
    params: Params = None,
    preset: Preset = None,
    dictionary: Dictionary = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Find the features that survive a slightly different contour, and notice a misplaced one."""
    return robustrad.perturb(
        cohort,
        output,
        params=params,
        preset=preset,
        dictionary=dictionary,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )


@with_settings(RotationSettings)
def rotate(
    cohort: CohortArgument,
    output: OutputFolder,
    params: Params = None,
    preset: Preset = None,
    dictionary: Dictionary = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Find the features that change when a lesion is turned."""
    return robustrad.rotate(
        cohort,
        output,
        params=params,
        preset=preset,
        dictionary=dictionary,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )
