"""Which columns of a table are its features."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from robustrad.errors import InputError, suggestion
from robustrad.io.tables import cells
from robustrad.io.tables.columns import has_our_status
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.tables.vocabulary import MEASURES, is_clinical, names_a_family, names_a_measure, words
from robustrad.wording import listing

_SERIES = 10
"""This many names that differ only in a number, such as a network's outputs, are features."""
_MOST_OTHERS, _MOST_PATTERNS = 50, 12


def feature_columns(
    table: pd.DataFrame, others: Collection[str] = (), patterns: Sequence[str] = (), recorded: Collection[str] = ()
) -> list[str]:
    """The columns that ``patterns`` match; else those ``recorded`` by the command that made it; else the plain ones.

    No column with a role and none of the ``others`` is a feature. Raises InputError where it would have to guess.
    """
    offered = [name for name in table if name not in others and not role_of(name)]
    numeric = {name for name, dtype in table.dtypes.items() if dtype.kind in "fiu"}
    if patterns:
        offered = _matching(offered, patterns)
    elif known := set(recorded).intersection(offered):
        offered = [name for name in offered if name in known or is_radiomic(name)]
    elif "image" in table and "mask" in table and not has_our_status(table) and not any(map(is_radiomic, table)):
        raise InputError(
            "The table lists images and masks, and has no radiomic features. Run 'robustrad extract' on it first. "
            "If some of its columns are the features, name them with --features."
        )
    # A column that was meant to hold numbers must not vanish because one cell does not.
    meant = [
        name
        for name in offered
        if name in numeric or is_radiomic(name) or cells.mostly_numbers(cells.texts(table[name]))
    ]
    features = meant if patterns or known else _plain_features([name for name in meant if not _is_diagnostic(name)])
    if not features:
        raise InputError(f"The table has no features, only {listing(table.columns)}. Run 'robustrad extract' first.")
    require_numbers(table, features)
    return features


def require_numbers(table: pd.DataFrame, names: Sequence[str]) -> None:
    kinds = table.dtypes.to_dict()
    if texts := [name for name in names if kinds[name].kind not in "fiu"]:
        fault = cells.not_a_number(texts[0], cells.texts(table[texts[0]]), ".")
        raise InputError(f"{fault} If the column is no feature, name it in --ignore.")


def _is_diagnostic(name: str) -> bool:
    return name.casefold().startswith("diagnostics")


def _matching(names: list[str], patterns: Sequence[str]) -> list[str]:
    """The names that any pattern matches, in any letter case. Only ``*`` and ``?`` are wildcards."""
    matched = set()
    for pattern in patterns:
        glob = pattern.strip().casefold().replace("[", "[[]")
        if not (found := [name for name in names if fnmatchcase(name.casefold(), glob)]):
            advice = suggestion(pattern, names) if len(names) <= 30 else f"There are {listing(names, 8)}."
            raise InputError(
                f"'{pattern}' in --features matches no column that can be a feature. {advice} "
                "A column of a clinical table enters a model only through --clinical."
            )
        matched.update(found)
    return [name for name in names if name in matched]


def _plain_features(numeric: list[str]) -> list[str]:
    """PyRadiomics's columns beside a few others, or else all the numbers. Anything between the two is refused."""
    radiomic = [name for name in numeric if is_radiomic(name)]
    rest = [name for name in numeric if not is_radiomic(name)]
    stems = Counter(re.sub(r"\d+", "", name) for name in rest)
    # Several statistics of one thing, such as z_score_Mean and z_score_SD, are features whatever that thing is called.
    statistics = Counter(_start(name) for name in rest if words(name) & MEASURES)
    clinical = [
        name for name in rest if is_clinical(name) and not (words(name) & MEASURES and statistics[_start(name)] > 2)
    ]
    unexplained = len(rest) - len(clinical)
    other_tool = sum(map(names_a_family, rest)) >= 3 or max(stems.values(), default=0) >= _SERIES
    if radiomic and not other_tool:
        if unexplained > min(len(radiomic), _MOST_OTHERS):
            cause = f"{len(radiomic)} columns have PyRadiomics's names, and {len(rest)} others hold numbers too"
            raise _undecided(cause, rest, [name for name in numeric if name not in clinical], numeric)
        return radiomic
    # Tools write their features in one block, so numbers before or after it are something else.
    places = [place for place, name in enumerate(numeric) if is_radiomic(name) or names_a_measure(name)]
    if 2 * len(places) > len(numeric) >= _SERIES:
        outside = (*numeric[: places[0]], *numeric[places[-1] + 1 :])
        starts = {_start(numeric[place]) for place in places}
        clinical += [name for name in outside if _start(name) not in starts and stems[re.sub(r"\d+", "", name)] < 3]
    if clinical:
        doubted = [name for name in numeric if name in clinical]
        cause = "Some of the table's numbers look like clinical data, which could give the outcome away"
        raise _undecided(cause, doubted, [name for name in numeric if name not in clinical], numeric)
    return numeric


def _start(name: str) -> str:
    return re.split(r"[\W_]", name.casefold())[0]


def _undecided(cause: str, doubted: list[str], likely: list[str], numeric: list[str]) -> InputError:
    """The refusal, with the option that takes the ``likely`` features, or all if there are none."""
    likely = likely or numeric
    unwanted = [name.casefold() for name in set(numeric) - set(likely)]
    patterns: dict[str, None] = {}
    for name in likely:
        starts = (name[: cut.end()] for end in (r"[\W_]+", r"(?<=\D)(?=\d)") for cut in re.finditer(end, name))
        apart = next((start for start in starts if not any(n.startswith(start.casefold()) for n in unwanted)), None)
        patterns[(f"{apart}*" if apart else name).replace(",", "?")] = None
    option = f"--features {shlex.quote(','.join(patterns))}"
    if len(patterns) > _MOST_PATTERNS and not any("," in name for name in unwanted):
        ignored = shlex.quote(",".join(name for name in numeric if name not in likely))
        option = "--features '*'" + (f" --ignore {ignored}" if unwanted else "")
    return InputError(
        f"{cause}: {listing(doubted)}. Say which columns are the features. "
        f"This takes {len(likely)} of the {len(numeric)}: {option}"
    )
