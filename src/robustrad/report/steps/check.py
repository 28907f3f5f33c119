"""The report of ``check``. Its summary already holds the cautions."""

from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Block, Canvas, Figure, Section, Table
from robustrad.report.privacy import anonymous_notes
from robustrad.report.steps.features import key_in

_HISTOGRAMS = {"voxels": "Voxels in the region", "grey_levels": "Grey levels before any filter"}


def check_sections(rows: pd.DataFrame, levels: pd.DataFrame) -> list[Section]:
    rows = rows.assign(note=anonymous_notes(rows))
    usable, failed = rows[rows["status"] == "ok"], rows[rows["status"] == "failed"]
    noted = usable[usable["note"] != ""]
    blocks: dict[str, list[Block]] = {"Rows": [], "Regions and grey levels": [], "Sites": []}
    if len(failed):
        blocks["Rows"].append(Table(failed[["row", "note"]], f"Rows that would fail, and why. {key_in('check.csv')}"))
    if len(noted):
        blocks["Rows"].append(Table(noted[["row", "note"]], "Rows that can be measured, with a note."))
    if len(usable):
        blocks["Regions and grey levels"] = [
            *(
                Figure(partial(_histogram, usable, name), f"{title}.", (4.2, 2.8))
                for name, title in _HISTOGRAMS.items()
            ),
            Table(
                levels if levels["sequence"].any() else levels.drop(columns="sequence"),
                "Grey levels in each image. Filters were tried on regions from the smallest to the largest.",
            ),
        ]
    if "site" in usable and usable["site"].notna().any():
        by = [usable[name] for name in ("sequence", "site") if usable[name].any()]
        counts = pd.crosstab(by, usable.get("outcome", "rows")).reset_index(allow_duplicates=True)
        blocks["Sites"].append(Table(counts, "Rows by site, and by outcome where there is one."))
    return [Section(title, content) for title, content in blocks.items() if content]


def _histogram(rows: pd.DataFrame, column: str, figure: Canvas) -> None:
    axes = figure.subplots()
    values = rows[column].clip(lower=1)
    edges = np.geomspace(values.min() / 1.1, values.max() * 1.1, 25).tolist()
    groups = dict(iter(values.groupby(rows["sequence"])))
    for name, group in groups.items():
        axes.hist(group, edges, alpha=0.7, label=name)
    axes.set(xscale="log", xlabel=_HISTOGRAMS[column], ylabel="Rows")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter("{x:,.0f}" if edges[-1] < 10 * edges[0] else "")
    if len(groups) > 1:
        axes.legend()
