"""A parameter file whose ``setting`` block may differ by sequence, as MR and PET of one cohort must."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrad.errors import InputError, suggestion
from robustrad.features.extractor import Extractor
from robustrad.io.cohort import Cohort
from robustrad.io.files import read_mapping
from robustrad.io.images import dimensions_of
from robustrad.io.row import Row
from robustrad.settings.extraction import Parameters
from robustrad.settings.parameters import parse_parameters
from robustrad.study.results import FilePath

Params = FilePath | Mapping[str, Any] | None


@dataclass(frozen=True)
class Extraction:
    common: Parameters
    sequences: dict[str, Parameters] = field(default_factory=dict)
    """By the sequence's name, in lower case."""

    def of(self, sequence: str | None) -> Parameters:
        return self.sequences.get((sequence or "").casefold(), self.common)

    def as_mapping(self) -> dict[str, Any]:
        """What ``read_extraction`` reads back."""
        written = self.common.as_mapping()
        if self.sequences:
            written["sequences"] = {name: own.as_mapping()["setting"] for name, own in self.sequences.items()}
        return written


def read_extraction(params: Params) -> Extraction:
    """From a parameter file or its content. Under ``sequences``, a sequence's name leads to its own settings."""
    written = dict(params or {}) if params is None or isinstance(params, Mapping) else read_mapping(Path(params))
    sequences = written.pop("sequences", None) or {}
    if not isinstance(sequences, Mapping) or not all(isinstance(own, Mapping) for own in sequences.values()):
        raise InputError("Under 'sequences', give each sequence's name and its settings, such as 'T1: {binWidth: 5}'.")
    return Extraction(
        parse_parameters(written),
        {
            str(name).strip().casefold(): parse_parameters(
                written | {"setting": {**(written.get("setting") or {}), **own}}
            )
            for name, own in sequences.items()
        },
    )


def default_label(parameters: Parameters) -> str | None:
    """The label of the rows that name none, with its layer."""
    label, layer = parameters.setting.label, parameters.setting.label_channel
    return f"{label or ''}{'' if layer is None else f'@{layer}'}" or None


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
