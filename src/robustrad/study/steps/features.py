"""Features of one lesion, or of a cohort."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import read_case
from robustrad.io.parameters import read_extraction
from robustrad.jobs.measuring import compile_engine, measure_plainly
from robustrad.jobs.reference import PyRadiomicsExtractor, reference_version
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.sources import FilePath, Params
from robustrad.study.extraction import Extractors
from robustrad.study.measure import cohort_files, cohort_of, feature_results, map_cases
from robustrad.study.output import TableOutput
from robustrad.study.results import Results

if TYPE_CHECKING:
    import pandas as pd

Engine = Literal["robustrad", "pyradiomics"]


def extract(
    image: Any,
    mask: Any = None,
    params: Params = None,
    label: int | str | None = None,
    *,
    output: FilePath | None = None,
    clinical_table: "FilePath | pd.DataFrame | None" = None,
    engine: Engine = "robustrad",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> dict[str, float] | Results:
    """The features of one image and mask, by name; or, given a cohort in place of both, its feature table.

    The image and mask are paths or SimpleITK images, and a cohort is a table's path or a DataFrame. ``params`` is a
    PyRadiomics parameter file or its content. An undefined feature is NaN, and the reason is logged.

    >>> robustrad.extract("ct.nii.gz", "tumour.nii.gz")["original_firstorder_Mean"]
    >>> robustrad.extract("cohort.csv", output="features.csv").table
    """
    if mask is None:
        return extract_table(image, None, params, label, output, clinical_table, engine, Workers(jobs, scheduler))
    if output is not None:
        table = extract_table(image, mask, params, label, output, clinical_table, engine, Workers(jobs=1)).table
        return {name: float(table[name].iloc[0]) for name in table.columns[table.columns.get_loc("note") + 1 :]}
    extraction = read_extraction(params)
    case = read_case(image, mask, label, extraction.default_label)
    extractor = _engine(engine)(extraction.common, dimensions=case.mask.ndim)
    compile_engine()
    features = extractor.extract(case.image, case.mask)
    for note in (*case.notes, *features.notes):
        logging.getLogger("robustrad").warning(note)
    return dict(zip(extractor.columns, features.values.tolist(), strict=True))


def extract_table(
    source: Any,
    mask: FilePath | None,
    params: Params,
    label: int | str | None,
    output: FilePath | None,
    clinical_table: "FilePath | pd.DataFrame | None",
    engine: Engine,
    workers: Workers,
) -> Results:
    """The feature table of a cohort, or the one row of an image and mask."""
    extraction = read_extraction(params)
    cohort = cohort_of(source, mask, label, clinical_table)
    out = TableOutput(output, [source, params, clinical_table, *cohort_files(cohort)])
    results = extract_step(cohort, extraction, workers=workers, cache=None if mask else out.cache, engine=engine)
    if mask and results.failed:
        raise InputError(results.table["note"].iloc[0])
    return out.write(results)


def extract_step(
    cohort: Cohort, extraction: Extraction, *, workers: Workers, cache: Path | None, engine: Engine = "robustrad"
) -> Results:
    extractors = Extractors(extraction, cohort, _engine(engine))
    settings: dict[str, Any] = {"engine": engine, "extraction": extraction.as_mapping()}
    if engine == "pyradiomics":
        settings["engine"] = f"pyradiomics {reference_version()}"
    table = map_cases(
        cohort,
        partial(measure_plainly, extractors),
        workers,
        columns=extractors.columns,
        description="Extracting features",
        recipe=settings,
        cache=cache,
        default_label=extraction.default_label,
    )
    results = feature_results(table, cohort)
    results.settings |= settings
    return results


def _engine(name: str) -> Callable[..., Any]:
    engines = {"robustrad": Extractor, "pyradiomics": PyRadiomicsExtractor}
    if name not in engines:
        raise InputError(f"There is no engine '{name}'. {suggestion(name, engines)}")
    return engines[name]
