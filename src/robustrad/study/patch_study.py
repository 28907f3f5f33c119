"""Patch features of a cohort, from dictionaries that only some of its rows may have taught."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.features.patches.dictionary import from_bytes
from robustrad.io.cohort import Cohort
from robustrad.io.files import reading
from robustrad.settings.patches import PatchSettings
from robustrad.study.cases import map_cases
from robustrad.study.extraction import Extraction, default_label
from robustrad.study.measuring import compile_engine, measure_plainly
from robustrad.study.patch_learning import PatchExtractors, Source, learn_dictionary
from robustrad.study.results import FilePath
from robustrad.study.workers import Workers


@dataclass(frozen=True)
class PatchStudy:
    cohort: Cohort
    settings: PatchSettings
    extraction: Extraction
    workers: Workers
    cache: Path | None
    seed: int

    def extractors(self, rows: np.ndarray | None = None) -> PatchExtractors:
        """With a dictionary for each sequence, learnt from the rows marked True, or from all."""
        label, sources = default_label(self.extraction.common), {}
        for number, row in enumerate(self.cohort.rows):
            if rows is None or rows[number]:
                source = Source(row.image, row.mask, row.label, label, row.key)
                sources.setdefault((row.sequence or "").casefold(), []).append(source)
        compile_engine()
        return PatchExtractors(
            {
                name: learn_dictionary(own, self.settings, self.extraction.of(name), self.workers, self.seed)
                for name, own in sorted(sources.items())
            }
        )

    def measure(self, extractors: PatchExtractors) -> pd.DataFrame:
        return map_cases(
            self.cohort,
            partial(measure_plainly, extractors),
            self.workers,
            columns=extractors.columns,
            description="Measuring patch textures",
            recipe=extractors.to_bytes(),
            cache=self.cache,
            default_label=default_label(self.extraction.common),
        )


def read_dictionaries(saved: FilePath | bytes, cohort: Cohort) -> PatchExtractors:
    """The extractors of a dictionary.npz or its content, if they serve any row of the cohort."""
    if not isinstance(saved, bytes):
        with reading(Path(saved)):
            saved = Path(saved).read_bytes()
    extractors = PatchExtractors(from_bytes(saved))
    if not any((row.sequence or "").casefold() in extractors.dictionaries for row in cohort.rows):
        extractors(cohort.rows[0])
    return extractors
