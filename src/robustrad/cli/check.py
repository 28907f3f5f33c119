from pathlib import Path
from typing import Annotated

import typer

import robustrad
from robustrad.cli.options import Batch, ClinicalTable, Jobs, Label, Outcome, Params, Scheduler, Seed
from robustrad.study.results import Results


def check(
    cohort: Annotated[Path, typer.Argument(help="A cohort table, a folder of images and masks, or a study file.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write a report and a table of all rows.")
    ] = None,
    params: Params = None,
    label: Label = None,
    clinical_table: ClinicalTable = None,
    outcome: Outcome = None,
    batch: Batch = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> Results:
    """Find what would fail or mislead, before the long run."""
    return robustrad.check(
        cohort,
        output,
        params=params,
        label=label,
        clinical_table=clinical_table,
        outcome=outcome,
        batch=batch,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
    )
