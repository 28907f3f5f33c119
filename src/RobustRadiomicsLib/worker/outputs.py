"""From results to the answer that Slicer loads."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import SimpleITK as sitk

from robustrad.io.tables.cells import text_of
from robustrad.study.results import Results
from robustrad.volume import Volume
from RobustRadiomicsLib.Columns import Columns, saveColumns, texts

SCENE_CELLS = 10_000_000
"""A larger table stays on disk only, since saving the scene would take minutes."""


def columns_of(table: pd.DataFrame) -> Columns:
    """The table's columns as a table node holds them: numbers as floats, and all else as text."""
    return {
        str(name): cells.to_numpy(float, na_value=np.nan)
        if cells.dtype.kind in "fiu"
        else texts(text_of(cell) or "" for cell in cells.tolist())
        for name, cells in table.items()
    }


def tables_answer(title: str, results: Results, folder: Path, scratch: Path, first: str = "") -> dict[str, Any]:
    """The results as Slicer loads them. ``first`` names the table to show, if not the main one."""
    answer: dict[str, Any] = {"title": title, "summary": [*results.summary], "failed": results.failed, "tables": []}
    for number, name in enumerate(sorted(results.tables, key=lambda name: name != first)):
        if results.tables[name].size > SCENE_CELLS:
            answer["summary"].append(f"{name}.csv is too large for the scene. It is in the result's folder.")
        else:
            view = saveColumns(columns_of(results.tables[name]), scratch / f"{number}.table")
            answer["tables"].append({"name": name, "view": str(view), "file": str(folder / f"{name}.csv")})
    charts = [
        {"title": chart.title, "x": chart.x, "y": chart.y, "series": [*map(vars, chart.series)], "lines": chart.lines}
        for chart in results.charts
    ]
    return answer | {"folder": str(folder), "charts": charts}


def volume_view(volume: Volume, path: Path) -> str:
    """Writes a volume as Slicer can show it: in 3D, and without 64-bit integers."""
    image = (volume.with_array(volume.array.astype(float)) if volume.array.itemsize == 8 else volume).to_sitk()
    sitk.WriteImage(sitk.JoinSeries([image]) if volume.array.ndim == 2 else image, str(path))
    return str(path)
