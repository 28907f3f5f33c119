from pathlib import Path
from typing import Annotated, Any

import typer

import robustrad
from robustrad.cli.options import CohortArgument, Jobs, OutputFolder, Params, Scheduler, Seed, with_settings
from robustrad.settings.patches import PatchSettings
from robustrad.study.results import Results


@with_settings(PatchSettings)
def patches(
    cohort: CohortArgument,
    output: OutputFolder,
    params: Params = None,
    dictionary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this dictionary.npz, with its settings, and learn none.")
    ] = None,
    label_images: Annotated[
        bool, typer.Option("--label-images", help="Also write each row's first image of patch labels.")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Compute texture features on learnt 3D patterns in place of grey levels."""
    return robustrad.patches(
        cohort,
        output,
        params=params,
        dictionary=dictionary,
        label_images=label_images,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )
