"""A heat map of filters by feature families."""

from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Figure
from robustrad.report.model.figures import draw_grid
from robustrad.robustness.groups import SHAPE

MOST_FILTERS = 40


def heat_map(
    table: pd.DataFrame, values: pd.Series, summary: str, caption: str, colours: str = "YlOrRd"
) -> list[Figure]:
    """The mean or median of percentages in each cell, for a table that has been ``with_groups``. Shape has no cell."""
    grid = table.assign(value=values.astype(float))[table["kind"] != SHAPE]
    if not 0 < grid["filter"].nunique() <= MOST_FILTERS or grid["value"].isna().all():
        return []
    grid = grid.groupby(["filter", "family"], sort=False)["value"].agg(summary).unstack(sort=False)
    texts = grid.map(
        lambda cell: "–" if np.isnan(cell) else f"{cell:.1f}" if cell < 9.95 and cell % 1 else f"{cell:,.0f}"
    )
    draw = partial(
        draw_grid, grid, texts.to_numpy(), (0, np.clip(grid.max(axis=None), 10, 100)), colours=colours, size=7
    )
    return [Figure(draw, caption, (4.4, 0.9 + 0.22 * len(grid)), grid.reset_index())]
