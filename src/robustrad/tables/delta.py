"""The change in each feature from a case's first time point to each later one.

In a model or a robustness test, the changes are further rows, which stand beside the time points as ``delta-post``.
In a file they are further columns of the later rows. Either is worked out anew from the time points' own values.
"""

from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.settings.delta import Change, DeltaSettings
from robustrad.tables.feature_table import FeatureTable, Parts
from robustrad.tables.measurements import BOTH_SITES
from robustrad.tables.timepoints import order_of, with_visits
from robustrad.wording import listing, name_key

CHANGE_OF_PREFIX: dict[str, Change] = {f"delta-{kind}": kind for kind in get_args(Change)}
"""How the columns of each kind of change start."""
_PART = "delta-{}"
_UNDATED = "No change: its 'timepoint' is empty."
_LESION = ("sequence", "region")


@dataclass(frozen=True)
class Delta:
    """Which change is taken, and between which time points. The first is the baseline."""

    kind: Change
    timepoints: tuple[str, ...]

    @classmethod
    def stored(cls, written: dict | None) -> Self | None:
        return cls(written["delta"], tuple(written["timepoints"])) if written else None

    @classmethod
    def of(cls, table: FeatureTable) -> Self | None:
        """The change that a table of a study was given."""
        return cls.stored(table.origin.settings.get("delta"))

    def as_mapping(self) -> dict:
        return {"delta": self.kind, "timepoints": list(self.timepoints)}

    @property
    def later_by_part(self) -> dict[str, str]:
        """The later time point of each change, by the name that its rows have in the column ``timepoint``."""
        return {_PART.format(later): later for later in self.timepoints[1:]}

    def drawing_on(self, parts: Parts, prefix: str) -> list[str]:
        """The prefixes of the changes that are worked out from the part with this prefix."""
        part, later = parts[prefix], self.later_by_part
        return [
            name
            for name, change in parts.items()
            if change["timepoint"] in later
            and part["timepoint"] in (self.timepoints[0], later[change["timepoint"]])
            and change | {"timepoint": ""} == part | {"timepoint": ""}
        ]


def chosen_delta(table: FeatureTable, settings: DeltaSettings, baseline: str | None = None) -> Delta | None:
    """The change that the settings ask for in this table or cohort. Refuses one that cannot be taken."""
    if settings.timepoints and not settings.delta:
        raise InputError("--timepoints gives the order for --delta. Add --delta relative or --delta absolute.")
    return Delta(settings.delta, order_of(table, settings.timepoints, baseline)) if settings.delta else None


def with_delta(table: FeatureTable, delta: Delta | None) -> FeatureTable:
    """The table, marked as one whose features are joined by this change."""
    settings = {key: value for key, value in table.origin.settings.items() if key != "delta"}
    settings |= {"delta": delta.as_mapping()} if delta else {}
    return replace(table, origin=replace(table.origin, settings=settings))


def change_columns(names: list[str]) -> dict[str, Change]:
    """The columns that hold the change of another of these columns, each with its kind."""
    possible = {f"{prefix}__{name}": kind for prefix, kind in CHANGE_OF_PREFIX.items() for name in names}
    return {name: possible[name] for name in names if name in possible}


def read_delta(table: FeatureTable, settings: DeltaSettings) -> FeatureTable:
    """A table from a file, marked with the change that is asked for, or else with that of its own columns.

    Those columns are dropped, unless the table no longer has the time points to work them out from.
    """
    written, baseline = change_columns(table.names), None
    if written and table.varying_in_cases(["timepoint"], gaps=False):
        labels, recorded = table.labels("timepoint"), Delta.of(table)
        unchanged = set(labels) - set(labels[table.select(list(written)).measured]) - {""}
        baseline = str(unchanged.pop()) if len(unchanged) == 1 else None
        order = recorded.timepoints if recorded and set(recorded.timepoints) == set(labels) - {""} else ()
        settings = DeltaSettings(settings.delta or next(iter(written.values())), settings.timepoints or order)
        table = table.select([name for name in table.names if name not in written])
    return with_delta(table, chosen_delta(table, settings, baseline))


def with_changes(
    table: FeatureTable, delta: Delta | None, batch: str | None = None, unchanged: FeatureTable | None = None
) -> FeatureTable:
    """The table with a further row for the change at each later row, unless it has those already.

    Args:
        batch: The column of sites. A change has both of its sites, as its scanner effect depends on both.
        unchanged: Where the baselines are, if the table holds only perturbed or rotated copies.
    """
    if delta is None or np.isin(table.labels("timepoint"), list(delta.later_by_part)).any():
        return table
    table = with_visits(table, delta.timepoints)
    later = table.take(_visit_numbers(table, delta) > 0)
    first = _baselines(later, table.originals() if unchanged is None else unchanged, delta)
    parts = np.array(list(delta.later_by_part), object)[_visit_numbers(later, delta) - 1]
    rows = later.rows.assign(timepoint=pd.array(parts, "str"))
    if batch in rows:
        pairs = zip(first.labels(batch), later.labels(batch), strict=True)
        sites = [BOTH_SITES.join(dict.fromkeys(pair)) if all(pair) else None for pair in pairs]
        rows[batch] = pd.array(sites, "str")
    return replace(
        table,
        rows=pd.concat([table.rows, rows.set_axis(rows.index + table.rows.index.max() + 1)]),
        values=np.vstack([table.values, _change(first.values, later.values, delta)]),
        cases=table.cases.append(later.cases),
    )


def with_change_columns(table: FeatureTable) -> FeatureTable:
    """The table as it is written: later rows get their change in further columns, and a note where it has none."""
    if (delta := Delta.of(table)) is None:
        return table
    visits = with_visits(table, delta.timepoints)
    later = visits.take(places := np.flatnonzero(_visit_numbers(visits, delta) > 0))
    first, values = _baselines(later, visits.originals(), delta), np.full_like(table.values, np.nan)
    values[places] = _change(first.values, later.values, delta)
    notes, zeros = table.labels("note").astype(object), _from_zero(first, later, delta)
    for number in np.flatnonzero(later.measured & (~first.measured | zeros.any(axis=1))):
        names = listing((table.names[at] for at in np.flatnonzero(zeros[number])), 3)
        reason = f"No relative change from a baseline of 0: {names}." if names else "No change: it has no baseline."
        if reason not in (note := notes[places[number]]):
            notes[places[number]] = f"{note} {reason}".strip()
    for place in np.flatnonzero(table.labels("timepoint") == ""):
        if _UNDATED not in notes[place]:
            notes[place] = f"{notes[place]} {_UNDATED}".strip()
    table = replace(table, rows=table.rows.assign(note=pd.array(notes, "str")))
    return table.with_features([f"delta-{delta.kind}__{name}" for name in table.names], values)


def visit_counts(table: FeatureTable, delta: Delta) -> pd.DataFrame:
    """For each later time point, how many cases have it and the baseline, lack either, or start at 0 in a feature."""
    table = with_visits(table.originals(), delta.timepoints)
    numbers, everyone, counts = _visit_numbers(table, delta), table.cases.unique(), []
    has_baseline = everyone.isin(table.cases[(numbers == 0) & table.measured])
    for number, name in enumerate(delta.timepoints[1:], 1):
        later = table.take((numbers == number) & table.measured)
        first = _baselines(later, table, delta)
        counts.append(
            {
                "time point": name,
                "cases with a change": later.cases[first.measured].nunique(),
                "lack the baseline": int((~has_baseline).sum()),
                "lack this visit": int((~everyone.isin(later.cases)).sum()),
                "features with a baseline of 0": int(_from_zero(first, later, delta).any(axis=0).sum()),
            }
        )
    return pd.DataFrame(counts)


def _visit_numbers(table: FeatureTable, delta: Delta) -> np.ndarray:
    """Each row's place among the time points, and -1 for a row of none of them."""
    labels, label = np.unique(table.labels("timepoint"), return_inverse=True)
    return pd.Index(map(name_key, delta.timepoints)).get_indexer(pd.Index(list(map(name_key, labels))))[label]


def _baselines(later: FeatureTable, table: FeatureTable, delta: Delta) -> FeatureTable:
    """For each later row, its lesion at the baseline: by the same reader if there is one, and else the readers' mean.

    A perturbed or rotated copy is compared with the unchanged baseline. The same erosion at both visits would cancel,
    and no two real contours share their error so.
    """
    table = with_visits(table, delta.timepoints)
    table = table.take(_visit_numbers(table, delta) == 0)

    def matched(*roles: str) -> FeatureTable:
        wanted = later.told_apart(*roles).cases
        return table.told_apart(*roles).by_case(cases=wanted.unique()).take(wanted.unique().get_indexer(wanted))

    first = matched(*_LESION)
    if "reader" not in table.rows:
        return first
    same = matched(*_LESION, "reader")
    return replace(first, values=np.where(same.measured[:, None], same.values, first.values))


def _change(first: np.ndarray, later: np.ndarray, delta: Delta) -> np.ndarray:
    with np.errstate(all="ignore"):
        change = (later - first) / first if delta.kind == "relative" else later - first
    return np.where(np.isfinite(change), change, np.nan)


def _from_zero(first: FeatureTable, later: FeatureTable, delta: Delta) -> np.ndarray:
    return (first.values == 0) & np.isfinite(later.values) & (delta.kind == "relative")
