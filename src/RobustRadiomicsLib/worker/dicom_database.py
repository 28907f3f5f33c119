"""A cohort of the RTSTRUCT and SEG objects in Slicer's DICOM database. Of each scan only a header is read."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.dicom.export import drawn_on
from robustrad.io.dicom.folder import Entry, Series, distinct_masks, index_of
from robustrad.io.dicom.references import References
from robustrad.io.images.case import segments_in
from robustrad.runtime.progress import announce

Listed = dict[str, Any]
"""A patient as the database lists them: a ``name``, and the files of each of their ``series``."""


def dicom_rows(patients: list[Listed]) -> tuple[pd.DataFrame, list[str], Counter[str]]:
    """A row for each mask whose scan is there, what was left over, and how many masks have each structure."""
    rows, unmatched, structures = [], [], Counter[str]()
    for done, patient in enumerate(patients):
        announce("Pairing segmentations with their scans", done, len(patients))
        files = [[Path(file) for file in series] for series in patient["series"]]
        indexes = [index_of(series[0]) if series and series[0].is_file() else None for series in files]
        scans = {
            index.series[0][0]: series for index, series in zip(indexes, files, strict=True) if index and index.series
        }
        masks = [
            mask
            for index, series in zip(indexes, files, strict=True)
            if index and index.masks
            for file in series
            for mask in index_of(file).masks
        ]
        if lost := sum(not index or bool(index.damaged) for index in indexes):
            unmatched.append(f"{patient['name']}: {lost} series whose files are missing or damaged")
        if not masks:
            unmatched.append(f"{patient['name']}: no segmentation")
        for mask in distinct_masks(masks):
            if not (scan := _scan_of(mask, scans)):
                unmatched.append(f"{patient['name']}: {_title(mask)}")
                continue
            folder = os.path.commonpath([file.parent for file in scans[scan]])
            name = mask.patient or patient["name"]
            cells = {"case": f"{name} {_title(mask)}", "image": folder, "mask": str(mask.path), "series": scan.series}
            rows.append({"patient": name, **cells})
            with suppress(InputError):  # Its row will say what is wrong with it.
                structures.update({segment.name or str(segment.number) for segment in segments_in(mask.path)})
    table = pd.DataFrame(rows, columns=["patient", "case", "image", "mask", "series"])
    # Nothing says whether a second mask is another reader's or another lesion's, so none are averaged.
    repeat = table.groupby("case").cumcount()
    table["case"] = table["case"].where(repeat == 0, table["case"] + " " + (repeat + 1).astype(str))
    return table.drop(columns=[] if table["patient"].duplicated().any() else ["case"]), unmatched, structures


def _scan_of(mask: Entry, scans: dict[Entry, list[Path]]) -> Entry | None:
    """By the series that the mask names. Only if that leaves a doubt is every slice's header read."""
    with suppress(InputError):
        references = References(mask.path)
        named = [first for first in scans if first.series in references.series]
        if len(named) == 1:
            return named[0]
        whole: list[Series] = [
            [first, *(entry for file in files[1:] for series in index_of(file).series for entry in series)]
            for first, files in scans.items()
            if first.frame_of_reference in references.frames_of_reference
        ]
        # If the series that it names is missing, another in the same space is no substitute.
        if references.series or references.instances:
            whole = [series for series in whole if any(entry.instance in references.instances for entry in series)]
        if len(found := drawn_on(mask, whole)) == 1:
            return found[0][0]
    return None


def _title(mask: Entry) -> str:
    return " ".join(filter(None, [mask.modality, mask.number, mask.description]))
