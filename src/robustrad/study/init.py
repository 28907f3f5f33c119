"""A study file that suits a cohort."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.files import protect, write_text
from robustrad.settings.extraction import Convention
from robustrad.settings.model import ColumnSettings
from robustrad.settings.presets import PresetName
from robustrad.settings.sources import FilePath, Params
from robustrad.settings.study import StudySettings
from robustrad.study.file import load_study, study_text, with_columns
from robustrad.study.results import Results


def init(
    cohort: FilePath,
    output: FilePath = "study.yaml",
    *,
    preset: PresetName = None,
    params: Params = None,
    convention: Convention | None = None,
    clinical: Sequence[str] | None = None,
    horizons: Sequence[float] | None = None,
    **settings: Annotated[Any, ColumnSettings, StudySettings],
) -> Results:
    """Write a commented study file that suits a cohort.

    Any setting of a step can be given as --STEP-SETTING, such as --model-repeats 10.

    Args:
        output: The study file to write.
        params: A PyRadiomics parameter file. Default: what suits the cohort.
        convention: Whose definitions the features follow. Default: PyRadiomics's.
        horizons: For survival, the times at which it is predicted.
        cohort, preset, clinical, **settings: As for ``run``.

    Example:
        >>> robustrad.init("cohort.csv", "study.yaml", outcome="grade", seed=1)
    """
    output = Path(output)
    if output.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"A study file is YAML, so '{output}' cannot be its name. End the name with '.yaml'.")
    study = load_study(cohort, preset, params, with_columns(settings, clinical, horizons), convention)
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
