"""The numbers behind a figure that does not bring a table of its own, read from what it draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from robustrad.report.export.drawing import Cells, Dots, Drawing, Label, Line, Mark, Pen, Scale, Shape
from robustrad.report.style import GREY

_CLOSE_PATH = 79
_GUIDE = GREY.lower(), ":"  # A line such as the diagonal, which is no data.
_COLUMNS = ["panel", "series", "mark", "x", "x label", "y", "y label", "value", "text"]


def data_of(drawing: Drawing) -> pd.DataFrame:
    """A row for each point, bar, cell and text. The columns for x and y have the axes' titles, where all agree."""
    shared = [entry for legend in drawing.legends for entry in legend.entries]
    rows = []
    for number, panel in enumerate(drawing.panels, 1):
        title = " ".join(words.text for words in panel.titles.values()) or panel.x.title or number
        entries = panel.legend.entries if panel.legend else shared
        categories = [
            _categories(getattr(panel, axis), [getattr(one, axis) for one in drawing.panels]) for axis in "xy"
        ]
        cells: dict[tuple[Any, Any], dict[str, Any]] = {}
        for mark in panel.marks:
            about = {"panel": title if len(drawing.panels) > 1 else None, "series": _series(mark, entries)}
            if isinstance(mark, Line) and not about["series"] and (mark.pen.colour[:7], mark.pen.dash) == _GUIDE:
                continue
            for row in (about | row for row in _rows(mark, *categories)):
                if row["mark"] == "text" and (row["x"], row["y"]) in cells:
                    cells[row["x"], row["y"]]["text"] = row["text"]
                    continue
                rows.append(row)
                if row["mark"] == "cell":
                    cells[row["x"], row["y"]] = row
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table = table.dropna(axis=1, how="all") if rows else table
    for axis in "xy":
        titles = {getattr(panel, axis).title for panel in drawing.panels} - {""}
        if len(titles) == 1:
            table = table.rename(columns={axis: f"{axis}: {titles.pop()}"})
    return table


def _rows(mark: Mark, x_names: dict[float, str], y_names: dict[float, str]) -> Iterator[dict[str, Any]]:
    def at(x: float, y: float, kind: str) -> dict[str, Any]:
        return {"mark": kind, "x": x, "x label": _nearest(x_names, x), "y": y, "y label": _nearest(y_names, y)}

    if isinstance(mark, Cells):
        x_centres, y_centres = (np.add(edges[1:], edges[:-1]) / 2 for edges in (mark.x, mark.y))
        for y, values in zip(y_centres, mark.values, strict=False):
            filled = ((x, value) for x, value in zip(x_centres, values, strict=True) if pd.notna(value))
            yield from (at(x, y, "cell") | {"value": value} for x, value in filled)
        return
    points = np.where(mark.points.in_data, np.array([mark.points.x, mark.points.y], float).T, np.nan)
    if isinstance(mark, Label):
        yield at(points[0, 0], points[0, 1], "text") | {"text": mark.words.text}
    elif mark.kind in ("bar", "column"):
        (left, base), (right, top) = points[0], points[2]
        yield at((left + right) / 2, top, "bar") if mark.kind == "column" else at(right, (base + top) / 2, "bar")
    elif any(mark.points.in_data):
        if isinstance(mark, Shape) and mark.codes:
            points = points[np.not_equal(mark.codes, _CLOSE_PATH)]
        kind = {"line": "line", "dots": "dot", "shape": "outline"}[mark.kind]
        yield from (at(x, y, kind) for x, y in points)


def _series(mark: Mark, entries: list[tuple[str, Pen]]) -> str | None:
    """The legend's name for the mark: that of its colour, and among several, of its dashes."""
    if isinstance(mark, Cells | Label):
        return None
    if isinstance(mark, Dots):
        colour, dash = mark.fills[0] if len(mark.fills) == 1 else "", "None"
    else:
        colour, dash = mark.pen.colour if isinstance(mark, Line) else mark.pen.fill, mark.pen.dash
    alike = [(name, pen) for name, pen in entries if colour[:7] == (pen.colour if pen.marker_size else pen.fill)[:7]]
    return min(alike, key=lambda entry: entry[1].dash != dash)[0] if alike else None


def _categories(scale: Scale, others: list[Scale]) -> dict[float, str]:
    """The ticks' labels, unless they merely spell out the ticks' places. A shared axis has them in another panel."""
    sharing = [other for other in others if other.limits == scale.limits]
    scale = next((one for one in (scale, *sharing) if any(words.text for _, words in one.ticks)), scale)
    names = {place: words.text for place, words in scale.ticks if words.text}
    spelt = pd.Series([name.replace("−", "-").replace(",", "") for name in names.values()], dtype=object)
    is_plain = scale.factor or np.allclose(pd.to_numeric(spelt, errors="coerce").to_numpy(float), list(names))
    return {} if is_plain else names


def _nearest(names: dict[float, str], value: float) -> str | None:
    place = min(names, key=lambda place: abs(place - value), default=np.nan)
    return names[place] if abs(place - value) <= 0.5 else None
