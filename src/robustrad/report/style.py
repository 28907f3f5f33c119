"""Draws figures and charts, in the look that they all share."""

import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from io import StringIO
from typing import Any
from weakref import WeakKeyDictionary

from robustrad.report.blocks import Axes, Canvas, Chart, Figure
from robustrad.report.export.drawing import Drawing
from robustrad.wording import printable

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
BLUE, GREEN = COLOURS[0], COLOURS[2]
GREY = "#8A9099"
FONT, TYPE_SIZE = "DejaVu Sans", 9
_LONGEST_NAME = 24
_PANELS_ACROSS = 3
_MOST_MARKED = 30  # Points of a line.

_STYLE = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.family": [FONT, "sans-serif"],
    "font.size": TYPE_SIZE,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so every script has its glyphs.
    "svg.hashsalt": "robustrad",
    "text.parse_math": False,  # Users' names stay text. Log axes therefore need plain tick labels.
}
_DRAWN: WeakKeyDictionary[Figure | Chart, tuple[bytes, Drawing]] = WeakKeyDictionary()


def picture(block: Figure | Chart) -> str:
    """The block drawn as SVG, in a ``data:`` address."""
    return "data:image/svg+xml;base64," + b64encode(_drawn(block)[0]).decode()


def drawing_of(block: Figure | Chart) -> Drawing:
    return _drawn(block)[1]


@contextmanager
def our_look(changes: Mapping[str, Any] | None = None) -> Iterator[None]:
    import matplotlib.style

    with matplotlib.style.context(_STYLE | dict(changes or {}), after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def svg_of(canvas: Canvas) -> bytes:
    canvas.savefig(
        svg := StringIO(), format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return printable(svg.getvalue()).encode()


def _drawn(block: Figure | Chart) -> tuple[bytes, Drawing]:
    """Draws the block once, for both the page and the stored report."""
    import matplotlib.figure

    from robustrad.report.export.capture import capture

    if block not in _DRAWN:
        with our_look():
            canvas = matplotlib.figure.Figure(block.size, dpi=72, layout="constrained")  # SVG's own resolution.
            if isinstance(block, Chart):
                _draw_chart(block, canvas.subplots())
            else:
                block.draw(canvas)
            _DRAWN[block] = svg_of(canvas), capture(canvas)
    return _DRAWN[block]


def dot_size(points: int) -> float:
    return min(max(3000 / max(points, 1), 6), 28)


def counted(name: str, count: int) -> str:
    """A group's name, shortened for a legend or an axis, with its size."""
    return f"{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + '…'} ({count:,})"


def side_by_side(charts: Sequence[Chart], caption: str) -> Figure:
    """Charts with the same axes and series as the panels of one figure. Slicer does not draw it."""
    import pandas as pd

    rows = -(-len(charts) // _PANELS_ACROSS)
    data = pd.concat([chart.data.assign(panel=chart.title) for chart in charts], ignore_index=True)
    data.insert(0, "panel", data.pop("panel"))
    return Figure(partial(_draw_panels, charts, rows), caption, (8.4, 0.9 + 2.3 * rows), data)


def _draw_panels(charts: Sequence[Chart], rows: int, canvas: Canvas) -> None:
    across = -(-len(charts) // rows)
    legend: dict[str, Any] = {}
    panels = canvas.subplots(rows, across, sharey=True, squeeze=False).ravel()
    for axes, chart in zip(panels, charts, strict=False):
        legend |= _draw_series(chart, axes)
        axes.set(title=printable(chart.title), xlabel="", ylabel="")
    for axes, chart in zip(panels, charts, strict=False):  # Last, since a limit would stop the shared axis growing.
        if chart.guides:
            chart.guides(axes)
    for unused in panels[len(charts) :]:
        unused.remove()
    canvas.supxlabel(charts[0].x, fontsize=TYPE_SIZE)
    canvas.supylabel(charts[0].y, fontsize=TYPE_SIZE)
    canvas.legend(
        list(legend.values()), list(legend), loc="outside upper center", ncols=min(len(legend), 6), fontsize=8
    )


def _draw_chart(chart: Chart, axes: Axes) -> None:
    legend, size = _draw_series(chart, axes), dot_size(sum(len(series.x) for series in chart.series))
    if chart.guides:
        chart.guides(axes)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "markerscale": (28 / size) ** 0.5, "handletextpad": 0}
    # Given outright, because Matplotlib would drop a name that starts with an underscore.
    handles, names = list(legend.values()), list(legend)
    if chart.legend_above:
        canvas: Any = axes.figure
        canvas.legend(
            handles, names, loc="outside upper center", ncols=2 + (len(legend) > 4), fontsize=8, columnspacing=1
        )
    else:
        axes.legend(handles, names, fontsize=8, **({} if chart.lines else beside))


def _draw_series(chart: Chart, axes: Axes) -> dict[str, Any]:
    """Returns the legend's entries. Series past the last colour are grey, and share the entry "other"."""
    size = dot_size(sum(len(series.x) for series in chart.series))
    legend: dict[str, Any] = {}
    others = sum(len(series.x) for series in chart.series[len(COLOURS) :])
    for number, series in enumerate(chart.series):
        colour = COLOURS[number] if number < len(COLOURS) else GREY
        if series.band:
            low, high = zip(*series.band, strict=True)
            axes.fill_between(series.x, low, high, color=colour, alpha=0.15, linewidth=0)
        if chart.lines:
            style = ".-" if len(series.x) <= _MOST_MARKED else "-"
            legend[series.name if colour != GREY else "other"] = axes.plot(series.x, series.y, style, color=colour)[0]
        else:
            name = counted(series.name, len(series.x)) if colour != GREY else counted("other", others)
            legend[name] = axes.scatter(series.x, series.y, size, colour, alpha=0.75, linewidths=0, rasterized=True)
    axes.set(xlabel=printable(chart.x), ylabel=printable(chart.y))
    return {printable(name): handle for name, handle in legend.items()}
