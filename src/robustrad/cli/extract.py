from pathlib import Path
from typing import Annotated, Literal

import typer

from robustrad.cli.options import ClinicalTable, Jobs, Label, OutputFile, Params, Scheduler, Seed
from robustrad.runtime.workers import Workers
from robustrad.study.results import Results


def extract(
    source: Annotated[Path, typer.Argument(metavar="COHORT_OR_IMAGE", help="A cohort table, or one image.")],
    output: OutputFile,
    mask: Annotated[Path | None, typer.Argument(help="The mask of the one image.")] = None,
    params: Params = None,
    label: Label = None,
    clinical_table: ClinicalTable = None,
    engine: Annotated[
        Literal["robustrad", "pyradiomics"],
        typer.Option(help="Compute with PyRadiomics itself, where it is installed."),
    ] = "robustrad",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> Results:
    """Compute the features of a cohort, or of one image and mask."""
    from robustrad.study.steps.features import extract_table

    return extract_table(source, mask, params, label, output, clinical_table, engine, Workers(jobs, scheduler))
