"""What would fail or mislead, before the long run."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from robustrad.io.cohort import Cohort
from robustrad.io.tables.columns import classes
from robustrad.jobs.extractors import EngineExtractors
from robustrad.jobs.inspection import Look, Trial, look, trial
from robustrad.jobs.measuring import compile_engine
from robustrad.report.privacy import anonymous_note
from robustrad.report.steps.check import check_sections
from robustrad.report.steps.rings import rings_section, rings_summary
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.model import ColumnSettings
from robustrad.settings.parsing import parse, take
from robustrad.settings.rings import RingSettings
from robustrad.settings.sources import FilePath, Labels, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.causes import by_cause
from robustrad.study.check import cautions
from robustrad.study.context import Study, ring_counts
from robustrad.study.file import SUFFIXES, load_study
from robustrad.study.gallery import SHEET_FILES, Gallery
from robustrad.study.measure import cohort_of
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from robustrad.wording import caution, detail, in_sequence, kind_of

_TRIALS = 6
_WORKER_BYTES = 320e6  # Python with ITK and the engine loaded.


def check(
    cohort: TableSource,
    output: FilePath | None = None,
    *,
    params: Params = None,
    label: int | str | None = None,
    labels: Labels = None,
    clinical_table: TableSource | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, ColumnSettings, RingSettings],
) -> Results:
    """Find what would fail or mislead, before the long run.

    Every row is read, and a few are extracted in full.

    Args:
        cohort: A cohort table, a folder of images and masks, or a study file.
        output: A folder for a report, a table of all rows, and a contact sheet of the contours on their scans.
        params, clinical_table: A parameter file or auto, and a table of columns to join.
        label, labels: The region of each mask to measure; or several, or ``all``, with a row for each.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and an unused seed.
        **settings: ``outcome`` and ``batch``, if those columns have other names than ``outcome`` and ``site``; and
            those of ``RingSettings``.

    Example:
        >>> checked = robustrad.check("cohort.csv")
        >>> checked.failed, checked.metrics["cautions"]
    """
    named, rings = take(ColumnSettings, settings), take(RingSettings, settings)
    columns: ColumnSettings = parse(ColumnSettings, named | settings)
    inputs: list[object] = [cohort, params, clinical_table]
    if not isinstance(cohort, pd.DataFrame) and Path(cohort).suffix.lower() in SUFFIXES:
        given: dict[str, object] = {"clinical_table": clinical_table, "label": label, "labels": labels}
        given = {key: value for key, value in given.items() if value is not None} | rings
        study = load_study(cohort, None, params, given)
        rings = study.extraction.rings.ring_mapping()
        label, labels = study.settings.label, study.settings.labels
        cohort, clinical_table, params = study.settings.cohort, study.settings.clinical_table, dict(study.params)
        inputs += study.inputs
        columns = replace(study.settings.model, **{name: getattr(columns, name) for name in named})
    out = FolderOutput(output, inputs, "Cohort check", writes=["check.csv", "levels.csv", "rings.csv", *SHEET_FILES])
    read = cohort_of(cohort, None, label, clinical_table, columns.patient_column, labels)
    study = Study.of_scans(read, params, parse(StudySettings, rings), check_width=False)
    read, extraction = replace(read, notes=(*read.notes, *study.reasons)), study.extraction
    roles = {"site": columns.batch} | ({"outcome": columns.class_column} if columns.class_column else {})
    return out.write(_check(read, extraction, roles, Workers(jobs, scheduler)))


def _check(cohort: Cohort, extraction: Extraction, columns: Mapping[str, str | None], workers: Workers) -> Results:
    """Check the rows. ``columns`` names those of the outcome and the site, which may be absent under these names."""
    features = len(EngineExtractors(extraction, cohort.rows).columns)
    notes, rows = list(cohort.notes), _identities(cohort)
    named = {role: name or role for role, name in columns.items() if role in cohort.table or name not in (None, role)}
    from_headers = {
        role: name for role, name in named.items() if name.startswith("dicom_") and name not in cohort.table
    }
    for role in (role for role in named if role not in from_headers):
        rows[role] = classes(cohort.table, named[role], notes)

    outcomes, trials = _examine(cohort, extraction, rows["sequence"], workers, gallery := Gallery())
    looks = {place: seen for place, seen in enumerate(outcomes) if isinstance(seen, Look)}
    rows = pd.concat([rows, pd.DataFrame(map(_facts, outcomes))], axis=1)
    rows = rows.assign(**{role: classes(rows, name, notes) for role, name in from_headers.items()})
    levels = _levels(looks, trials, rows["sequence"], extraction)
    usable, failed = rows[rows["status"] == "ok"], rows[rows["status"] == "failed"]

    metrics: dict[str, Any] = {"rows": len(rows), "failed": len(failed), "cautions": []}
    summary = [*map(detail, notes), f"{len(usable):,} of {len(rows):,} rows can be measured."]
    summary += by_cause(failed, "would fail")
    if len(usable):
        metrics["cautions"] = _cautions(usable, levels, trials, extraction)
        summary += [*_overview(usable, levels), *map(caution, metrics["cautions"])]
    if trials:
        metrics |= _cost(looks, trials, rows["sequence"])
        summary.append(
            f"Extracting {features:,} features will take about {_duration(metrics['core_seconds'])} on one core, less "
            f"on several, and about {metrics['worker_gigabytes']:.1f} GB of memory for each worker."
        )
    table = rows.drop(columns=["aligned", "image_digest", "mask_digest"], errors="ignore")
    results = Results(
        tables={"check": table, "levels": levels},
        metrics=metrics,
        sections=check_sections(table, levels),
        failed=len(failed),
        settings={"extraction": extraction.as_mapping()},
        summary=summary,
    )
    rings = [_about_rings(looks, rows)] if any(seen.rings for seen in looks.values()) else []
    return Results.combine([results, *rings, gallery.contact_sheet(cohort, table)])


def _about_rings(looks: Mapping[int, Look], lesions: pd.DataFrame) -> Results:
    """The rings of the lesions that could be read. Each goes by the number of its lesion's row."""
    found = [
        (place, name, *(("failed", ring.reason) if isinstance(ring, Failure) else ("ok", " ".join(ring))))
        for place, seen in looks.items()
        for name, ring in seen.rings.items()
    ]
    rings = pd.DataFrame(found, columns=["place", "region", "status", "note"]).set_index("place")
    rings = lesions[["row", "patient", "case", "sequence", "image", "mask"]].join(rings, how="inner")
    failed, counts = rings[rings["status"] == "failed"], ring_counts(rings)
    causes = [
        line for name, rows in failed.groupby("region", sort=False) for line in by_cause(rows, f"would lack {name}")
    ]
    return Results(
        tables={"rings": rings.reset_index(drop=True)},
        sections=[rings_section(counts)],
        failed=len(failed),
        summary=[*causes, *rings_summary(counts)],
    )


def _examine(
    cohort: Cohort, extraction: Extraction, sequences: pd.Series, workers: Workers, gallery: Gallery
) -> tuple[list[Look | Failure], dict[int, Trial]]:
    compile_engine(extraction.common.setting.convention)
    outcomes: list[Look | Failure] = []
    job = partial(look, extraction, gallery.artist(cohort.rows, {}))
    for place, done in enumerate(workers.map(job, cohort.rows, "Reading every case")):
        outcome, gallery.found[place] = (done, {}) if isinstance(done, Failure) else done
        outcomes.append(outcome)
    places = _rows_to_try({place: seen for place, seen in enumerate(outcomes) if isinstance(seen, Look)}, sequences)
    results = workers.map(partial(trial, extraction), [cohort.rows[place] for place in places], "Trying a few in full")
    trials = {}
    for place, result in zip(places, results, strict=True):
        if isinstance(result, Failure):
            outcomes[place] = result
        else:
            trials[place] = result
    return outcomes, trials


def _identities(cohort: Cohort) -> pd.DataFrame:
    named = [(row.patient, row.case, row.sequence or "", row.label) for row in cohort.rows]
    rows = pd.DataFrame(named, columns=["patient", "case", "sequence", "label"])
    rows.insert(0, "row", rows.index + 1)
    return rows.join(cohort.table[["image", "mask"]])


def _facts(seen: Look | Failure) -> dict[str, object]:
    if isinstance(seen, Failure):
        return {"status": "failed", "note": seen.reason}
    return {
        "status": "ok",
        "note": " ".join(seen.notes),
        "modality": seen.modality,
        **dict(zip(("spacing_x", "spacing_y", "spacing_z"), seen.spacing, strict=False)),
        "voxels": seen.voxels,
        "volume_ml": seen.volume / 1000 if len(seen.spacing) == 3 else np.nan,
        "grey_levels": seen.grey_levels,
        "aligned": "aligned" in map(kind_of, seen.notes),
        "touches_edge": seen.touches_edge,
        "image_digest": seen.image_digest,
        "mask_digest": seen.mask_digest,
        **seen.acquisition,
    }


def _rows_to_try(looks: Mapping[int, Look], sequences: pd.Series) -> list[int]:
    """Pick, for each sequence, regions from the smallest to the largest, and the one with the most grey levels."""
    chosen: set[int] = set()
    for _, group in sequences[list(looks)].groupby(sequences):
        by_size = sorted(group.index, key=lambda place: (looks[place].volume, looks[place].image_digest))
        chosen |= {by_size[round(rank)] for rank in np.linspace(0, len(by_size) - 1, _TRIALS)}
        chosen.add(max(by_size, key=lambda place: looks[place].grey_levels))
    return sorted(chosen)


def _levels(
    looks: Mapping[int, Look], trials: Mapping[int, Trial], sequences: pd.Series, extraction: Extraction
) -> pd.DataFrame:
    counts = defaultdict(list)
    if "Original" in extraction.common.imageType:
        for place, seen in looks.items():
            counts[sequences[place], "original"].append(seen.grey_levels)
    for place, tried in trials.items():
        for image, count in tried.levels.items():
            if image != "original":
                counts[sequences[place], image].append(count)
    rows = [(*key, len(found), min(found), round(np.median(found)), max(found)) for key, found in counts.items()]
    levels = pd.DataFrame(rows, columns=["sequence", "image", "regions", "fewest", "median", "most"])
    return levels.sort_values("sequence", kind="stable", ignore_index=True)


def _cautions(
    usable: pd.DataFrame, levels: pd.DataFrame, trials: Mapping[int, Trial], extraction: Extraction
) -> list[str]:
    found = [
        *cautions.about_levels(levels),
        *cautions.about_settings(usable, extraction),
        *cautions.about_regions(usable),
    ]
    if partial_rows := [place for place, tried in trials.items() if tried.undefined]:
        found.append(
            f"Some features are undefined in {len(partial_rows)} of the {len(trials)} rows tried in full. "
            f"Row {partial_rows[0] + 1}: {anonymous_note(' '.join(trials[partial_rows[0]].notes))}"
        )
    if "outcome" in usable:
        found += cautions.about_classes(usable)
    if "site" in usable:
        found += cautions.about_sites(usable)
    return found


def _overview(usable: pd.DataFrame, levels: pd.DataFrame) -> list[str]:
    lines = []
    for sequence, group in usable.groupby("sequence"):
        voxels, medians = group["voxels"], levels.loc[levels["sequence"] == sequence, "median"]
        span = " to ".join(dict.fromkeys(f"{count:,}" for count in (medians.min(), medians.max())))
        lines.append(
            f"Regions{in_sequence(sequence)} have {voxels.min():,.0f} to {voxels.max():,.0f} voxels "
            f"(median {voxels.median():,.0f}), and a typical one's count of grey levels is {span}."
        )
    if aligned := usable["aligned"].sum():
        lines.append(f"Masks on another grid than their image, and aligned in patient space: {aligned:,}.")
    if cut := usable["touches_edge"].sum():
        lines.append(f"Regions that touch the edge of their image, where filters lack context: {cut:,}.")
    cases = usable.drop_duplicates(["patient", "case"])
    if "outcome" in cases:
        lines.append(f"Cases by outcome: {cautions.counted(cases['outcome'].value_counts())}.")
    if "site" in cases:
        lines.append(f"Rows by site: {cautions.counted(usable['site'].value_counts())}.")
    return lines


def _cost(looks: Mapping[int, Look], trials: Mapping[int, Trial], sequences: pd.Series) -> dict[str, float]:
    """Estimate time and memory. Each region is given the time of the tried ones nearest to it in volume."""
    seconds = sum(seen.reading_seconds for seen in looks.values())
    for sequence in set(sequences[list(trials)]):
        timed = sorted((looks[place].volume, trials[place].seconds) for place in trials if sequences[place] == sequence)
        volumes = [seen.volume for place, seen in looks.items() if sequences[place] == sequence]
        seconds += float(np.interp(volumes, *np.transpose(timed)).sum())
    scan = max(seen.image_bytes for seen in looks.values())
    peak = _WORKER_BYTES + 2 * scan + max(tried.peak_bytes for tried in trials.values())  # The mask may be as large.
    return {"core_seconds": seconds, "worker_gigabytes": peak / 1e9}


def _duration(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds" if seconds >= 1.5 else "a second"
