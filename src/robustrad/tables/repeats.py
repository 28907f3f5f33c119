"""The rows of a table that repeat a case: by another reader, or on another scan."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from robustrad.io.tables.roles import SHARED_SCAN
from robustrad.robustness.repeats import RepeatKind, Repeats
from robustrad.settings.robustness import FEWEST_CASES
from robustrad.tables.feature_table import FeatureTable

# What tells a case's scans apart, best first. Two files may hold the same voxels.
_SCANS = ("diagnostics_Image-original_Hash", SHARED_SCAN, "image")


def repeats_in(part: FeatureTable, reader: str | None, cases: pd.MultiIndex | None = None) -> dict[RepeatKind, Repeats]:
    """Each kind of repeats that enough cases have, in the rows of one sequence, region and time point.

    Rows of one scan are its readers. Scans of one case are repeat scans, each with its readers averaged.
    Cases are numbered by their place in ``cases``, and any other is left out.
    """
    if not part.cases.has_duplicates:
        return {}
    part = part.take(part.measured).in_order_of_values()
    case = pd.factorize(part.cases)[0] if cases is None else cases.get_indexer(part.cases)
    scans = np.full(len(part), "", object)
    for column in _SCANS:
        scans = np.where(scans == "", part.labels(column), scans)
    values = np.where(np.isfinite(part.values), part.values, np.nan)
    rows = pd.DataFrame({"case": case, "scan": scans, "rater": part.labels(reader)})
    scan = rows.groupby(["case", "scan"], sort=False).ngroup().to_numpy()
    every = Repeats(values, scan, case, rows["rater"].to_numpy(str))
    found: dict[RepeatKind, Repeats] = {"repeats": replace(every, subjects=case)}
    if all(scans):
        by_scan = rows.groupby(scan).agg(case=("case", "first"), rater=("rater", _joined))
        means, of_scan = pd.DataFrame(values).groupby(scan).mean().to_numpy(), by_scan["case"].to_numpy()
        found = {"readers": every, "retest": Repeats(means, of_scan, of_scan, by_scan["rater"].to_numpy(str))}
    repeated = {kind: _repeated(repeats) for kind, repeats in found.items()}
    return {kind: repeats for kind, repeats in repeated.items() if len(set(repeats.cases)) >= FEWEST_CASES}


def _joined(raters: Iterable[str]) -> str:
    return "\n".join(sorted(filter(None, raters)))


def _repeated(repeats: Repeats) -> Repeats:
    rows = pd.Series(repeats.subjects).duplicated(keep=False).to_numpy() & (repeats.cases >= 0)
    return Repeats(repeats.values[rows], repeats.subjects[rows], repeats.cases[rows], repeats.raters[rows])
