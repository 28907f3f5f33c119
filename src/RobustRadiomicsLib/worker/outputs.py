"""From results to the answer that Slicer loads."""

from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from robustrad.io.tables.cells import text_of
from robustrad.study.results import Results
from robustrad.volume import Volume, bounding_box
from robustrad.wording import in_reading_order, kind_of
from RobustRadiomicsLib.Columns import Columns, saveColumns, texts

SCENE_CELLS = 10_000_000
"""A larger table stays on disk only, since saving the scene would take minutes."""
_SAMPLE = 200_000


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
    summary = in_reading_order(results.summary)
    answer: dict[str, Any] = {"title": title, "summary": summary, "failed": results.failed, "tables": []}
    answer["cautions"] = sum(kind_of(sentence) == "caution" for sentence in summary)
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


def volume_view(volume: Volume, scratch: Path) -> dict[str, Any]:
    """Writes a volume's bare voxels as Slicer can show them: in 3D, and without 64-bit integers. Says how they lie."""
    array, flat = volume.array, 3 - volume.array.ndim
    dtype = np.dtype(float if array.itemsize == 8 else np.uint8 if array.dtype == bool else array.dtype)
    path = scratch / f"{uuid4().hex}.voxels"
    np.ascontiguousarray(array, dtype).tofile(path)
    direction = np.eye(3)
    direction[: array.ndim, : array.ndim] = np.reshape(volume.direction, (array.ndim, -1))
    return {
        "path": str(path),
        "dtype": dtype.name,
        "shape": [1] * flat + list(array.shape),
        "spacing": [*map(float, volume.spacing), *[1.0] * flat],
        "origin": [*map(float, volume.origin), *[0.0] * flat],
        "direction": direction.ravel().tolist(),
    }


def mask_view(mask: Volume, scratch: Path) -> dict[str, Any]:
    box = bounding_box(mask.array) if mask.array.any() else (slice(0, 1),) * mask.array.ndim
    return volume_view(mask.crop(box), scratch)


def overlay_of(name: str, values: np.ndarray) -> dict[str, Any]:
    """How a map is coloured. A model's contribution is for or against, so zero is in the middle of its scale."""
    known = values[np.isfinite(values)]
    low, high = window_of(known, 1)
    is_signed, reach = name.startswith("contribution"), max(-low, high)
    return {
        "window": [-reach, reach] if is_signed else [low, high],
        "extremes": [float(known.min()), float(known.max())] if known.size else [low, high],
        "signed": is_signed,
    }


def window_of(values: np.ndarray, tail: float = 0.1) -> list[float]:
    """The range of values to show, without ``tail`` per cent at each end. Slicer would pause to search every voxel."""
    sample = values.flat[:: values.size // _SAMPLE | 1].astype(float)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, [tail, 100 - tail]).tolist() if sample.size else (0.0, 0.0)
    return [low, high] if high > low else [low - 0.5, low + 0.5]
