"""A worker's share of one case. Workers import this, so it leaves out pandas."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robustrad.errors import InputError
from robustrad.features.compiling import ensure_compiled
from robustrad.features.extractor import Features
from robustrad.io.images.case import Case, read_case
from robustrad.io.images.files import files_of
from robustrad.io.row import Row
from robustrad.runtime import cache
from robustrad.runtime.progress import announce

Measure = Callable[[Case, Row], Sequence[Features]]


@dataclass(frozen=True)
class CaseJob:
    measure: Measure
    default_label: int | str | None
    store: cache.Cache | None

    def __call__(self, row: Row) -> cache.Measured:
        entry = self._entry(row)
        if entry and (kept := cache.load(entry)):
            return kept
        case = read_case(row.image, row.mask, row.label, self.default_label)
        variants = self.measure(case, row)
        measured = cache.Measured(
            np.array([variant.values for variant in variants], dtype=float),
            [" ".join([*case.notes, *variant.notes]) for variant in variants],
            case.acquisition,
        )
        if entry:
            with suppress(InputError):  # A cache that cannot be written must not cost the case.
                cache.store(entry, measured)
        return measured

    def _entry(self, row: Row) -> Path | None:
        if self.store is None:
            return None
        try:
            return self.store.entry([*files_of(row.image), *files_of(row.mask)], row.label, row.key, row.sequence)
        except OSError:  # Reading the case will say what is wrong with the file.
            return None


def measure_plainly(extractor_for: Callable[[Row], Any], case: Case, row: Row) -> list[Features]:
    return [extractor_for(row).extract(case.image, case.mask)]


def compile_engine() -> None:
    """Compile once, before workers would each do it."""
    ensure_compiled(lambda: announce("Compiling the feature engine. This happens once and takes under half a minute."))
