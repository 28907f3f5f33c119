"""Every step of a study, from scans to one report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from robustrad.runtime.workers import Workers, noting_mishaps
from robustrad.settings.extraction import Convention
from robustrad.settings.model import ColumnSettings
from robustrad.settings.presets import PresetName
from robustrad.settings.sources import OutputPath, Params, TableSource
from robustrad.settings.study import STEP_NAMES, StudySettings
from robustrad.study.file import read_study, with_columns
from robustrad.study.gallery import SHEET_FILES
from robustrad.study.last_run import LastRun
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.runner import run_steps, step_named


def run(
    study: TableSource,
    output: OutputPath = None,
    *,
    preset: PresetName = None,
    params: Params = None,
    convention: Convention | None = None,
    clinical: Sequence[str] | None = None,
    horizons: Sequence[float] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Annotated[Any, ColumnSettings, StudySettings],
) -> Results:
    """Run every step of a study, from scans to one report.

    Options win over the study file. Any setting of a step can be given as --STEP-SETTING, such as --model-repeats 10.

    Args:
        study: A study file, or a cohort to study with a preset.
        params: A PyRadiomics parameter file. Default: what suits the cohort.
        preset, clinical: The default study or a paper's, and columns such as age that join the features.
        convention: Whose definitions the features follow. Default: PyRadiomics's.
        horizons: For survival, the times at which it is predicted.
        output, jobs, scheduler: The folder to write to, the number of processes, and a Dask scheduler's address.
        **settings: The study file's keys, with a dictionary for each section; and ``outcome``, ``batch``, ``ignore``.

    Example:
        >>> robustrad.run("cohort.csv", "results", outcome="grade", model={"repeats": 10}).metrics["auc"]
    """
    workers = Workers(jobs, scheduler)
    request = read_study(study, preset, params, with_columns(settings, clinical, horizons), convention)
    last = None if output is None else LastRun.of(request, Path(output))
    if last and (kept := last.results()):
        return kept
    loaded = request.completed()
    steps = [step_named(name) for name in ("features", *STEP_NAMES) if name in ("features", *loaded.settings.steps)]
    writes = {name for step in steps for name in step.writes}.union(SHEET_FILES if loaded.settings.pictures else ())
    out = FolderOutput(output, loaded.inputs, loaded.settings.title, writes)
    with noting_mishaps() as mishaps:
        results = run_steps(steps, loaded, out, workers)
    if last and not mishaps:
        last.keep(results)
    return results
