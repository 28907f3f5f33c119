"""A case of a result, with all that the result made of it: rings, habitats and maps."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from robustrad.errors import InputError
from robustrad.io.files import read_mapping
from robustrad.io.images.files import chosen_volume, read_layers
from robustrad.io.parameters import read_extraction, read_stored_extraction
from robustrad.io.rings import with_rings
from robustrad.settings.extraction import Extraction
from robustrad.volume import Volume, bounding_box
from RobustRadiomicsLib.worker.corrections import case_to_correct
from RobustRadiomicsLib.worker.previews import Lesion
from RobustRadiomicsLib.worker.rows import Cells, find_place, given_cohort
from RobustRadiomicsLib.worker.work import Answer, Work

MOST_MAPS, MOST_MAP_VOXELS = 200, 50_000_000
"""What goes into the scene. The other maps stay in the result's folder."""


def case(work: Work, case: Cells, folder: str = "") -> Answer:
    """``folder`` is that of the result in which the case was chosen."""
    if not (found := find_place(work, case)):
        raise InputError(f"This row is not in the cohort {work.given}, so its scan cannot be found.")
    place, row = found
    settings, extraction = settings_in(folder), extraction_in(folder) or read_extraction(None)
    read = case_to_correct(row, extraction.default_label, extraction.of(row.sequence).setting.suv)
    lesion, notes = Lesion(work, row, read, None), list[str]()
    parts: dict[str, Mapping[str, Volume]] = {}
    if extraction.rings.rings and read.mask.any():
        from robustrad.jobs.rings import ring_masks

        parts["rings"], notes = ring_masks(read, row, extraction)
    maps = {}
    if folder and any(Path(folder, name).is_dir() for name in ("maps", "labels")):
        own, clicked = _numbers(work, extraction, place, case.get("region", ""))
        parts["habitat segments"] = _habitats(Path(folder, "labels"), own)
        resegments = bool(extraction.of(row.sequence).setting.resegmentRange)
        maps = _maps(Path(folder, "maps"), clicked, settings, None if resegments else lesion.outline, notes)
    answer = lesion.answer("Case", " ".join(notes), lesion.outline, {}, parts=parts, maps=maps)
    original = work.corrections.original(row) if work.corrections else row
    return answer | {"identity": [answer["scan"], str(original.mask), original.label], "corrected": original != row}


def with_first_case(work: Work, answer: Answer) -> Answer:
    """A result of one lesion or one scan, with the first lesion's images. A cohort's are shown by a click on a row."""
    rows = work.cohort.rows
    if len({row.image for row in rows}) > 1 or answer["failed"] >= len(rows):
        return answer | {"summary": [*answer["summary"], "Click a row to see that case's images."]}
    shown = case(work, {}, answer["folder"])
    more = ["These are the first row's images. Click another row to see its own."] * (len(rows) > 1)
    summary = list(dict.fromkeys([*answer["summary"], *shown["summary"], *more]))
    return answer | {key: shown[key] for key in ("scan", "images", "segmentations", "centre")} | {"summary": summary}


def settings_in(folder: str) -> dict[str, Any]:
    """Those that a result was made with. There are none for a cohort, or if the folder is gone."""
    record = Path(folder, "settings.json")
    return read_mapping(record).get("settings", {}) if folder and record.is_file() else {}


def extraction_in(folder: str) -> Extraction | None:
    written = settings_in(folder).get("extraction")
    return read_stored_extraction(written) if written else None


def _numbers(work: Work, extraction: Extraction, place: int, region: str) -> tuple[int, int]:
    """The numbers that a lesion's row has in the names of files, and that of its ring if the region is one."""
    rows = with_rings(given_cohort(work), extraction.rings).rows
    own = [number for number, row in enumerate(rows) if not row.ring][place]
    rings = (number for number in range(own, len(rows)) if (ring := rows[number].ring) and region.endswith(ring.name))
    return own + 1, next(rings, own) + 1


def _habitats(folder: Path, number: int) -> dict[str, Volume]:
    return {
        f"habitat-{value}": labels.with_array(labels.array == value)
        for labels in map(_read, folder.glob(f"row-{number}_*habitats.nrrd"))
        for value in np.unique(labels.array[labels.array > 0]).tolist()
    }


def _maps(
    folder: Path, number: int, settings: Mapping[str, Any], outline: Mapping[str, Volume] | None, notes: list[str]
) -> dict[str, Volume]:
    """With NaN outside the region. Inside the ``outline``, the value that stands for outside is a value too."""
    start, outside = f"row-{number}_", settings.get("maps", {}).get("initValue")
    files = sorted(folder.glob(f"{start}*.nrrd"), key=lambda file: (not file.stem.startswith(f"{start}contrib"), file))
    if not files:
        return {}
    grid = _read(files[0])
    inside = np.zeros(grid.array.shape, bool)
    for lesion in (outline or {}).values():
        lesion = lesion.crop(bounding_box(lesion.array)) if lesion.array.any() else lesion
        on_grid = sitk.Resample(lesion.to_sitk(), grid.to_sitk(), interpolator=sitk.sitkNearestNeighbor)
        inside = sitk.GetArrayFromImage(on_grid) > 0
    most = max(1, min(MOST_MAPS, MOST_MAP_VOXELS // grid.array.size))
    if len(files) > most:
        notes.append(f"{most} of the {len(files):,} maps are in the scene. The rest are in the result's folder.")
    return {
        file.stem.removeprefix(start): replace(
            read, array=np.where((read.array == outside) & ~inside, np.nan, read.array)
        )
        for file, read in zip(files, map(_read, files[:most]), strict=False)
    }


def _read(path: Path) -> Volume:
    return chosen_volume(read_layers(path))
