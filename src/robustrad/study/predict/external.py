"""A finished model tested on another cohort."""

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.regions import with_labels
from robustrad.io.tables.classes import spelt_as
from robustrad.io.tables.columns import find_column, patient_source
from robustrad.model.evaluation.evaluation import External
from robustrad.model.file import Model
from robustrad.runtime.workers import Workers
from robustrad.settings.model import ModelSettings
from robustrad.settings.study import StudySettings
from robustrad.study.predict.new_cases import NewCases, from_table, holds_scans, load_new
from robustrad.study.predict.requirements import Requirements
from robustrad.study.predict.scans import from_scans, plan_scans
from robustrad.study.training_set import TrainingSet, outcomes_by_case
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.measurements import Measurements
from robustrad.tables.patients import assumption_about_patients
from robustrad.wording import listing, name_key


def check_external(wanted: Requirements, training: TrainingSet, study: StudySettings, learns_patches: bool) -> None:
    """Refuse before the long validation whatever a model that needs every column would refuse after it."""
    settings = study.model
    try:
        given = _load(study, wanted)
        if isinstance(given, Cohort):
            table = plan_scans(wanted, given)[0]
        elif learns_patches:
            raise InputError("The patch dictionary is yet to be learnt, so give its scans and not its features.")
        else:
            new = from_table(wanted, given, str(settings.external))
            _refuse_copies_of_training(new.measured, training.dataset.measured, wanted.needed)
            table = new.table
        training.dataset.outcome.of_other_cases(_outcomes(table, training, settings).dropna())
        assumption_about_patients(table, [settings.outcome, settings.batch or "", *settings.clinical, *settings.ignore])
    except InputError as error:
        raise InputError(f"In the external table: {error}") from None
    trained = set(map(name_key, training.cases.get_level_values(0)))
    named = table.cases.unique(0) if patient_source(table.rows) == "patient" else ()
    if shared := [name for name in named if name_key(name) in trained]:
        raise InputError(
            f"The external table has patients of the training table: {listing(shared, 5)}. "
            "Remove them, or give them other identifiers if they are other people."
        )


def external_test(
    model: Model, training: TrainingSet, study: StudySettings, workers: Workers, seed: int
) -> tuple[External, dict[str, int], list[str]]:
    """The test, how many cases it left out for each reason, and sentences on those and on what was imputed."""
    wanted, pipeline, settings = Requirements.of(model), model.pipeline, study.model
    if isinstance(given := _load(study, wanted), Cohort):
        new: NewCases = from_scans(wanted, given, workers, seed, with_copies=False)
    else:
        new = from_table(wanted, given, str(settings.external))
    outcomes = _outcomes(new.table, training, settings).reindex(new.cases)
    known = outcomes.notna().to_numpy()
    if not len(rows := np.flatnonzero(known & new.usable)):
        raise InputError("No case of the external table has both an outcome and features. Check that table.")
    rows = rows[new.cases[rows].argsort()]
    measured = new.measured.take(rows)
    _refuse_copies_of_training(measured, training.dataset.measured, pipeline.needed)
    outcome = training.dataset.outcome.of_other_cases(outcomes.iloc[rows])
    patients = pd.factorize(new.cases[rows].get_level_values(0))[0]

    left_out = {"without_outcome": int((~known).sum()), "without_features": int((known & ~new.usable).sum())}
    notes = [
        f"{lacks.sum()} external case(s) lack all of '{prefix}', which was imputed as in training."
        for prefix, lacks in wanted.lacking(measured.values).items()
        if lacks.any()
    ]
    if len(rows) < len(new.cases):
        notes.append(
            f"{len(new.cases) - len(rows)} of {len(new.cases)} external cases were left out: "
            f"{left_out['without_outcome']} have no outcome, and {left_out['without_features']} lack features."
        )
    return External.of(pipeline, training.dataset, measured, outcome, patients), left_out, notes + new.notes


def _load(study: StudySettings, wanted: Requirements) -> Cohort | pd.DataFrame:
    """The external table. Its scans are measured in the regions that the study names."""
    frame, patient_column = load_new(source := str(study.model.external), None, wanted)
    if frame is None or holds_scans(frame, wanted):
        return with_labels(read_cohort(source, None, patient_column), study.label, study.labels)
    return frame


def _outcomes(table: FeatureTable, training: TrainingSet, settings: ModelSettings) -> pd.Series:
    outcomes = outcomes_by_case(table, find_column(table.rows, settings.outcome))
    return spelt_as(outcomes, training.dataset.outcome.names)


def _refuse_copies_of_training(external: Measurements, training: Measurements, needed: np.ndarray) -> None:
    theirs, ours = (side.values[:, pd.Index(side.names).get_indexer(needed)] for side in (external, training))
    distinct = {values.tobytes() for values in np.ascontiguousarray(ours)}
    seen = sum(values.tobytes() in distinct for values in np.ascontiguousarray(theirs))
    # Where training cases equal each other, the features are too coarse for equality to mean anything.
    if seen and len(distinct) > 0.9 * len(ours) and len(needed) >= 3:
        raise InputError(f"{seen} external case(s) have exactly the features of a training case. Remove them.")
