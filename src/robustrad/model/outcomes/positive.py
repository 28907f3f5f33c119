"""Which of two classes is the positive one, where their names make that plain."""

import re
from collections.abc import Sequence

from robustrad.wording import name_key

_NEGATIVE = re.compile(
    r"0|- ?1?|false|n|no|not|non|none|neg|negative|absent|without|free|benign|controls?|normal|healthy|alive|living"
    r"|survived|survivor|censored|low|low (grade|risk)|lgg|wt|wild ?type|intact"
    r"|un(methylated|mutated|affected|amplified)"
)
_POSITIVE = re.compile(
    r"\+|true|y|yes|pos|positive|present|malignant|cancer|tumou?r|cases?|diseased?|dead|died|death|deceased|event"
    r"|high|high (grade|risk)|hgg|mut|mutant|mutated|methylated|recurrence|relapse|progression|metastas[ie]s"
)
_NEGATED = re.compile(r"(?:no |not |non ?|without )(.+)")
# A hyphen is a sign at the end or before a number that opens the name. Elsewhere it only joins words.
_WORDS = re.compile(r"[^\W\d_]+?(?=(?:pos|neg|wt|mut)\b)|[^\W\d_]+|\d+(?:\.\d+)?|\+|-(?=(?:ve|\))?$)|^-")


def plainly_positive(names: Sequence[str]) -> str | None:
    """Judges the whole names, and then the words in which they differ, as in 'HPV-' and 'HPV+', or 'N0' and 'N1'."""
    keys = (re.sub("[−–]", "-", name_key(name)) for name in names)
    first, second = (_WORDS.findall(re.sub(r"^\d:", "", key)) for key in keys)  # As in '0:LIVING'.
    differing = [word for word in first if word not in second], [word for word in second if word not in first]
    for words in ((first, second), differing):
        if lean := _sign(" ".join(words[1])) - _sign(" ".join(words[0])):
            return names[lean > 0]
    return None


def _sign(text: str) -> int:
    if _NEGATIVE.fullmatch(text):
        return -1
    if negated := _NEGATED.fullmatch(text):
        return -_sign(negated[1]) or -1
    return int(bool(_POSITIVE.fullmatch(text)))
