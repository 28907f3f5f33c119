"""Draws figures and charts, in the look that they all share."""

import warnings
from base64 import b64encode
from io import BytesIO
from typing import Any

from robustrad.report.blocks import Axes, Chart, Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
BLUE, GREEN = COLOURS[0], COLOURS[2]
GREY = "#8A9099"
_LONGEST_NAME = 24
_MOST_MARKED = 30  # Points of a line.

_STYLE = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so every script has its glyphs.
    "svg.hashsalt": "robustrad",
    "text.parse_math": False,  # Users' names stay text. Log axes therefore need plain tick labels.
}


def picture(block: Figure | Chart) -> str:
    """The block drawn as SVG, in a ``data:`` address."""
    import matplotlib.figure
    import matplotlib.style

    svg = BytesIO()
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = matplotlib.figure.Figure(block.size, dpi=150, layout="constrained")
        if isinstance(block, Chart):
            _draw_chart(block, canvas.subplots())
        else:
            block.draw(canvas)
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def dot_size(points: int) -> float:
    return min(max(3000 / max(points, 1), 6), 28)


def counted(name: str, count: int) -> str:
    """A group's name, shortened for a legend or an axis, with its size."""
    return f"{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + '…'} ({count:,})"


def _draw_chart(chart: Chart, axes: Axes) -> None:
    """Draws the series and their legend. Those past the last colour are grey, and share the entry "other"."""
    size = dot_size(sum(len(series.x) for series in chart.series))
    legend: dict[str, Any] = {}
    others = sum(len(series.x) for series in chart.series[len(COLOURS) :])
    for number, series in enumerate(chart.series):
        colour = COLOURS[number] if number < len(COLOURS) else GREY
        if chart.lines:
            style = ".-" if len(series.x) <= _MOST_MARKED else "-"
            legend[series.name if colour != GREY else "other"] = axes.plot(series.x, series.y, style, color=colour)[0]
        else:
            name = counted(series.name, len(series.x)) if colour != GREY else counted("other", others)
            legend[name] = axes.scatter(series.x, series.y, size, colour, alpha=0.75, linewidths=0, rasterized=True)
    axes.set(xlabel=chart.x, ylabel=chart.y)
    if chart.guides:
        chart.guides(axes)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "markerscale": (28 / size) ** 0.5, "handletextpad": 0}
    # Given outright, because Matplotlib would drop a name that starts with an underscore.
    axes.legend(list(legend.values()), list(legend), fontsize=8, **({} if chart.lines else beside))
