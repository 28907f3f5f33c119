"""Contours that were corrected in Slicer. Each is a new file, which takes the place of its original in every run."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.io.content_names import is_named_by_content
from robustrad.io.files import read_mapping, write_json
from robustrad.io.images.alignment import align
from robustrad.io.images.case import Case, is_dicom, read_case, segments_in
from robustrad.io.images.files import chosen_volume, files_of, read_layers
from robustrad.io.images.labels import choose
from robustrad.io.images.shear import straightened
from robustrad.io.regions import with_labels
from robustrad.io.row import Row
from robustrad.settings.sources import Labels
from robustrad.volume import Volume
from robustrad.wording import listing
from RobustRadiomicsLib.worker.segments import write_segments

VERSION = 1
_FILE_NAME = re.compile(r"_corrected_([0-9a-f]{12})_")


@dataclass(frozen=True)
class Correction:
    """What was corrected. ``digest`` is the mask's at the time, and ``segments`` are its region's (number, layer)."""

    patient: str
    image: str
    mask: str
    label: str | None
    digest: str
    segments: list[list[int]]
    file: str | None
    """The corrected mask's name. None once the original has been restored."""
    new_label: str
    """The region's label in that file."""


class Corrections:
    """Those in a folder. ``default_label`` is the parameter file's; ``limits`` are the labels that rings need."""

    def __init__(self, folder: Path, default_label: int | str | None = None, limits: Sequence[str] = ()) -> None:
        self.folder, self._limits = folder, limits
        self._default = None if default_label is None else str(default_label)
        self.cautions: list[str] = []

    @cached_property
    def records(self) -> dict[str, Correction]:
        stored = {path.stem: read_mapping(path) for path in self.folder.glob("[!.]*.json")}
        try:
            return {key: Correction(**record["correction"]) for key, record in stored.items()}
        except (KeyError, TypeError):
            raise InputError(f"{self.folder} holds a JSON file that is no correction. Move that away.") from None

    def original(self, row: Row) -> Row:
        """The row with the mask and label that it had before any correction."""
        record = self._record_behind(row.mask)
        return replace(row, mask=Path(record.mask), label=record.label) if record else row

    def current(self, row: Row) -> Row:
        """The row with its latest contour."""
        row = self.original(row)
        record = self.records.get(self._key_of(row) or "")
        if not record or not record.file:
            return row
        path = self._with_limits(row, record) if self._limits else self.folder / record.file
        needs_label = row.label or self._limits or self._default not in (None, record.new_label)
        return replace(_with_series(row), mask=path, label=record.new_label if needs_label else None)

    def is_corrected(self, row: Row) -> bool:
        return self._record_behind(row.mask) is not None

    def save(self, row: Row, contour: Volume) -> None:
        """Keeps the contour in a new file. Earlier ones stay, since results name them."""
        row = self.original(row)
        if not contour.array.any():
            raise InputError("The contour is empty. Draw it, or take the case out of the cohort.")
        scan, segments = case_to_correct(row, self._default, "none").image, self._segments(row)
        key = self._key_of(row) or _digest(repr((row, segments, _mask_digest(row.mask))).encode())[:12]
        label = row.label or self._default or str(segments[0][0] if segments and not is_dicom(row.mask) else 1)
        case_name = re.sub(r"[^A-Za-z0-9-]+", "-", row.case)[:40]
        path = self.folder / f"{case_name}_corrected_{key}_{datetime.now():%Y%m%d-%H%M%S-%f}.seg.nrrd"
        write_segments(scan, {label: align(contour, scan, [])}, path, crop=False)
        kept = self._read(replace(_with_series(row), mask=path, label=label))
        if not np.array_equal(kept.mask, align(contour, kept.image, [])):
            raise InputError(f"{path} does not read back as it was drawn. Convert the scan to NRRD, and draw it again.")
        known = (row.patient, str(row.image), str(row.mask), row.label, _mask_digest(row.mask), segments)
        self._store(key, Correction(*known, path.name, label))

    def discard(self, row: Row) -> None:
        if not (key := self._key_of(self.original(row))) or not self.records[key].file:
            raise InputError("This contour has no correction to undo.")
        self._store(key, replace(self.records[key], file=None))

    def applied(self, cohort: Cohort, label: int | str | None, labels: Labels) -> pd.DataFrame | None:
        """The cohort's table with the latest contours and absolute paths, or None if it has them already."""
        masks = {record.mask for record in self.records.values()}
        table = with_full_paths(cohort)
        replacements, used = {}, []
        for place, row in enumerate(cohort.rows):
            if str(self.original(row).mask) in masks:
                split = with_labels(Cohort(table.iloc[[place]], (row,), ()), label, labels)
                latest = list(map(self.current, split.rows))
                used += [one.case for one in latest if self.is_corrected(one)]
                if latest != list(split.rows):
                    replacements[place] = _with_masks(split.table, latest).set_axis([place] * len(latest))
        if used:
            self.cautions.append(f"Contours corrected in Slicer are used for {listing(dict.fromkeys(used), 5)}.")
        if not replacements:
            return None
        return pd.concat([table.drop(index=list(replacements)), *replacements.values()]).sort_index(kind="stable")

    def _record_behind(self, mask: Path) -> Correction | None:
        return self.records.get(found[1]) if (found := _FILE_NAME.search(mask.name)) else None

    def _key_of(self, row: Row) -> str | None:
        """That of the correction of this very region. It serves each of the patient's scans that shares the mask."""
        for key, record in self.records.items():
            if record.mask != str(row.mask):
                continue
            # Two segments of the scene share a copy whenever their voxels happen to be the same.
            if record.image != str(row.image) and (record.patient != row.patient or is_named_by_content(row.mask)):
                continue
            if record.digest != _mask_digest(row.mask):
                if record.file:
                    self.cautions.append(f"The mask of {row.case} has changed, so its earlier correction is not used.")
            elif (row.label and row.label == record.label) or self._is_same_region(row, record):
                return key
        return None

    def _is_same_region(self, row: Row, record: Correction) -> bool:
        segments = self._segments(row)
        if not segments and record.segments and record.file and not row.label:
            self.cautions.append(f"Name the label of {row.case} in the cohort, or its correction is not used.")
        return segments == record.segments and bool(segments or row.label == record.label)

    def _segments(self, row: Row) -> list[list[int]]:
        """Those that the row asks for, however its label spells them. None of a mask that is of no use."""
        try:
            found = segments_in(row.mask, row.choice)
            chosen = found if len(found) == 1 and not row.label else choose(found, row.label or self._default, [])
        except InputError:
            return []
        return sorted([one.number, one.layer] for one in chosen)

    def _with_limits(self, row: Row, record: Correction) -> Path:
        """The corrected contour in one file with the original mask's labels that limit rings."""
        path = self.folder / str(record.file).replace(".seg", f"_{_digest(repr(self._limits).encode())[:8]}.seg")
        if not path.exists():
            case = self._read(replace(_with_series(row), mask=self.folder / str(record.file), label=record.new_label))
            segments = {record.new_label: case.mask}
            for limit in self._limits:
                with suppress(InputError):  # The ring's row will say that the label is missing.
                    other = self._read(replace(row, label=limit))
                    segments.setdefault(limit, align(other.image.with_array(other.mask), case.image, []))
            write_segments(case.image, segments, path, crop=False)
        return path

    def _read(self, row: Row) -> Case:
        return read_case(row.image, row.mask, row.label, self._default, row.choice, "none")

    def _store(self, key: str, record: Correction) -> None:
        write_json({"version": VERSION, "correction": asdict(record)}, self.folder / f"{key}.json")
        self.records[key] = record


def with_full_paths(cohort: Cohort) -> pd.DataFrame:
    """The cohort's table, for a copy in another folder."""
    return cohort.table.assign(
        image=[str(row.image) for row in cohort.rows], mask=[str(row.mask) for row in cohort.rows]
    )


def case_to_correct(row: Row, default_label: int | str | None, suv: str) -> Case:
    """The row's case. If only its mask is of no use, the scan with an empty contour, and a note that says why."""
    try:
        return read_case(row.image, row.mask, row.label, default_label, row.choice, suv)
    except InputError as error:
        if not row.image.exists():
            raise
        note = f"The contour could not be read. {error}"
    if is_dicom(row.image):
        from robustrad.io.dicom.series import read_series

        scan = read_series(row.image, _with_series(row).choice, None, suv, []).stack.even_slices()
    else:
        scan = chosen_volume(read_layers(row.image), row.choice)
    return Case(*straightened(scan, np.zeros(scan.array.shape, bool), []), (note,))


def _with_series(row: Row) -> Row:
    """The row, naming the series that its DICOM mask refers to, which a label map cannot do."""
    if row.choice.series or not (row.mask.exists() and is_dicom(row.mask) and is_dicom(row.image)):
        return row
    from robustrad.io.dicom.masks import mask_file
    from robustrad.io.dicom.references import References
    from robustrad.io.dicom.series import series_in

    found = series_in(row.image, row.choice, References(mask_file(row.mask)))
    return replace(row, choice=replace(row.choice, series=found[0][0].series)) if len(found) == 1 else row


def _with_masks(table: pd.DataFrame, rows: list[Row]) -> pd.DataFrame:
    """The table with the rows' masks, labels and series. A label states its own layer."""
    table = table.assign(mask=[str(row.mask) for row in rows]).drop(columns="label_channel", errors="ignore")
    for name, cells in {"label": [row.label for row in rows], "series": [row.choice.series for row in rows]}.items():
        if name in table or any(cells):
            table[name] = cells
    return table


def _mask_digest(mask: Path) -> str:
    return _digest(b"".join(file.read_bytes() for file in files_of(mask) if file.is_file()))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
