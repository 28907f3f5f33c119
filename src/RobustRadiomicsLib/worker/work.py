"""What every task starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.regions import with_labels
from robustrad.settings.sources import Labels
from robustrad.study.output import FolderOutput
from robustrad.study.results import Results
from RobustRadiomicsLib.worker.inputs import table_file
from RobustRadiomicsLib.worker.outputs import tables_answer

Answer = dict[str, Any]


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

    @cached_property
    def input(self) -> Path:
        return table_file(self.source, self.output / "input")

    @cached_property
    def cohort(self) -> Cohort:
        return with_labels(read_cohort(self.input), self.label, self.labels)

    def suited(self, params: Any, suit: bool) -> Any:
        """The extraction settings. With ``suit``, those that ``params`` leaves open are chosen for this cohort."""
        if not suit:
            return params
        from robustrad.io.parameters import read_extraction
        from robustrad.runtime.progress import announce
        from robustrad.study.advice import advise

        given = read_extraction(params).as_mapping()
        advice = advise(self.cohort, given["imageType"], given["setting"]["suv"])
        for reason in advice.reasons:
            announce(reason)
        chosen = (params.get("setting") or {}) if isinstance(params, Mapping) else given["setting"]
        sequences = {name: theirs | chosen for name, theirs in advice.params.get("sequences", {}).items()}
        return given | advice.params | {"setting": advice.params["setting"] | chosen, "sequences": sequences}

    def answer(self, title: str, results: Results, first: str = "", offer: str = "") -> Answer:
        """The answer for Slicer. ``offer`` names the table that becomes the panels' input of that name."""
        if results.sections and not (self.output / "report.html").exists():
            FolderOutput(self.output, (), title).write(replace(results, tables={}, files={}))
        cohort = self.source.get("cohort") or (str(self.input) if self.source else None)
        return tables_answer(title, results, self.output, self.scratch, first) | {"cohort": cohort, "offer": offer}
