"""The work of ``check``: a quick look at every case, and a full trial of a few."""

import math
import time
import tracemalloc
from dataclasses import dataclass, replace
from functools import partial
from hashlib import blake2b

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Extractor, Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.jobs.measuring import scan_digest
from robustrad.jobs.modality import Modality, modality_of
from robustrad.jobs.pictures import Artist, Pictures
from robustrad.jobs.rings import for_row
from robustrad.runtime.tasks import Failure, attempt
from robustrad.settings.catalogue import ENTROPY_FAMILY
from robustrad.settings.extraction import Extraction
from robustrad.settings.rings import Ring
from robustrad.volume import bounding_box, touches_edge


@dataclass(frozen=True)
class Look:
    notes: tuple[str, ...]
    acquisition: dict[str, str]
    modality: Modality
    spacing: tuple[float, ...]
    voxels: int
    grey_levels: int
    touches_edge: bool
    image_bytes: int
    image_digest: str
    mask_digest: str
    reading_seconds: float
    rings: dict[str, tuple[str, ...] | Failure]
    """By each ring's name, its notes or why it cannot be measured."""

    @property
    def volume(self) -> float:
        return self.voxels * math.prod(self.spacing)


@dataclass(frozen=True)
class Trial:
    levels: dict[str, int]
    notes: tuple[str, ...]
    undefined: int
    seconds: float
    peak_bytes: int


def look(extraction: Extraction, artist: Artist, row: Row) -> tuple[Look | Failure, Pictures]:
    """Prepares and bins the region as the run will, which finds most of what would fail. It is drawn in any case."""
    start = time.perf_counter()
    case = read_row(row, extraction)
    return attempt(partial(_look, extraction, case, time.perf_counter() - start), row), artist.draw(case, row)


def _look(extraction: Extraction, case: Case, seconds: float, row: Row) -> Look:
    parameters = extraction.of(row.sequence)
    unfiltered = {"Original": parameters.imageType.get("Original", {})}
    least = replace(
        parameters, imageType=unfiltered, featureClass={ENTROPY_FAMILY[parameters.setting.convention]: ("Entropy",)}
    )
    extractor = Extractor(least, dimensions=case.mask.ndim)
    features = extractor.extract(case.image, case.mask)
    box = bounding_box(case.mask)
    return Look(
        notes=(*case.notes, *features.notes),
        acquisition=case.acquisition,
        modality=modality_of(case, row),
        spacing=case.image.spacing,
        voxels=int(np.count_nonzero(case.mask[box])),
        grey_levels=features.levels.get("original", 0),
        touches_edge=touches_edge(box, case.mask.shape),
        image_bytes=case.image.array.nbytes,
        image_digest=scan_digest(case.image.array),
        mask_digest=blake2b(str(box).encode() + case.mask[box].tobytes()).hexdigest(),
        reading_seconds=seconds,
        rings={
            name: ring if isinstance(ring, Failure) else ring.notes
            for name, ring in _rings(extractor, case, row, extraction).items()
        },
    )


def _rings(extractor: Extractor, case: Case, row: Row, extraction: Extraction) -> dict[str, Features | Failure]:
    def measure(ring: Ring) -> Features:
        features = for_row(extractor, case, replace(row, ring=ring)).extract(case.image, case.mask)
        if np.isnan(features.values).all():
            raise InputError(" ".join(features.notes))
        return features

    return {ring.name: attempt(measure, ring) for ring in extraction.rings.rings_of(row.sequence)}


def trial(extraction: Extraction, row: Row) -> Trial:
    """Extract every feature of one row and its rings, and measure the time and memory that takes."""
    case = read_row(row, extraction)
    extractor = Extractor(extraction.of(row.sequence), dimensions=case.mask.ndim)
    # Tracing slows the work, and so does loading the engine; the second run is the one to time.
    tracemalloc.start()
    try:
        extractor.extract(case.image, case.mask)
        _rings(extractor, case, row, extraction)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    start = time.perf_counter()
    features = extractor.extract(case.image, case.mask)
    _rings(extractor, case, row, extraction)
    seconds = time.perf_counter() - start
    return Trial(dict(features.levels), features.notes, int(np.isnan(features.values).sum()), seconds, peak)
