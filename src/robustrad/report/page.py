"""The parts of a report, and the one self-contained page that they become. All text is escaped here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd

MAX_ROWS = 60


@dataclass(frozen=True)
class Caution:
    """A paragraph that stands out: something to distrust."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """Shown without its index, numbers to three significant figures, and no more than ``MAX_ROWS`` rows."""

    frame: "pd.DataFrame"
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """``draw`` fills an empty Matplotlib figure of ``size`` inches, in the shared style, when the page is made."""

    draw: Callable[["matplotlib.figure.Figure"], object]
    caption: str
    size: tuple[float, float] = (6.4, 3.8)


Block = str | Caution | Bullets | Table | Figure


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A plain string is a paragraph; small figures in a row sit side by side."""

    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def render(title: str, summary: Sequence[str], sections: Sequence[Section], record: Mapping[str, Any]) -> str:
    """The page. ``record`` holds the versions and settings, which close it."""
    import json

    import yaml
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from robustrad.report.style import picture

    environment = Environment(
        loader=PackageLoader("robustrad.report", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "align": lambda dtype_kind: "number" if dtype_kind in "iuf" else "text",
        "picture": picture,
        "cell": _cell,
    }
    return environment.get_template("page.html").render(
        title=title,
        summary=summary,
        sections=sections,
        max_rows=MAX_ROWS,
        version=record["versions"]["robustrad"],
        record=yaml.safe_dump(
            json.loads(json.dumps(record)), sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )


def _cell(value: Any) -> str:
    import pandas as pd

    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_float(value):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)
