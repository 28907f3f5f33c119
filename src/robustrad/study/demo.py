"""A whole study on a generated cohort."""

from pathlib import Path

from robustrad.runtime.progress import announce
from robustrad.settings.sources import FilePath
from robustrad.study.init import init
from robustrad.study.output import FolderOutput
from robustrad.study.ownership import not_ours
from robustrad.study.results import Results
from robustrad.study.run import run
from robustrad.study.synthetic import is_generated, write_cohort


def demo(output: FilePath = "demo", *, jobs: int | None = None, scheduler: str | None = None, seed: int = 0) -> Results:
    """Run a whole study on a generated cohort.

    Args:
        output: The folder for the cohort, its study file and the results.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.

    Example:
        >>> robustrad.demo("demo").metrics["auc"]
    """
    study = Path(output, "synthetic", "study.yaml")
    FolderOutput(output, (), "", ["features.csv"])  # Refuses a folder that cannot be used, before it is changed.
    if (cohort := study.with_name("cohort.csv")).exists() and not is_generated(cohort):
        raise not_ours(cohort)
    announce("Generating a synthetic cohort.")
    init(write_cohort(study.parent, seed), study, seed=seed, title="Demonstration on synthetic data")
    return run(study, output, jobs=jobs, scheduler=scheduler)
