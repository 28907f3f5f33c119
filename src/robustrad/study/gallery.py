"""The pictures that a study collects while it measures, and the contact sheet that it makes of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from robustrad.io.cohort import Cohort
from robustrad.io.row import Row
from robustrad.jobs.pictures import LESION_PICTURE, Artist, Draw, Pictures, lesion_picture
from robustrad.report.pictures.sheet import SHEET, Tile, about_picture, sheet_pages
from robustrad.stats.suspects import is_telling, rank
from robustrad.study.results import Results
from robustrad.tables.feature_table import FeatureTable
from robustrad.wording import Remark, caution, detail, numbered_rows

SHEET_FILES = (SHEET, "contact_sheet.csv")
PARTS = ("sequence", "timepoint", "region", "reader")
_NOTHING_FOUND = "No contour stands out, but only your eyes can tell whether each is on the right lesion."
_MOST_EXAMPLES, _LESIONS_AN_EXAMPLE = 3, 20


@dataclass
class Gallery:
    """``found`` has the pictures so far, by the place of their row in the cohort."""

    large: bool = False
    found: dict[int, Pictures] = field(default_factory=lambda: defaultdict(dict))

    def artist(self, rows: Sequence[Row], of_copies: Mapping[str, Draw]) -> Artist:
        """It draws every lesion, unless an earlier step has, and the copies of a few that are spread over the rows."""
        lesions = [row for row in rows if not row.ring]
        count = min(_MOST_EXAMPLES, 1 + len(lesions) // _LESIONS_AN_EXAMPLE)
        examples = lesions[:: max(len(lesions) // count, 1)][:count]
        return Artist(
            {} if self.found else {LESION_PICTURE: partial(lesion_picture, large=self.large)}, of_copies, examples
        )

    def facts(self, places: Sequence[int]) -> pd.DataFrame:
        return pd.DataFrame([(self.found[place].get(LESION_PICTURE) or {}).get("facts", {}) for place in places])

    def contact_sheet(self, cohort: Cohort, rows: pd.DataFrame) -> Results:
        """The sheet and its table. ``rows`` has the ``status`` and the ``note`` of each row of the cohort."""
        places = [place for place, row in enumerate(cohort.rows) if not row.ring]
        table = pd.concat([_identities(cohort, places), self.facts(places)], axis=1)
        table = table.assign(**{name: rows[name].to_numpy()[places] for name in ("status", "note")})
        verdicts = rank({name: table[name].to_numpy() for name in table if is_telling(name)}, len(table))
        names = [name_of(cells) for cells in table.to_dict("records")]
        tiles = []
        for verdict in verdicts:
            picture = self.found[places[verdict.place]].get(LESION_PICTURE)
            views = [view for _, view in picture["views"]] if picture else []
            about = " ".join([about_picture(picture) if picture else "", *verdict.remarks])
            tiles.append(Tile(places[verdict.place] + 1, names[verdict.place], views, verdict.reasons, about))
        examples = defaultdict(list)
        for name, place in zip(names, places, strict=True):
            for step, views in self.found[place].items():
                if step != LESION_PICTURE and views:
                    examples[step].append((name, views))

        table = table.iloc[[verdict.place for verdict in verdicts]].reset_index(drop=True)
        table["suspect"] = [" ".join(verdict.reasons) for verdict in verdicts]
        suspect = table[table["suspect"] != ""]
        lead = [f"{len(suspect):,} of {len(table):,} contours need a look." if len(suspect) else _NOTHING_FOUND]
        for remark, count in Counter(remark for verdict in verdicts for remark in verdict.remarks).most_common(1):
            lead.append(f"“{remark}” is true of {count:,}, too many to mark them out.")
        return Results(
            {"contact_sheet": table},
            files=sheet_pages(lead, tiles, examples),
            summary=[_about_sheet(suspect, len(table))],
        )


def name_of(cells: Mapping[str, object]) -> str:
    """What a page calls a row: its patient, unless the case's name holds that, its case, and which scan and region."""
    patient, case, *parts = (
        "" if pd.isna(cell := cells.get(role)) else str(cell) for role in ("patient", "case", *PARTS)
    )
    return ", ".join(filter(None, ["" if patient in case else patient, case, *parts]))


def _identities(cohort: Cohort, places: Sequence[int]) -> pd.DataFrame:
    table = FeatureTable.of(cohort.table)
    columns = {"row": np.arange(len(cohort.rows)) + 1}
    columns |= {role: np.array([getattr(row, role) for row in cohort.rows], object) for role in ("patient", "case")}
    columns |= {role: table.labels(role) for role in PARTS if role in cohort.table}
    files = cohort.table.filter(["image", "mask", "label"]).reset_index(drop=True)
    return pd.DataFrame(columns).join(files).iloc[list(places)].reset_index(drop=True)


def _about_sheet(suspect: pd.DataFrame, count: int) -> Remark:
    """Failed rows are told of elsewhere."""
    if not len(rows := suspect.loc[suspect["status"] != "failed", "row"]):
        return detail(f"Each contour is drawn on its scan in {SHEET}, which is for your own eyes.")
    return caution(
        f"{len(rows):,} of {count:,} contours may be wrong ({numbered_rows(rows, 8)}). "
        f"They come first in {SHEET}, which is for your own eyes."
    )
