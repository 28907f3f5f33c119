"""Tasks that show one case in the slice views, read and prepared exactly as it is for measuring."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrad.errors import InputError
from robustrad.io.content_names import is_named_by_content
from robustrad.io.images.case import Case
from robustrad.io.parameters import read_extraction
from robustrad.io.row import Row
from robustrad.io.scans import read_row
from robustrad.runtime.workers import Workers
from robustrad.settings.parsing import parse
from robustrad.settings.patches import PatchSettings
from robustrad.settings.rings import RingSettings
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.settings.sources import Params
from robustrad.settings.study import StudySettings
from robustrad.volume import Volume, bounding_box, whole_box
from RobustRadiomicsLib.worker.outputs import mask_view, overlay_of, volume_view, window_of
from RobustRadiomicsLib.worker.rows import Cells, find_place
from RobustRadiomicsLib.worker.work import Answer, Work

if TYPE_CHECKING:
    from robustrad.features.extractor import Extractor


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
        place, row = find_place(work, cells or {}) or (0, work.cohort.rows[0])
        row = replace(row, key=work.cohort.rows[place].key)  # A corrected row draws as it does in a run.
        return cls(work, row, read_row(row, read_extraction(params)), params)

    @property
    def extractor(self) -> "Extractor":
        from robustrad.features.extractor import Extractor

        return Extractor(read_extraction(self.params).of(self.row.sequence), dimensions=self.case.mask.ndim)

    @property
    def outline(self) -> dict[str, Volume]:
        is_corrected = self.work.corrections and self.work.corrections.is_corrected(self.row)
        return {"lesion (corrected)" if is_corrected else "lesion": self.case.image.with_array(self.case.mask)}

    def answer(
        self,
        title: str,
        summary: str,
        masks: Mapping[str, Volume],
        images: Mapping[str, Volume],
        labels: bool = False,
        parts: Mapping[str, Mapping[str, Volume]] | None = None,
        maps: Mapping[str, Volume] | None = None,
    ) -> Answer:
        """Without other intensities to show, the masks, label maps and ``maps`` go over the scan itself.

        ``parts`` are further segmentations by name, such as the rings, which are shown filled.
        """
        scan, scratch = self._scan_name(), self.work.scratch
        views = [self._view(name, image, labels=labels) for name, image in images.items()]
        views += [
            self._view(name, image) | {"overlay": overlay_of(name, image.array)} for name, image in (maps or {}).items()
        ]
        if (labels or not images) and scan not in self.work.loaded:
            views.append(self._view("scan", self.case.image, file=scan))
        first = next(iter(masks.values()))
        box = bounding_box(first.array) if first.array.any() else whole_box(first.array.shape)
        centre = first.position(np.array([side.start + side.stop - 1 for side in box[::-1]]) / 2)
        return {
            "title": f"{title} {self.row.case}",
            "summary": [*filter(None, [summary]), *self.case.notes],
            "folder": str(self.work.output),
            "scan": scan,
            "images": views,
            "segmentations": {
                name: {segment: mask_view(mask, scratch) for segment, mask in segments.items()}
                for name, segments in {**(parts or {}), "contours": masks}.items()
                if segments
            },
            "centre": (np.pad(centre, (0, 3 - len(centre))) * [-1, -1, 1]).tolist(),
        }

    def _scan_name(self) -> str:
        """What the scan goes by in the scene. One path may hold several scans, and its file may change."""
        if is_named_by_content(self.row.image):
            return str(self.row.image)
        image = self.case.image
        grid = zlib.crc32(repr((image.array.shape, image.spacing, image.origin, image.direction)).encode())
        return f"{self.row.image}#{zlib.crc32(np.ascontiguousarray(image.array).data, grid):08x}"

    def _view(self, name: str, volume: Volume, labels: bool = False, file: str | None = None) -> dict[str, Any]:
        view = volume_view(volume, self.work.scratch)
        return {"name": name, "view": view, "labels": labels, "file": file, "window": window_of(volume.array)}


def rings(work: Work, case: Cells | None = None, params: Params = None, **settings: Any) -> Answer:
    from robustrad.jobs.rings import ring_masks

    lesion, extraction = Lesion.of(work, case, params), read_extraction(params)
    extraction = replace(extraction, rings=parse(RingSettings, settings)) if settings else extraction
    if not extraction.rings.rings:
        raise InputError("There are no rings to show. Give some, such as 0:5 for the 5 mm around the lesion.")
    masks, reasons = ring_masks(lesion.case, lesion.row, extraction)
    if not masks:
        raise InputError(" ".join(reasons))
    summary = " ".join(["Each ring on the grid where it is measured.", *reasons])
    return lesion.answer("Rings of", summary, lesion.outline, {}, parts={"rings": masks})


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
