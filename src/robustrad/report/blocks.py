"""The parts of a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd


@dataclass(frozen=True)
class Caution:
    """A paragraph that stands out: something to distrust."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """Shown without its index, numbers to three significant figures, and only the first rows of a long one."""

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
