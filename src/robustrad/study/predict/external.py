"""A finished model tested on other cohorts: the patients that were held out, and the external tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.harmonization.combat import ComBat
from robustrad.io.cohort import Cohort, read_cohort
from robustrad.io.regions import with_labels
from robustrad.io.tables.columns import find_column, patient_source
from robustrad.model.adaptation import ready_to_adapt
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External, fit_baselines, known_sites, predictions_of
from robustrad.model.file import Model
from robustrad.model.pipeline import Pipeline
from robustrad.settings.model import ModelSettings
from robustrad.settings.sources import TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.context import Context
from robustrad.study.held_out import held_out_patients, part_of, rows_of
from robustrad.study.predict.new_cases import NewCases, failures_of, from_table, holds_scans, load_new, prediction_table
from robustrad.study.predict.new_sites import about_adapting, with_new_sites
from robustrad.study.predict.requirements import Requirements
from robustrad.study.predict.scans import from_scans, plan_scans
from robustrad.study.result_columns import KNOWN_SITE, external_table_name, grouping_columns
from robustrad.study.training_set import TrainingSet
from robustrad.tables.measurements import Measurements, belongs
from robustrad.tables.outcome_columns import other_outcomes
from robustrad.tables.patients import assumption_about_patients, linked_patients
from robustrad.wording import caution, lacking_what, listing, name_key, number_of


@dataclass(frozen=True)
class OtherCohort:
    name: str
    given: Cohort | pd.DataFrame
    source: TableSource
    """Where a feature table's record of its settings is."""
    title: str
    """What messages call it."""


@dataclass
class ExternalResults:
    tests: list[External] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def external_names(paths: Sequence[str] | None) -> tuple[str, ...]:
    """What reports call the external cohorts, as they hold no path: the files' names, numbered where they repeat."""
    names = [Path(Path(path).absolute().name.removesuffix(".gz")).stem for path in paths or ()]
    counts = Counter(names)
    return tuple(f"{name} ({number})" if counts[name] > 1 else name for number, name in enumerate(names, 1))


def other_cohorts(
    context: Context, wanted: Requirements, training: TrainingSet, settings: ModelSettings
) -> list[OtherCohort]:
    """The cohorts to test on. Refuses before the long validation what a model of every column would refuse after it."""
    if settings.new_sites == "adapt" and not (
        "combat" in settings.harmonization and any(map(any, training.dataset.measured.sites.values()))
    ):
        raise InputError(
            "New sites are adapted by ComBat, which needs raw features and the training cases' site. Name its column "
            "with --batch and keep 'combat' in --harmonization, or leave out --new-sites."
        )
    cohorts = [_held_out(context, settings)] if settings.test_where else []
    for name, path in zip(external_names(settings.external), settings.external or (), strict=True):
        title = "the external table" + f" '{name}'" * (len(settings.external or ()) > 1)
        with _within(title):
            given = _load(path, context.settings, wanted)
        taken = any(name == other.name for other in cohorts)
        cohorts.append(OtherCohort(f"{name} (file)" if taken else name, given, path, title))
    for cohort in cohorts:
        with _within(cohort.title):
            _check(cohort, wanted, training, settings, bool(context.settings.learning_steps))
    return cohorts


def adaptable(evaluation: Evaluation) -> Evaluation:
    """Where new sites are to be adapted, a model of one site needs a ComBat fit too."""
    if evaluation.settings.new_sites != "adapt":
        return evaluation
    combat = ComBat.from_settings(evaluation.validation.experiment.combat, evaluation.settings.outcome)
    return replace(evaluation, pipeline=ready_to_adapt(evaluation.pipeline, evaluation.dataset.measured, combat))


def external_tests(
    context: Context, cohorts: Sequence[OtherCohort], model: Model, evaluation: Evaluation
) -> ExternalResults:
    """Each cohort's test and table of predictions, and sentences on what was left out, imputed or adapted."""
    results, baselines = ExternalResults(), fit_baselines(evaluation.validation.experiment) if cohorts else {}
    wanted, offered = Requirements.of(model), evaluation.dataset.measured.names
    # The baselines may read a volume that the model has no use for.
    read = np.unique(np.concatenate([wanted.needed, *(columns for columns, _ in baselines.values())]))
    for number, cohort in enumerate(cohorts):
        with _within(cohort.title):
            new = _measure(context, cohort, replace(wanted, names=offered, needed=read))
            test, table, notes = _test(cohort.name, new, model, baselines, evaluation)
        results.tests.append(test)
        results.tables[external_table_name(number, len(cohorts))] = table
        results.notes += [f"In '{cohort.name}': {note}" if len(cohorts) > 1 else note for note in notes]
    return results


@contextmanager
def _within(title: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {title}: {error}") from None


def _load(path: str, study: StudySettings, wanted: Requirements) -> Cohort | pd.DataFrame:
    """An external table. Its scans are measured in the regions that the study names."""
    frame, patient_column = load_new(path, None, wanted)
    if frame is None or holds_scans(frame, wanted):
        return with_labels(read_cohort(path, None, patient_column), study.label, study.labels)
    return frame


def _held_out(context: Context, settings: ModelSettings) -> OtherCohort:
    patients = held_out_patients(context.tables["features"], settings)
    copied = {table.copied_by: table for table in context.tables.values()}
    table = copied.get("angle", context.tables["features"]).originals()
    held = table.take(rows := rows_of(patients, table))
    if "variant" in copied and (reader := (copied["variant"].origin.settings.get("perturbation") or {}).get("reader")):
        held = replace(held, rows=held.rows.assign(reader=held.rows[find_column(held.rows, reader)]))
    frame = held.frame()
    # Their patch features and habitats can only be measured by what the finished model has learnt.
    given = part_of(context.study.cohort, rows) if context.settings.learning_steps else frame
    return OtherCohort(str(settings.test_where), given, frame, "the patients of --test-where")


def _check(
    cohort: OtherCohort, wanted: Requirements, training: TrainingSet, settings: ModelSettings, learns_features: bool
) -> None:
    if isinstance(cohort.given, Cohort):
        table = plan_scans(wanted, cohort.given)[1]
    elif learns_features:
        raise InputError(
            "The patch dictionary or the habitats are yet to be learnt, so give its scans and not its features."
        )
    else:
        new = from_table(wanted, cohort.given, cohort.source)
        _refuse_copies_of_training(new.measured, training.dataset.measured, wanted.needed)
        table = new.table
    if not len(outcomes := other_outcomes(table, settings, training.dataset.outcome.names).dropna()):
        raise InputError("No case has an outcome. Fill them in, or use 'robustrad predict' for such cases.")
    training.dataset.outcome.of_other_cases(outcomes)
    roles = [*settings.outcome_columns, settings.batch or "", *settings.clinical, *settings.ignore]
    assumption_about_patients(table, roles)
    trained = set(map(name_key, training.cases.get_level_values(0)))
    named = table.cases.unique(0) if patient_source(table.rows) == "patient" else ()
    if shared := [name for name in named if name_key(name) in trained]:
        raise InputError(
            f"It has patients of the training table: {listing(shared, 5)}. "
            "Remove them, or give them other identifiers if they are other people."
        )


def _measure(context: Context, cohort: OtherCohort, wanted: Requirements) -> NewCases:
    if isinstance(cohort.given, Cohort):
        return from_scans(wanted, cohort.given, context.workers, context.settings.seed, with_copies=False)
    return from_table(wanted, cohort.given, cohort.source)


def _test(
    name: str, new: NewCases, model: Model, baselines: dict[str, tuple[np.ndarray, Pipeline]], evaluation: Evaluation
) -> tuple[External, pd.DataFrame, list[str]]:
    wanted, training, settings, notes = Requirements.of(model), evaluation.dataset, evaluation.settings, [*new.notes]
    every_column, own = new.measured, _columns(new.measured, wanted.names)
    new = replace(new, measured=own, failures=failures_of(wanted, own.values, new.table, new.cases))
    adapted: dict[str, int] = {}
    if settings.new_sites == "adapt":
        model, adapted = with_new_sites(model, new)
        notes.append(about_adapting(adapted))
    outcomes = other_outcomes(new.table, settings, training.outcome.names).reindex(new.cases)
    known = outcomes.notna().all(axis=1).to_numpy()
    if not len(rows := np.flatnonzero(known & new.usable)):
        raise InputError("No case has both an outcome and features. Check that table.")
    rows = rows[new.cases[rows].argsort()]
    pipeline, measured, cases = model.pipeline, own.take(rows), new.cases[rows]
    _refuse_copies_of_training(measured, training.measured, pipeline.needed)
    truth, sites = training.outcome.of_other_cases(outcomes.iloc[rows]).truth, known_sites(training, measured)
    predictions = predictions_of(pipeline, measured, truth, sites)
    plain = {
        baseline: predictions_of(fitted, _columns(every_column, columns).take(rows), truth, sites)
        for baseline, (columns, fitted) in baselines.items()
    }
    patients = linked_patients(new.table, cases, measured.values[:, belongs(measured.names, "")])[0]

    left_out = {"without_outcome": int((~known).sum()), "without_features": int((known & ~new.usable).sum())}
    notes += [
        f"{number_of(lacks.sum(), 'external case', 'lacks', 'lack')} all of '{prefix}', imputed as in training."
        for prefix, lacks in wanted.lacking(measured.values).items()
        if lacks.any()
    ]
    if len(rows) < len(new.cases):
        why = lacking_what({"no outcome": left_out["without_outcome"], "no features": left_out["without_features"]})
        notes.append(caution(f"{len(new.cases) - len(rows)} of {len(new.cases)} external cases were left out: {why}."))
    warnings = [" ".join(said) for said in pipeline.warnings(measured)]
    if warned := sum(map(bool, warnings)):
        notes.append(
            f"{warned} external cases are unlike the training cases, or from a site that ComBat does not know."
        )
    columns = pipeline.decision.link.columns(predictions.outputs, predictions.predicted)
    ours = columns | ({KNOWN_SITE: sites} if any(sites) else {}) | grouping_columns(cases, patients)
    table = prediction_table(new.table, cases, ours | {"warning": warnings}).sort_index().reset_index(drop=True)
    facts = {"left_out": left_out, "warned": warned, "adapted_sites": adapted}
    return External(name, patients, predictions, plain, facts), table, notes


def _columns(measured: Measurements, names: np.ndarray) -> Measurements:
    return measured.keep(pd.Index(measured.names).get_indexer(names))


def _refuse_copies_of_training(external: Measurements, training: Measurements, needed: np.ndarray) -> None:
    theirs, ours = (_columns(side, needed).values for side in (external, training))
    distinct = {values.tobytes() for values in np.ascontiguousarray(ours)}
    seen = sum(values.tobytes() in distinct for values in np.ascontiguousarray(theirs))
    # Where training cases equal each other, the features are too coarse for equality to mean anything.
    if seen and len(distinct) > 0.9 * len(ours) and len(needed) >= 3:
        raise InputError(
            f"{number_of(seen, 'external case', 'has', 'have')} exactly the features of a training case. Remove them."
        )
