"""Measuring a new case for a model, with the copies that show how far its prediction can move."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robustrad.errors import InputError
from robustrad.features.extractor import Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.jobs.extractors import AnyExtractor
from robustrad.jobs.rings import for_row
from robustrad.robustness.perturbation import perturbed_features, planned_variants
from robustrad.robustness.rotation import planned_angles, rotated_features
from robustrad.settings.robustness import PerturbationSettings, RotationSettings

CONTOURS = PerturbationSettings(perturbations=("erosion", "dilation", "contour"), draws=3)
ROTATIONS = RotationSettings(angles=(15.0, 30.0, 45.0, 60.0, 75.0), sampling="exact", draws=1)
COPIES = ["contour"] * (len(planned_variants(CONTOURS)) - 1) + ["rotation"] * (len(planned_angles(ROTATIONS)) - 1)


@dataclass(frozen=True)
class PredictionMeasure:
    """The features that a model needs: of the case itself and then, if wanted, of each of the ``COPIES``."""

    extractors: Mapping[Row, Sequence[AnyExtractor]]
    """For each row that the model has a use for."""
    columns: list[str]
    from_rotation: bool
    with_copies: bool
    seed: int

    def __call__(self, case: Case, row: Row) -> list[Features]:
        values = np.full((1 + self.with_copies * len(COPIES), len(self.columns)), np.nan)
        notes: list[str] = []
        place = {name: number for number, name in enumerate(self.columns)}
        for extractor in self.extractors.get(row, ()):
            measured = self._measure(for_row(extractor, case, row), case, row, notes)
            values[:, [place[name] for name in extractor.columns]] = measured
        return [Features(copy, tuple(notes)) for copy in values]

    def _measure(self, extractor: AnyExtractor, case: Case, row: Row, notes: list[str]) -> np.ndarray:
        def copies(measure: Callable, settings: object) -> list[Features]:
            return [features for _, features in measure(extractor, case.image, case.mask, settings, self.seed, row.key)]

        turned = copies(rotated_features, ROTATIONS) if self.from_rotation else None
        itself = turned[0] if turned else extractor.extract(case.image, case.mask)
        notes += itself.notes
        if not self.with_copies:
            return itself.values[None]
        try:
            groups = [copies(perturbed_features, CONTOURS), turned or copies(rotated_features, ROTATIONS)]
        except InputError as error:
            notes.append(f"No range could be found. {error}")
            return np.vstack([itself.values, np.full((len(COPIES), len(itself.values)), np.nan)])
        return with_changes(itself.values, [np.array([copy.values for copy in group]) for group in groups])


def with_changes(itself: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    """The case's values, then each copy's. A group starts with its reference, whose grid may differ from the case's.

    Each copy therefore counts by its change from that reference.
    """
    return np.concatenate([itself[None], *(itself + (group[1:] - group[0]) for group in groups)])
