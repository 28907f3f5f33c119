"""What a command gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from robustrad.report.blocks import Chart, Figure, Section

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Results:
    """The outcome of a command, whether or not it was written."""

    tables: dict[str, "pd.DataFrame"] = field(default_factory=dict)
    """By name, the main one first: ``features`` is written as features.csv."""
    metrics: dict[str, Any] = field(default_factory=dict)
    """Written as metrics.json."""
    sections: list[Section] = field(default_factory=list)
    """The report. Figures are drawn only when it is written."""
    files: dict[str, Any] = field(default_factory=dict)
    """By file name: bytes, a Volume, or plain data for JSON."""
    failed: int = 0
    """How many rows could not be done. The command then exits with 1."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Every setting used, by section of the study file; written with the versions as settings.json."""
    summary: list[str] = field(default_factory=list)
    """A few sentences for the console and the top of the report."""
    written: list[Path] = field(default_factory=list)
    reused: bool = False
    """Whether ``run`` found these results in the folder, with nothing changed since, and did not make them again."""

    @property
    def table(self) -> "pd.DataFrame":
        """The main table."""
        return next(iter(self.tables.values()))

    @property
    def charts(self) -> list[Chart]:
        """The report's charts that have any points, as data."""
        blocks = (block for section in self.sections for block in section.blocks)
        charts = (block.chart if isinstance(block, Figure) else block for block in blocks)
        return [chart for chart in charts if isinstance(chart, Chart) and any(series.x for series in chart.series)]

    def anonymous(self) -> Self:
        """These results with a summary, sections and settings that can be passed on: no patient or path is named."""
        from robustrad.report.privacy import Key

        key = Key(self.tables.values())
        return replace(
            self,
            summary=key.anonymous(self.summary),
            sections=key.anonymous(self.sections),
            settings=key.anonymous(self.settings),
        )

    def __repr__(self) -> str:
        return "\n".join([*self.summary, f"Results with the tables: {', '.join(self.tables) or 'none'}"])

    @classmethod
    def combine(cls, steps: Iterable[Self]) -> Self:
        """The steps' results as one. Names must differ between steps."""
        whole = cls()
        for step in steps:
            whole.tables |= step.tables
            whole.metrics |= step.metrics
            whole.sections += step.sections
            whole.files |= step.files
            whole.failed += step.failed
            whole.settings |= step.settings
            whole.summary += step.summary
        return whole
