"""Makes a cohort of a PACS export, whose file names say nothing, from what each mask refers to."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from robustrad.errors import InputError
from robustrad.io.dicom.folder import Entry, Series, best_fitting, distinct_masks, index_of
from robustrad.io.dicom.references import References
from robustrad.io.pairing import Matches, Pair


def paired_by_reference(by_name: Matches, folder: Path) -> Matches:
    """Pairs each RTSTRUCT and SEG with the folder of the series that it was drawn on, unless its name pairs it."""
    index = index_of(folder)
    with_uid, in_folder = _series_by_uid(index.series), _series_by_folder(index.series)
    named = {pair.mask: pair for pair in by_name.pairs}
    pairs, patient_ids, masks_of = {}, {}, defaultdict[Path, list[Entry]](list)
    for mask in index.masks:
        found, pair = _referred_series(mask, with_uid), named.get(mask.path)
        if found and not (pair and _fits(pair.image, in_folder[pair.image], found)):
            image = Path(os.path.commonpath([entry.path.parent for series in found for entry in series]))
            pair = Pair(next(iter(image.relative_to(folder).parts), folder.name), image, mask.path)
        if pair:
            pairs[mask.path], patient_ids[mask.path] = pair, found[0][0].patient if found else mask.patient
            masks_of[pair.image].append(mask)
    # Of copies, the one that pairs by name is kept.
    by_preference = (sorted(masks, key=lambda mask: mask.path not in named) for masks in masks_of.values())
    kept = [pairs[mask.path] for masks in by_preference for mask in distinct_masks(masks)]
    renamed = any(pair != named.get(pair.mask) for pair in kept)
    kept += [pair for pair in by_name.pairs if pair.mask not in pairs]

    seen = {*by_name.unmatched, *(pair.image for pair in by_name.pairs), *(mask.path for mask in index.masks)}
    unmatched = seen - pairs.keys() - {path for pair in kept for path in (pair.image, pair.mask)}
    ordered = sorted(_with_patient_ids(kept, patient_ids, renamed), key=lambda pair: pair.mask)
    return Matches(tuple(ordered), tuple(sorted(unmatched)))


def drawn_on(mask: Entry, candidates: list[Series]) -> list[Series]:
    """Those of the series that an RTSTRUCT or SEG refers to. More than one are left if nothing decides."""
    return _referred_series(mask, _series_by_uid(candidates))


def _series_by_uid(every: list[Series]) -> dict[str, list[Series]]:
    """Each series under its own UID, those of its files, and that of its frame of reference."""
    found = defaultdict(list)
    for series in every:
        space = series[0].frame_of_reference if series[0].kind == "image" else ""
        for uid in {series[0].series, space, *(entry.instance for entry in series)}:
            found[uid].append(series)
    return found


def _series_by_folder(every: list[Series]) -> dict[Path, list[Series]]:
    """Each series under the folders that hold any of its files, at any depth."""
    found = defaultdict(list)
    for series in every:
        for folder in {
            above for parent in {entry.path.parent for entry in series} for above in (parent, *parent.parents)
        }:
            found[folder].append(series)
    return found


def _referred_series(mask: Entry, with_uid: dict[str, list[Series]]) -> list[Series]:
    references = References(mask.path)
    with suppress(InputError):  # A damaged mask is listed as unpaired, or its row fails with the cause.
        for kind in ("series", "instances", "frames_of_reference"):
            found = {id(series): series for uid in sorted(getattr(references, kind)) for series in with_uid[uid]}
            if found:
                return best_fitting(list(found.values()), references)
    return []


def _fits(image: Path, held: list[Series], referred: list[Series]) -> bool:
    """Whether an image that pairs by name is the mask's series, a file of another format, or in the same space.

    The last is how a user asks for the PET within contours that were drawn on its CT.
    """
    spaces = [series[0].frame_of_reference for series in held if series[0].kind == "image"]
    return (
        not image.is_dir()
        or any(series in held for series in referred)
        or spaces == [referred[0][0].frame_of_reference]
    )


def _with_patient_ids(pairs: list[Pair], patient_ids: dict[Path, str], renamed: bool) -> list[Pair]:
    """Names the patients by their DICOM Patient ID, unless the names in the paths tell the same patients apart."""
    both = {(pair.patient, patient_ids[pair.mask]) for pair in pairs if pair.mask in patient_ids}
    names, ids = {name for name, _ in both}, {patient_id for _, patient_id in both}
    # An anonymiser may blank the ID, or give everyone the same.
    ids_say_nothing = "" in ids or (len(ids) == 1 and len(names) > 1 and not renamed)
    if ids_say_nothing or (len(both) == len(names) == len(ids) and not renamed):
        return pairs
    id_of_name = dict(sorted(both))
    return [
        replace(pair, patient=patient_ids.get(pair.mask) or id_of_name.get(pair.patient, pair.patient))
        for pair in pairs
    ]
