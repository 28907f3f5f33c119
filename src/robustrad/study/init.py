"""A study file that suits a cohort."""

from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import protect, write_text
from robustrad.settings.sources import FilePath, Params
from robustrad.study.file import load_study, study_text
from robustrad.study.results import Results


def init(
    cohort: FilePath,
    output: FilePath = "study.yaml",
    *,
    preset: str | None = None,
    params: Params = None,
    **settings: Any,
) -> Results:
    """Write a commented study file. Without ``params``, the extraction settings are chosen to suit the cohort.

    ``settings`` are the study file's own keys, such as ``seed=1`` or ``model={"outcome": "grade"}``.
    """
    output = Path(output)
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A study file is YAML, so '{output}' cannot be its name. End the name with '.yaml'.")
    study = load_study(cohort, preset, params, settings)
    if not study.settings.cohort or isinstance(settings.get("clinical_table"), pd.DataFrame):
        raise InputError("A study file names its tables by path. Save the table, and give its path.")
    protect([given for given in study.inputs if isinstance(given, str | Path)], [output])
    text, kept = study_text(study, output.parent), []
    if output.is_file() and output.read_bytes() != text.encode():  # It may hold the user's edits.
        backups = (output.with_stem(f"{output.stem}.old{number}") for number in count(1))
        kept.append(output.rename(next(path for path in backups if not path.exists())))
    write_text(text, output)
    return Results(
        settings={"extraction": study.params},
        summary=[
            *study.reasons,
            *(f"The earlier file is kept as {path}." for path in kept),
            f"Read the file, then start the study with: robustrad run {output} -o results",
        ],
        written=[output],
    )
