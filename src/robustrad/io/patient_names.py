"""Finds the part of a file's or folder's name that identifies the patient."""

import re
from collections.abc import Sequence

_SITE = r"(site|cent(er|re)|batch)[\W_]*\d+"
_UP_TO_NUMBER = re.compile(rf"(?!{_SITE}$)({_SITE}[\W_]+)?.*?\d+(?:-\d+)*", re.IGNORECASE)
_PATIENT_NUMBER = re.compile(
    r"(?<![a-z])(p|pt|pat|patient|case|s|sub|subj|subject|id|mouse|rat)[\W_]*\d+$", re.IGNORECASE
)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d$")
# What follows numbers a part of one patient: a date, or a lesion, visit or the like.
_WITHIN_PATIENT = re.compile(
    r"(?<![a-z])(lesion|nodule|tumou?r|roi|r|l|reader|visit|v|tp|t|time|day|week|month|ses|session|scan|series|run"
    r"|slice|z|frame|phase|echo|b)[\W_]*\d|(?<!\d)(19|20)\d\d[-._]?(0\d|1[0-2])[-._]?[0-3]\d(?!\d)|(?<!\d)[234]d(?![a-z])",
    re.IGNORECASE,
)


def numbered_patients(paths: Sequence[Sequence[str]]) -> list[str | None]:
    """For each path, its first name that holds a number, as far as the number that is the patient's.

    That is the first, as in 'STS_001_lesion2', unless the first belongs to the study, as in 'ISPY1_1001'.
    """
    found = [next(filter(None, map(_UP_TO_NUMBER.match, names)), None) for names in paths]
    is_shared = len({match[0].casefold() for match in found if match}) == 1
    return [match and _past_study_name(match[0], match.string, is_shared) for match in found]


def _past_study_name(start: str, name: str, is_shared: bool) -> str:
    part = _WITHIN_PATIENT.search(name, len(start))
    later = list(re.compile(r"\d+(?:-\d+)*").finditer(name, len(start), part.start() if part else len(name)))
    if not later or _PATIENT_NUMBER.search(start):
        return start
    if name.casefold().startswith("brats"):  # Its names, such as 'BraTS19_TCIA01_131_1', hold up to four numbers.
        return name[: later[-1].end()]
    digits = re.findall(r"\d+", start)[-1]
    follows_letters = start[: -len(digits)][-1:].isalpha()
    next_is_longer = len(later[0][0]) > max(len(digits), 2)
    # No one sign is enough: 'HN1004_2' and a lone patient's 'STS_001_2' each have one.
    if follows_letters + is_shared + (next_is_longer or bool(_YEAR.search(start))) < 2:
        return start
    ends = [
        name[: number.end()] for number in later if len(number[0]) > 2 or _PATIENT_NUMBER.search(name[: number.end()])
    ]
    return ends[0] if ends else name[: later[0].end()]
