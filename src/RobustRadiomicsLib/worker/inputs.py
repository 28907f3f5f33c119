"""From what the scene gave to the files that a command takes."""

import re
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
from robustrad.io.tables.cells import text_of
from robustrad.io.tables.files import read_table, write_table
from robustrad.io.tables.roles import role_of
from robustrad.runtime.progress import announce
from RobustRadiomicsLib.Columns import CASE_COLUMNS, loadColumns
from RobustRadiomicsLib.worker.outputs import columns_of
from RobustRadiomicsLib.worker.segments import write_segments

# Files beside a feature table that say how it was made, which a model needs to predict from scans.
_COMPANIONS = ("*settings.json", "dictionary.npz")
_LESION = "measured segment"
_GARBLED = (
    "Slicer has garbled this table, since a cell holds a quote mark, tab or line break, and your edits cannot be told "
    "from the damage. Choose its file as the input: {}"
)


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
            shown = _with_all_digits(_ungarbled(shown, original, origin) if source["garbled"] else shown, original)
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


def _ungarbled(shown: pd.DataFrame, original: pd.DataFrame, origin: Path) -> pd.DataFrame:
    """Takes from the file the rows whose cells Slicer's reader has shifted, so that they are not taken for edits."""
    words = original.select_dtypes(exclude=float)
    awkward = words.apply(lambda cells: cells.str.contains('["\t\r\n]'))
    if (first := original.columns[0]) in words:
        awkward[first] |= words[first].str.match(r"\s|$")
    if any(re.search('["\t\r\n]', name) and name not in shown for name in original):
        raise InputError(_GARBLED.format(origin))
    if not awkward.any(axis=None):
        return shown
    as_read = original.apply(lambda cells: cells.map(lambda cell: text_of(cell) or ""))
    typed = original.assign(**{name: as_read[name] for name in shown.select_dtypes(exclude=float) if name in original})
    keys = _keys(shown, original) or [name for name in original if name in shown][:1]
    places = _row_names(shown, keys).get_indexer(_row_names(typed, keys))
    common = [name for name in words if name in shown]
    differs = shown[common].iloc[places].to_numpy() != words[common].to_numpy()
    garbled = (awkward.any(axis=1) & (places < 0)) | (awkward[common] & differs).any(axis=1)
    if not garbled.any():
        return shown
    pieces = garbled.sum() + words[garbled].apply(lambda cells: cells.str.count("\r\n|[\r\n]")).to_numpy().sum()
    intact = ~garbled & (places >= 0)
    if len(shown) - intact.sum() > pieces:
        raise InputError(_GARBLED.format(origin))
    announce(f"Slicer had garbled {garbled.sum():,} row(s) of this table, so those are read from {origin.name}.")
    kept = shown.iloc[places[intact]].set_axis(original.index[intact])
    return pd.concat([kept, typed[garbled].filter(shown.columns)]).sort_index().reset_index(drop=True)


def _with_all_digits(shown: pd.DataFrame, original: pd.DataFrame) -> pd.DataFrame:
    """Restores the digits that saving the scene cut off, in every cell that the user has not changed."""
    numeric = shown.select_dtypes(float).columns.intersection(original.select_dtypes(float).columns)
    ours, theirs = (_row_names(table, _keys(shown, original)) for table in (shown, original))
    exact = original[numeric].set_axis(theirs).reindex(ours).to_numpy()
    values = shown[numeric].to_numpy()
    restored = np.where(np.isclose(values, exact, rtol=1e-5, atol=0), exact, values)
    return pd.concat([shown.drop(columns=numeric), pd.DataFrame(restored, columns=numeric)], axis=1)[shown.columns]


def _keys(shown: pd.DataFrame, original: pd.DataFrame) -> list[str]:
    return [name for name in (*CASE_COLUMNS, "variant", "feature") if name in shown and name in original]


def _row_names(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    names = pd.Series([repr(cells) for cells in table[keys].to_numpy().tolist()])
    return pd.MultiIndex.from_arrays([names, names.groupby(names).cumcount()])


def anchor_paths(cohort: pd.DataFrame, folder: Path) -> None:
    """Makes the table's paths absolute, since its copy lies in another folder."""
    for name in cohort:
        if role_of(name) in ("image", "mask"):
            cohort[name] = [cell and str(folder / cell.strip('" ').replace("\\", "/")) for cell in cohort[name]]
