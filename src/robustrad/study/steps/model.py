"""A model from a feature table, with an honest estimate of how good it is."""

from dataclasses import asdict, replace
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from robustrad.errors import InputError
from robustrad.io.parameters import read_extraction
from robustrad.io.tables.columns import load_table
from robustrad.model.evaluation.comparisons import comparison_tables
from robustrad.model.evaluation.evaluation import Evaluation, evaluate
from robustrad.model.file import Model, to_bytes
from robustrad.model.validation.fitting import Experiment
from robustrad.model.validation.recipes import list_recipes
from robustrad.model.validation.splits import outer_splits
from robustrad.report.model.sections import model_sections
from robustrad.report.model.summary import model_summary
from robustrad.runtime.progress import announce
from robustrad.runtime.workers import Workers
from robustrad.settings.extraction import Extraction
from robustrad.settings.harmonization import HarmonizationSettings
from robustrad.settings.model import ModelSettings, model_preset
from robustrad.settings.parsing import parse
from robustrad.settings.robustness import PerturbationSettings, RotationSettings
from robustrad.settings.sources import FilePath, Params, TableSource
from robustrad.study.merging import separate_copies
from robustrad.study.output import FolderOutput
from robustrad.study.predict.new_cases import check_external, external_test, with_predictions
from robustrad.study.results import Results
from robustrad.study.table_origin import HARMONIZED, origin_of
from robustrad.study.training_set import Tables, TrainingSet, training_set

if TYPE_CHECKING:
    from robustrad.study.patch_folds import PatchFolds

MODEL_FILE = "model.robustrad"


def train(
    table: TableSource,
    output: FilePath | None = None,
    *,
    preset: str | None = None,
    params: Params = None,
    clinical_table: TableSource | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    **settings: Any,
) -> Results:
    """Validate a model on a feature table, and fit it on all the cases.

    ``settings`` are those of ``ModelSettings`` and of ``HarmonizationSettings``, and win over the preset's. The
    extraction settings go into the model, so that it can predict from scans: from ``params``, else from the settings
    file beside the table.

    >>> robustrad.train("features.csv", "results", outcome="grade").metrics["auc"]
    """
    for_combat = {name: settings.pop(name) for name in asdict(HarmonizationSettings()) if name in settings}
    if isinstance(settings.get("external"), PathLike):
        settings["external"] = fspath(settings["external"])
    chosen = parse(ModelSettings, asdict(model_preset(preset or "default")) | settings)
    inputs = [table, params, clinical_table, chosen.external]
    out = FolderOutput(output, inputs, "Radiomics model", ["predictions.csv", "metrics.json", "model_features.csv"])
    frame, notes = load_table(table, clinical_table)
    plain, perturbed, rotated = separate_copies(frame)
    if params is not None and HARMONIZED in frame:
        raise InputError(
            "A model of a harmonised table cannot predict from scans. Train on the raw table, or leave out --params."
        )
    origin = origin_of(table, frame)
    if params is not None and (difference := origin.difference(read_extraction(params))):
        raise InputError(f"{difference} in --params. Leave out --params, or extract the table again.")
    record = origin.settings
    extraction = params if params is not None else record.get("extraction")
    results = model_step(
        plain,
        chosen,
        workers=Workers(jobs, scheduler),
        seed=seed,
        parameters=None if extraction is None else read_extraction(extraction),
        perturbed=perturbed,
        rotated=rotated,
        perturbation=parse(PerturbationSettings, record.get("perturbation") or {}),
        rotation=parse(RotationSettings, record.get("rotation") or {}),
        combat=parse(HarmonizationSettings, for_combat),
        dictionary=origin.dictionary,
    )
    results.summary += notes
    # The results may go to the table's own folder, whose settings file must keep saying how the table was made.
    results.settings = record | results.settings
    return out.write(results)


def model_step(
    table: pd.DataFrame | None,
    settings: ModelSettings,
    *,
    workers: Workers,
    seed: int = 0,
    parameters: Extraction | None = None,
    perturbed: pd.DataFrame | None = None,
    rotated: pd.DataFrame | None = None,
    perturbation: PerturbationSettings = PerturbationSettings(),  # noqa: B008
    rotation: RotationSettings = RotationSettings(),  # noqa: B008
    combat: HarmonizationSettings = HarmonizationSettings(),  # noqa: B008
    patches: "PatchFolds | None" = None,
    dictionary: bytes | None = None,
) -> Results:
    """``patches`` learns a dictionary for each fold. ``dictionary`` is the one behind a table's own patch features."""
    tables = Tables(table, perturbed, rotated, perturbation, rotation)
    if HARMONIZED in tables.base:
        settings = replace(settings, harmonization=("none",))
    study = training_set(tables, settings, combat)
    if settings.external:
        check_external(settings.external, study, settings)
    splits = outer_splits(study.dataset, settings, seed)
    per_split = []
    if patches:
        learn = partial(_with_patches, tables, patches, study, settings, combat)
        per_split = [learn(split.train)[0].dataset for split in splits]
        study, dictionary = learn(np.arange(len(study.dataset)))
    experiment = Experiment(study.dataset, list_recipes(study.dataset, settings), settings, study.combat, seed)
    evaluation = evaluate(experiment, splits, workers.map_or_raise, per_split)
    notes = study.notes + _notes_on_the_table(tables.base, study, learnt_per_fold=bool(patches))
    extraction = parameters.as_mapping() if parameters else None
    about = {"outcome": settings.outcome, "table_was_harmonized": HARMONIZED in tables.base}
    model = Model(evaluation.pipeline, study.layout, extraction, rotated is not None, dictionary, about)
    if settings.external:
        evaluation = replace(
            evaluation, external=external_test(model, settings.external, study, settings, workers, seed)
        )

    announce("Computing intervals and comparisons.")
    metrics, comparisons = evaluation.metrics, comparison_tables(evaluation)
    recorded = study.dataset.outcome.metric, "cases", "patients", "model"
    description = model.description | {name: metrics[name] for name in recorded}
    return Results(
        tables={"predictions": _prediction_table(evaluation, study), "model_features": evaluation.features}
        | {f"model_{name}": frame for name, frame in comparisons.items()},
        metrics=metrics,
        sections=model_sections(evaluation, comparisons, study.flow),
        files={MODEL_FILE: to_bytes(replace(model, description=description))},
        settings={"model": settings, "harmonization": combat, "seed": seed}
        | ({"extraction": extraction} if extraction else {}),
        summary=model_summary(evaluation, notes),
    )


def _with_patches(
    tables: Tables,
    patches: "PatchFolds",
    study: TrainingSet,
    settings: ModelSettings,
    combat: HarmonizationSettings,
    training: np.ndarray,
) -> tuple[TrainingSet, bytes]:
    """All the cases, with the features of a dictionary that the training cases alone have made."""
    learnt = patches.learn(np.isin(study.case_of_row, training))
    plain, perturbed, rotated = (
        None if table is None or added is None else pd.concat([table, added.set_axis(table.index)], axis=1)
        for table, added in zip(
            (tables.plain, tables.perturbed, tables.rotated),
            (learnt.original, learnt.perturbed, learnt.rotated),
            strict=True,
        )
    )
    widened = training_set(
        replace(tables, plain=plain, perturbed=perturbed, rotated=rotated), settings, combat, study.identity
    )
    return replace(widened, dataset=replace(widened.dataset, patients=study.dataset.patients)), learnt.dictionary


def _notes_on_the_table(table: pd.DataFrame, study: TrainingSet, learnt_per_fold: bool) -> list[str]:
    notes = []
    if HARMONIZED in table:
        notes.append(
            "The table is already harmonised. If ComBat was fitted on these same patients, it has seen the test cases "
            "and the result can be wrong in either direction: train on the raw table, which is harmonised in each fold."
        )
    if not learnt_per_fold and any("patch-" in name for name in study.dataset.measured.names.tolist()):
        notes.append(
            "The patch features come from one dictionary. If it was learnt on these same patients, it has seen the "
            "test scans (but no outcome); 'robustrad run' learns one in each fold."
        )
    return notes


def _prediction_table(evaluation: Evaluation, study: TrainingSet) -> pd.DataFrame:
    """A row for each time that a case was tested: by repeat, and then in the order of the user's table."""
    predictions, splits = evaluation.predictions, evaluation.validation.splits
    repeat, fold = np.array([(split.repeat + 1, split.fold + 1) for split in splits])[predictions.split].T
    described = study.described.iloc[predictions.case]
    columns = evaluation.pipeline.decision.link.columns(predictions.outputs, predictions.predicted)
    table = with_predictions(described, {"repeat": repeat, "fold": fold} | columns)
    return table.iloc[np.lexsort((described.index, repeat))].reset_index(drop=True)
