"""Each case's outcome, out of the columns that hold it: a class, an amount, or a time and an event."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables.classes import spelt_as
from robustrad.io.tables.columns import amounts_or_classes, classes, find_column
from robustrad.io.tables.dates import days_between, looks_like_dates
from robustrad.settings.model import ModelSettings
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.vocabulary import words
from robustrad.wording import either, listing, name_key

_EVENTS = (
    r"events?|dead|died|death|deceased|expired|relapsed?|recurrence|recurred|progression|progressed|failure|failed"
)
_HAPPENED = re.compile(rf"(?:\d: ?)?(?:{_EVENTS}|dod)(?: (?:of|from|with) .+)?")
_DID_NOT = re.compile(
    rf"(?:\d: ?)?(?:(?:no |not |non[- ]?)(?:{_EVENTS})|alive(?: .+)?|living|censored|survived|ned|awd"
    r"|lost(?: to follow.?up)?|(?:disease|event|progression|recurrence|relapse).?free)"
)
_ANSWERS = dict.fromkeys(("1", "yes", "y", "true"), 1.0) | dict.fromkeys(("0", "no", "n", "false"), 0.0)
# In a column of such a name, 1 or yes may well mean that the event did not happen.
_REVERSING = frozenset({"censor", "censored", "censoring", "cens", "cnsr", "alive", "living", "survived", "free"})


def outcomes_by_case(table: FeatureTable, settings: ModelSettings, notes: list[str] | None = None) -> pd.DataFrame:
    """The column ``outcome``, or ``time`` and ``event``, for each case in the order of their names. NaN is unknown."""
    rows, notes = table.rows, [] if notes is None else notes
    if settings.kind == "survival":
        found = {"time": _times(rows, settings.time, notes), "event": _events(rows, settings, notes)}
    elif settings.kind == "continuous":
        found = {"outcome": _amounts(rows, settings.outcome, notes)}
    else:
        found = {"outcome": _named(classes(rows, settings.outcome, notes), settings)}
    by_case = pd.DataFrame(found).set_axis(table.cases).groupby(level=[0, 1])
    if len(mixed := by_case.nunique().max(axis=1).loc[lambda count: count > 1]):
        raise InputError(
            f"The rows of one case have different outcomes: {listing(mixed.index.get_level_values(1), 5)}. "
            f"They differ in {either(map(repr, settings.outcome_columns))}. "
            "Correct them, or tell a patient's lesions apart in a column 'case'."
        )
    outcomes = by_case.first()
    if settings.kind == "survival":
        _refuse_one_sided_gaps(outcomes, settings)
    return outcomes


def other_outcomes(table: FeatureTable, settings: ModelSettings, known: Collection[str]) -> pd.DataFrame:
    """As ``outcomes_by_case``, with any classes spelt as those of the training table."""
    found = outcomes_by_case(table, settings)
    return found.assign(outcome=spelt_as(found["outcome"], known)) if settings.kind == "classes" else found


def _named(labels: pd.Series, settings: ModelSettings) -> pd.Series:
    """The classes under the names that the user gave. A table may hold those names already."""
    if not (names := settings.names_of_classes):
        return labels
    labels = spelt_as(labels, [*names])
    named = labels.map(lambda label: names.get(label, label), "ignore")
    if named.dropna().map(name_key).nunique() < labels.nunique():
        raise InputError(
            f"--class-names gives a class the name of another in '{settings.outcome}', which has "
            f"{listing(sorted(labels.dropna().unique()))}. Give each class a name of its own."
        )
    return named


def _amounts(rows: pd.DataFrame, name: str, notes: list[str]) -> pd.Series:
    column = amounts_or_classes(rows, name, notes)
    if column.dtype.kind not in "fiu" and column.notna().any():
        raise InputError(f"The column '{name}' must hold numbers, and has {listing(map(repr, column.dropna()[:3]))}.")
    if np.isinf(column := column.astype(float)).any():
        raise InputError(f"The column '{name}' has an infinite value. Correct it, or leave the cell empty.")
    return column


def _times(rows: pd.DataFrame, names: tuple[str, ...], notes: list[str]) -> pd.Series:
    columns = [rows[find_column(rows, name)] for name in names]
    if len(names) == 1 and looks_like_dates(columns[0]):
        raise InputError(
            f"The column '{names[0]}' holds dates. Name the date at which follow-up starts too: --time START,{names[0]}"
        )
    if len(names) == 1:
        time = _amounts(rows, names[0], notes)
    elif all(column.dtype.kind in "fiu" and not looks_like_dates(column) for column in columns):
        time = _amounts(rows, names[1], notes) - _amounts(rows, names[0], notes)  # A spreadsheet's day numbers.
    else:
        time = days_between(*columns)
    if len(negative := time[time < 0]):
        what = f"'{names[1]}' is before '{names[0]}'" if len(names) == 2 else f"'{names[0]}' is {negative.iloc[0]:g}"
        raise InputError(
            f"A time cannot be negative, and {what} in row {negative.index[0] + 1} ({len(negative)} row(s) in all). "
            f"Correct it, or leave the cell empty.{' --time takes the earlier date first.' * (len(names) == 2)}"
        )
    return time


def _events(rows: pd.DataFrame, settings: ModelSettings, notes: list[str]) -> pd.Series:
    """1 where the event happened, and 0 where the case was censored."""
    name = str(settings.event)
    column = classes(rows, name, notes)
    values = sorted(column.dropna().unique())
    meanings = {value: _meaning(name_key(value)) for value in values}
    if settings.positive is not None:
        return column.map(_as_told(meanings, name, settings.positive, notes)).astype(float)
    advice = f"Say which value means that the event happened, as in --positive '{values[-1] if values else 1}'."
    if None in meanings.values():
        raise InputError(f"The event column '{name}' has the values {listing(map(repr, values), 6)}. {advice}")
    named = words(re.sub(r"(?i)free.?survival", "survival", name))
    if any(name_key(value) in _ANSWERS for value in values) and (named & _REVERSING or named == {"survival"}):
        raise InputError(f"By its name, '{name}' may mark the cases that did not have the event. {advice}")
    return column.map(meanings).astype(float)


def _meaning(key: str) -> float | None:
    return 0.0 if _DID_NOT.fullmatch(key) else 1.0 if _HAPPENED.fullmatch(key) else _ANSWERS.get(key)


def _as_told(meanings: dict[str, float | None], name: str, positive: str, notes: list[str]) -> dict[str, float]:
    """Only the named value is the event, in any spelling: 'yes' stands for '1' in a table that has no '1'."""
    key, values = name_key(positive), list(meanings)
    events = [value for value in values if name_key(value) == key]
    events = events or [value for value in values if _ANSWERS.get(name_key(value), -1) == _ANSWERS.get(key)]
    if not events:
        raise InputError(f"No case has '{positive}' in the event column '{name}'. {suggestion(positive, values)}")
    if len(others := [value for value in values if value not in events]) > 1:
        notes.append(
            f"In column '{name}', {listing(map(repr, others), 6)} all count as censored. If one is a competing "
            "event, the survival given is that in a world without it."
        )
    return {value: float(value in events) for value in values}


def _refuse_one_sided_gaps(outcomes: pd.DataFrame, settings: ModelSettings) -> None:
    """Leaving out the cases with a gap would leave out just the survivors, or just the events."""
    time, event = outcomes["time"], outcomes["event"]
    for status, who in ((0, "censored cases"), (1, "cases with the event")):
        if time.notna().any() and time[event == status].isna().mean() > 0.5:
            raise InputError(
                f"Most {who} have no time in '{settings.time[-1]}'. Every case needs one: "
                "that of its event, or else of its last follow-up."
            )
    if event.nunique() == 1 and (unknown := (time.notna() & event.isna()).sum()):
        raise InputError(
            f"The event column '{settings.event}' has only one value, and is empty for {unknown} case(s) with a time. "
            "Write 1 for an event and 0 for a censored case, and empty the time where neither is known."
        )
