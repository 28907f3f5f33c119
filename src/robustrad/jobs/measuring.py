"""Measuring one case, or finding it in the cache."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from hashlib import blake2b
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.features.compiling import before_compiling, rehearse
from robustrad.features.extractor import Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.io.scans import files_read, read_row
from robustrad.io.tables.roles import SHARED_SCAN
from robustrad.jobs.extractors import Extractors
from robustrad.jobs.pictures import Artist, Draw, Pictures
from robustrad.jobs.rings import for_row
from robustrad.runtime import cache
from robustrad.runtime.progress import announce
from robustrad.runtime.tasks import Failure, attempt
from robustrad.settings.extraction import Convention, Extraction

_SAMPLED_VOXELS = 100_000

Measure = Callable[[Case, Row], Sequence[Features]]


@dataclass(frozen=True)
class Measurement:
    """What to compute for every row of a cohort."""

    description: str
    measure: Measure
    """Gives the features of each copy of a case. Of the row, they may depend on ``key``, ``sequence`` and ``ring``."""
    names: Sequence[str]
    cache_key: object = None
    """Every setting and seed that the values depend on."""
    copies: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """The columns that name the copies, such as ``{"angle": [0, 5, 10]}``. Without any, there is one copy."""
    facts: Sequence[str] = ()
    """The names of the values that come before the features, and describe a copy."""
    drawings: Mapping[str, Draw] = field(default_factory=dict)
    """What draws a case's copies, by the name of the step."""


@dataclass(frozen=True)
class CaseJob:
    measure: Measure
    extraction: Extraction
    store: cache.Cache | None
    artist: Artist
    at_hand: Mapping[Row, Case] = field(default_factory=dict)
    """Cases that have been read already."""

    def __call__(self, rows: Sequence[Row]) -> tuple[list[cache.Measured | Failure], Pictures]:
        """Measure a lesion and its rings, whose scan is read once, and draw the lesion. A ring's failure is its own."""
        read = lru_cache(lambda: self.at_hand.get(rows[0]) or read_row(rows[0], self.extraction))
        results = [attempt(partial(self._measured, read), row) for row in rows]
        if not isinstance(results[0], Failure):
            return results, results[0].pictures
        # The picture of a contour that cannot be measured often shows why.
        return results, self.artist.draw(read(), rows[0]) if read.cache_info().currsize else {}

    def _measured(self, read: Callable[[], Case], row: Row) -> cache.Measured:
        entry, wanted = self._entry(row), self.artist.wanted(row).keys()
        measured = cache.load(entry) if entry else None
        if measured and wanted <= measured.pictures.keys():
            return replace(measured, pictures={name: measured.pictures[name] for name in wanted})
        case = read()
        if not measured:
            variants = self.measure(case, row)
            measured = cache.Measured(
                np.array([variant.values for variant in variants], dtype=float),
                [" ".join([*case.notes, *variant.notes]) for variant in variants],
                acquisition_of(case),
            )
        measured = replace(measured, pictures=self.artist.draw(case, row))
        if entry:
            with suppress(InputError):  # A cache that cannot be written must not cost the case.
                cache.store(entry, measured)
        return measured

    def _entry(self, row: Row) -> Path | None:
        if self.store is None:
            return None
        try:
            suv = self.extraction.of(row.sequence).setting.suv
            return self.store.entry(files_read(row), row.label, row.key, row.sequence, row.choice, suv, row.ring)
        except (OSError, InputError):  # Reading the case will say what is wrong with the file.
            return None


def measure_plainly(extractors: Extractors, description: str) -> Measurement:
    """The features of each case as it is."""
    return Measurement(description, partial(_extract, extractors), extractors.columns, extractors.cache_key)


def _extract(extractors: Extractors, case: Case, row: Row) -> list[Features]:
    return [for_row(extractors(row), case, row).extract(case.image, case.mask)]


def acquisition_of(case: Case) -> dict[str, str]:
    """The columns that describe the case's scan."""
    return case.acquisition | {SHARED_SCAN: scan_digest(case.image.array)}


def scan_digest(voxels: np.ndarray) -> str:
    """A digest that two files of one scan share, whatever their format. A sample of the voxels is enough for that."""
    step = int((voxels.size / _SAMPLED_VOXELS) ** (1 / voxels.ndim)) + 1
    sample = np.ascontiguousarray(voxels[(slice(None, None, step),) * voxels.ndim], np.float32)
    if np.count_nonzero(sample != sample.flat[0]) < _SAMPLED_VOXELS // 100:  # It may have missed all but background.
        sample = np.ascontiguousarray(voxels, np.float32)
    return blake2b(sample.data, digest_size=8, person=str(voxels.shape).encode()[:16]).hexdigest()


def compile_engine(convention: Convention = "pyradiomics") -> None:
    """Compile once, before workers would each do it."""
    with announcing_compilation():
        rehearse(convention)


def announcing_compilation() -> AbstractContextManager[object]:
    """For work in this process, which loads only the kernels that it needs."""
    message = "Compiling the feature engine. This happens once and takes under half a minute."
    return before_compiling(partial(copy_context().run, announce, message))  # Another thread may be the first.
