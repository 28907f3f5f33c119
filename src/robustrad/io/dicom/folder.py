"""Lists the DICOM files in a folder, once, and finds among them the series to read."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import pydicom

from robustrad.errors import InputError
from robustrad.io.dicom.files import parsing, read_header, values
from robustrad.io.dicom.references import References
from robustrad.wording import listing, name_key

# An accessory is an image that is measured only if it is asked for, or if there is no other.
Kind = Literal["image", "accessory", "mask", "damaged", "other"]

_ACCESSORY_TYPES = {"LOCALIZER", "SCREEN SAVE", "SCREENSHOT", "PROJECTION IMAGE", "DOSE_INFO"}


@dataclass(frozen=True, slots=True)
class Entry:
    """What a file's header says of its place in an archive. ``stamp`` is its size and the time of its last change."""

    path: Path
    stamp: tuple[int, int]
    kind: Kind
    instance: str = ""
    series: str = ""
    frame_of_reference: str = ""
    patient: str = ""
    modality: str = ""
    number: str = ""
    description: str = ""
    fault: str = ""


Series = list[Entry]


class Index:
    """The DICOM files in a folder and below it, or one file. A header is read again only if its file has changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.series: list[Series] = []
        self.masks: list[Entry] = []
        self.damaged: list[Entry] = []
        self._entries: dict[str, Entry] = {}

    def update(self, thoroughly: bool = False) -> None:
        """Looks for new and removed files. ``thoroughly`` also looks for changed ones, which takes longer."""
        names = _file_names(self.path)
        if not thoroughly and names == list(self._entries):
            return
        self._entries = {
            name: entry if (entry := self._entries.get(name)) and is_unchanged(entry) else _entry(Path(name))
            for name in names
        }
        series = defaultdict(list)
        for entry in self._entries.values():
            if entry.kind in ("image", "accessory"):
                series[entry.patient, entry.series, entry.kind].append(entry)
        self.series = list(series.values())
        self.masks = [entry for entry in self._entries.values() if entry.kind == "mask"]
        self.damaged = [entry for entry in self._entries.values() if entry.kind == "damaged"]


_index_at = lru_cache(maxsize=32)(Index)


def look_up(path: Path, find: Callable[[Index], list[Series]]) -> list[Series]:
    """What ``find`` picks from the path's index. If it picks nothing, or a changed file, the index is renewed."""
    index = _index_at(path.absolute())
    index.update()
    with suppress(InputError):
        found = find(index)
        if len(found) == 1 and all(map(is_unchanged, found[0])):
            return found
    index.update(thoroughly=True)
    return find(index)


def index_of(path: Path) -> Index:
    """The path's index, up to date with every file."""
    index = _index_at(path.absolute())
    index.update(thoroughly=True)
    return index


def is_unchanged(entry: Entry) -> bool:
    return entry.stamp == _stamp(entry.path)


def find_series(index: Index, wanted: str | None, references: References) -> list[Series]:
    """The series that fit the column ``series`` and the mask best. More than one are left if nothing decides."""
    if not index.series and not index.damaged:
        if index.masks:
            raise InputError(
                f"The image and the mask seem to be swapped: {index.path} is a segmentation. Give the image first."
            )
        raise InputError(
            f"The folder {index.path} holds no DICOM images. Give a series' folder, or the path of an image file."
        )
    found = best_fitting(_named(index, wanted) if wanted and index.series else index.series, references)
    refuse_damage(index, [entry for series in found for entry in series])
    return found


def best_fitting(found: list[Series], references: References) -> list[Series]:
    """Narrows several series down by what a mask refers to. Accessories stay only if it names them."""
    for fits in (
        lambda series: series[0].series in references.series,
        lambda series: any(entry.instance in references.instances for entry in series),
        lambda series: series[0].kind == "image",
        lambda series: series[0].patient == references.patient,
        lambda series: series[0].frame_of_reference in references.frames_of_reference,
    ):
        if len(found) > 1:
            found = list(filter(fits, found)) or found
    return found


def distinct_masks(masks: list[Entry]) -> list[Entry]:
    """The masks without those that are a copy of an earlier one."""
    originals = defaultdict[str, list[Entry]](list)
    for mask in masks:
        if not any(filecmp.cmp(mask.path, other.path, shallow=False) for other in originals[mask.instance]):
            originals[mask.instance].append(mask)
    return [mask for same_uid in originals.values() for mask in same_uid]


def refuse_damage(index: Index, chosen: list[Entry]) -> None:
    """Refuses if a damaged file may belong with the chosen ones, rather than measuring without it."""
    folders, uids = {entry.path.parent for entry in chosen}, {entry.series for entry in chosen}
    other_uids = {series[0].series for series in index.series} - uids
    for entry in index.damaged:
        if not chosen or (entry.series not in other_uids and entry.path.parent in folders):
            raise InputError(entry.fault or f"{entry.path} is damaged or cut short, or is not DICOM. Export it again.")


def describe(found: Iterable[Series]) -> str:
    """The series as a message lists them, such as "3 CT 'venous' (120 files)"."""
    return listing(
        f"{first.number} {first.modality} '{first.description}' ({len(rest) + 1} files)".strip()
        for first, *rest in found
    )


def _named(index: Index, wanted: str) -> list[Series]:
    key = name_key(wanted)
    for field, value in (
        ("series", key),
        ("number", key),
        ("description", key),
        ("modality", key.replace("pet", "pt")),
    ):
        if found := [series for series in index.series if name_key(getattr(series[0], field)) == value]:
            return found
    raise InputError(
        f"{index.path} has no series '{wanted}'. It holds {describe(index.series)}. "
        "In the column 'series', give a number, description, modality or UID."
    )


def _file_names(path: Path) -> list[str]:
    if not path.is_dir():
        return [str(path)]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [folder + os.sep + name for name in sorted(names) if name[0] != "."]
    return found


def _stamp(file: Path) -> tuple[int, int]:
    try:
        status = file.stat()
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _entry(file: Path) -> Entry:
    stamp = _stamp(file)
    try:
        header = read_header(file) if file.is_file() else None
        if header is None:
            return Entry(file, stamp, "other")
        with parsing(file):
            keywords = ("SOPInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "PatientID", "Modality")
            tags = (header.get(keyword) for keyword in (*keywords, "SeriesNumber", "SeriesDescription"))
            return Entry(file, stamp, _kind(header), *("" if tag is None else str(tag).strip() for tag in tags))
    except InputError as error:
        return Entry(file, stamp, "damaged", fault=str(error))


def _kind(header: pydicom.Dataset) -> Kind:
    modality, storage = header.get("Modality"), pydicom.uid.UID(header.get("SOPClassUID") or "").name
    if modality in ("RTSTRUCT", "SEG"):
        return "mask"
    if "BitsAllocated" not in header or "Rows" not in header:
        is_whole = modality and "Image Storage" not in storage and "Parametric Map" not in storage
        return "other" if is_whole or "DirectoryRecordSequence" in header else "damaged"
    is_screenshot = "Secondary Capture" in storage and "FrameOfReferenceUID" not in header
    is_screenshot &= "ImagePositionPatient" not in header
    types = values(header.get("ImageType")) + values(header.get("SeriesType"))
    if (
        is_screenshot
        or modality in ("RTDOSE", "RTIMAGE")
        or _ACCESSORY_TYPES.intersection(types)
        or "REPROJECTION" in types
    ):
        return "accessory"
    return "image"
