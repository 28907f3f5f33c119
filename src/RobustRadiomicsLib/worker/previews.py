"""Tasks that show one case in the slice views, read and prepared exactly as it is for measuring."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort
from robustrad.io.images.case import Case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.io.tables.cells import texts
from robustrad.runtime.workers import Workers
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.settings.sources import Params
from robustrad.settings.study import StudySettings
from robustrad.volume import Volume, bounding_box
from robustrad.wording import name_key
from RobustRadiomicsLib.worker.outputs import volume_view, window_of
from RobustRadiomicsLib.worker.work import Answer, Work

if TYPE_CHECKING:
    from robustrad.features.extractor import Extractor

Cells = Mapping[str, str]

MOST_LABEL_MAPS = 8


@dataclass(frozen=True)
class Lesion:
    work: Work
    row: Row
    case: Case
    params: Params

    @classmethod
    def of(cls, work: Work, cells: Cells | None, params: Params = None) -> "Lesion":
        """The case with these cells, or the first."""
        cohort = work.cohort
        row = _find(cohort, cells or {}) or cohort.rows[0]
        return cls(work, row, read_row(row, read_extraction(params)), params)

    @property
    def extractor(self) -> "Extractor":
        from robustrad.features.extractor import Extractor

        return Extractor(read_extraction(self.params).of(self.row.sequence), dimensions=self.case.mask.ndim)

    @property
    def outline(self) -> dict[str, Volume]:
        return {"lesion": self.case.image.with_array(self.case.mask)}

    def answer(
        self, title: str, summary: str, masks: Mapping[str, Volume], images: Mapping[str, Volume], labels: bool = False
    ) -> Answer:
        """Without other intensities to show, the masks and label maps go over the scan itself."""
        scan = str(self.row.image)
        views = [self._view(name, image, labels=labels) for name, image in images.items()]
        if (labels or not images) and scan not in self.work.loaded:
            views.append(self._view("scan", self.case.image, file=scan))
        first = next(iter(masks.values()))
        box = bounding_box(reduce(np.logical_or, (mask.array for mask in masks.values())))
        centre = first.position(np.array([side.start + side.stop - 1 for side in bounding_box(first.array)[::-1]]) / 2)
        return {
            "title": f"{title} {self.row.case}",
            "summary": [summary, *self.case.notes],
            "folder": str(self.work.output),
            "scan": scan,
            "images": views,
            "contours": {name: volume_view(mask.crop(box), self.work.scratch) for name, mask in masks.items()},
            "centre": (np.pad(centre, (0, 3 - len(centre))) * [-1, -1, 1]).tolist(),
        }

    def _view(self, name: str, volume: Volume, labels: bool = False, file: str | None = None) -> dict[str, Any]:
        view = volume_view(volume, self.work.scratch)
        return {"name": name, "view": view, "labels": labels, "file": file, "window": window_of(volume.array)}


def case(work: Work, case: Cells) -> Answer:
    if not _find(work.cohort, case):
        raise InputError(f"This row is not in the cohort {work.input}, so its scan cannot be found.")
    lesion = Lesion.of(work, case)
    return lesion.answer("Case", "", lesion.outline, {})


def filtered(work: Work, case: Cells | None = None, params: Params = None) -> Answer:
    lesion = Lesion.of(work, case, params)
    extractor = lesion.extractor
    region = extractor.prepare(lesion.case.image, lesion.case.mask)
    summary = "Each image as it is measured, as far round the lesion as its features need."
    masks = {"lesion": region.image.with_array(region.mask)}
    return lesion.answer("Filters of", summary, masks, dict(extractor.filtered(region)))


def contours(work: Work, case: Cells | None = None, params: Params = None, seed: int = 0, **settings: Any) -> Answer:
    from robustrad.robustness.perturbation import perturbed_contours

    lesion, chosen = Lesion.of(work, case, params), parse(PerturbationSettings, settings)
    masks = perturbed_contours(lesion.extractor, lesion.case.image, lesion.case.mask, chosen, seed, lesion.row.key)
    return lesion.answer("Contours of", "The first draw of each perturbation, as segments over the scan.", masks, {})


def rotated(
    work: Work, angle: Any, case: Cells | None = None, params: Params = None, seed: int = 0, **settings: Any
) -> Answer:
    from robustrad.robustness.rotation import rotated_lesion

    lesion, chosen = Lesion.of(work, case, params), parse(RotationSettings, settings | {"angles": [angle]})
    (angle,) = chosen.angles
    region = rotated_lesion(lesion.extractor, lesion.case.image, lesion.case.mask, angle, chosen, seed, lesion.row.key)
    name = f"rotated by {angle:g}"
    summary = f"The lesion as it is measured at {angle:g}°."
    return lesion.answer("Rotation of", summary, {name: region.image.with_array(region.mask)}, {name: region.image})


def patterns(
    work: Work,
    case: Cells | None = None,
    params: Params = None,
    dictionary: str | None = None,
    jobs: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> Answer:
    """Without a saved dictionary, the one that the features of this input would have."""
    from robustrad.study.context import Study
    from robustrad.study.dictionaries import learn_dictionaries, read_dictionaries

    lesion, cohort = Lesion.of(work, case, params), work.cohort
    if dictionary:
        extractors = read_dictionaries(dictionary, cohort)
    else:
        chosen = StudySettings(seed=seed, patches=parse(PatchSettings, settings))
        extractors = learn_dictionaries(Study.of_scans(cohort, params, chosen, check_width=False), Workers(jobs))
    images = extractors(lesion.row).label_images(lesion.case.image, lesion.case.mask)
    shown = dict(islice((image for image in images if image[0].startswith("patch-")), MOST_LABEL_MAPS))
    summary = "Each voxel has the number of its nearest pattern, from 1 for the darkest."
    return lesion.answer("Patterns of", summary, lesion.outline, shown, labels=True)


def _find(cohort: Cohort, cells: Cells) -> Row | None:
    """The first row that agrees in the columns both have. Paths may have been made absolute on the way."""
    columns = {role: texts(cohort.table[role]) for role in ("sequence", "region") if role in cohort.table}
    for index, row in enumerate(cohort.rows):
        known = {"patient": row.patient, "case": row.case, "label": row.label}
        known |= {role: values[index] for role, values in columns.items()}
        if not row.label and cells.get("label"):  # The result was made with a label that the cohort does not state.
            row = replace(row, label=cells["label"])
            known |= {role: cells.get(role) for role in ("label", "region")}
        paths = {"image": row.image, "mask": row.mask}
        if all(name_key(known[role] or "") == name_key(cells[role]) for role in known if cells.get(role)) and all(
            name_key(path.as_posix()).endswith(name_key(Path(cells[role].strip('" ').replace("\\", "/")).as_posix()))
            for role, path in paths.items()
            if role in cells
        ):
            return row
    return None
