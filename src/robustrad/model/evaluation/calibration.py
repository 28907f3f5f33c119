"""Whether a model's predictions for unseen cases mean what they say."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from robustrad.model.outcomes.metrics import judged, mean_over_cases
from robustrad.model.outcomes.protocol import Outcome, Predictions
from robustrad.stats.calibration import logistic_intercept, logistic_slope, percentile_interval
from robustrad.stats.intervals import Bootstrap

_MOST_SAMPLES = 400
"""In cross-validation, where each resample is a regression on every repeat."""


def calibration(
    outcome: Outcome, predictions: Predictions, bootstrap: Bootstrap, estimates: Mapping[str, Any]
) -> dict[str, Any]:
    """The ``slope``, at best 1, and the ``intercept`` and ``observed_minus_predicted``, at best 0.

    The intercept is the shift that would put the predictions right on average, in log odds or in the amount's unit.
    More than two classes each have theirs. Survival has ``observed_over_expected`` among the ``estimates`` instead.
    """
    if outcome.kind == "survival":
        return {"slope": estimates["calibration_slope"]}
    outputs, truth = predictions.outputs, predictions.truth
    weights = bootstrap.weights[: 1 + _MOST_SAMPLES] if bootstrap.cross_validated else bootstrap.weights

    def interval(samples: np.ndarray, member: int) -> dict[str, float]:
        found = percentile_interval(samples)
        widening = predictions.inflation(bootstrap, outputs[:, [member]], predictions.site) ** 0.5
        return {end: found["value"] + widening * (at - found["value"]) for end, at in found.items()}

    if outcome.kind == "continuous":
        bias = interval(mean_over_cases(predictions, truth - outputs[:, 0], weights), 0)
        return {"slope": estimates["calibration_slope"], "intercept": bias, "observed_minus_predicted": bias}
    by_class, drawn = {}, weights[:, predictions.case]
    for member in judged(outputs):
        probability, present = outputs[:, member], truth == member
        by_class[outcome.names[member]] = {
            "slope": interval(logistic_slope(probability, present, drawn), member),
            "intercept": interval(logistic_intercept(probability, present, drawn), member),
            "observed_minus_predicted": interval(mean_over_cases(predictions, present - probability, weights), member),
        }
    return by_class[outcome.names[1]] if len(outcome.names) == 2 else {"by_class": by_class}
