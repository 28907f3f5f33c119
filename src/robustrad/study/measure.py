"""From a cohort to a feature table: read each case, measure it unless it is cached, and keep a row for a failure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from os import PathLike, fspath
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.threads import using_threads
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.images.case import Case, dimensions_of
from robustrad.io.regions import with_labels
from robustrad.io.row import Row
from robustrad.io.tables.roles import SHARED_SCAN
from robustrad.jobs.measuring import CaseJob, Measurement, announcing_compilation, compile_engine
from robustrad.jobs.pictures import Artist
from robustrad.runtime.cache import Cache, Measured
from robustrad.runtime.tasks import Failure
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.sources import ImageSource, Labels, TableSource
from robustrad.study.gallery import Gallery
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.pet_units import unconverted_among_suv

NO_UNITS = (
    "Cannot convert the PET to SUV, as the others of its sequence were: Units (0054,1001) is missing. "
    "Export the scan with that tag set."
)


def cohort_of(
    source: TableSource | ImageSource,
    mask: ImageSource | None = None,
    label: int | str | None = None,
    clinical: TableSource | None = None,
    patient_column: str | None = None,
    labels: Labels = None,
) -> Cohort:
    """The cohort of a table, or of one image and its mask. ``label`` or ``labels`` serves the rows that name none."""
    if mask is not None:
        if not isinstance(source, str | PathLike) or not isinstance(mask, str | PathLike):
            raise InputError("To make a table, give the image and the mask as paths.")
        source = pd.DataFrame({"image": [fspath(source)], "mask": [fspath(mask)]})
    elif isinstance(source, str | PathLike) and _is_image(Path(source)):
        raise InputError(f"'{source}' is an image. Give its mask after it, or give a cohort table.")
    return with_labels(read_cohort(source, clinical, patient_column), label, labels)


def _is_image(path: Path) -> bool:
    """A table is known by its name where it can be, since asking ITK means loading it."""
    return path.suffix.lower() not in (".csv", ".tsv", ".xlsx") and path.is_file() and bool(dimensions_of(path))


def cohort_files(cohort: Cohort) -> list[Path]:
    return [path for row in cohort.rows for path in (row.image, row.mask)]


def measure_cohort(
    cohort: Cohort,
    measurement: Measurement,
    workers: Workers,
    extraction: Extraction,
    cache: Path | None = None,
    at_hand: Mapping[Row, Case] | None = None,
    gallery: Gallery | None = None,
) -> FeatureTable:
    """The feature table. Its other columns are the cohort's, any about the copies, ``status`` and ``note``.

    Pictures are drawn only for a ``gallery``, which receives them.
    """
    copies, facts, names = measurement.copies, measurement.facts, measurement.names
    deciding = [measurement.cache_key, [*facts, *names], copies, extraction.default_label]
    starts = [
        place for place, row in enumerate(cohort.rows) if not (place and _is_ring_of(row, cohort.rows[place - 1]))
    ]
    lesions = [cohort.rows[start:stop] for start, stop in pairwise([*starts, len(cohort.rows)])]
    threads: int | None = 1
    if is_alone := len(lesions) == 1 and not workers.scheduler:
        workers, threads = Workers(jobs=1), workers.jobs  # There is no other case to shield from a crash.
    else:
        compile_engine(extraction.common.setting.convention)
    store = Cache.for_settings(cache, deciding) if cache else None
    artist = gallery.artist(cohort.rows, measurement.drawings) if gallery else Artist()
    job = CaseJob(measurement.measure, extraction, store, artist, at_hand if at_hand and is_alone else {})

    def by_row() -> Iterator[tuple[int, Measured | Failure]]:
        for number, done in workers.stream(job, lesions, measurement.description):
            results, pictures = ([done] * len(lesions[number]), {}) if isinstance(done, Failure) else done
            if gallery:
                gallery.found[starts[number]] |= pictures
            yield from enumerate(results, starts[number])

    with using_threads(threads), announcing_compilation() if is_alone else nullcontext():
        table = tabulate(cohort, by_row(), names, copies, facts)
    if store:
        store.trim()
    return table


def tabulate(
    cohort: Cohort,
    results: Iterable[tuple[int, Measured | Failure]],
    names: Sequence[str],
    copies: Mapping[str, Sequence[object]],
    facts: Sequence[str] = (),
) -> FeatureTable:
    """The feature table of each row's place and result. The last three arguments are as in ``Measurement``."""
    count = len(next(iter(copies.values()))) if copies else 1
    values = np.full((len(cohort.rows), count, len(facts) + len(names)), np.nan)
    notes = np.empty((len(cohort.rows), count), dtype=object)
    acquisitions: list[dict[str, str]] = [{}] * len(cohort.rows)
    for index, result in results:
        if isinstance(result, Failure):
            notes[index] = result.reason
        else:
            values[index], notes[index], acquisitions[index] = result.values, result.notes, result.acquisition

    headers = pd.DataFrame(acquisitions)
    unconverted = unconverted_among_suv(headers.assign(sequence=[row.sequence for row in cohort.rows]))
    values[unconverted], notes[unconverted] = np.nan, NO_UNITS
    known, features = np.hsplit(values.reshape(notes.size, -1), [len(facts)])
    missing = np.isnan(features).sum(axis=1)
    added = pd.DataFrame(
        {name: list(labels) * len(cohort.rows) for name, labels in copies.items()}
        | dict(zip(facts, known.T, strict=True))
        | {
            "status": np.select([missing == len(names), missing > 0], ["failed", "partial"], "ok"),
            "note": pd.array(notes.ravel(), dtype="str"),
        }
    )
    carried = _carried(cohort.table, _with_shared_scans(headers, cohort))
    carried = carried.rename(columns=lambda name: f"cohort_{name}" if name.casefold() in added else name)
    rows = pd.concat([carried.loc[carried.index.repeat(count)].reset_index(drop=True), added], axis=1)
    return FeatureTable.of(rows).with_features(names, features)


def _is_ring_of(row: Row, other: Row) -> bool:
    return row.ring is not None and replace(row, ring=other.ring) == other


def _with_shared_scans(acquisition: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Keep the scans' digests only where different patients share one, or different files of one patient.

    A validation has to know the first. The second are one scan with several readers, and no repeat scans.
    """
    if SHARED_SCAN not in acquisition:
        return acquisition
    scans = acquisition.pop(SHARED_SCAN)
    owners = pd.Series(zip(FeatureTable.of(cohort.table).patients, (row.image for row in cohort.rows), strict=True))
    shared = pd.Series(pd.factorize(owners)[0]).groupby(scans).transform("nunique") > 1
    return acquisition.assign(**{SHARED_SCAN: scans.where(shared)}) if shared.any() else acquisition


def _carried(table: pd.DataFrame, acquisition: pd.DataFrame) -> pd.DataFrame:
    """The user's columns, and those from the scans' headers that the user has not given."""
    taken = {name.casefold() for name in table}
    return pd.concat([table, acquisition[[name for name in acquisition if name.casefold() not in taken]]], axis=1)
