"""Patch features of a cohort, from dictionaries that only some of its rows may have taught."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.features.patches.dictionary import from_bytes, of_sequence
from robustrad.io.cohort import Cohort
from robustrad.io.files import reading
from robustrad.jobs.measuring import compile_engine, measure_plainly
from robustrad.jobs.patch_learning import PatchExtractors, Source, learn_dictionary
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.patches import PatchSettings
from robustrad.settings.sources import FilePath
from robustrad.study.measure import map_cases

DICTIONARY_FILE = "dictionary.npz"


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
        label = self.extraction.default_label
        sources: dict[str, list[Source]] = {}
        for number, row in enumerate(self.cohort.rows):
            if rows is None or rows[number]:
                source = Source(row.image, row.mask, row.label, label, row.key)
                sources.setdefault((row.sequence or "").casefold(), []).append(source)
        compile_engine()
        dictionaries, refusals = {}, []
        for name, own in sorted(sources.items()):
            try:
                dictionaries[name] = learn_dictionary(
                    own, self.settings, self.extraction.of(name), self.workers, self.seed
                )
            except InputError as refusal:  # Its rows will fail, and the other sequences go on.
                refusals.append(refusal)
        if not dictionaries:
            raise refusals[0]
        return PatchExtractors(dictionaries)

    def measure(self, extractors: PatchExtractors) -> pd.DataFrame:
        return map_cases(
            self.cohort,
            partial(measure_plainly, extractors),
            self.workers,
            columns=extractors.columns,
            description="Measuring patch textures",
            recipe=extractors.to_bytes(),
            cache=self.cache,
            default_label=self.extraction.default_label,
        )


def read_dictionaries(saved: FilePath | bytes, cohort: Cohort) -> PatchExtractors:
    """The extractors of a dictionary.npz or its content, if they serve any row of the cohort."""
    if not isinstance(saved, bytes):
        with reading(Path(saved)):
            saved = Path(saved).read_bytes()
    dictionaries = from_bytes(saved)
    if not any((row.sequence or "").casefold() in dictionaries for row in cohort.rows):
        of_sequence(dictionaries, cohort.rows[0].sequence)  # Raises, unless a lone dictionary serves.
    return PatchExtractors(dictionaries)
