"""A cohort's patch dictionaries: learnt from some of its rows, or read from a file."""

from collections import defaultdict
from itertools import compress
from pathlib import Path

import numpy as np

from robustrad.errors import InputError
from robustrad.features.patches.dictionary import from_bytes, of_sequence
from robustrad.io.cohort import Cohort
from robustrad.io.files import reading
from robustrad.jobs.measuring import compile_engine
from robustrad.jobs.patch_learning import PatchExtractors, Source, learn_dictionary
from robustrad.runtime.workers import Workers
from robustrad.settings.sources import FilePath
from robustrad.study.context import Study

DICTIONARY_FILE = "dictionary.npz"


def learn_dictionaries(study: Study, workers: Workers, rows: np.ndarray | None = None) -> PatchExtractors:
    """A dictionary for each sequence, learnt from the cohort's rows that are marked True, or from all."""
    extraction, settings, sources = study.extraction, study.settings, defaultdict(list)
    for row in study.cohort.rows if rows is None else compress(study.cohort.rows, rows):
        if row.ring:  # The lesions teach the patterns, and their rings are measured by them.
            continue
        suv = extraction.of(row.sequence).setting.suv
        source = Source(row.image, row.mask, row.label, extraction.default_label, row.key, suv, row.choice)
        sources[(row.sequence or "").casefold()].append(source)
    compile_engine()
    dictionaries, refusals = {}, []
    for name, cases in sorted(sources.items()):
        try:
            dictionaries[name] = learn_dictionary(cases, settings.patches, extraction.of(name), workers, settings.seed)
        except InputError as refusal:  # Its rows will fail, and the other sequences go on.
            refusals.append(refusal)
    if not dictionaries:
        raise refusals[0]
    return PatchExtractors(dictionaries)


def read_dictionaries(saved: FilePath | bytes, cohort: Cohort) -> PatchExtractors:
    """The extractors of a dictionary.npz or its content, if they serve any row of the cohort."""
    if not isinstance(saved, bytes):
        with reading(Path(saved)):
            saved = Path(saved).read_bytes()
    dictionaries = from_bytes(saved)
    if not any((row.sequence or "").casefold() in dictionaries for row in cohort.rows):
        of_sequence(dictionaries, cohort.rows[0].sequence)  # Raises, unless a lone dictionary serves.
    return PatchExtractors(dictionaries)
