"""How names are compared, and how lists of them appear in messages."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Self


class Remark(str):
    """A sentence with a kind, so that no code has to test its wording."""

    def __new__(cls, text: str, kind: str = "") -> Self:
        remark = super().__new__(cls, text)
        vars(remark)["kind"] = kind
        return remark


def kind_of(sentence: str) -> str:
    return getattr(sentence, "kind", "")


def caution(text: str) -> Remark:
    return Remark(f"Caution: {text}", "caution")


def name_key(name: object) -> str:
    """A name for comparing: without letter case, stray spaces, a closing full stop or a number's '.0'."""
    plain = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", plain)


def readable(text: str) -> str:
    """The text with any bytes that were not UTF-8, as in an old file's name, taken as Latin-1."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), text)


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [readable(str(item)) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def either(items: Iterable[object], word: str = "or") -> str:
    *first, last = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(first)} {word} {last}" if first else last
