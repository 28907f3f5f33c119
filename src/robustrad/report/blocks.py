"""The parts of a report."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Self, TypeAlias

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure
    import pandas as pd

# Matplotlib is loaded only when a page is drawn.
Canvas: TypeAlias = "matplotlib.figure.Figure"
Axes: TypeAlias = "matplotlib.axes.Axes"


@dataclass(frozen=True)
class Caution:
    """A paragraph that stands out: something to distrust."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Text to be copied, with its lines and tabs kept."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table, shown without its index, to three significant figures, and cut short if it is long."""

    frame: "pd.DataFrame"
    caption: str = ""
    blank: str | None = None
    """What the Word file tells the authors in an empty cell of the last column, if that is theirs to fill in."""


def cell_text(value: Any) -> str:
    """A table's cell as the page and the Word file show it."""
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_float(value):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)


@dataclass(frozen=True, eq=False)
class Figure:
    """A picture that Slicer does not draw. ``draw`` fills an empty Matplotlib figure of ``size`` inches."""

    draw: Callable[[Canvas], object]
    caption: str
    size: tuple[float, float] = (6.4, 3.8)
    data: "pd.DataFrame | None" = None
    """The numbers to export with it. Without them, the points that it draws are exported."""
    chart: "Chart | None" = None
    """What Slicer draws in its place, if anything."""


@dataclass(frozen=True)
class Series:
    """Named points. Slicer shows a point's label under the mouse; the report never does, as it may name a patient."""

    name: str
    x: list[float]
    y: list[float]
    labels: list[str]
    band: list[tuple[float, float]] = field(default_factory=list)
    """The low and high end at each point, which the report shades and Slicer leaves out."""

    @classmethod
    def of(cls, name: object, x: Iterable[float], y: Iterable[float], labels: Iterable[object] = ()) -> Self:
        """The series of those points that are finite."""
        points = zip(x, y, chain(labels, repeat(name)), strict=False)
        kept = [(float(a), float(b), str(label)) for a, b, label in points if math.isfinite(a) and math.isfinite(b)]
        return cls(str(name), [a for a, _, _ in kept], [b for _, b, _ in kept], [label for _, _, label in kept])

    @classmethod
    def banded(
        cls, name: object, x: Iterable[float], y: Iterable[float], low: Iterable[float], high: Iterable[float]
    ) -> Self:
        series, ends = cls.of(name, x, y), dict(zip(x, zip(low, high, strict=True), strict=True))
        return replace(series, band=[(float(ends[at][0]), float(ends[at][1])) for at in series.x])


@dataclass(frozen=True, eq=False)
class Chart:
    """Lines or dots, as data that both the report and Slicer draw. Titles must differ within a result.

    ``x`` and ``y`` are the axes' titles. In the report, the title and ``about`` are the caption, and ``guides`` adds
    limits, thresholds or shading to the axes.
    """

    title: str
    x: str
    y: str
    series: Sequence[Series]
    lines: bool = False
    about: str = ""
    guides: Callable[[Axes], object] | None = None
    size: tuple[float, float] = (5.2, 3.5)
    legend_above: bool = False
    """For lines that leave no corner free."""

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.about}".strip()

    @property
    def data(self) -> "pd.DataFrame":
        """A row for each point, without its label."""
        import pandas as pd

        points = [(series.name, *point) for series in self.series for point in zip(series.x, series.y, strict=True)]
        table = pd.DataFrame(points, columns=["series", self.x, self.y])
        if any(series.band for series in self.series):
            unknown = [(math.nan, math.nan)]
            table[["low", "high"]] = [ends for series in self.series for ends in series.band or unknown * len(series.x)]
        return table


Block = str | Caution | Bullets | Code | Table | Figure | Chart


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A plain string is a paragraph; small figures in a row sit side by side."""

    title: str
    blocks: Sequence[Block] = field(default_factory=list)
