"""What a model keeps of its training patients, to show where a new case lies among them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.pipeline import Pipeline
from robustrad.stats.normal_scores import KNOTS, knots_of
from robustrad.tables.measurements import Measurements

LEVELS = np.linspace(0.05, 0.95, 19)
FEWEST_PATIENTS = 5
"""A class with fewer is not described."""


@dataclass(frozen=True)
class Population:
    """Percentiles of one quantity at a time. Nothing ties one to another, so no patient's row can be rebuilt."""

    outputs: np.ndarray
    """What the validation predicted for cases that it had set aside, as ``[output, level]``."""
    by_class: np.ndarray | None
    """The same for the cases of each true class, as ``[class, output, level]``."""
    features: np.ndarray | None
    """The quantiles of each needed feature, unless the model's ranks already hold them."""

    @classmethod
    def of(cls, pipeline: Pipeline, tested: Predictions, training: Measurements, patients: np.ndarray) -> Self:
        def percentiles(entries: np.ndarray) -> np.ndarray:
            if len(np.unique(patients[tested.case[entries]])) < FEWEST_PATIENTS:
                return np.full((tested.outputs.shape[1], len(LEVELS)), np.nan)
            return np.quantile(tested.outputs[entries], LEVELS, axis=0).T

        link, by_class, features = pipeline.decision.link, None, None
        if isinstance(link, ClassLink):
            by_class = np.array([percentiles(tested.truth == member) for member in range(len(link.names))])
        if pipeline.preparation.knots.shape[1] < KNOTS and len(pipeline.needed):
            features = knots_of(training.values[:, pd.Index(training.names).get_indexer(pipeline.needed)])
        return cls(percentiles(np.ones(len(tested.case), bool)), by_class, features)


def feature_quantiles(pipeline: Pipeline, population: Population | None) -> np.ndarray | None:
    """Evenly spaced quantiles of each needed feature in training, if the model has them."""
    knots = pipeline.preparation.knots[pipeline.decision.projection.columns]
    return knots if knots.shape[1] == KNOTS else population.features if population else None


def share_below(value: float, quantiles: np.ndarray, levels: np.ndarray) -> float:
    """Where a value lies among quantiles. A value that several of them have lies at their middle."""
    tied = np.isclose(quantiles, value, rtol=1e-12, atol=0)
    return float(levels[tied].mean() if tied.any() else np.interp(value, quantiles, levels))
