"""Features that are learnt from patients, for the folds of a validation: each fold's from its training patients."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from robustrad.settings.model import ModelSettings
from robustrad.study.context import Context
from robustrad.study.held_out import for_training
from robustrad.study.runner import step_named
from robustrad.study.training_set import TrainingSet, training_set


def with_learnt_features(
    context: Context, training: TrainingSet, settings: ModelSettings, teachers: Sequence[np.ndarray]
) -> Iterator[TrainingSet]:
    """For each set of ``teachers``, all the cases and their copies with the features that those cases alone taught.

    What was learnt is in the origin of each training set's table.
    """
    cohort_cases = context.tables["features"].originals().cases
    rows = [cohort_cases.isin(training.cases[cases]) for cases in teachers]
    learners = [step_named(name).in_folds(context, rows) for name in context.settings.learning_steps]
    for additions in zip(*learners, strict=True):
        tables = context.tables
        for add in additions:
            tables = {step: add(step, table) for step, table in tables.items()}
        widened = training_set(for_training(tables, settings), settings, context.settings.harmonization, training.cases)
        dataset = replace(widened.dataset, patients=training.dataset.patients)
        yield replace(widened, dataset=dataset, combat=training.combat, flow=training.flow)
