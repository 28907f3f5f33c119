"""Reads the scan that a cohort's row names."""

from pathlib import Path

from robustrad.io.images.case import Case, is_dicom, read_case
from robustrad.io.images.files import files_of
from robustrad.io.row import Row
from robustrad.settings.extraction import Extraction


def read_row(row: Row, extraction: Extraction) -> Case:
    """The row's image and mask, with the settings' default label and PET units."""
    suv = extraction.of(row.sequence).setting.suv
    return read_case(row.image, row.mask, row.label, extraction.default_label, row.choice, suv)


def files_read(row: Row) -> list[Path]:
    """The files that the row's case is made of. Of a folder of DICOM files, these are one series and one mask."""
    if not any(path.is_dir() and is_dicom(path) for path in (row.image, row.mask)):
        return [*files_of(row.image), *files_of(row.mask)]
    from robustrad.io.dicom.masks import mask_file
    from robustrad.io.dicom.references import References
    from robustrad.io.dicom.series import series_in

    mask = mask_file(row.mask) if is_dicom(row.mask) else None
    masks = [mask] if mask else files_of(row.mask)
    if not is_dicom(row.image):
        return [*files_of(row.image), *masks]
    return [entry.path for series in series_in(row.image, row.choice, References(mask)) for entry in series] + masks
