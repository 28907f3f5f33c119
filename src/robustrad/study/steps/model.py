"""A model from a feature table, with an honest estimate of how good it is."""

from dataclasses import asdict, replace
from itertools import islice
from typing import Annotated, Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.parameters import read_extraction
from robustrad.io.tables.columns import column_named, find_column
from robustrad.model.evaluation.comparison_tables import comparison_tables
from robustrad.model.evaluation.evaluation import Evaluation, evaluate
from robustrad.model.file import Model, to_bytes
from robustrad.model.outcomes.kinds import outcome_of
from robustrad.model.population import Population
from robustrad.model.signature.experiments import linear_throughout
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.recipes import list_recipes
from robustrad.model.validation.splits import outer_splits
from robustrad.report.model.sections import model_sections
from robustrad.report.model.summary import model_summary
from robustrad.runtime.progress import announce
from robustrad.runtime.workers import Workers
from robustrad.settings.delta import DeltaSettings
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.parsing import parse, take, take_checked
from robustrad.settings.presets import PresetName, preset_named
from robustrad.settings.sources import OutputPath, Params, TableSource
from robustrad.settings.study import StudySettings
from robustrad.study.context import Context, Step, Study
from robustrad.study.fold_features import with_learnt_features
from robustrad.study.held_out import for_training, training_cohort
from robustrad.study.predict.external import adaptable, external_names, external_tests, other_cohorts
from robustrad.study.predict.new_cases import prediction_table
from robustrad.study.predict.requirements import FEWEST_TO_VALIDATE, Requirements
from robustrad.study.result_columns import SITES, grouping_columns
from robustrad.study.results import Results
from robustrad.study.runner import run_alone
from robustrad.study.signature import with_signature
from robustrad.study.training_set import TrainingSet, describe_cases, training_set
from robustrad.tables.characteristics import characteristics
from robustrad.tables.delta import with_delta
from robustrad.tables.feature_table import FeatureTable
from robustrad.tables.measurements import belongs
from robustrad.tables.origin import HARMONIZED
from robustrad.tables.pet_units import suv_difference, suv_settings
from robustrad.wording import Doubt, caution, detail

MODEL_FILE = "model.robustrad"


def train(
    table: TableSource,
    output: OutputPath = None,
    *,
    preset: PresetName = None,
    params: Params = None,
    clinical_table: TableSource | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Annotated[Any, ModelSettings, HarmonizationSettings, DeltaSettings],
) -> Results:
    """Validate a model on a feature table, and save it for new cases.

    Args:
        table, output, clinical_table: The feature table, the folder to write to, and a table of columns to join.
        preset: Start from a paper's settings.
        params: How the table was extracted, for predicting from scans. Default: the settings file beside it.
        jobs, scheduler, seed: The number of processes, a Dask scheduler's address, and the random seed.
        **settings: Those of ``ModelSettings``, ``HarmonizationSettings`` and ``DeltaSettings``. They win over
            the preset's. ``scaling`` is the model's.

    Example:
        >>> robustrad.train("features.csv", "results", outcome="grade").metrics["auc"]
    """
    scaling = {"scaling": settings.pop("scaling")} if "scaling" in settings else {}  # The model's, not ComBat's.
    changes = take_checked(settings, DeltaSettings)
    combat = parse(HarmonizationSettings, take(HarmonizationSettings, settings))
    model = parse(ModelSettings, asdict(preset_named(preset).study.model) | settings | scaling)
    study = Study.of_table(
        table,
        StudySettings(steps=(), seed=seed, model=model, harmonization=combat, **changes),
        clinical_table,
        predicts=True,
    )
    if params is not None and study.table is not None:
        study = replace(study, table=_extracted_with(study.table, params), inputs=[*study.inputs, params])
    return run_alone(STEP, study, output, Workers(jobs, scheduler))


class Training(Step[ModelSettings]):
    name, title, writes = (
        "model",
        "Radiomics model",
        ("predictions.csv", "metrics.json", "model_features.csv", MODEL_FILE),
    )
    needs, leads_report = ("features",), True

    def check(self, study: Study, settings: ModelSettings) -> None:
        if study.table is not None:
            return
        if settings.leak_through == "inner-folds" and (learning := study.settings.learning_steps):
            raise InputError(
                "The protocol 'inner-folds' keeps its test patients out of every fit, which features learnt on all "
                f"patients would not. Use --model-leak-through dictionary, or leave out the step '{learning[0]}'."
            )
        table = with_delta(FeatureTable.of(training_cohort(study.cohort, settings).table), study.delta)
        try:
            if settings.kind != "survival":
                find_column(table.rows, settings.outcome)
        except InputError as error:
            raise InputError(f"{error} Name the outcome with --outcome, or leave 'model' out of the steps.") from None
        study.require_site_columns()
        known = replace(settings, batch=None) if column_named(table.rows, settings.batch or "") is None else settings
        combat = study.settings.harmonization
        combat = replace(combat, covariates=tuple(name for name in combat.covariates if column_named(table.rows, name)))
        outcomes = describe_cases(table, known, combat, study.settings.perturbation.reader)[3].dropna()
        outcome_of(outcomes, outcomes.index.get_level_values(0).to_numpy(), settings)

    def run(self, context: Context, settings: ModelSettings) -> Results:
        table, combat, seed = context.tables["features"], context.settings.harmonization, context.settings.seed
        settings, combat = linear_throughout(settings, combat)
        harmonized, learns_patches = HARMONIZED in table.rows, "patches" in context.settings.steps
        if harmonized:
            settings = replace(settings, harmonization=("none",))
        if learns_patches:
            settings = _comparing_textures(settings, context.settings.patches.conventional)
        training = training_set(for_training(context.tables, settings), settings, combat)
        dictionary = table.origin.dictionary
        extraction, names = table.origin.extraction, training.dataset.measured.names
        suv = sorted(set(suv_settings(table.rows)))
        rotated, patient_column = bool(training.dataset.turned), settings.patient_column
        wanted = Requirements(training.layout, names, names, extraction, harmonized, rotated, dictionary, suv=suv)
        wanted = replace(wanted, habitats=table.habitats)
        optional = [name for name, count in _gaps(wanted, training)[0].items() if count >= FEWEST_TO_VALIDATE]
        offered = replace(wanted, optional_parts=optional, patient_column=patient_column)
        cohorts = other_cohorts(context, offered, training, settings)
        splits, per_split = outer_splits(training.dataset, settings, seed), []
        if context.settings.learning_steps:
            teachers = [*(split.train for split in splits), np.arange(len(training.dataset))]
            folds = with_learnt_features(context, training, settings, teachers)
            per_split, training = [fold.dataset for fold in islice(folds, len(splits))], next(folds)
        dataset = training.dataset
        experiment = Experiment(dataset, list_recipes(dataset, settings), settings, training.combat, seed)
        evaluation = adaptable(evaluate(experiment, splits, context.workers.map_or_raise, per_split))
        used = replace(wanted, names=dataset.measured.names, needed=evaluation.pipeline.needed)
        used = replace(used, layout=training.layout, habitats=training.table.habitats)
        lacking, share = _gaps(used, training)
        about = {
            "outcome": settings.outcome_columns[-1],
            "table_was_harmonized": harmonized,
            "patient_column": patient_column,
        }
        if settings.time:
            about["time"] = settings.time[0] if len(settings.time) == 1 else "days"  # Two columns hold dates.
        about |= {"cases_lacking": lacking, "share_missing": share} | ({"suv": suv} if suv else {})
        model = Model(
            evaluation.pipeline,
            training.layout,
            extraction.as_mapping() if extraction else None,
            rotated,
            training.table.origin.dictionary,
            about,
            training.table.habitats,
            Population.of(evaluation.pipeline, evaluation.predictions, dataset.measured, dataset.patients),
        )
        external = external_tests(context, cohorts, model, evaluation)
        evaluation = replace(evaluation, external=external.tests)
        notes = training.notes + _notes_on_the_table(training, context.settings.learning_steps) + external.notes

        announce("Computing intervals and comparisons.")
        metrics, comparisons = evaluation.metrics, comparison_tables(evaluation)
        about |= {name: metrics[name] for name in (dataset.outcome.metric, "cases", "patients", "model")}
        # The results may go to the table's own folder, whose settings file must keep saying how the table was made.
        record = {} if context.whole_study else table.origin.settings
        without_paths = replace(settings, external=external_names(settings.external) or None)
        known = characteristics(training.table, training.layout, training.cases, settings.outcome_columns)
        results = Results(
            tables={"predictions": _prediction_table(evaluation, training), "model_features": evaluation.features}
            | external.tables
            | {f"model_{name}": frame for name, frame in comparisons.items()},
            metrics=metrics,
            sections=model_sections(evaluation, comparisons, training.flow, known),
            files={MODEL_FILE: to_bytes(replace(model, description=about))},
            settings=record | {"model": without_paths, "harmonization": combat, "seed": seed},
            summary=[*model_summary(evaluation, notes), *map(detail, table.notes)],
        )
        if context.study.table is not None:  # Otherwise the extraction has said it.
            results = Results.combine([results, context.about_changes(table)])
        return with_signature(results, evaluation, training.layout, context.workers, per_split)


STEP = Training()


def _gaps(wanted: Requirements, training: TrainingSet) -> tuple[dict[str, int], float]:
    """How many training cases lack each sequence or region, and the share of other gaps that enough of them reach."""
    values = training.dataset.measured.values
    lacking = {prefix: int(lacks.sum()) for prefix, lacks in wanted.lacking(values).items()}
    for prefix in wanted.habitat_parts:  # An absent habitat has its share, so these cases were not measured at all.
        lacking[prefix] = int(np.isnan(values[:, belongs(wanted.names, prefix)]).all(axis=1).sum())
    return lacking, float(np.sort(wanted.missing_share(values))[-FEWEST_TO_VALIDATE])


def _extracted_with(table: FeatureTable, params: Params) -> FeatureTable:
    if HARMONIZED in table.rows:
        raise InputError(
            "A model of a harmonised table cannot predict from scans. Train on the raw table, or leave out --params."
        )
    extraction, origin = read_extraction(params), table.origin
    if origin.extraction and not extraction.rings.rings:
        extraction = replace(extraction, rings=origin.extraction.rings)
    if difference := origin.difference(extraction) or suv_difference(
        table.rows, lambda name: [extraction.of(name).setting.suv]
    ):
        raise InputError(f"{difference} in --params. Leave out --params, or extract the table again.")
    return replace(table, origin=replace(origin, settings=origin.settings | {"extraction": extraction.as_mapping()}))


def _comparing_textures(settings: ModelSettings, conventional: bool) -> ModelSettings:
    """Unless other feature sets are chosen, patch and conventional features each get a model on the same folds."""
    sets = ("all", "patch", "conventional") if settings.feature_sets == ("all",) else settings.feature_sets
    return replace(settings, feature_sets=tuple(name for name in sets if conventional or name != "conventional"))


def _notes_on_the_table(training: TrainingSet, learnt_per_fold: list[str]) -> list[str]:
    notes = []
    if HARMONIZED in training.table.rows:
        notes.append(
            "The table is already harmonised. If ComBat was fitted on these same patients, it has seen the test cases "
            "and the result can be wrong in either direction: train on the raw table, which is harmonised in each fold."
        )
    if "patches" not in learnt_per_fold and any("patch-" in name for name in training.table.names):
        notes.append(
            "The patch features come from one dictionary. If it was learnt on these same patients, it has seen the "
            "test scans (but no outcome); 'robustrad run' learns one in each fold."
        )
    if "habitats" not in learnt_per_fold and training.table.has_habitats:
        notes.append(
            caution(
                "The table's habitats were learnt once. If that was on these same patients, they have seen the test "
                "scans (but no outcome); 'robustrad run --steps habitats,model' learns them in each fold.",
                Doubt.BIASED,
            )
        )
    return [caution(note, Doubt.BIASED) for note in notes]


def _prediction_table(evaluation: Evaluation, training: TrainingSet) -> pd.DataFrame:
    """A row for each time that a case was tested: by repeat, and then in the order of the user's table."""
    predictions, splits = evaluation.predictions, evaluation.validation.splits
    repeat, fold = np.array([(split.repeat + 1, split.fold + 1) for split in splits])[predictions.split].T
    columns = evaluation.pipeline.decision.link.columns(predictions.outputs, predictions.predicted)
    cases, dataset = training.cases[predictions.case], training.dataset
    columns |= grouping_columns(cases, dataset.patients[predictions.case])
    if training.layout.batch and training.table.varying_in_cases([training.layout.batch], gaps=False):
        columns[SITES] = dataset.sites[predictions.case]
    table = prediction_table(training.table, cases, {"repeat": repeat, "fold": fold} | columns)
    return table.iloc[np.lexsort((table.index, repeat))].reset_index(drop=True)
