"""Which comparisons a study's recipes call for."""

import pandas as pd

from robustrad.model.evaluation import comparisons
from robustrad.model.evaluation.angles import angle_tables, rotated_table
from robustrad.model.evaluation.comparisons import classes_of, configurations, crossed
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.pipelines import pipeline_tables
from robustrad.model.evaluation.resamplers import resampling_tables
from robustrad.model.validation.leaky import leaks


def comparison_tables(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    validation, tables = evaluation.validation, {}
    resampled, turned = len(validation.choices("resampler")) > 1, validation.experiment.dataset.turned
    if len(validation.recipes) > 1:
        tables["configurations"] = comparisons.configuration_table(evaluation)
        tables["selected_images"] = comparisons.selected_images(validation)
        tables["selectors_and_classifiers"] = crossed(validation, "selector", "classifier")
    if len(configurations(validation)) > 1 and not evaluation.settings.components:
        tables["selected_features"] = comparisons.selected_features(validation)
    if len(set(validation.choices("count")) - {None}) > 1:
        tables["feature_counts"] = crossed(validation.among(lambda recipe: recipe.count is not None), "count")
        tables |= pipeline_tables(validation)
    if evaluation.dataset.outcome.kind != "classes":
        tables |= {"augmentation": crossed(validation, "resampler")} if resampled else {}
        return tables | ({"rotated": rotated_table(evaluation)} if turned else {})
    if evaluation.published and not leaks(evaluation.settings):
        tables["published"] = comparisons.published_table(evaluation.published)
    tables |= resampling_tables(validation, evaluation.bootstrap) if resampled else {}
    tables |= angle_tables(evaluation) if turned else {}
    renamed = classes_of(evaluation).renamed_metrics
    columns = renamed | {f"{old}_sd": f"{new}_sd" for old, new in renamed.items()}
    return {name: table.replace({"metric": renamed}).rename(columns=columns) for name, table in tables.items()}
