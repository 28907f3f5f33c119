"""How far our values are from PyRadiomics's, for one case."""

import time
from collections.abc import Sequence
from typing import cast

import numpy as np

from robustrad.features.extractor import Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.jobs.extractors import Extractors
from robustrad.jobs.reference import PyRadiomicsExtractor

TOLERANCE = 1e-5
MEASURES = ("differing", "largest_difference", "seconds", "seconds_pyradiomics")

# Below this a value is zero but for rounding; a square root turns such an error into a far larger one.
_NOISE, _NOISE_OF_ROOTS = 1e-10, 1e-7
_ROOTS = ("_MCC", "_Imc2", "_LeastAxisLength", "_Flatness")


def differences(ours: np.ndarray, theirs: np.ndarray, columns: Sequence[str]) -> np.ndarray:
    """Relative differences; infinite where only one value is undefined."""
    noise = np.array([_NOISE_OF_ROOTS if column.endswith(_ROOTS) else _NOISE for column in columns])
    relative = np.abs(ours - theirs) / (np.abs(theirs) + noise / TOLERANCE)
    return np.where(np.isnan(ours) == np.isnan(theirs), np.nan_to_num(relative), np.inf)


def compare(ours: Extractors, theirs: Extractors, case: Case, row: Row) -> list[Features]:
    """The MEASURES of one case, with a note that names the features that differ most."""
    reference = cast(PyRadiomicsExtractor, theirs(row))
    expected = reference.extract(case.image, case.mask)
    start = time.perf_counter()
    found = ours(row).extract(case.image, case.mask)
    seconds = time.perf_counter() - start
    apart = differences(found.values, expected.values, found.columns)
    notes = tuple(
        f"{found.columns[at]} is {found.values[at]:.7g}, not {expected.values[at]:.7g}."
        for at in np.argsort(-apart)[:3]
        if apart[at] > TOLERANCE
    )
    return [Features(np.array([np.sum(apart > TOLERANCE), apart.max(), seconds, reference.seconds]), notes)]
