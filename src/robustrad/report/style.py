"""The look that all figures share."""

import warnings
from base64 import b64encode
from io import BytesIO

from robustrad.report.blocks import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
BLUE, VERMILION, GREEN = COLOURS[:3]
GREY = "#8A9099"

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


def picture(figure: Figure) -> str:
    """The figure as an address that holds the picture itself."""
    import matplotlib.figure
    import matplotlib.style

    svg = BytesIO()
    with matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = matplotlib.figure.Figure(figure.size, dpi=150, layout="constrained")
        figure.draw(canvas)
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()
