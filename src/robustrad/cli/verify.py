from pathlib import Path
from typing import Annotated

import typer

import robustrad
from robustrad.cli.options import Ignore, Jobs, Params, Scheduler, Seed, split_list
from robustrad.study.results import Results


def verify(
    source: Annotated[
        Path, typer.Argument(metavar="COHORT_OR_TABLE", help="A cohort, or with --batch a feature table.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Keep the details here.")] = None,
    params: Params = None,
    batch: Annotated[str | None, typer.Option(metavar="COLUMN", help="Compare ComBat, with this as the site.")] = None,
    covariates: Annotated[str, typer.Option(metavar="COLUMN,...", help="ComBat's covariates.")] = "",
    reference: Annotated[str | None, typer.Option(metavar="BATCH", help="ComBat's reference site.")] = None,
    ignore: Ignore = "",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> Results:
    """Compare with PyRadiomics or neuroCombat on your own data. Exits with 1 if anything differs."""
    combat = {
        name: value for name, value in {"covariates": split_list(covariates), "reference": reference}.items() if value
    }
    return robustrad.verify(
        source, output, params=params, batch=batch, ignore=split_list(ignore), jobs=jobs, scheduler=scheduler, **combat
    )
