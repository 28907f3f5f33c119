"""Every step of a study, from scans to one report."""

from typing import Any

import pandas as pd

from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath, Params
from robustrad.study.file import load_study
from robustrad.study.measure import cohort_files
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.runner import check_study, steps_of

# The steps run from scans to model, and the report leads with what the reader came for.
REPORT_ORDER = ("model", "features", "perturbation", "rotation", "patches", "harmonization", "clustering")


def run(
    study: FilePath | pd.DataFrame,
    output: FilePath | None = None,
    *,
    preset: str | None = None,
    params: Params = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Results:
    """Run a study file, or study a cohort with a preset and extraction settings that suit it.

    ``settings`` are the study file's own keys, and win over it.

    >>> robustrad.run("cohort.csv", "results", model={"outcome": "grade"}).metrics["auc"]
    """
    workers = Workers(jobs, scheduler)
    loaded = load_study(study, preset, params, settings)
    out = FolderOutput(output, [*loaded.inputs, *cohort_files(loaded.cohort)], loaded.settings.title, ["features.csv"])
    check_study(loaded)
    done: dict[str, Results] = {}
    try:
        for name, results in steps_of(loaded, workers, out.cache):
            done[name] = results
    except Exception as error:
        if done:  # A late step's refusal must not cost the earlier steps' tables.
            out.write(Results.combine([Results(summary=[f"This study stopped early. {error}"]), _whole(done)]))
        raise
    return out.write(_whole(done))


def _whole(done: dict[str, Results]) -> Results:
    whole = Results.combine(done[name] for name in REPORT_ORDER if name in done)
    whole.tables = {"features": whole.tables["features"]} | whole.tables
    return whole
