"""Columns of classes as people type them: one spelling for each class, and no class for 'unknown'."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

import pandas as pd

from robustrad.io.tables import cells
from robustrad.wording import listing, name_key

_UNKNOWN = frozenset(
    {"?", "??", "???", ".", "..", "-", "--", "–", "—", "unknown", "unk", "missing", "n.d", "n/d", "n.a", "no data"}
    | {f"not {word}" for word in ("available", "applicable", "known", "reported", "recorded", "done", "determined")}
    | {"not assessed", "not evaluated", "not tested"}
)
# In each scheme, the spellings of the one answer and of the other.
_SCHEMES = [
    {word: answer.split()[0] for answer in answers for word in answer.split()}
    for answers in (
        ("yes y true t 1 + pos positive", "no n false f 0 - neg negative"),
        ("male m man", "female f woman"),
        ("malignant m", "benign b"),
    )
]


def as_text(column: pd.Series) -> pd.Series:
    return pd.Series(cells.texts(column), index=column.index, dtype="str", name=column.name)


def respellings(column: pd.Series, key: Callable[[str], str] = name_key) -> list[list[str]]:
    """The spellings of each value that has several, the commonest first."""
    counts = Counter(column.dropna())
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling != key(spelling), spelling)):
        groups[key(spelling)].append(spelling)
    return [group for group in groups.values() if len(group) > 1]


def one_spelling(column: pd.Series, notes: list[str] | None = None) -> pd.Series:
    """The column as text, with the commonest spelling of each value. What is merged goes into the notes."""
    column = as_text(column)
    column = column.mask(column.str.lower().isin(cells.MISSING))
    for usual, *others in respellings(column, _meaning(column.dropna().unique())):
        column = column.mask(column.isin(others), usual)
        if notes is not None:
            notes.append(f"In column '{column.name}', {listing(map(repr, others))} was read as '{usual}'.")
    return column


def without_unknown(column: pd.Series, notes: list[str] | None = None, kept: Iterable[str] = ()) -> pd.Series:
    """The column as text, with NaN for '?', 'unknown' and the like, unless they are among the classes ``kept``."""
    column = as_text(column)
    keys = {value: name_key(value) for value in column.dropna().unique()}
    classes = {*map(name_key, kept), *("-" if "+" in keys.values() else ())}  # Beside a plus, a minus is an answer.
    unknown = [value for value, key in keys.items() if key in _UNKNOWN - classes]
    if unknown and notes is not None:
        notes.append(f"In column '{column.name}', {listing(map(repr, sorted(unknown)))} was read as missing.")
    return column.mask(column.isin(unknown))


def spelt_as(column: pd.Series, known: Collection[str]) -> pd.Series:
    """A column of classes in the spellings that an earlier table had, where it had them."""
    column = without_unknown(column, kept=known)
    meaning = _meaning({*known, *column.dropna().unique()})
    by_key, by_meaning = ({key(label): label for label in known} for key in (name_key, meaning))
    column = column.map(lambda cell: by_key.get(name_key(cell), by_meaning.get(meaning(cell), cell)), "ignore")
    return column.where(column.isin(known), one_spelling(column))


def _meaning(values: Iterable[str]) -> Callable[[str], str]:
    """What makes two of these values the same class: 'Y' is 'yes', unless other codes show that it may be more."""
    keys = set(map(name_key, values))
    for answers in _SCHEMES:
        scheme = {key: answer for key, answer in answers.items() if key != "-" or "+" in keys}
        other_codes = [key for key in keys - scheme.keys() - _UNKNOWN if len(key) == 1 or key.isdigit()]
        if len(keys & scheme.keys()) > 2 and not other_codes:
            return lambda value: scheme.get(name_key(value), name_key(value))
    return name_key
