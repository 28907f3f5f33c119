"""Makes a cohort of a PACS export, whose file names say nothing, from what each mask refers to."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.dicom.folder import Entry, Series, best_fitting, distinct_masks, index_of
from robustrad.io.dicom.references import References
from robustrad.io.pairing import Matches, Pair


def paired_by_reference(by_name: Matches, folder: Path) -> Matches:
    """Pairs each RTSTRUCT and SEG with the folder of the series that it was drawn on.

    A pair made by name stays if the mask's references agree with it, or if they lead nowhere.
    """
    index = index_of(folder)
    with_uid = defaultdict(list)
    for series in index.series:
        space = series[0].frame_of_reference if series[0].kind == "image" else ""
        for uid in {series[0].series, space, *(entry.instance for entry in series)}:
            with_uid[uid].append(series)
    dicom_masks = {entry.path for entry in index.masks}
    pairs = {pair.mask: pair for pair in by_name.pairs if pair.mask in dicom_masks}
    others = [pair for pair in by_name.pairs if pair.mask not in dicom_masks]  # One of these may have several images.
    masks = distinct_masks(index.masks)
    copies = dicom_masks - {entry.path for entry in masks}
    patient_ids, renamed = {}, False
    for mask in masks:
        found = _referred_series(mask, with_uid)
        files, named = [entry.path for series in found for entry in series], pairs.get(mask.path)
        if found and not (named and any(file.is_relative_to(named.image) for file in files)):
            image = Path(os.path.commonpath([file.parent for file in files]))
            pairs[mask.path], renamed = Pair(_top_folder(image, folder), image, mask.path), True
        patient_ids[mask.path] = found[0][0].patient if found else mask.patient
    # Where a copy is all that pairs by name, it stands in for its original.
    paired = {entry.instance for entry in masks if entry.path in pairs}
    copies &= {entry.path for entry in index.masks if entry.instance in paired}
    kept = _with_patient_ids(
        [pair for pair in (*others, *pairs.values()) if pair.mask not in copies], patient_ids, renamed
    )

    used = {path for pair in kept for path in (pair.image, pair.mask)} | copies
    seen = {*by_name.unmatched, *(pair.image for pair in by_name.pairs), *(entry.path for entry in masks)}
    return Matches(tuple(sorted(kept, key=lambda pair: pair.mask)), tuple(sorted(seen - used)))


def _referred_series(mask: Entry, with_uid: dict[str, list[Series]]) -> list[Series]:
    try:
        references = References(mask.path)
        for kind in ("series", "instances", "frames_of_reference"):
            found = {id(series): series for uid in sorted(getattr(references, kind)) for series in with_uid[uid]}
            if found:
                return best_fitting(list(found.values()), references)
    except InputError:  # The mask is listed as unpaired, or its row fails with the cause.
        pass
    return []


def _top_folder(image: Path, folder: Path) -> str:
    return next(iter(image.relative_to(folder).parts), folder.name)


def _with_patient_ids(pairs: list[Pair], patient_ids: dict[Path, str], renamed: bool) -> list[Pair]:
    """Names the patients by their DICOM Patient ID, unless the names in the paths tell the same patients apart."""
    both = {(pair.patient, patient_ids[pair.mask]) for pair in pairs if pair.mask in patient_ids}
    names, ids = {name for name, _ in both}, {patient_id for _, patient_id in both}
    # An anonymiser may blank the ID, or give everyone the same.
    ids_say_nothing = "" in ids or (len(ids) == 1 and len(names) > 1 and not renamed)
    if ids_say_nothing or (len(both) == len(names) == len(ids) and not renamed):
        return pairs
    id_of_name = dict(both)
    return [
        replace(pair, patient=patient_ids.get(pair.mask) or id_of_name.get(pair.patient, pair.patient))
        for pair in pairs
    ]
