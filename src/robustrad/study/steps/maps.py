"""Feature maps of one case, or of a cohort."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, overload

import numpy as np
import pandas as pd
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.files import read_mapping
from robustrad.io.images.case import read_case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.extractors import cohort_dimensions
from robustrad.report.privacy import anonymous_note
from robustrad.report.steps.features import key_in
from robustrad.report.steps.maps import maps_section, one_case_blocks
from robustrad.runtime.progress import announce
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.maps import MapSettings, with_voxel_setting
from robustrad.settings.parsing import parse
from robustrad.settings.sources import AUTO, FilePath, ImageSource, OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.causes import by_cause
from robustrad.study.context import Context, Step, Study
from robustrad.study.lone_case import suited_to
from robustrad.study.maps.feature_maps import FeatureMaps
from robustrad.study.maps.making import Plan
from robustrad.study.maps.store import Store
from robustrad.study.measure import cohort_of
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.timepoints import with_visits
from robustrad.volume import Volume
from robustrad.wording import Remark

if TYPE_CHECKING:
    from robustrad.study.maps.contribution import MappedModel

MOST_FILES = 20_000
_ADDED = ["files", "status", "note"]


# fmt: off
@overload
def maps(image: TableSource, mask: None = None, params: Params = None, label: int | str | None = None, *,
         output: OutputPath = None, model: FilePath | bytes | None = None, known: Mapping[str, object] | None = None,
         jobs: int | None = None, **settings: Any) -> Results: ...
@overload
def maps(image: ImageSource, mask: ImageSource, params: Params = None, label: int | str | None = None, *,
         output: OutputPath = None, model: FilePath | bytes | None = None, known: Mapping[str, object] | None = None,
         jobs: int | None = None, **settings: Any) -> FeatureMaps: ...
# fmt: on
def maps(
    image: TableSource | ImageSource,
    mask: ImageSource | None = None,
    params: Params = None,
    label: int | str | None = None,
    *,
    output: OutputPath = None,
    model: FilePath | bytes | None = None,
    known: Mapping[str, object] | None = None,
    jobs: int | None = None,
    **settings: Annotated[Any, MapSettings],
) -> Results | FeatureMaps:
    """Compute features in a window around each voxel, and give each as an image.

    Args:
        image: One image, or a cohort.
        mask: The mask of the one image.
        params: A PyRadiomics parameter file or its content, with its voxelSetting; or auto, to suit the scans.
        label, output: The mask's value or segment, and the folder that gets a NRRD file for each map.
        model: Map what this linear model's first-order and texture features add to its score.
        known: What the model must know of the scan, such as site=GE or sequence=T1.
        jobs: How many threads to use. Default: one for each core.
        **settings: Those of ``MapSettings``. They win over the parameter file's ``voxelSetting``.

    Returns:
        For an image and mask (paths or SimpleITK images), a mapping from name to SimpleITK image.
        For a cohort, its results.

    Example:
        >>> robustrad.maps("ct.nii.gz", "tumour.nii.gz", kernelRadius=2)["original_glcm_Contrast"]
        >>> robustrad.maps("ct.nii.gz", "tumour.nii.gz", model="results/model.robustrad")["contribution"]
    """
    workers, step = Workers(jobs), Maps(_read_model(model, params, known), known or {})
    params = step.model.extraction.as_mapping() if step.model else params
    content = (
        {} if params is None or params == AUTO else params if isinstance(params, Mapping) else read_mapping(params)
    )
    chosen = parse(MapSettings, with_voxel_setting(content, settings))
    if mask is not None:
        return _of_one_case(step, (image, mask), label, params, chosen, output, [model], jobs)
    if isinstance(image, sitk.Image):
        raise InputError("An image needs its mask. Give it as the second argument.")
    study = Study.of_scans(cohort_of(image, label=label), params, StudySettings(maps=chosen), image, model)
    return run_alone(step, study, output, workers)


def _read_model(source: FilePath | bytes | None, params: Params, known: object) -> "MappedModel | None":
    if source is None:
        if known:
            raise InputError("--known tells a model about the scan. Add --model, or leave it out.")
        return None
    if params is not None:
        raise InputError("A model brings its own extraction settings. Leave out --params.")
    from robustrad.study.maps.contribution import MappedModel
    from robustrad.study.predict.command import read_model

    return MappedModel(read_model(source))


def _of_one_case(
    step: "Maps",
    sources: tuple[TableSource | ImageSource, ImageSource],
    label: int | str | None,
    params: Params,
    settings: MapSettings,
    output: FilePath | None,
    inputs: list[object],
    jobs: int | None,
) -> FeatureMaps:
    extraction = read_extraction(None if params == AUTO else params)
    plan = step.plan(extraction, None, {}, settings)
    case = read_case(*sources, label, extraction.default_label, suv=plan.parameters.setting.suv)
    extraction, remarks = suited_to(case, params)
    plan = step.plan(extraction, None, {}, settings)
    files = [f"{name}.nrrd" for name in plan.names(case.mask.ndim)]
    out = FolderOutput(output, [*sources, params, *inputs], step.title, [*step.writes, *files])
    ring = plan.contribution.ring if plan.contribution else None
    # A ring's limits are read from the row's mask, which may as well be in memory.
    row = Row(*sources, None, "", "", "", ring=ring)  # type: ignore[arg-type]
    found = plan.make(case, row, jobs, partial(announce, "Computing maps", total=100))
    paths = [source for source in sources if isinstance(source, str | PathLike)]
    # What reading the files gave rise to may quote them.
    notes = (Remark(note, shared=anonymous_note(note, paths)) if note in case.notes else note for note in found.notes)
    remarks = [*remarks, *notes]
    found.results = Results(
        files=_files(found, ""),
        settings={"maps": settings, "extraction": extraction.as_mapping()},
        summary=[f"{_counted(len(found), 'map')} of {found.table.count:,} voxels.", *remarks],
    )
    if output is None:
        for note in remarks:
            logging.getLogger("robustrad").warning(note)
        return found
    announce("Writing the maps.")
    ranges = found.results.tables["maps"] = _ranges(found)
    blocks = one_case_blocks(ranges, list(found), partial(found.table.volume, outside=np.nan))
    found.results.sections.append(maps_section(settings, *blocks))
    out.write(found.results)
    return found


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _files(found: FeatureMaps, start: str) -> dict[str, Callable[[], Volume]]:
    """Each file's name, and a function that makes its image, so that only one is in memory at a time."""
    return {f"{start}{name}.nrrd": partial(found.table.volume, name, found.outside) for name in found}


def _ranges(found: FeatureMaps) -> pd.DataFrame:
    rows = []
    for name in found:
        values = found.table.read(name)
        defined = values[~np.isnan(values)]
        quantiles = np.quantile(defined, [0, 0.5, 1]) if len(defined) else [np.nan] * 3
        rows.append((name, f"{name}.nrrd", *quantiles, len(values) - len(defined)))
    return pd.DataFrame(rows, columns=["map", "file", "minimum", "median", "maximum", "undefined_voxels"])


@dataclass
class Maps(Step[MapSettings]):
    model: "MappedModel | None" = None
    known: Mapping[str, object] = field(default_factory=dict)
    name, title, writes = "maps", "Feature maps", ("maps.csv",)

    def plan(
        self, extraction: Extraction, sequence: str | None, cells: Mapping[str, object], settings: MapSettings
    ) -> Plan:
        """``cells`` are those of the scan's row in the cohort."""
        contribution = self.model.of_scan({**cells, **self.known}) if self.model else None
        return Plan(contribution.parameters if contribution else extraction.of(sequence), settings, contribution)

    def check(self, study: Study, settings: MapSettings) -> None:
        dimensions, rows = cohort_dimensions(study.cohort.rows), len(study.cohort.rows)
        names = self.model.names if self.model else self.plan(study.extraction, None, {}, settings).names(dimensions)
        if len(names) * rows > MOST_FILES:
            raise InputError(
                f"{len(names):,} maps for each of {rows:,} rows would be over {MOST_FILES:,} files, the limit. "
                "Choose some with the setting 'features' of maps, such as original_glcm_Contrast."
            )

    def run(self, context: Context, settings: MapSettings) -> Results:
        study, table = context.study, context.study.cohort.table
        delta = self.model.wanted.layout.delta if self.model else None
        # The model knows each case's dates as its first and later visits.
        named = with_visits(FeatureTable.of(table), delta["timepoints"]).rows if delta else table
        cells = [{name: cell for name, cell in row.items() if pd.notna(cell)} for row in named.to_dict("records")]
        places = [at for at, row in enumerate(cells) if not (self.model and self.model.ignores(row | dict(self.known)))]
        make = partial(self._of_row, study, settings, Store(), context.workers.jobs, cells)
        rows = table.rename(columns=lambda name: f"cohort_{name}" if name.casefold() in _ADDED else name)
        rows = rows.assign(files="", status="skipped", note="The model has no map of this scan.")
        results = Results({"maps": rows}, settings={self.name: settings})
        # The threads of one case fill the cores, and its maps stay in this process.
        for place, found in zip(places, Workers(jobs=1).map(make, places, "Computing maps"), strict=True):
            if isinstance(found, Failure):
                rows.loc[place, _ADDED] = "", "failed", found.reason
            else:
                results.files |= _files(found, start := f"maps/row-{place + 1}_")
                rows.loc[place, _ADDED] = f"{start}*.nrrd", "ok", " ".join(found.notes)
        failed = rows["status"] == "failed"
        known = context.tables.get("features")  # The extraction has reported its own failures.
        unreported = rows[failed & (known.originals().measured if known else True)]
        made = f"{_counted(len(results.files), 'map')} of {_counted((rows['status'] == 'ok').sum(), 'row')}"
        results.summary = [f"{made} are in the folder 'maps'.", *by_cause(unreported, "got no maps")]
        results.summary += [self.model.proviso] if self.model else []
        results.failed = len(unreported)
        results.sections.append(maps_section(settings, f"There are {made}. {key_in('maps.csv')}"))
        if not context.whole_study:
            results.settings["extraction"] = study.extraction.as_mapping()
            results.summary += [*study.cohort.notes, *study.reasons]
        return results

    def _of_row(
        self, study: Study, settings: MapSettings, store: Store, jobs: int | None, cells: list[dict], place: int
    ) -> FeatureMaps:
        row = study.cohort.rows[place]
        plan = replace(self.plan(study.extraction, row.sequence, cells[place], settings), store=store)
        case = read_row(row, replace(study.extraction, sequences={(row.sequence or "").casefold(): plan.parameters}))
        return plan.make(case, row, jobs, lambda done: None)


STEP = Maps()
