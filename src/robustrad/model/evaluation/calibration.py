"""Whether a fixed model's predictions mean what they say in another cohort."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robustrad.model.outcomes.protocol import Outcome, Predictions
from robustrad.stats.calibration import logistic_slope, percentile_interval
from robustrad.stats.intervals import Bootstrap


def calibration(
    outcome: Outcome, predictions: Predictions, bootstrap: Bootstrap, estimates: Mapping[str, Any]
) -> dict[str, Any]:
    """The ``slope``, at best 1, and ``observed_minus_predicted``, at best 0. More than two classes each have theirs.

    Survival has its observed and predicted shares among the ``estimates``, at each horizon.
    """
    weights, outputs, truth = bootstrap.weights[:, predictions.case], predictions.outputs, predictions.truth
    if outcome.kind != "classes":
        bias = _bias(truth - outputs[:, 0], weights) if outcome.kind == "continuous" else {}
        return {"slope": estimates["calibration_slope"]} | bias
    by_class = {
        name: {"slope": percentile_interval(logistic_slope(outputs[:, member], truth == member, weights))}
        | _bias((truth == member) - outputs[:, member], weights)
        for member, name in list(enumerate(outcome.names))[len(outcome.names) == 2 :]
    }
    return by_class[outcome.names[1]] if len(outcome.names) == 2 else {"by_class": by_class}


def _bias(errors: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
    return {"observed_minus_predicted": percentile_interval(weights @ errors / weights.sum(axis=1))}
