"""The report as data: the file report.json in a results folder, from which the export is made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import orjson
import pandas as pd

from robustrad.errors import InputError
from robustrad.report.blocks import Block, Bullets, Caution, Chart, Code, Figure, Section, Table
from robustrad.report.export.drawing import Drawing
from robustrad.report.html import record_text
from robustrad.report.style import drawing_of
from robustrad.wording import in_reading_order, kind_of, printable

FORMAT, VERSION = "robustrad-report", 1
Cell = bool | int | float | str | None


@dataclass(frozen=True)
class StoredText:
    kind: Literal["paragraph", "caution", "bullet", "code"]
    text: str


@dataclass(frozen=True)
class StoredTable:
    caption: str
    columns: list[str]
    rows: list[list[Cell]]
    blank: str | None = None
    """What the authors are told in an empty cell of the last column, if that is for them to fill in."""
    kind: Literal["table"] = "table"

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=self.columns, dtype=object)


@dataclass(frozen=True)
class StoredFigure:
    caption: str
    drawing: Drawing
    data: StoredTable | None
    kind: Literal["figure"] = "figure"


StoredBlock = StoredText | StoredTable | StoredFigure


@dataclass(frozen=True)
class StoredSection:
    title: str
    blocks: list[StoredBlock]


@dataclass(frozen=True)
class StoredReport:
    format: str
    version: int
    release: str
    title: str
    sections: list[StoredSection]


def stored_report(title: str, summary: Sequence[str], sections: Sequence[Section], record: Mapping[str, Any]) -> bytes:
    """The file's content, from what the page is made of."""
    lead = Section(
        "Summary", [Caution(line) if kind_of(line) == "caution" else line for line in in_reading_order(summary)]
    )
    stored = [
        StoredSection(printable(section.title), [part for block in section.blocks for part in _stored(block)])
        for section in (lead, *sections, Section("Settings and versions", [Code(record_text(record))]))
        if section.blocks
    ]
    report = StoredReport(FORMAT, VERSION, record["versions"]["robustrad"], printable(title), stored)
    return orjson.dumps(report, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)


def retitled_report(content: bytes, title: str) -> bytes:
    return orjson.dumps(orjson.loads(content) | {"title": printable(title)}, option=orjson.OPT_APPEND_NEWLINE)


def read_report(content: bytes, name: str) -> StoredReport:
    """The report in a file's content. ``name`` is how messages refer to the file."""
    from pydantic import TypeAdapter, ValidationError

    try:
        plain = orjson.loads(content)
    except orjson.JSONDecodeError:
        raise damaged(name) from None
    if not isinstance(plain, dict) or plain.get("format") != FORMAT or not isinstance(plain.get("version"), int):
        raise damaged(name)
    if plain["version"] > VERSION:
        raise InputError(
            f"{name} was written by a newer RobustRadiomics ({plain.get('release')}). Upgrade to export it."
        )
    try:
        return TypeAdapter(StoredReport).validate_python(plain)
    except ValidationError:
        raise damaged(name) from None


def damaged(name: str) -> InputError:
    return InputError(f"{name} is damaged, or was not written by robustrad. Run the study again, then export it.")


def _stored(block: Block) -> list[StoredBlock]:
    match block:
        case str():
            return [StoredText("paragraph", printable(block))]
        case Caution():
            return [StoredText("caution", printable(block.text))]
        case Code():
            return [StoredText("code", printable(block.text))]
        case Bullets():
            return [StoredText("bullet", printable(item)) for item in block.items]
        case Table():
            return [_table(block.frame, block.caption, block.blank)]
        case Figure() | Chart():
            data = None if block.data is None else _table(block.data)
            return [StoredFigure(printable(block.caption), drawing_of(block), data)]


def _table(frame: pd.DataFrame, caption: str = "", blank: str | None = None) -> StoredTable:
    rows = [[*map(_cell, row)] for row in frame.itertuples(index=False, name=None)]
    return StoredTable(printable(caption), [printable(str(name)) for name in frame.columns], rows, blank)


def _cell(value: Any) -> Cell:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if pd.api.types.is_bool(value):
        return bool(value)
    if pd.api.types.is_integer(value) and abs(int(value)) < 2**63:
        return int(value)
    if pd.api.types.is_float(value) and math.isfinite(value):
        return float(value)
    return printable(str(value))
