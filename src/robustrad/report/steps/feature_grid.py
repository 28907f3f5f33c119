"""A heat map of filters by feature families."""

from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Canvas, Figure
from robustrad.robustness.groups import SHAPE

_MOST_FILTERS = 40


def heat_map(
    table: pd.DataFrame, values: pd.Series, summary: str, caption: str, colours: str = "YlOrRd"
) -> list[Figure]:
    """The mean or median of percentages in each cell, for a table that has been ``with_groups``. Shape has no cell."""
    grid = table.assign(value=values.astype(float))[table["kind"] != SHAPE]
    if not 0 < grid["filter"].nunique() <= _MOST_FILTERS or grid["value"].isna().all():
        return []
    grid = grid.groupby(["filter", "family"], sort=False)["value"].agg(summary).unstack(sort=False)
    return [Figure(partial(_draw, grid, colours), caption, (4.4, 0.9 + 0.22 * len(grid)))]


def _draw(grid: pd.DataFrame, colours: str, figure: Canvas) -> None:
    axes, values = figure.subplots(), grid.to_numpy()
    top = np.clip(np.nanmax(values), 10, 100)
    axes.pcolormesh(values, cmap=colours, vmin=0, vmax=top, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        text = "–" if np.isnan(value) else f"{value:.1f}" if value < 9.95 and value % 1 else f"{value:,.0f}"
        colour = "white" if value > 0.6 * top else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=7, color=colour, in_layout=False)
    axes.set_xticks(np.arange(grid.shape[1]) + 0.5, grid.columns, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(grid)) + 0.5, grid.index)
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)
