from pathlib import Path
from typing import Annotated, Any

import typer

import robustrad
from robustrad.cli.options import (
    ClinicalTable,
    Jobs,
    Label,
    OutputFile,
    OutputFolder,
    Scheduler,
    Seed,
    TableArgument,
    with_settings,
)
from robustrad.errors import InputError
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import MODEL_PRESETS, ModelSettings
from robustrad.study.results import Results


@with_settings(HarmonizationSettings)
@with_settings(ModelSettings)
def train(
    table: TableArgument,
    output: OutputFolder,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Start from a paper's settings: {', '.join(MODEL_PRESETS)}.")
    ] = None,
    params: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="How the table was extracted. Default: the settings file beside it."),
    ] = None,
    clinical_table: ClinicalTable = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Validate a model on a feature table, and save it for new cases."""
    return robustrad.train(
        table,
        output,
        preset=preset,
        params=params,
        clinical_table=clinical_table,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )


def predict(
    model: Annotated[Path, typer.Argument(help="A model.robustrad file.")],
    source: Annotated[
        Path, typer.Argument(metavar="TABLE_OR_COHORT_OR_IMAGE", help="A feature table, a cohort, or one image.")
    ],
    output: OutputFile,
    mask: Annotated[Path | None, typer.Argument(help="The mask of the one image.")] = None,
    label: Label = None,
    known: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE", help="A column for every case, such as site=GE or age=61. May be repeated."
        ),
    ] = None,
    clinical_table: ClinicalTable = None,
    ranges: Annotated[
        bool, typer.Option(help="From scans, also find the range over other contours and rotations.")
    ] = True,
    params: Annotated[Path | None, typer.Option(hidden=True)] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> Results:
    """Predict the class of new cases, and say how reliable each prediction is."""
    if params:
        raise InputError("A model holds its own extraction settings. Leave out --params.")
    pairs = [given.partition("=") for given in known or ()]
    if not all(name and equals for name, equals, _ in pairs):
        raise InputError("Give --known as COLUMN=VALUE, such as --known site=GE.")
    return robustrad.predict(
        model,
        source,
        mask,
        output=output,
        label=label,
        known={name.strip(): value.strip() for name, _, value in pairs},
        clinical_table=clinical_table,
        ranges=ranges,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
    )
