"""The extractor for each row of a cohort."""

from collections.abc import Callable
from typing import Any

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import dimensions_of
from robustrad.io.row import Row
from robustrad.settings.extraction import Extraction


def cohort_dimensions(cohort: Cohort) -> int:
    """Whether the images are 2D or 3D, which decides the columns. The first readable one tells."""
    return next(filter(None, (dimensions_of(row.image) for row in cohort.rows)), 3)


class Extractors:
    """Called with a row of the cohort, gives the extractor for its sequence. All have the same ``columns``."""

    def __init__(self, extraction: Extraction, cohort: Cohort, engine: Callable[..., Any] = Extractor) -> None:
        present = {row.sequence.casefold() for row in cohort.rows if row.sequence}
        # A cohort may well hold only some of the sequences; an absent one beside an unnamed one is a misspelling.
        absent, unnamed = sorted(extraction.sequences.keys() - present), present - extraction.sequences.keys()
        if absent and not present:
            raise InputError(f"There are settings for the sequence '{absent[0]}', but no 'sequence' column. Add one.")
        if absent and unnamed:
            raise InputError(f"The cohort has no sequence '{absent[0]}'. {suggestion(absent[0], sorted(unnamed))}")
        dimensions = cohort_dimensions(cohort)
        self._common = engine(extraction.common, dimensions=dimensions)
        self._own = {
            name: engine(parameters, dimensions=dimensions) for name, parameters in extraction.sequences.items()
        }
        self.columns = list(self._common.columns)
        for name, extractor in self._own.items():
            if list(extractor.columns) != self.columns:
                raise InputError(
                    f"The settings of the sequence '{name}' give other columns than the rest. "
                    "Keep force2D and the filters' settings the same for all sequences."
                )

    def __call__(self, row: Row) -> Any:
        return self._own.get((row.sequence or "").casefold(), self._common)
