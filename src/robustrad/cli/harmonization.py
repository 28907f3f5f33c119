from pathlib import Path
from typing import Annotated, Any

import typer

import robustrad
from robustrad.cli.options import (
    Batch,
    Ignore,
    Jobs,
    Outcome,
    OutputFolder,
    Scheduler,
    Seed,
    TableArgument,
    split_list,
    with_settings,
)
from robustrad.settings.harmonization import ClusterSettings, HarmonizationSettings, NewSites
from robustrad.study.results import Results


@with_settings(HarmonizationSettings)
def harmonize(
    table: TableArgument,
    output: OutputFolder,
    batch: Batch = None,
    outcome: Outcome = None,
    ignore: Ignore = "",
    plot: Annotated[
        str | None, typer.Option(metavar="FEATURE", help="The feature to show by site. Default: the most affected.")
    ] = None,
    apply: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this combat.json and fit nothing.")] = None,
    new_sites: Annotated[
        NewSites, typer.Option(help="With --apply: leave unknown sites, adapt them from their own cases, or stop.")
    ] = "leave",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Remove differences between sites with ComBat, or apply a saved fit to new patients."""
    return robustrad.harmonize(
        table,
        output,
        batch=batch,
        outcome=outcome,
        ignore=split_list(ignore),
        plot=plot,
        apply=apply,
        new_sites=new_sites,
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )


@with_settings(HarmonizationSettings)
@with_settings(ClusterSettings)
def cluster(
    table: TableArgument,
    output: OutputFolder,
    batch: Batch = None,
    outcome: Outcome = None,
    ignore: Ignore = "",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    **settings: Any,
) -> Results:
    """Cluster cases by how they depart from controls, and test the clusters against site and outcome."""
    return robustrad.cluster(
        table,
        output,
        batch=batch,
        outcome=outcome,
        ignore=split_list(ignore),
        jobs=jobs,
        scheduler=scheduler,
        seed=seed,
        **settings,
    )
