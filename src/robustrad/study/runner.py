"""The steps of a study in their order, each given what the earlier ones made."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from robustrad.errors import InputError
from robustrad.io.tables.columns import classes, find_column
from robustrad.model.outcomes.classes import ordered_classes
from robustrad.report.blocks import Bullets, Section
from robustrad.report.steps.features import CASES
from robustrad.robustness.perturbation import FACTS
from robustrad.robustness.variants import ORIGINAL
from robustrad.runtime.workers import Workers
from robustrad.settings.harmonization import ClusterSettings
from robustrad.settings.model import ModelSettings
from robustrad.settings.patches import PatchSettings
from robustrad.study.extraction import Extractors
from robustrad.study.file import Study
from robustrad.study.measure import Account, feature_results
from robustrad.study.patch_folds import PatchFolds
from robustrad.study.patch_study import PatchStudy
from robustrad.study.results import Results
from robustrad.study.steps.clustering import cluster_step
from robustrad.study.steps.features import extract_step
from robustrad.study.steps.harmonization import harmonize_step
from robustrad.study.steps.model import model_step
from robustrad.study.steps.patches import patches_step
from robustrad.study.steps.perturbation import perturb_step
from robustrad.study.steps.rotation import rotate_step
from robustrad.study.training_set import check_columns


def check_study(study: Study) -> None:
    """Refuse now what a late step would refuse after the long extraction."""
    settings, table = study.settings, study.cohort.table
    # The scans' headers add these columns, so they cannot be checked yet.
    from_headers = (settings.model.batch or "").casefold().startswith("dicom_")
    model = replace(settings.model, batch=None) if from_headers else settings.model
    if "model" in settings.steps:
        try:
            find_column(table, model.outcome)
        except InputError as error:
            raise InputError(f"{error} Name the outcome with --outcome, or leave 'model' out of the steps.") from None
        check_columns(table, model, settings.harmonization)
    if "clustering" in settings.steps:
        find_column(table, (_clustering(study).controls or "").partition("=")[0].strip())
    for name in filter(None, (model.batch, *settings.harmonization.covariates)):
        find_column(table, name)


def steps_of(study: Study, workers: Workers, cache: Path | None) -> Iterator[tuple[str, Results]]:
    """Each step's name and results, as it finishes."""
    settings, cohort, extraction = study.settings, study.cohort, study.extraction
    measuring: dict[str, Any] = {
        "extractors": Extractors(extraction, cohort),
        "recipe": extraction.as_mapping(),
        "default_label": extraction.default_label,
        "workers": workers,
        "cache": cache,
        "seed": settings.seed,
    }
    perturbed = rotated = None
    if "perturbation" in settings.steps:
        perturbation = perturb_step(cohort, settings.perturbation, **measuring)
        perturbed = perturbation.table
        features = feature_results(_originals(perturbed), cohort)
    else:
        features = extract_step(cohort, extraction, workers=workers, cache=cache)
    table = features.table
    yield "features", _with_extraction(features, study)
    if features.failed == len(table):
        raise InputError(f"No case could be measured. The first: {table['note'].iloc[0]}")

    if perturbed is not None:
        yield "perturbation", _beside(perturbation, features, "perturbed_features")
    if "rotation" in settings.steps:
        rotation = rotate_step(cohort, settings.rotation, **measuring)
        rotated = rotation.table
        yield "rotation", _beside(rotation, features, "rotated_features")

    model, folds = settings.model, None
    if "patches" in settings.steps:
        patches = PatchStudy(cohort, settings.patches, extraction, workers, cache, settings.seed)
        yield "patches", _beside(patches_step(patches, patches.extractors()), features, "patch_features")
        folds = PatchFolds(
            patches,
            None if perturbed is None else settings.perturbation,
            None if rotated is None else settings.rotation,
        )
        model = _comparing_textures(model, settings.patches)

    outcome = settings.model.outcome if settings.model.outcome != "outcome" else None
    describing: dict[str, Any] = {
        "batch": settings.model.batch,
        "outcome": outcome,
        "ignore": settings.model.ignore,
        "workers": workers,
        "seed": settings.seed,
    }
    if "harmonization" in settings.steps and _has_sites(table, settings.model.batch):
        harmonization = harmonize_step(table, settings.harmonization, **describing)
        if "model" in settings.steps:  # Its cautions stay in its section, where they cannot be taken for the model's.
            harmonization.summary = [f"In the whole table, which the model does not use: {harmonization.summary[0]}"]
        yield "harmonization", _beside(harmonization, features, "harmonized_features")
    if "clustering" in settings.steps:
        yield "clustering", cluster_step(table, _clustering(study), combat=settings.harmonization, **describing)
    if "model" in settings.steps:
        yield (
            "model",
            model_step(
                table,
                model,
                workers=workers,
                seed=settings.seed,
                parameters=extraction,
                perturbed=perturbed,
                rotated=rotated,
                perturbation=settings.perturbation,
                rotation=settings.rotation,
                combat=settings.harmonization,
                patches=folds,
            ),
        )


def _comparing_textures(model: ModelSettings, patches: PatchSettings) -> ModelSettings:
    """Unless other feature sets are chosen, patch and conventional features each get a model on the same folds."""
    sets = ("all", "patch", "conventional") if model.feature_sets == ("all",) else model.feature_sets
    return replace(model, feature_sets=tuple(name for name in sets if patches.conventional or name != "conventional"))


def _originals(perturbed: pd.DataFrame) -> pd.DataFrame:
    """The unchanged contours' rows equal a plain extraction, which is thus spared."""
    rows = perturbed[perturbed["variant"] == ORIGINAL]
    return rows.drop(columns=["variant", "draw", *FACTS]).reset_index(drop=True)


def _with_extraction(features: Results, study: Study) -> Results:
    settings = {"preset": study.preset, "steps": study.settings.steps, "seed": study.settings.seed}
    chosen = [Section("Extraction", ["These settings were chosen to suit the cohort.", Bullets(study.reasons)])]
    return replace(
        features,
        sections=features.sections + (chosen if study.reasons else []),
        settings=settings | {"extraction": study.extraction.as_mapping()},
    )


def _beside(step: Results, features: Results, name: str) -> Results:
    """A step's results with its own feature table renamed, and without a second account of the same cases."""
    further = max(step.failed - features.failed, 0)
    summary = [sentence for sentence in step.summary if not isinstance(sentence, Account)]
    if further:
        summary.append(f"{further} more row(s) failed in {name}.csv, whose column 'note' gives the reasons.")
    return replace(
        step,
        tables={name if key == "features" else key: table for key, table in step.tables.items()},
        sections=[section for section in step.sections if section.title != CASES],
        summary=summary,
        failed=further,
    )


def _has_sites(table: pd.DataFrame, batch: str | None) -> bool:
    return bool(batch or "site" in table) and classes(table, batch or "site").nunique() > 1


def _clustering(study: Study) -> ClusterSettings:
    """Unless they are named, the controls are the negative one of two classes."""
    settings, model = study.settings.clustering, study.settings.model
    if settings.controls:
        return settings
    names = ordered_classes(classes(study.cohort.table, model.outcome), model.positive)
    if len(names) != 2:
        raise InputError("Clustering needs its controls. Name them, as in --clustering-controls outcome=healthy.")
    return replace(settings, controls=f"{model.outcome}={names[0]}")
