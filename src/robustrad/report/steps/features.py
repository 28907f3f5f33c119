"""Which cases were measured, and why the others were not."""

import pandas as pd

from robustrad.report.blocks import Block, Bullets, Caution, Section, Table
from robustrad.report.privacy import anonymous_notes

CASES = "Cases"


def key_in(table: str) -> str:
    """The sentence that says where a row's number leads."""
    return f"{table} has each row's patient and full note. Rows are counted from 1, without any copies."


def cases_section(rows: pd.DataFrame, sentence: str, notes: list[str]) -> Section:
    """The section on failed and noted rows. ``rows`` is the feature table without its features."""
    blocks: list[Block] = [sentence]
    if notes:
        blocks.append(Bullets(notes))
    rows = rows[rows["note"] != ""]
    rows = rows.assign(row=rows.index + 1, note=anonymous_notes(rows))
    failed = rows[rows["status"] == "failed"]
    if len(failed):
        blocks += [
            Caution("Rows that failed are left out of every analysis."),
            Table(failed.filter(["row", "sequence", "note"]), f"Rows that failed, and why. {key_in('features.csv')}"),
        ]
    noted = rows[rows["status"] != "failed"]
    if len(noted):
        counts = noted.groupby(["status", "note"])["row"].agg(**{"rows": "size", "first row": "first"}).reset_index()
        counts = counts.sort_values(["status", "rows"], ascending=False)
        blocks.append(Table(counts.head(10), "The commonest notes on the other rows. A partial row lacks some values."))
    return Section(CASES, blocks)
