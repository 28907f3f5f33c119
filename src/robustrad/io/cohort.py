"""The cohort table: one row for each image and mask."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.images.case import is_dicom
from robustrad.io.pairing import Matches, match_files, region_in, sequence_in
from robustrad.io.row import CHOICE_COLUMNS, NO_PATH, Choice, Row
from robustrad.io.tables.cells import texts
from robustrad.io.tables.columns import cases, has_our_status, load_table, patients
from robustrad.io.tables.roles import COHORT_ROLES, is_radiomic
from robustrad.settings.sources import TableSource
from robustrad.wording import Remark, listing, name_key, numbered_rows, readable


@dataclass(frozen=True)
class Cohort:
    table: pd.DataFrame
    rows: tuple[Row, ...]
    notes: tuple[str, ...]


def read_cohort(source: TableSource, clinical: TableSource | None = None, patient_column: str | None = None) -> Cohort:
    """Reads a cohort from a table, or from a folder whose images and masks pair by name.

    Paths start from the table's folder, or for a data frame from the working folder.
    """
    folder = Path.cwd()
    notes: list[str] = []
    if isinstance(source, str | os.PathLike):
        path = Path(source).absolute()
        folder, source = (path, _pairs_in(path, notes)) if path.is_dir() else (path.parent, source)
    table, repairs = load_table(source, clinical, patient_column)
    notes += repairs
    if absent := [role for role in ("image", "mask") if role not in table]:
        raise InputError(
            f"The cohort has no column '{absent[0]}'. Its columns are {listing(table.columns)}. "
            "Name the two columns of paths 'image' and 'mask'."
        )
    table = _without_results(table, notes)
    entries = cache(lambda parent: {entry.name: name_key(readable(entry.name)) for entry in parent.iterdir()})
    images, masks = ([_locate(path, folder, entries) for path in texts(table[role])] for role in ("image", "mask"))
    notes += _about_lost_files(images, masks)
    # Only now, so that the paths above keep the bytes of a name that is not UTF-8.
    table = table.assign(
        **{role: table[role].map(readable, na_action="ignore") for role in COHORT_ROLES if role in table}
    )

    choices = list(map(Choice, *(_cells(table, name) for name in CHOICE_COLUMNS)))
    table = _with_sequences(table, list(zip(images, masks, strict=True)), choices, notes)
    given = [_cells(table, name) for name in ("patient", "case", "sequence", "region")]
    labels = _labels(table)
    keys = (
        readable("/".join(part or "" for part in (*ids, image.name, mask.name, label)))
        for *ids, image, mask, label in zip(*given, images, masks, labels, strict=True)
    )
    modalities = _cells(table, "modality")
    rows = map(Row, images, masks, labels, patients(table), cases(table), keys, given[2], modalities, choices)
    return Cohort(table, tuple(rows), tuple(notes))


def _about_lost_files(images: list[Path], masks: list[Path]) -> Iterator[str]:
    lost = dict.fromkeys(path for path in images + masks if path != NO_PATH and not os.path.exists(path))  # noqa: PTH110
    if lost:
        rows = [row for row, files in enumerate(zip(images, masks, strict=True), 1) if lost.keys() & files]
        yield Remark(
            f"These paths lead to no file, so their rows will fail: {listing(lost, 5)}.",
            shared=f"A path leads to no file in {numbered_rows(rows)}.",
        )
    for role, paths in (("image", images), ("mask", masks)):
        if rows := [row for row, path in enumerate(paths, 1) if path == NO_PATH]:
            yield f"The column '{role}' is empty in {numbered_rows(rows)}, which will fail."


def _cells(table: pd.DataFrame, name: str) -> list[str | None]:
    """The text of a column, or None for each row if there is no such column."""
    found = name if name in table else next((one for one in table.columns if one.casefold() == name), None)
    return list(texts(table[found])) if found else [None] * len(table)


def _with_sequences(
    table: pd.DataFrame, files: list[tuple[Path, Path]], choices: list[Choice], notes: list[str]
) -> pd.DataFrame:
    """Names the images that one case takes from the same files as its sequences, or a model would average them."""
    if "sequence" in table or len(set(choices)) < 2:
        return table
    regions = list(zip(patients(table), cases(table), files, _labels(table), strict=True))
    if len(set(zip(regions, choices, strict=True))) == len(set(regions)):
        return table
    names = [choice.name for choice in choices]
    notes.append(f"The images chosen from one scan were taken as its sequences: {listing(dict.fromkeys(names))}.")
    return table.assign(sequence=names)


def match_cohort(folder: Path) -> Matches:
    """The images and masks in a folder, paired by their names, and DICOM masks by what they refer to."""
    matches = match_files(folder)
    if matches.pairs and not any(map(is_dicom, (*matches.unmatched, *(pair.mask for pair in matches.pairs)))):
        return matches
    from robustrad.io.dicom.export import paired_by_reference

    return paired_by_reference(matches, folder)


def _pairs_in(folder: Path, notes: list[str]) -> pd.DataFrame:
    matches = match_cohort(folder)
    unmatched = listing((path.relative_to(folder) for path in matches.unmatched), 40)
    if not matches.pairs:
        raise InputError(
            f"No image in {folder} pairs with a mask by name. Found: {unmatched or 'no images'}. "
            "Name them like p1.nii.gz and p1_mask.nii.gz, or list the pairs in a table."
        )
    if unmatched:
        shared = f"{len(matches.unmatched)} file(s) pair with no other, and were left out."
        notes.append(
            Remark(f"These files pair with no other, and were left out: {unmatched}.", "caution", shared=shared)
        )
    paths = [[path.relative_to(folder).as_posix() for path in (pair.image, pair.mask)] for pair in matches.pairs]
    table = pd.DataFrame(paths, columns=["image", "mask"])
    table.insert(0, "patient", [pair.patient for pair in matches.pairs])
    if table["patient"].duplicated().any():
        table = _with_parts_of_patients(table, [region_in(pair) for pair in matches.pairs], notes)
    return table


def _with_parts_of_patients(table: pd.DataFrame, regions: list[str], notes: list[str]) -> pd.DataFrame:
    """Adds the columns that tell one patient's rows apart: ``sequence``, ``region``, or else ``case``."""
    sequences = table["image"].map(sequence_in)
    has_several_scans = table.groupby("patient")["image"].nunique().max() > 1
    parts = {"sequence": sequences} if has_several_scans and sequences.all() else {}
    named = table.assign(**parts, **{"region": regions} if all(regions) else {})
    if not named.drop(columns=["image", "mask"]).duplicated().any():
        if "sequence" in named:
            notes.append(f"Each patient's scans were taken as sequences of one lesion: {listing(sequences.unique())}.")
        if "region" in named:
            notes.append(f"Each patient's masks were taken as regions: {listing(dict.fromkeys(regions))}.")
        return named
    # Names cannot tell a second reader from a second lesion, so nothing is averaged.
    table = table.assign(sequence=sequences) if table["mask"].duplicated().any() else table
    table.insert(1, "case", table["mask"])
    several = table["patient"][table["patient"].duplicated(keep=False)]
    note = (
        "Some patients have several masks ({}), and each is taken as a separate lesion. If they are "
        "sequences or readers of one lesion, list them in a table, with a column 'sequence' for sequences."
    )
    notes.append(
        Remark(note.format(listing(several.unique(), 3)), shared=note.format(numbered_rows(several.index + 1)))
    )
    return table


def _without_results(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drops earlier results, so that a feature table can be a cohort, and renames a user's 'status' and 'note'."""
    if results := [name for name in table.columns if is_radiomic(name) or name.casefold().startswith("diagnostics_")]:
        notes.append(f"The cohort's {len(results)} columns of earlier results were left out.")
        table = table.drop(columns=results + ["status", "note"] * has_our_status(table), errors="ignore")
    clashes = {name: f"cohort_{name}" for name in ("status", "note") if name in table}
    notes.extend(f"The cohort's column '{old}' is carried along as '{new}'." for old, new in clashes.items())
    return table.rename(columns=clashes)


def _labels(table: pd.DataFrame) -> list[str | None]:
    pairs = zip(_cells(table, "label"), _cells(table, "label_channel"), strict=True)
    return [f"{label or ''}@{layer}" if layer else label for label, layer in pairs]


def _locate(written: str | None, folder: Path, entries: Callable[[Path], dict[str, str]]) -> Path:
    """The path in a cell, matched without letter case or the form of accents, as Windows and macOS match it."""
    if written is None:
        return NO_PATH
    path = folder / os.path.expanduser(written.strip('"').replace("\\", "/"))  # noqa: PTH111
    with suppress(OSError, ValueError):
        if not path.exists():
            parent, wanted = _locate(str(path.parent), folder, entries), name_key(readable(path.name))
            fits = [name for name, key in entries(parent).items() if key == wanted]
            (name,) = [path.name] if (parent / path.name).exists() else fits
            return parent / name
    return path
