"""Which features move a model's outputs, and by how much."""

import numpy as np
import pandas as pd

from robustrad.model.learners.predictors import Blend, Linear, Neighbours, Predictor, Radial
from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.pipeline import Pipeline
from robustrad.tables.measurements import Measurements

_EXPLAINED_CASES = 200
_ONE_WAY = 0.6
"""A feature has a direction if its effects in that direction, less those against it, are this share of them all."""


def contributions(pipeline: Pipeline, cases: Measurements) -> np.ndarray:
    """How much each output would fall if a needed feature were average, as ``[case, feature, output]``."""
    decision, projection, prepared = pipeline.decision, pipeline.decision.projection, pipeline.preparation.apply(cases)
    without = [
        _without_each(decision.predictor, inputs, values, projection.matrix)
        for inputs, values in zip(projection(prepared), prepared[:, projection.columns], strict=True)
    ]
    return decision.outputs(prepared)[:, None] - decision.link(np.array(without))


def feature_table(pipeline: Pipeline, offered: Measurements, selection_frequency: np.ndarray) -> pd.DataFrame:
    """Every column offered: how much it moves the final model, and how often the splits' models used it."""
    rows = np.unique(np.linspace(0, len(offered.values) - 1, _EXPLAINED_CASES).astype(int))
    sample = offered.take(rows).keep(pd.Index(offered.names).get_indexer(pipeline.names))
    judged = None if isinstance(pipeline.decision.link, ClassLink) else 1  # The other outputs follow from the first.
    effects = contributions(pipeline, sample)[:, :, :judged]
    importance = pd.Series(np.abs(effects).max(axis=2).mean(axis=0), pipeline.needed)
    table = pd.DataFrame({"feature": offered.names, "in_model": np.isin(offered.names, pipeline.needed)})
    table["importance"] = importance.reindex(offered.names, fill_value=0).to_numpy()
    table["selection_frequency"] = selection_frequency
    table = table.join(_directions(pipeline, sample, effects), on="feature")
    return table.sort_values(["importance", "selection_frequency"], ascending=False, kind="stable", ignore_index=True)


def _directions(pipeline: Pipeline, cases: Measurements, effects: np.ndarray) -> pd.DataFrame:
    """Whether a higher value of each needed feature ``raises`` or ``lowers`` the output, or does ``either``.

    For classes, the output is the probability ``of_class``: the second of two, or else the one that is raised most.
    """
    link, above_average = pipeline.decision.link, pipeline.preparation.apply(cases)
    signed = effects * np.sign(above_average[:, pipeline.decision.projection.columns, None])
    net, features = signed.sum(axis=0), np.arange(len(pipeline.needed))
    output = net.argmax(axis=1) if net.shape[1] > 2 else np.full(len(features), net.shape[1] - 1)
    net, needed = net[features, output], _ONE_WAY * np.abs(signed).sum(axis=0)[features, output]
    found = {"direction": np.select([net > needed, net < -needed, needed > 0], ["raises", "lowers", "either"], "none")}
    if isinstance(link, ClassLink):
        found["of_class"] = np.array(link.names)[output]
    return pd.DataFrame(found, pipeline.needed)


def _without_each(
    predictor: Predictor, inputs: np.ndarray, values: np.ndarray, matrix: np.ndarray | None
) -> np.ndarray:
    """One case's scores with each of its features' ``values`` in turn set to 0.

    ``matrix`` says what a unit of each feature adds to the predictor's ``inputs``; without it, they are the features.
    """

    def along(directions: np.ndarray) -> np.ndarray:
        return values[:, None] * (directions if matrix is None else matrix @ directions)

    if isinstance(predictor, Blend):
        rest, clinical = (
            slice(-len(predictor.clinical.coefficients)),
            slice(-len(predictor.clinical.coefficients), None),
        )
        without = _without_each(
            predictor.features, inputs[rest], values[rest], None if matrix is None else matrix[rest, rest]
        )
        by_feature = predictor.weight * (predictor.features(inputs[None, rest]) - without)
        return predictor(inputs[None]) - np.vstack(
            [by_feature, values[clinical, None] * predictor.clinical.coefficients]
        )
    if isinstance(predictor, Linear):
        return predictor(inputs) - along(predictor.coefficients)
    if isinstance(predictor, Radial | Neighbours):
        offsets, lengths = inputs - predictor.points, 1 if matrix is None else (matrix**2).sum(axis=1)
        return predictor.at((offsets**2).sum(axis=1) - 2 * along(offsets.T) + (values**2 * lengths)[:, None])
    return predictor(inputs - (np.diag(values) if matrix is None else values[:, None] * matrix))
