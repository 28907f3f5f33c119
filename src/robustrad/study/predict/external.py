"""A finished model tested on another cohort."""

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import read_cohort
from robustrad.io.tables.columns import classes, load_table
from robustrad.model.evaluation.evaluation import External
from robustrad.model.file import Model
from robustrad.model.outcomes.protocol import Predictions
from robustrad.runtime.workers import Workers
from robustrad.settings.model import ModelSettings
from robustrad.settings.sources import FilePath
from robustrad.study.predict.new_cases import from_table, holds_scans, require_same_resampling, table_of
from robustrad.study.predict.scans import from_scans
from robustrad.study.training_set import TrainingSet, outcomes_by_case
from robustrad.tables.measurements import Measurements
from robustrad.wording import listing, name_key


def check_external(source: FilePath, training: TrainingSet, settings: ModelSettings) -> None:
    """Refuse before the long validation what can be seen from the table alone."""
    frame = load_table(source)[0]
    training.dataset.outcome.of_other_cases(classes(frame, settings.outcome).dropna())
    if not holds_scans(frame):
        require_same_resampling(bool(training.dataset.turned), table_of(frame, training.table.names))
    trained = set(map(name_key, training.cases.get_level_values(0)))
    if shared := [name for name in frame.get("patient", pd.Series()).dropna().unique() if name_key(name) in trained]:
        raise InputError(
            f"The external table has patients of the training table: {listing(shared, 5)}. "
            "Remove them, or give them other identifiers if they are other people."
        )


def external_test(
    model: Model, source: FilePath, training: TrainingSet, settings: ModelSettings, workers: Workers, seed: int
) -> External:
    frame, pipeline = load_table(source)[0], model.pipeline
    if holds_scans(frame):
        new = from_scans(model, read_cohort(source), workers, seed, with_copies=False)
    else:
        new = from_table(model, frame, source)
    outcomes = outcomes_by_case(new.table, settings.outcome).reindex(new.cases)
    rows = np.flatnonzero(outcomes.notna().to_numpy() & new.usable)
    if not len(rows):
        raise InputError("No case of the external table has both an outcome and features. Check that table.")
    rows = rows[new.cases[rows].argsort()]
    measured = new.measured.take(rows)
    _refuse_copies_of_training(measured, training.dataset.measured, pipeline.needed)
    truth, outputs = training.dataset.outcome.of_other_cases(outcomes.iloc[rows]).truth, pipeline.outputs(measured)
    predicted = pipeline.decision.link.predict(outputs)
    predictions = Predictions(np.arange(len(rows)), np.zeros(len(rows), int), truth, outputs, predicted)
    patients = pd.factorize(new.cases[rows].get_level_values(0))[0]
    return External(predictions, patients, sum(map(bool, pipeline.warnings(measured))))


def _refuse_copies_of_training(external: Measurements, training: Measurements, needed: np.ndarray) -> None:
    theirs, ours = (side.values[:, pd.Index(side.names).get_indexer(needed)] for side in (external, training))
    distinct = {values.tobytes() for values in np.ascontiguousarray(ours)}
    seen = sum(values.tobytes() in distinct for values in np.ascontiguousarray(theirs))
    # Where training cases equal each other, the features are too coarse for equality to mean anything.
    if seen and len(distinct) > 0.9 * len(ours) and len(needed) >= 3:
        raise InputError(f"{seen} external case(s) have exactly the features of a training case. Remove them.")
