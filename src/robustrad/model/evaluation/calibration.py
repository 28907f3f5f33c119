"""Whether a fixed model's predictions mean what they say in another cohort."""

from typing import Any

import numpy as np

from robustrad.model.outcomes.protocol import Outcome, Predictions
from robustrad.stats.calibration import logistic_slope, percentile_interval
from robustrad.stats.intervals import Bootstrap


def calibration(outcome: Outcome, predictions: Predictions, bootstrap: Bootstrap) -> dict[str, Any]:
    """The ``slope``, at best 1, and ``observed_minus_predicted``, at best 0. More than two classes each have theirs."""
    weights = bootstrap.weights[:, predictions.case]
    by_class = {
        name: _of_probability(predictions.outputs[:, member], predictions.truth == member, weights)
        for member, name in list(enumerate(outcome.names))[len(outcome.names) == 2 :]
    }
    return by_class[outcome.names[1]] if len(outcome.names) == 2 else {"by_class": by_class}


def _of_probability(probability: np.ndarray, present: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    return {
        "slope": percentile_interval(logistic_slope(probability, present, weights)),
        "observed_minus_predicted": percentile_interval(weights @ (present - probability) / weights.sum(axis=1)),
    }
