"""Takes patients' identifiers and paths out of what is made to be passed on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from robustrad.io.row import CHOICE_COLUMNS
from robustrad.io.tables.roles import ROLES
from robustrad.report.blocks import Series
from robustrad.settings.extraction import ImageSettings
from robustrad.tables.vocabulary import identifies
from robustrad.wording import Remark

T = TypeVar("T")
FILE, NAME = "[file]", "[name]"

# A folder's name may hold spaces, so a path runs to the text's last separator. Taking too much is the safe mistake.
_FOLDERS = r"(?<![^\s'\"(=])(?:[A-Za-z]:[/\\]|~?/(?=[\w.])|\\\\(?=\w))(?:.*(?<!Bq)[/\\])"
_LAST_PART = r"(?:(?:(?![.:] )[^/\\])*?\.[a-z]\w{1,4}(?:\.gz)?\b|\S*[^\s.,:;'\")](?: [^a-z\s(]\S*(?<![.,:;]))*)"
_PATH = re.compile(f"{_FOLDERS}{_LAST_PART}?")
_PATH_IN_NOTE = re.compile(f"{_FOLDERS}?{_LAST_PART}?")
_QUOTED = re.compile(r"(?<!\w)(['\"])(.*?)\1(?!\w)")
_UID = re.compile(r"(?<![\d.])\d+(?:\.\d+){4,}")
_UID_OR_DATE = re.compile(rf"{_UID.pattern}|(?<![\d.])\d{{8,}}|\d{{4}}-\d\d-\d\d")
_OUR_WORDS = {*ROLES, *CHOICE_COLUMNS, *(known.name for known in fields(ImageSettings))}
# Shorter ones, and plain words, cannot be told from the report's own: a patient may be called 12, or Wilson.
_DISTINCTIVE = re.compile(r"\d{6,}|(?=.*\d)(?=.*[^\W\d]).{4,}|\w{2,}[\^_, ]+\w{2,}.*|.*[^\W\d].*[/\\.]\w+")
_GROUPINGS = ["outcome", "site", "sequence", "region", "timepoint", "reader"]


def anonymous_note(note: str, files: Iterable[object] = ()) -> str:
    """A row's note without paths, and without what it quotes from the row's files, such as a series' description.

    ``files`` are the row's own cells, which show where a name with spaces ends.
    """
    for name in (part for cell in files for part in re.split(r"[/\\]", str(cell)) if " " in part):
        note = re.sub(rf"(?<=[/\\]){re.escape(name)}", "_", note, flags=re.IGNORECASE)
    note = _QUOTED.sub(lambda quoted: quoted[0] if _is_ours(quoted[2]) else NAME, _PATH_IN_NOTE.sub(FILE, note))
    return _UID_OR_DATE.sub(NAME, note)


def anonymous_notes(rows: pd.DataFrame, column: str = "note") -> list[str]:
    files = rows.filter(["image", "mask"]).to_numpy()
    return [anonymous_note(note, cells) for note, cells in zip(rows[column], files, strict=True)]


def _is_ours(quoted: str) -> bool:
    return quoted.partition(":")[0] in _OUR_WORDS or (quoted.isdecimal() and len(quoted) < 4)


class Key:
    """Which row each identifier stands for, by the first of some tables that has it."""

    def __init__(self, tables: Iterable[pd.DataFrame]) -> None:
        self._rows: dict[str, str] = {}
        groups: set[str] = set()
        for table in tables:
            groups.update(map(str, pd.unique(table.filter(_GROUPINGS).to_numpy().ravel())))
            for column in (name for name in table if identifies(str(name)) and (name != "image" or "mask" in table)):
                for row, cell in enumerate(table[column], 1):
                    if pd.notna(cell):
                        self._rows.setdefault(str(cell), f"row {row}")
        self._by_last_word = defaultdict(list)
        for name in sorted(self._rows.keys() - groups, key=len, reverse=True):
            if _DISTINCTIVE.fullmatch(name) and not re.fullmatch(r"row \d+", name):
                self._by_last_word[re.findall(r"\w+", name)[-1]].append(name)

    def anonymous(self, content: T) -> T:
        """A copy of sentences, sections or plain data, with rows in place of identifiers and without paths."""
        return self._copy(content)

    def _copy(self, content: Any) -> Any:
        if isinstance(content, Remark):
            return content.reworded(self._text(content.shared))
        if isinstance(content, str):
            return self._text(content)
        if isinstance(content, pd.DataFrame):
            return self._table(content)
        if isinstance(content, Series):
            labels = [label if label == content.name else self._rows.get(label, label) for label in content.labels]
            return replace(content, name=self._text(content.name), labels=labels)
        if isinstance(content, Mapping):
            return {self._copy(key): self._copy(value) for key, value in content.items()}
        if type(content) in (list, tuple):
            return type(content)(map(self._copy, content))
        if is_dataclass(content) and not isinstance(content, type):
            return replace(content, **{one.name: self._copy(getattr(content, one.name)) for one in fields(content)})
        return content

    def _table(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.rename(columns=self._copy)
        for place, (name, cells) in enumerate(list(frame.items())):
            if identifies(str(name)) and cells.dropna().astype(str).isin(self._rows).all():
                frame.isetitem(place, cells.astype(str).map(self._rows))
            elif cells.dtype.kind == "O":
                frame.isetitem(place, cells.map(self._copy))
        return frame

    def _text(self, text: str) -> str:
        text = _UID.sub(NAME, _PATH.sub(FILE, text))
        for word in re.findall(r"\w+", text):
            for name in self._by_last_word.get(word, ()):
                if name in text:
                    text = re.sub(rf"(?<![\w.]){re.escape(name)}(?!\w)", self._rows[name], text)
        return text
