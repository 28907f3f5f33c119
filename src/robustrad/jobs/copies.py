"""A worker's share of a perturbation or rotation study. Workers import this, so it leaves out pandas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robustrad.features.extractor import Features
from robustrad.io.images.case import Case
from robustrad.io.row import Row
from robustrad.robustness.variants import Variant


@dataclass(frozen=True)
class CopyMeasure:
    """Measures the copies of a case for ``map_cases``. Their facts, then some images' grey-level counts, come first."""

    copies: Callable[..., list[Variant]]
    extractors: Callable[[Row], Any]
    settings: object
    seed: int
    facts: Sequence[str]
    images: Sequence[str] = ()

    def __call__(self, case: Case, row: Row) -> list[Features]:
        measured = []
        for labels, features in self.copies(
            self.extractors(row), case.image, case.mask, self.settings, self.seed, row.key
        ):
            facts = [labels.get(name, np.nan) for name in self.facts]
            levels = [features.levels.get(image, np.nan) for image in self.images]
            measured.append(replace(features, values=np.concatenate([facts, levels, features.values])))
        return measured
