"""The extractor for each row of a cohort."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor, Features
from robustrad.io.images.case import dimensions_of
from robustrad.io.row import Row
from robustrad.settings.extraction import Extraction
from robustrad.volume import Volume


class AnyExtractor(Protocol):
    """What the engine, PyRadiomics and a patch dictionary have in common."""

    @property
    def columns(self) -> Sequence[str]: ...

    def extract(self, image: Volume, mask: np.ndarray) -> Features: ...


class Extractors(Protocol):
    """Called with a row of the cohort, gives the extractor for its sequence. All have the same ``columns``."""

    columns: list[str]
    cache_key: object
    """Whatever decides the values, apart from the case."""

    def __call__(self, row: Row) -> AnyExtractor: ...


def cohort_dimensions(rows: Sequence[Row]) -> int:
    """Whether the images are 2D or 3D, which decides the columns. The first readable one tells."""
    return next(filter(None, (dimensions_of(row.image) for row in rows)), 3)


class EngineExtractors(Extractors):
    """The extractors of a parameter file."""

    def __init__(
        self, extraction: Extraction, rows: Sequence[Row], engine: Callable[..., AnyExtractor] = Extractor
    ) -> None:
        present = {row.sequence.casefold() for row in rows if row.sequence}
        # A cohort may well hold only some of the sequences; an absent one beside an unnamed one is a misspelling.
        absent, unnamed = sorted(extraction.sequences.keys() - present), present - extraction.sequences.keys()
        if absent and not present:
            raise InputError(f"There are settings for the sequence '{absent[0]}', but no 'sequence' column. Add one.")
        if absent and unnamed:
            raise InputError(f"The cohort has no sequence '{absent[0]}'. {suggestion(absent[0], sorted(unnamed))}")
        dimensions = cohort_dimensions(rows)
        self._common = engine(extraction.common, dimensions=dimensions)
        self._by_sequence = {
            name: engine(parameters, dimensions=dimensions) for name, parameters in extraction.sequences.items()
        }
        self.columns, self.cache_key = list(self._common.columns), extraction.as_mapping()
        if odd := [name for name, extractor in self._by_sequence.items() if list(extractor.columns) != self.columns]:
            raise InputError(
                f"The settings of the sequence '{odd[0]}' give other columns than the rest. "
                "Keep force2D and the filters' settings the same for all sequences."
            )

    def __call__(self, row: Row) -> AnyExtractor:
        return self._by_sequence.get((row.sequence or "").casefold(), self._common)
