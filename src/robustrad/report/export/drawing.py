"""A figure as plain data, from which it can be drawn again at any width. Part of the stored report's format.

Colours are ``#rrggbbaa``, sizes are in points, and a missing number is None.
"""

from dataclasses import dataclass
from typing import Literal

Numbers = list[float | None]
Dash = Literal["-", "--", ":", "-.", "None"]


@dataclass(frozen=True)
class Points:
    x: Numbers
    y: Numbers
    in_data: tuple[bool, bool]
    """Whether x and y are in their axis's units. If not, they run from 0 to 1 across the panel."""


@dataclass(frozen=True)
class Pen:
    colour: str
    width: float
    dash: Dash = "-"
    marker: str = ""
    marker_size: float = 0
    fill: str = "#00000000"
    """The inside of a marker or a shape."""


@dataclass(frozen=True)
class Line:
    points: Points
    pen: Pen
    steps: Literal["default", "steps", "steps-pre", "steps-mid", "steps-post"]
    kind: Literal["line"] = "line"


@dataclass(frozen=True)
class Dots:
    """``areas``, ``fills`` and ``edges`` have one value for all dots, or one for each."""

    points: Points
    outline: list[tuple[float, float]]
    codes: list[int] | None
    areas: list[float]
    fills: list[str]
    edges: list[str]
    edge_width: float
    kind: Literal["dots"] = "dots"


@dataclass(frozen=True)
class Shape:
    """An outline, with Matplotlib's path codes. A bar lies, and a column stands."""

    points: Points
    codes: list[int] | None
    pen: Pen
    clipped: bool
    kind: Literal["shape", "bar", "column"] = "shape"


@dataclass(frozen=True)
class Cells:
    """A heat map or an image. ``x`` and ``y`` are the edges of its cells."""

    x: list[float]
    y: list[float]
    values: list[Numbers]
    colours: list[list[str]]
    pen: Pen
    kind: Literal["cells", "image"] = "cells"


@dataclass(frozen=True)
class Words:
    text: str
    size: float
    colour: str
    across: str
    upright: str
    rotation: float
    bold: bool


@dataclass(frozen=True)
class Label:
    points: Points
    words: Words
    box: Pen | None
    takes_room: bool
    kind: Literal["label"] = "label"


Mark = Line | Dots | Shape | Cells | Label


@dataclass(frozen=True)
class Legend:
    """``place`` is one of Matplotlib's, such as 'upper left', or 'outside'."""

    entries: list[tuple[str, Pen]]
    place: str
    columns: int
    size: float


@dataclass(frozen=True)
class Scale:
    """One axis of a panel."""

    title: str
    limits: tuple[float, float]
    spacing: Literal["linear", "log", "symlog", "logit"]
    linear_below: float | None
    ticks: list[tuple[float, Words]]
    minor_ticks: list[tuple[float, Words]]
    tick_length: float
    tick_gap: float
    factor: str
    """What stands at the axis's end, such as 1e6."""
    far_side: bool


@dataclass(frozen=True)
class Panel:
    """``place`` is the first and last row and column of the grid; without one, the panel's bounds in the figure."""

    place: tuple[float, float, float, float]
    titles: dict[str, Words]
    x: Scale
    y: Scale
    has_axes: bool
    spines: list[str]
    aspect: float | None
    marks: list[Mark]
    legend: Legend | None


@dataclass(frozen=True)
class Drawing:
    size: tuple[float, float]
    """In inches, in the report."""
    grid: tuple[list[float], list[float]] | None
    """The relative heights of the rows and widths of the columns."""
    panels: list[Panel]
    legends: list[Legend]
    titles: dict[str, str]
    """The whole figure's, for 'top', 'x' and 'y'."""
