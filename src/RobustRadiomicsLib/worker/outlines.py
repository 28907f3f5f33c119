"""What the panels offer in their drop-downs: the a table's columns, its masks' regions, and what a model asks for."""

import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.columns import classes, has_our_status, load_table
from robustrad.io.tables.files import write_table
from robustrad.io.tables.roles import is_radiomic, role_of
from robustrad.settings.study import SUFFIXES
from RobustRadiomicsLib.Columns import loadColumns

Given = str | dict[str, Any]
"""A path; or a table node, as the names of its ``features``, the ``view`` of the rest, and its ``origin`` file."""

SAMPLED_MASKS = 8
MOST_CLASSES = 200
MOST_COLUMNS = 2000
"""Of those that are not named as features. Another tool's table can have many more, all of them features."""


def table(
    folder: Path, source: Given, clinical: Given | None = None, patient_column: str | None = None
) -> dict[str, Any]:
    """The table as a command would read it, with its clinical table joined."""
    path, joined, problem = (
        _file(source, folder / "table.csv"),
        clinical and _file(clinical, folder / "clinical.csv"),
        "",
    )
    if path.suffix.lower() in SUFFIXES:
        return {"notes": ["A study file brings its own settings. Only those that are changed here replace them."]}
    try:
        frame, notes = load_table(path, joined or None, patient_column)
        found = [frame]
    except InputError as error:
        # The remedy may be to choose a column, so those of each table are offered all the same.
        found, notes, problem = [], [], str(error)
        for alone in filter(None, (path, joined)):
            with suppress(InputError):
                found.append(load_table(alone)[0])
    numeric = [name for frame in found[:1] for name in frame.select_dtypes("number") if not role_of(name)]
    features = list(filter(is_radiomic, numeric)) if isinstance(source, str) else source["features"]
    return {
        "columns": {name: levels for frame in found for name, levels in _columns(frame).items()},
        "features": features,
        "patterns": _patterns([*features, *numeric]),
        "notes": notes,
        "problem": problem,
    }


def masks(folder: Path, source: Given) -> dict[str, Any]:
    """The regions in a few masks from all over a cohort, the commonest first. Any other table has none."""
    from robustrad.io.cohort import read_cohort
    from robustrad.io.regions import regions_in
    from RobustRadiomicsLib.worker.inputs import anchor_paths

    cohort = Path(source).expanduser() if isinstance(source, str) else pd.DataFrame(loadColumns(source["view"]))
    if not isinstance(source, str) and source["origin"]:
        anchor_paths(cohort, Path(source["origin"]).parent)
    try:
        files = list(dict.fromkeys((row.mask, row.choice) for row in read_cohort(cohort).rows))
    except InputError:
        return {}
    sample = files[:: math.ceil(len(files) / SAMPLED_MASKS) or 1]
    found = Counter(region for file in sample for region in regions_in(*file))
    return {"regions": {label: name for (label, name), _ in found.most_common() if label}}


def model(folder: Path, source: str) -> dict[str, Any]:
    """The columns that a model reads besides the features, each with its categories unless it holds numbers."""
    from robustrad.study.predict.command import read_model
    from robustrad.study.predict.requirements import Requirements

    wanted = Requirements.of(read_model(Path(source).expanduser()))
    layout, categories = wanted.layout, wanted.categories or {}
    columns: dict[str, Any] = {name: layout.clinical[name] for name in wanted.clinical}
    if layout.batch and categories.get(layout.batch):
        columns |= {name: categories.get(name) for name in (layout.batch, *layout.covariates) if name not in columns}
    for role in ("sequence", "region"):
        names = [part[role] for part in layout.parts.values() if role in part]
        if names := names or (list(wanted.extraction.sequences) if wanted.extraction and role == "sequence" else []):
            columns[role] = names
    return {
        "columns": {name: levels and list(dict.fromkeys(levels)) for name, levels in columns.items()},
        "required": wanted.clinical,
    }


def _file(given: Given, scratch: Path) -> Path:
    if isinstance(given, str):
        return Path(given).expanduser()
    write_table(pd.DataFrame(loadColumns(given["view"])), scratch)
    return scratch


def _columns(frame: pd.DataFrame) -> dict[str, list[str]]:
    """The filled columns that are neither features nor paths, each with its classes if they are few."""
    ours = ("image", "mask", *("status", "note") * has_our_status(frame))
    names = [name for name in frame if name not in ours and not is_radiomic(name) and frame[name].notna().any()]
    return {name: _classes(frame, name) for name in names[:MOST_COLUMNS]}


def _classes(frame: pd.DataFrame, name: str) -> list[str]:
    cells = frame[name].dropna()
    if cells.nunique() > MOST_CLASSES or (cells.dtype.kind == "f" and (cells % 1).any() and cells.nunique() > 10):
        return []
    return sorted(classes(frame[[name]], name).dropna().unique())


def _patterns(names: list[str]) -> list[str]:
    """The names, with a pattern in place of each three or more that start alike."""
    starts = {name: start[0] if (start := re.match(r"[^\W\d_]+[\W_]*", name)) else name for name in names}
    counts = Counter(starts.values())
    return list(dict.fromkeys(f"{start}*" if counts[start] > 2 else name for name, start in starts.items()))
