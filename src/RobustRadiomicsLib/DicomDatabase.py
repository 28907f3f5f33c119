"""Slicer's DICOM database as a source of cohorts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import slicer
from slicer.i18n import tr as _

from robustrad.errors import InputError, suggestion


@dataclass(frozen=True)
class DicomPatients:
    """Patients of the database by their DICOM ID or name; by default all."""

    wanted: Sequence[str] | str | None = None

    def listInto(self, patients: list[dict[str, Any]]) -> Iterator[None]:
        """Adds each patient's series, with a step for each, since a large database takes long to list."""
        database = slicer.dicomDatabase
        if not database or not database.isOpen or not database.patients():
            raise InputError(_("Slicer's DICOM database is empty. Import your scans in the DICOM module."))
        wanted = [self.wanted] if isinstance(self.wanted, str) else self.wanted
        known: list[str] = []
        for key in database.patients():
            names = [database.fieldForPatient("PatientID", key), database.nameForPatient(key)]
            known += names
            if wanted is None or set(names).intersection(wanted):
                patients.append({"name": names[0] or names[1] or key, "series": (listed := [])})
                for series in (
                    uid for study in database.studiesForPatient(key) for uid in database.seriesForStudy(study)
                ):
                    listed.append(list(database.filesForSeries(series)))
                    yield
            yield
        if absent := [name for name in wanted or () if name not in known]:
            message = _("The DICOM database has no patient '{name}'.").format(name=absent[0])
            raise InputError(f"{message} {suggestion(absent[0], known)}")
