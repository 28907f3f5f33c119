"""From what the scene gave to the files that a command takes."""

import shutil
from collections.abc import Mapping
from functools import reduce
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.images.case import read_case
from robustrad.io.tables.files import read_table, write_table
from robustrad.io.tables.roles import role_of
from RobustRadiomicsLib.Columns import loadColumns
from RobustRadiomicsLib.worker.outputs import columns_of
from RobustRadiomicsLib.worker.segments import write_segments
from RobustRadiomicsLib.worker.table_repair import ungarbled, with_all_digits

# Files beside a feature table that say how it was made, which a model needs to predict from scans.
_COMPANIONS = ("*settings.json", "dictionary.npz")
_LESION = "measured segment"


def table_file(source: Mapping[str, Any], folder: Path) -> Path:
    """The source's own file if that says the same as the scene, else a new one in ``folder``."""
    if "rows" in source:
        write_table(pd.DataFrame(map(_with_limits, source["rows"])), folder / "cohort.csv")
        return folder / "cohort.csv"
    if "view" not in source:
        return Path(source["file"])
    shown, origin = pd.DataFrame(loadColumns(source["view"])), Path(source["file"] or "")
    path = folder / "table.csv"
    if origin.is_file():
        if (original := _original(origin)) is not None:
            shown = with_all_digits(
                ungarbled(shown, original, origin, source) if source["garbled"] else shown, original
            )
            if shown.equals(original):
                return origin
        path = folder / f"{origin.name.partition('.')[0]}.csv"
        anchor_paths(shown, Path(source["cohort"] or origin).parent)
        folder.mkdir(parents=True, exist_ok=True)
        for companion in (file for pattern in _COMPANIONS for file in origin.parent.glob(pattern)):
            shutil.copyfile(companion, folder / companion.name)
    unfilled = [name for name in ("outcome", "site") if name in shown and (shown[name] == "").all()]
    write_table(shown.drop(columns=unfilled), path)
    return path


def _with_limits(row: dict[str, Any]) -> dict[str, str]:
    """A scene's row, with its segment in one file with those that limit its rings."""
    cells = {name: cell for name, cell in row.items() if name != "limits"}
    if not row.get("limits"):
        return cells
    names = {label: [Path(file).name for file in files] for label, files in row["limits"].items()}
    mask = Path(row["mask"])
    path = mask.with_name(
        f"{mask.stem}_{sha256(repr((Path(row['image']).name, names)).encode()).hexdigest()[:8]}.seg.nrrd"
    )
    if not path.exists():
        try:
            case = read_case(row["image"], mask)
        except InputError:  # Its row will say why.
            return cells
        segments = {_LESION: case.mask}
        for label, files in row["limits"].items():
            parts = (read_case(row["image"], file).mask for file in files)
            segments[label] = reduce(np.logical_or, parts)
        write_segments(case.image, segments, path)
    return cells | {"mask": str(path), "label": _LESION}


def _original(path: Path) -> pd.DataFrame | None:
    try:
        return pd.DataFrame(columns_of(read_table(path)))
    except InputError:  # The user may have mended in the scene what is wrong with the file.
        return None


def anchor_paths(cohort: pd.DataFrame, folder: Path) -> None:
    """Makes the table's paths absolute, since its copy lies in another folder."""
    for name in cohort:
        if role_of(name) in ("image", "mask"):
            cohort[name] = [cell and str(folder / cell.strip('" ').replace("\\", "/")) for cell in cohort[name]]
