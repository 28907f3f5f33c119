"""Reports each cause once, with the number of rows that share it."""

import re
from collections import defaultdict

import pandas as pd

from robustrad.report.privacy import anonymous_note
from robustrad.wording import Remark, listing

_MOST_CAUSES = 8
# What differs from row to row in the same message: quoted names, paths, numbers, and lists of these.
_PARTICULAR = r"(?<!\w)'.*?'(?!\w)|\S*[/\\\0]\S*|[-+]?\d[\d.,@%]*(?:e[-+]?\d+)?"
_PARTICULARS = re.compile(rf"(?:{_PARTICULAR})(?:(?:[ ,()x]|and|more|files|\b[A-Z]{{2,8}}\b)*(?:{_PARTICULAR}))*")


def by_cause(rows: pd.DataFrame, verb: str, column: str = "note", kind: str = "caution") -> list[str]:
    """A sentence for each cause in the column, the commonest first, such as '2 rows failed (1, 5). The first: ...'.

    The index is each row's place in its table, counted from 0.
    """
    places: dict[str, list[int]] = defaultdict(list)
    examples: dict[str, Remark] = {}
    files = rows.filter(["image", "mask"]).to_numpy()
    for place, note, paths in zip(rows.index, rows[column], files, strict=True):
        cause = note
        for path in sorted(map(str, paths), key=len, reverse=True):  # These may hold spaces.
            cause = re.sub(rf"(?<!\w){re.escape(path)}(?!\w)", "\0", cause)
        places[cause := _PARTICULARS.sub("", cause)].append(place + 1)
        if cause not in examples:
            examples[cause] = Remark(note, shared=anonymous_note(note, paths))
    commonest = sorted(places, key=lambda cause: -len(places[cause]))
    sentences: list[str] = []
    for cause in commonest[:_MOST_CAUSES]:
        found, example = places[cause], examples[cause]
        several = f"{len(found):,} rows {verb} ({listing(found, 5)}). The first:"
        opening = several if len(found) > 1 else f"Row {found[0]} {verb}:"
        sentences.append(Remark(f"{opening} {example}", kind, shared=f"{opening} {example.shared}"))
    if rest := sum(len(places[cause]) for cause in commonest[_MOST_CAUSES:]):
        sentences.append(Remark(f"{rest:,} more {verb} for other reasons, which the column '{column}' gives.", kind))
    return sentences
