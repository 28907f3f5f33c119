"""Patch features for the folds of a validation, each from a dictionary of its training patients alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.study.patch_study import PatchStudy
from robustrad.study.steps.perturbation import perturbed_table
from robustrad.study.steps.rotation import rotated_table


class Learnt(NamedTuple):
    """Feature columns only, row for row with the study's own tables."""

    original: pd.DataFrame
    perturbed: pd.DataFrame | None
    rotated: pd.DataFrame | None
    dictionary: bytes


@dataclass(frozen=True)
class PatchFolds:
    """With a study's perturbation or rotation settings, the same copies of each case are measured too."""

    study: PatchStudy
    perturbation: PerturbationSettings | None = None
    rotation: RotationSettings | None = None

    def learn(self, rows: np.ndarray) -> Learnt:
        """The features of every row of the cohort, with dictionaries learnt from those marked True."""
        study, extractors = self.study, self.study.extractors(rows)
        dictionary, columns = extractors.to_bytes(), extractors.columns
        work: dict[str, Any] = {
            "extractors": extractors,
            "recipe": dictionary,
            "workers": study.workers,
            "cache": study.cache,
            "seed": study.seed,
            "default_label": study.extraction.default_label,
        }
        return Learnt(
            study.measure(extractors)[columns],
            self.perturbation and perturbed_table(study.cohort, self.perturbation, **work)[columns],
            self.rotation and rotated_table(study.cohort, self.rotation, **work)[columns],
            dictionary,
        )
