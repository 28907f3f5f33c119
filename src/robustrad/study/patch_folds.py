"""Patch features for the folds of a validation, each from a dictionary of its training patients alone."""

from dataclasses import replace

import numpy as np

from robustrad.jobs.copies import measure_copies
from robustrad.jobs.measuring import measure_plainly
from robustrad.settings.model import ModelSettings
from robustrad.study.context import Context
from robustrad.study.copies import with_draws
from robustrad.study.dictionaries import learn_dictionaries
from robustrad.study.held_out import for_training
from robustrad.study.training_set import TrainingSet, training_set


def with_patches(
    context: Context, training: TrainingSet, settings: ModelSettings, teachers: np.ndarray
) -> tuple[TrainingSet, bytes]:
    """All the cases and their copies with patch features added, and the dictionary, which ``teachers`` alone taught."""
    study, seed = context.study, context.settings.seed
    cohort_cases = context.tables["features"].originals().cases
    extractors = learn_dictionaries(study, context.workers, cohort_cases.isin(training.cases[teachers]))
    tables = {}
    for step, table in context.tables.items():
        if table.copied_by:
            measurement = measure_copies(extractors, with_draws(getattr(study.settings, step), study.cohort), seed)
        else:
            measurement = measure_plainly(extractors, "Measuring patch textures")
        tables[step] = table.with_features(extractors.columns, context.measure(measurement).values)
    widened = training_set(for_training(tables, settings), settings, study.settings.harmonization, training.cases)
    dataset = replace(widened.dataset, patients=training.dataset.patients)
    return replace(widened, dataset=dataset, combat=training.combat), extractors.to_bytes()
