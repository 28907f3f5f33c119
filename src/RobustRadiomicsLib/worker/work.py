"""What every task starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.regions import with_labels
from robustrad.io.tables.files import write_table
from robustrad.settings.sources import AUTO, Labels
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from RobustRadiomicsLib.worker.corrections import Corrections
from RobustRadiomicsLib.worker.inputs import table_file
from RobustRadiomicsLib.worker.outputs import tables_answer

Answer = dict[str, Any]

_STUDY_SUFFIXES = (".yaml", ".yml", ".json")
_REMEDY = (
    "Under Features, tick 'Suit grey levels and voxel size to the scans', or set the bin width or a parameter file."
)


@dataclass(frozen=True)
class Work:
    scratch: Path
    """Removed once Slicer has loaded the answer."""
    output: Path
    source: Mapping[str, Any]
    loaded: list[str]
    """The scans that the scene already holds."""
    label: int | str | None = None
    labels: Labels = None
    corrections: Corrections | None = None
    """For a task that measures a cohort's scans."""

    @cached_property
    def given(self) -> Path:
        """The input as the user gave it."""
        return table_file(self.source, self.output / "input")

    @cached_property
    def input(self) -> Path:
        """The input, or a copy of it that names the corrected contours. The scene's segments are taken as they are."""
        if "rows" in self.source or self.is_study_file:
            return self.given
        return self.corrected(self.given, self.label, self.labels)

    @property
    def is_study_file(self) -> bool:
        return self.given.suffix.lower() in _STUDY_SUFFIXES

    def corrected(self, cohort: Path, label: int | str | None, labels: Labels) -> Path:
        if not self.corrections or not self.corrections.records:
            return cohort
        if (table := self.corrections.applied(read_cohort(cohort), label, labels)) is None:
            return cohort
        write_table(table, path := self.output / "input" / "corrected_cohort.csv")
        return path

    @cached_property
    def cohort(self) -> Cohort:
        return with_labels(read_cohort(self.input), self.label, self.labels)

    def suited(self, params: Any) -> Any:
        """The extraction settings, with those that ``params`` leaves open chosen for this cohort."""
        from robustrad.io.files import read_mapping
        from robustrad.runtime.progress import announce
        from robustrad.study.advice import advise

        given = None if params == AUTO else params or {}
        advice = advise(self.cohort, read_mapping(given) if isinstance(given, str) else given)
        for reason in advice.reasons:
            announce(reason)
        return advice.params

    def check_width(self, params: Mapping[str, Any]) -> None:
        """Refuses the panel's settings if they leave the bin width at a default that does not suit the scans."""
        from robustrad.io.parameters import read_extraction
        from robustrad.io.scans import read_row
        from robustrad.runtime.progress import announce
        from robustrad.study.default_width import check_default_width

        if not {"binWidth", "binCount"} & params.get("setting", {}).keys():
            extraction = read_extraction(params)
            read = partial(read_row, extraction=extraction)
            for caution in check_default_width(self.cohort.rows, read, extraction.common.setting, _REMEDY):
                announce(caution)

    def answer(self, title: str, results: Results, first: str = "", offer: str = "") -> Answer:
        """The answer for Slicer. ``offer`` names the table that becomes the panels' input of that name."""
        if results.sections and not (self.output / "report.html").exists():
            FolderOutput(self.output, (), title).write(replace(results, tables={}, files={}))
        cohort = self.source.get("cohort") or (str(self.given) if self.source else None)
        return tables_answer(title, results, self.output, self.scratch, first) | {"cohort": cohort, "offer": offer}
