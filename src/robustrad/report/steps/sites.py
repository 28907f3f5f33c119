"""Drawing cases by their site."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from robustrad.report.style import COLOURS, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONGEST_NAME = 24


def coloured_groups(labels: np.ndarray) -> list[tuple[str, np.ndarray, str]]:
    """The name, cases and colour of each label, the commonest first. Those past the last colour share grey."""
    named = pd.Series(labels[labels != ""]).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    groups = [
        (f"{name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + '…'} ({count})", labels == name, colour)
        for (name, count), colour in zip(named.items(), COLOURS, strict=False)
    ]
    rest = ~np.isin(labels, named.index[: len(COLOURS)])
    return groups + [(f"other ({rest.sum()})", rest, GREY)] * bool(rest.any())


def draw_components(axes: "Axes", scores: np.ndarray, explained: np.ndarray, labels: np.ndarray) -> None:
    """The cases on the first two principal components, coloured by label."""
    for name, members, colour in coloured_groups(labels):
        axes.scatter(
            scores[members, 0],
            scores[members, 1],
            s=dot_size(len(scores)),
            color=colour,
            alpha=0.8,
            linewidths=0,
            label=name,
            rasterized=True,
        )
    axes.set(xlabel=f"Component 1 ({explained[0]:.0%})", ylabel=f"Component 2 ({explained[1]:.0%})")


def legend_beside(axes: "Axes", title: str) -> None:
    # Given outright, because Matplotlib would drop a name that starts with an underscore.
    labelled = [dots for dots in axes.collections if not str(dots.get_label()).startswith("_child")]
    axes.legend(
        labelled, [str(dots.get_label()) for dots in labelled], title=title, loc="upper left", bbox_to_anchor=(1, 1)
    )


def dot_size(cases: int) -> float:
    return float(np.clip(3000 / cases, 6, 28))
