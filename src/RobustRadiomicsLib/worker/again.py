"""Measures a case again once its contour has been corrected, or restored."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import robustrad
from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.content_names import is_named_by_content
from robustrad.io.images.files import chosen_volume, read_layers
from robustrad.io.row import Row
from robustrad.io.tables.cells import texts
from robustrad.io.tables.files import read_table, write_table
from robustrad.io.tables.roles import is_radiomic
from robustrad.settings.rings import is_ring
from robustrad.study.output import TableOutput
from RobustRadiomicsLib.worker.cases import extraction_in, settings_in
from RobustRadiomicsLib.worker.corrections import Corrections, with_full_paths
from RobustRadiomicsLib.worker.inputs import anchor_paths, table_file
from RobustRadiomicsLib.worker.rows import Cells, find_row
from RobustRadiomicsLib.worker.work import Answer, Work

_OF_ONE_CASE = ("check", "perturb", "rotate", "predict", "maps", "patches", "habitats")
"""The tasks that are repeated as they are. After any other, the case's features are extracted."""
_LEARNT = {"patches": ("dictionary", "dictionary.npz"), "habitats": ("centres", "habitats.json")}
_KEPT_WITH_LEARNT = ("label", "labels", "jobs", "seed")


def correct(
    tasks: Mapping[str, Callable[..., Answer]],
    work: Work,
    case: Cells,
    contour: str | None,
    folder: str = "",
    earlier: Mapping[str, Any] | None = None,
    features: Mapping[str, Any] | None = None,
    segment_was_edited: bool = False,
) -> Answer:
    """Keeps the contour, or without one restores the original, and runs this case alone as its result was run.

    ``earlier`` has that result's task and arguments, and ``features`` describes its feature table.
    """
    corrections, row = work.corrections, find_row(work, case)
    if not corrections or not row:
        raise InputError(f"This row is not in the cohort {work.given}, so its contour cannot be corrected.")
    if contour:
        drawn = chosen_volume(read_layers(Path(contour)))
        corrections.save(row, drawn.with_array(drawn.array > 0))
        said = [f"Later runs use the corrected contour of {row.case}: {corrections.current(row).mask}."]
    else:
        corrections.discard(row)
        said = [f"Later runs use the original contour of {row.case} again."]
    if is_named_by_content(corrections.original(row).mask) and not segment_was_edited:
        said.append("That holds for this cohort's table. The segmentation that it was copied from is as it was.")

    task, arguments = (earlier or {}).get("task"), dict((earlier or {}).get("arguments") or {})
    try:
        if task in _OF_ONE_CASE:
            answer = _repeated(tasks[task], work, row, _pinned(task, arguments, folder)) | {"offer": ""}
            answer |= {"task": task, "arguments": _pinned(task, arguments, folder)}
        elif features and extraction_in(folder):
            answer = _extracted(
                work, corrections, row, table_file(features, work.scratch / "earlier"), folder, arguments
            )
        else:
            return {"message": " ".join(said)}
    except InputError as error:
        return {"message": " ".join([*said, f"It could not be measured alone. {error}"])}
    return answer | {"title": f"{answer['title']} of {row.case}", "summary": [*said, *answer["summary"]]}


def _pinned(task: str, arguments: dict[str, Any], folder: str) -> dict[str, Any]:
    """The arguments, with what the first run chose or learnt from the whole cohort."""
    if task in _LEARNT:
        keyword, file = _LEARNT[task]
        kept = {name: value for name, value in arguments.items() if name in _KEPT_WITH_LEARNT}
        return kept | {keyword: arguments.get(keyword) or str(Path(folder, file))}
    arguments = {name: value for name, value in arguments.items() if name not in ("suit", "suv", "case")}
    if not (arguments.get("model") or arguments.get("dictionary")) and (extraction := extraction_in(folder)):
        arguments.pop("preset", None)
        arguments |= {"params": extraction.as_mapping()} | (settings_in(folder)["maps"] if task == "maps" else {})
    return {name: float("nan") if value is None and name == "initValue" else value for name, value in arguments.items()}


def _repeated(task: Callable[..., Answer], work: Work, row: Row, arguments: dict[str, Any]) -> Answer:
    cohort = read_cohort(work.given)
    write_table(with_full_paths(cohort)[[_is_same_case(row, other) for other in cohort.rows]], path := _alone(work))
    return task(replace(work, source={"file": path}), **arguments)


def _extracted(
    work: Work, corrections: Corrections, row: Row, table: Path, folder: str, arguments: Mapping[str, Any]
) -> Answer:
    """The earlier feature table with new rows for this case, and for any other whose contour has changed since."""
    before, extraction = read_table(table), extraction_in(folder)
    assert extraction
    anchor_paths(before, work.given.parent if work.given.is_file() else work.given)
    regions = texts(before["region"]) if "region" in before else [None] * len(before)
    is_lesion = np.array([not is_ring(region or "") for region in regions])
    write_table(before, whole := work.scratch / "before.csv")
    cohort = read_cohort(whole)
    changed = [row, *(each for each in cohort.rows if corrections.current(each).mask != each.mask)]
    stale = np.array([any(_is_same_case(one, each) for one in changed) for each in cohort.rows])
    write_table(with_full_paths(cohort)[stale & is_lesion], path := _alone(work))

    kept = {name: arguments[name] for name in ("delta", "timepoints", "jobs", "engine") if name in arguments}
    alone = work.corrected(path, None, None)
    new = robustrad.extract(alone, params=extraction.as_mapping(), output=alone.with_name("features.csv"), **kept)
    names, old = [name for name in new.table if is_radiomic(name) and name in before], before[stale]
    if len(new.table) != len(old) or any(is_radiomic(name) and name not in new.table for name in before):
        return work.answer("Features", new) | {"cohort": str(alone)}
    after = pd.concat([before[~stale], new.table.set_axis(old.index)]).sort_index()
    after.attrs = new.table.attrs
    results = replace(new, tables={"features": after})
    TableOutput(work.output / "features.csv", []).write(results)

    shown = int(np.flatnonzero([_is_same_case(row, each) for each in cohort.rows])[0])
    values = {"before": before.loc[shown, names].to_numpy(float), "after": after.loc[shown, names].to_numpy(float)}
    change = pd.DataFrame({"feature": names, **values})
    change["change_percent"] = 100 * (change["after"] - change["before"]) / change["before"].abs().replace(0, np.nan)
    write_table(change, work.output / "change.csv")
    results.tables["change"] = change
    results.summary = [
        f"{len(old)} of the table's {len(after):,} rows were measured again. The others are as they were."
    ]
    answer = work.answer("Correction", results, first="change", offer="features")
    return answer | {"cohort": str(work.output / "features.csv"), "arguments": kept}


def _is_same_case(row: Row, other: Row) -> bool:
    return (row.patient, row.case) == (other.patient, other.case)


def _alone(work: Work) -> Path:
    return work.output / "input" / "case.csv"
