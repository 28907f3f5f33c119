"""Which cases were measured, and why the others were not."""

import pandas as pd

from robustrad.report.blocks import Block, Bullets, Caution, Section, Table

CASES = "Cases"
IDENTIFIERS = ("patient", "case", "sequence", "region", "label")


def cases_section(rows: pd.DataFrame, sentence: str, notes: list[str]) -> Section:
    """The section on failed and noted rows. ``rows`` is the feature table without its features."""
    blocks: list[Block] = [sentence]
    if notes:
        blocks.append(Bullets(notes))
    names = [name for name in IDENTIFIERS if name in rows] or ["image", "mask"]
    failed = rows[rows["status"] == "failed"]
    if len(failed):
        blocks += [
            Caution("Rows that failed are left out of every analysis."),
            Table(failed[[*names, "note"]].drop_duplicates(), "Rows that failed, and why."),
        ]
    noted = rows[(rows["status"] != "failed") & (rows["note"] != "")]
    if len(noted):
        counts = noted.groupby(["status", "note"])[names[0]].agg(rows="size", example="first").reset_index()
        counts = counts.sort_values(["status", "rows"], ascending=False)
        blocks.append(Table(counts.head(10), "The commonest notes on the other rows. A partial row lacks some values."))
    return Section(CASES, blocks)
