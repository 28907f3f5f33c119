"""How names are compared, and how lists of them appear in messages."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Self

CAUTION = "Caution: "


class Doubt(IntEnum):
    """How far a caution undermines the results, worst first."""

    VOID = 1
    """There is no result, or it cannot be believed."""
    BIASED = 2
    """The figures may be systematically too good or too bad."""
    UNCERTAIN = 3
    """The figures rest on little, or on fewer cases than were given."""
    LIMITED = 4
    """The figures hold, but may not elsewhere."""


class Remark(str):
    """A sentence with a kind, so that no code has to test its wording.

    In a summary, a sentence is a finding unless its kind is ``caution`` or ``detail``. ``shared`` is what a report
    says in its place, where the sentence itself names patients or files.
    """

    kind: str
    doubt: Doubt
    shared: str

    def __new__(cls, text: str, kind: str = "", doubt: Doubt = Doubt.UNCERTAIN, shared: str | None = None) -> Self:
        remark = super().__new__(cls, text)
        remark.kind, remark.doubt, remark.shared = kind, doubt, str(text) if shared is None else shared
        return remark

    def reworded(self, text: str) -> Self:
        return type(self)(text, self.kind, self.doubt)


def kind_of(sentence: str) -> str:
    return getattr(sentence, "kind", "")


def caution(text: str, doubt: Doubt = Doubt.UNCERTAIN) -> Remark:
    """The sentence as something to distrust. One that is a caution already keeps its rank."""
    remark = text if isinstance(text, Remark) else Remark(text)
    if remark.kind == "caution":
        return remark
    return Remark(CAUTION + text, "caution", doubt, CAUTION + remark.shared)


def detail(text: str) -> Remark:
    """The sentence as a lesser one, which follows the findings and the cautions, unless it has a kind already."""
    remark = text if isinstance(text, Remark) else Remark(text)
    return remark if remark.kind else Remark(text, "detail", shared=remark.shared)


def in_reading_order(summary: Iterable[str]) -> list[str]:
    """The findings, then the cautions with the worst first, then the details. Each is said once."""

    def place(sentence: str) -> int:
        if isinstance(sentence, Remark) and sentence.kind == "caution":
            return sentence.doubt
        return max(Doubt) + 1 if kind_of(sentence) == "detail" else 0

    return sorted(dict.fromkeys(summary), key=place)


def lacking_what(counts: Mapping[str, int]) -> str:
    """Such as '2 have no outcome, and 1 has no features'. A count of 0 is left out."""
    return ", and ".join(f"{count} {'has' if count == 1 else 'have'} {what}" for what, count in counts.items() if count)


def number_of(count: float, noun: str, one: str = "", several: str = "") -> str:
    """Such as '1 case' or '1,200 cases'; with a verb's two forms, '1 case has' or '2 cases have'."""
    return (f"1 {noun} {one}" if count == 1 else f"{int(count):,} {noun}s {several}").rstrip()


def numbered_rows(numbers: Iterable[int], most: int = 12) -> str:
    """Such as 'row 3' or 'rows 1, 5'. Rows are counted from 1, below the headings."""
    numbers = list(numbers)
    return f"{'row' if len(numbers) == 1 else 'rows'} {listing(numbers, most)}"


def in_sequence(name: object) -> str:
    """The words that tie a phrase to a sequence, if it has a name. Quoted, as it is often called PET or MR."""
    return f" in the sequence '{name}'" if name else ""


def name_key(name: object) -> str:
    """A name for comparing: without letter case, stray spaces, a closing full stop or a number's '.0'."""
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", plain)


def readable(text: str) -> str:
    """The text with any bytes that were not UTF-8, as in an old file's name, taken as Latin-1."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)


def printable(text: str) -> str:
    """The text with control characters spelt out, as in ``\\x07``, since neither SVG nor Word can hold them."""
    unfit = "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
    return re.sub(unfit, lambda found: ascii(found[0])[1:-1], readable(str(text)).replace("\r\n", "\n"))


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [readable(str(item)) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def either(items: Iterable[object], word: str = "or") -> str:
    *first, last = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(first)} {word} {last}" if first else last
