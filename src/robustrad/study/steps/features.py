"""Features of one lesion, or of a cohort. Every study starts with this step."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, overload

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor
from robustrad.features.threads import using_threads
from robustrad.io.images.case import read_case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.extractors import AnyExtractor, EngineExtractors
from robustrad.jobs.measuring import announcing_compilation, measure_plainly
from robustrad.jobs.reference import PyRadiomicsExtractor, reference_version
from robustrad.jobs.rings import ring_mask
from robustrad.report.blocks import Bullets, Section
from robustrad.runtime.workers import Workers
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.extraction import Extraction
from robustrad.settings.parsing import parse, take, take_checked
from robustrad.settings.rings import RingSettings
from robustrad.settings.sources import AUTO, ImageSource, Labels, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.context import Context, Step, Study
from robustrad.study.lone_case import suited_to
from robustrad.study.measure import cohort_of
from robustrad.study.output import TableOutput
from robustrad.study.results import Results
from robustrad.study.runner import run_steps
from robustrad.tables.feature_table import FeatureTable
from robustrad.volume import Volume

_PLAIN = StudySettings()
_ENGINES: dict[str, Callable[..., AnyExtractor]] = {"robustrad": Extractor, "pyradiomics": PyRadiomicsExtractor}


class LesionFeatures(dict[str, float]):
    """One lesion's features by name. If they were written, ``results`` says where."""

    results: Results


# fmt: off
@overload
def extract(image: TableSource, mask: None = None, params: Params = None, label: int | str | None = None, *,
            output: OutputPath = None, clinical_table: TableSource | None = None, engine: str = ...,
            labels: Labels = None, jobs: int | None = None, scheduler: str | None = None, seed: int = 0,
            ring_masks: bool = False, **settings: Any) -> Results: ...
@overload
def extract(image: ImageSource, mask: ImageSource, params: Params = None, *, labels: Labels,
            output: OutputPath = None, clinical_table: TableSource | None = None, engine: str = ...,
            jobs: int | None = None, scheduler: str | None = None, seed: int = 0, ring_masks: bool = False,
            **settings: Any) -> Results: ...
@overload
def extract(image: ImageSource, mask: ImageSource, params: Params = None, label: int | str | None = None, *,
            rings: Sequence[str] | str, **others: Any) -> Results: ...
@overload
def extract(image: ImageSource, mask: ImageSource, params: Params = None, label: int | str | None = None, *,
            output: OutputPath = None, clinical_table: TableSource | None = None, engine: str = ...,
            jobs: int | None = None, scheduler: str | None = None, seed: int = 0) -> LesionFeatures: ...
# fmt: on
def extract(
    image: TableSource | ImageSource,
    mask: ImageSource | None = None,
    params: Params = None,
    label: int | str | None = None,
    *,
    labels: Labels = None,
    output: OutputPath = None,
    clinical_table: TableSource | None = None,
    engine: Literal["robustrad", "pyradiomics"] | str = "robustrad",
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    ring_masks: bool = False,
    **settings: Annotated[Any, RingSettings, DeltaSettings],
) -> Results | LesionFeatures:
    """Compute the features of a cohort, or of one image and mask.

    Args:
        image: A cohort, or one image.
        mask: The mask of the one image.
        params: A PyRadiomics parameter file or its content; or auto, for settings that suit the scans.
        labels: Regions that each get a row, such as 1,2+4; or ``all`` that a mask has. The result is then a table.
        label: The mask's value or segment to measure.
        output: The table to write.
        engine: Compute with PyRadiomics itself, where it is installed.
        ring_masks: Also write each ring as a label map, in a folder beside the table.
        clinical_table, jobs, scheduler, seed: Columns to join, the processes, a Dask address, and an unused seed.
        **settings: Those of ``RingSettings`` and ``DeltaSettings``. With ``rings``, the result is a table.

    Returns:
        A cohort's results; or, for an image and mask (paths or SimpleITK images), a mapping from feature to value.
        An undefined feature is NaN, and the reason is logged.

    Example:
        >>> robustrad.extract("ct.nii.gz", "tumour.nii.gz")["original_firstorder_Mean"]
        >>> robustrad.extract("cohort.csv", output="features.csv").table
    """
    if engine not in _ENGINES:
        raise InputError(f"There is no engine '{engine}'. {suggestion(engine, _ENGINES)}")
    chosen = _PLAIN
    if settings:
        changes = take_checked(settings, DeltaSettings)
        chosen = StudySettings(**changes, **asdict(parse(RingSettings, take(RingSettings, settings) | settings)))
    if mask is not None and (chosen.delta or chosen.timepoints):
        raise InputError("--delta needs two scans. Give a cohort table with a column 'timepoint'.")
    extraction = read_extraction(None if params == AUTO else params)
    has_rings = bool(chosen.rings or extraction.rings.rings)
    if ring_masks and not has_rings:
        raise InputError("--ring-masks writes the rings. Add some, as in --rings 0:5.")
    if has_rings and engine == "pyradiomics":
        raise InputError("PyRadiomics has no rings. Write them with --ring-masks, and give it those as masks.")
    if mask is not None and output is None and not (labels or has_rings):
        case = read_case(image, mask, label, extraction.default_label, suv=extraction.common.setting.suv)
        remarks: Sequence[str] = ()
        if params in (None, AUTO):
            extraction, remarks = suited_to(case, params, first_bin=engine == "robustrad")
        extractor = _ENGINES[engine](extraction.common, dimensions=case.mask.ndim)
        with using_threads(Workers(jobs).jobs), announcing_compilation():
            features = extractor.extract(case.image, case.mask)
        for note in (*remarks, *case.notes, *features.notes):
            logging.getLogger("robustrad").warning(note)
        return LesionFeatures(zip(extractor.columns, features.values.tolist(), strict=True))

    cohort = cohort_of(image, mask, label, clinical_table, labels=labels)
    study = Study.of_scans(cohort, params, chosen, image, clinical_table, first_bin=engine == "robustrad")
    out, workers = TableOutput(output, study.inputs), Workers(jobs, scheduler)
    if mask is None or labels or has_rings:
        folder = f"{Path(output or 'features').name.partition('.')[0]}_rings" if ring_masks else None
        return run_steps([Features(engine, folder)], study, out, workers)
    results = Features(engine).run(context := Context(study, workers, cache=None))
    table = context.tables["features"]
    if results.failed:
        raise InputError(table.rows["note"].iloc[0])
    lesion = LesionFeatures(zip(table.names, table.values[0].tolist(), strict=True))
    lesion.results = out.write(results)
    return lesion


@dataclass
class Features(Step[None]):
    engine: str = "robustrad"
    ring_folder: str | None = None
    """Where the rings' label maps go, if they are wanted."""
    name, title, writes = "features", "Features", ("features.csv",)

    def run(self, context: Context, settings: None = None) -> Results:
        study = context.study
        engine = f"pyradiomics {reference_version()}" if self.engine == "pyradiomics" else self.engine
        if context.whole_study and "perturbation" in study.settings.steps:
            from robustrad.study.steps.perturbation import unchanged_contours

            table = unchanged_contours(context)
        else:
            extractors = EngineExtractors(study.extraction, study.cohort.rows, _ENGINES[self.engine])
            measurement = measure_plainly(extractors, "Extracting features")
            table = context.measure(replace(measurement, cache_key=[engine, measurement.cache_key]))
        context.tables[self.name] = table
        results = context.results_of(table)
        whole = {"preset": study.preset, "steps": study.settings.steps, "seed": study.settings.seed}
        results.settings |= whole if context.whole_study else {"engine": engine}
        results.settings["extraction"] = study.extraction.as_mapping()
        if study.reasons and context.whole_study:
            chosen = "These settings were chosen to suit the cohort."
            results.sections.append(Section("Extraction", [chosen, Bullets(study.reasons)]))
        if self.ring_folder:
            results.files |= _ring_files(study, table, self.ring_folder)
        return results


STEP = Features()


def _ring_files(study: Study, table: FeatureTable, folder: str) -> Iterator[tuple[str, Callable[[], Volume]]]:
    """Each file's name, and a function that makes its label map, so that only one is in memory at a time."""
    for number, (row, measured) in enumerate(zip(study.cohort.rows, table.measured, strict=True), 1):
        if row.ring and measured:
            yield f"{folder}/row-{number}_{row.ring.name}.nrrd", partial(_ring_file, row, study.extraction)


def _ring_file(row: Row, extraction: Extraction) -> Volume:
    return ring_mask(read_row(row, extraction), row, extraction)
