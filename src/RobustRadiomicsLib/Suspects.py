"""The order in which to look at a table's cases: those whose contour is most likely wrong come first.

Neither the outcome nor a model's errors count, since contours that were corrected by those would flatter the model.
"""

import re
from dataclasses import dataclass

import numpy as np
from slicer.i18n import tr as _

from robustrad.io.tables.roles import role_of
from RobustRadiomicsLib.Columns import CASE_COLUMNS, PART_OF_LESION, Columns
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.TableNodes import columnsOf

FAR = 3.5
"""Iglewicz and Hoaglin's limit, in standard deviations as the median absolute deviation estimates them."""
FEWEST_CASES = 8
_MAD_OF_NORMAL = 0.6745
_NOUNS = {
    "volume_ml": _("The volume in ml"),
    "VoxelVolume": _("The volume in mm³"),
    "PixelSurface": _("The area in mm²"),
    "Sphericity": _("The sphericity"),
    "Mean": _("The mean intensity"),
    "Minimum": _("The least intensity"),
    "Maximum": _("The greatest intensity"),
}
_TELLING = re.compile(rf"(?:original_(?:shape\w*|firstorder)_|(?=volume_ml))({'|'.join(_NOUNS)})(_\w{{4}})?")
_STATUS_COLUMNS = ("status", "note", "warning", "touches_edge")


@dataclass(frozen=True)
class Suspect:
    row: int
    name: str
    reasons: tuple[str, ...]
    """Empty for a case that gives no cause for doubt."""


def suspectsOf(table: Node) -> list[Suspect]:
    """Each lesion once: the failed ones, then the far outliers by distance, then those with a note, then the rest."""
    columns = columnsOf(table, lambda name: bool(role_of(name) or name in _STATUS_COLUMNS or _TELLING.fullmatch(name)))
    roles = {role_of(name): cells.astype(str) for name, cells in columns.items() if role_of(name) in CASE_COLUMNS}
    if not roles.keys() & {"patient", "case", "image"}:
        return []
    firstRows: dict[tuple[str, ...], int] = {}
    for row, cells in enumerate(zip(*roles.values(), strict=True)):
        # A ring or habitat stands for its lesion only in a table that has no row for that.
        lesion = (
            PART_OF_LESION.sub("", cell) if role == "region" else cell for role, cell in zip(roles, cells, strict=True)
        )
        firstRows.setdefault(tuple(lesion), row)
    rows = list(firstRows.values())
    groups = np.array([repr([roles[role][row] for role in ("sequence", "region") if role in roles]) for row in rows])
    found = _remarks(columns, rows)
    for name, values in columns.items():
        if (telling := _TELLING.fullmatch(name)) and values.dtype.kind == "f":
            for place, distance in enumerate(_distances(name, values[rows], groups).tolist()):
                if abs(distance) > FAR:
                    reason = (
                        _("{feature} is unusually high: {value:.4g}.")
                        if distance > 0
                        else _("{feature} is unusually low: {value:.4g}.")
                    )
                    found[place].append(
                        (abs(distance), reason.format(feature=_NOUNS[telling[1]], value=values[rows[place]]))
                    )
    suspects = []
    for row, reasons in sorted(zip(rows, found, strict=True), key=lambda pair: -max(pair[1], default=(0,))[0]):
        naming = [next((roles[role][row] for role in ("case", "patient", "image") if role in roles), "")]
        naming += [roles[role][row] for role in ("sequence", "timepoint", "region", "reader") if role in roles]
        texts = tuple(reason for weight, reason in sorted(reasons, reverse=True))
        suspects.append(Suspect(row, ", ".join(filter(None, naming)), texts))
    return suspects


def _remarks(columns: Columns, rows: list[int]) -> list[list[tuple[float, str]]]:
    """For each row, what its run said of it, each with a weight."""
    blank = np.full(max(rows, default=0) + 1, "")
    status, note, warning, edge = (columns.get(name, blank).astype(str) for name in _STATUS_COLUMNS)
    found = []
    for row in rows:
        remarks = [
            ({"failed": np.inf, "partial": FAR}.get(status[row], 1.0), str(note[row])),
            (FAR, str(warning[row])),
            (2.0, _("It touches the edge of its image.") if edge[row].lower() == "true" else ""),
        ]
        found.append([(weight, text) for weight, text in remarks if text not in ("", "nan")])
    return found


def _distances(name: str, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """From the median of the same sequence and region. Sizes count by their logarithm, since they are skewed."""
    if re.search("volume|surface", name, re.IGNORECASE):
        values = np.log(np.where(values > 0, values, np.nan))
    distances = np.zeros(len(values))
    for group in np.unique(groups):
        members = (groups == group) & np.isfinite(values)
        if members.sum() >= FEWEST_CASES:
            offsets = values[members] - np.median(values[members])
            if spread := np.median(np.abs(offsets)):
                distances[members] = _MAD_OF_NORMAL * offsets / spread
    return distances
