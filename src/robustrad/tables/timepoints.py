"""The order of a table's time points. It is read from numbers, dates or unmistakable words, and never guessed."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables.dates import day_numbers, looks_like_dates
from robustrad.tables.feature_table import FeatureTable
from robustrad.wording import listing, name_key

MOST_TIMEPOINTS = 50
_VISIT = "visit-{}"
_TREATMENT = r"(?: ?(?:treatment|therapy|tx|op|operative|surgery|chemo|chemotherapy|radiotherapy|rt|crt|nac))?"
_FIRST = re.compile(rf"baseline|(?:pre|before){_TREATMENT}")
_UNIT = r"(?:day|week|month|year|cycle|fraction)s?"
_LATER = re.compile(
    rf"(?:(?:mid|during|interim|post|after){_TREATMENT}|follow ?up|fu)(?: ?\d+)?|{_UNIT} ?[1-9]\d*|[1-9]\d* ?{_UNIT}"
)
# 25032021, 3252021, 032021 and 03.2021 all pass for numbers.
_YEAR_LAST = re.compile(r"(?:\d{3,4}|(?:0?[1-9]|1[0-2])\.?)(?:19|20)\d\d")
# 'T1' and 'T2' are in order, but '2 weeks' and '1 month' are not, and 'pre 2' may come before 'pre 1'.
_NUMBERED = re.compile(r"(?!pre|before)((?:[^\W\d]+[ _-]?)*+)(\d+(?:\.\d+)?)((?:[ _-]?[^\W\d]+)?)")


def order_of(table: FeatureTable, named: Sequence[str] = (), baseline: str | None = None) -> tuple[str, ...]:
    """The table's time points, the baseline first. Those that each case has for itself become visit-1 and so on.

    Args:
        named: The order that the user gave.
        baseline: The first time point, if the table shows it in another way.
    """
    if "timepoint" not in table.rows:
        raise InputError("--delta needs a column 'timepoint', which says which visit each row is from. Add one.")
    labels = sorted(set(table.labels("timepoint").tolist()) - {""})
    visits = table.told_apart("sequence", "region").cases[(known := table.labels("timepoint") != "")]
    counts = pd.Series(table.labels("timepoint")[known], visits).groupby(level=[0, 1, 2, 3]).nunique()
    if not (most := counts.max() if len(counts) else 0) > 1:
        raise InputError(
            "--delta needs cases with two time points, and none has them. Give a lesion's rows the same 'patient', "
            "'case', 'sequence' and 'region' at every visit."
        )
    if most > MOST_TIMEPOINTS:
        raise InputError(f"A case has {most:,} time points; the limit for --delta is {MOST_TIMEPOINTS}.")
    if not named and all(map(_YEAR_LAST.fullmatch, labels)):
        raise InputError(
            f"The time points {listing(labels, 4)} look like dates, which as numbers are out of order. Write them as "
            "2021-03-25, or name them in their order, the baseline first, with --timepoints."
        )
    times, numbered = _times(labels), _numbered_visits(max(most, len(named)))
    # Days since the baseline differ from case to case, like dates, whereas planned months are shared.
    apart = times is not None and (looks_like_dates(pd.Series(labels)) or len(labels) > 2 * most)
    if times is not None and (tuple(named) == numbered or (apart and not named)):
        return numbered
    if named:
        return _as_named(labels, named)
    order = sorted(labels, key=times.__getitem__) if times else _by_words(labels)
    if baseline in labels:
        return (str(baseline), *(label for label in order or labels if label != baseline))
    if not order:
        raise InputError(
            f"Nothing says which of the time points {listing(labels, 6)} is the first. Name them in their order, "
            "the baseline first, with --timepoints."
        )
    return tuple(order)


def with_visits(table: FeatureTable, order: Sequence[str]) -> FeatureTable:
    """The table with each case's own dates or numbers replaced by visit-1 and so on, if the order has those names."""
    labels = pd.Series(table.labels("timepoint"))
    if tuple(order) != _numbered_visits(len(order)) or not (times := _times(sorted(set(labels) - {""}))):
        return table
    ranks = labels.map(times).groupby(pd.factorize(table.told_apart("sequence", "region").cases)[0]).rank("dense")
    visits = [_VISIT.format(int(rank)) if np.isfinite(rank) else None for rank in ranks]
    return replace(table, rows=table.rows.assign(timepoint=pd.array(visits, "str")))


def _numbered_visits(count: int) -> tuple[str, ...]:
    return tuple(_VISIT.format(number + 1) for number in range(count))


def _times(labels: Sequence[str]) -> dict[str, float] | None:
    """Each label's place in time, if all are dates or all are numbers."""
    if not labels:
        return None
    if looks_like_dates(pd.Series(labels)):
        return dict(zip(labels, day_numbers([pd.Series(labels)], "the column 'timepoint'")[0], strict=True))
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce").astype(float)
    return dict(zip(labels, numbers, strict=True)) if np.isfinite(numbers).all() else None


def _by_words(labels: Collection[str]) -> list[str] | None:
    """The order of names that differ only in a number; or a plain baseline, and then what plainly follows one."""
    found = {label: _NUMBERED.fullmatch(name_key(label)) for label in labels}
    matches = {label: match for label, match in found.items() if match}
    frames = {tuple(re.sub(r"[ _-]|s$", "", text) for text in match.group(1, 3)) for match in matches.values()}
    numbers = {label: float(match[2]) for label, match in matches.items()}
    # In 'day -7' the hyphen is a sign, and in 'visit-1' it is not.
    signed = len({match[1].endswith("-") for match in matches.values()}) > 1
    if len(set(numbers.values())) == len(labels) and len(frames) == 1 and not signed:
        return sorted(labels, key=numbers.__getitem__)
    words = {label: re.sub(r"(?<=\w)[_-](?=\w)", " ", name_key(label)) for label in labels}
    first = [label for label in labels if _FIRST.fullmatch(words[label])]
    later = [label for label in labels if _LATER.fullmatch(words[label])]
    is_plain = len(first) == 1 and len(later) == len(labels) - 1
    return [*first, *sorted(later, key=lambda label: (numbers.get(label, 0), label))] if is_plain else None


def _as_named(labels: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
    spelt = {name_key(label): label for label in labels}
    if absent := [name for name in named if name_key(name) not in spelt]:
        raise InputError(f"No row has the time point '{absent[0]}' of --timepoints. {suggestion(absent[0], labels)}")
    order = tuple(spelt[name_key(name)] for name in named)
    if unnamed := [label for label in labels if label not in order]:
        raise InputError(f"--timepoints leaves out {listing(unnamed, 5)}. Name every time point, or remove those rows.")
    return order
