"""The order in which to look at a table's cases, which is that of the contact sheet: suspect contours first."""

from dataclasses import dataclass

from robustrad.io.tables.roles import role_of
from robustrad.stats.suspects import is_telling, rank
from RobustRadiomicsLib.Columns import CASE_COLUMNS, PART_OF_LESION
from RobustRadiomicsLib.Nodes import Node
from RobustRadiomicsLib.TableNodes import columnsOf


@dataclass(frozen=True)
class Suspect:
    row: int
    name: str
    reasons: tuple[str, ...]
    """Empty for a case that gives no cause for doubt."""


def suspectsOf(table: Node) -> list[Suspect]:
    """Each lesion once: the failed ones, then the suspect ones, worst first, then the rest."""
    columns = columnsOf(table, lambda name: bool(role_of(name) or is_telling(name)))
    roles = {str(role_of(name)): cells.astype(str) for name, cells in columns.items() if role_of(name) in CASE_COLUMNS}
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
    telling = {name: cells[rows] for name, cells in (columns | roles).items() if is_telling(name)}
    suspects = []
    for verdict in rank(telling, len(rows)):
        row = rows[verdict.place]
        naming = [next((roles[role][row] for role in ("case", "patient", "image") if role in roles), "")]
        naming += [roles[role][row] for role in ("sequence", "timepoint", "region", "reader") if role in roles]
        suspects.append(Suspect(row, ", ".join(filter(None, naming)), tuple(verdict.reasons)))
    return suspects
