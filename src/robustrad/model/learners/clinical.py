"""Clinical columns get a model of their own, as a few of them would drown among a thousand features."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from robustrad.model.learners.predictors import Blend, Linear, Predictor
from robustrad.model.outcomes.protocol import Trial

_WEIGHTS = np.stack(np.meshgrid(np.geomspace(0.01, 4, 14), [0.1, 0.25, 0.5, 0.75, 1]), axis=-1).reshape(-1, 2)


def blended(features: Predictor, clinical: Linear, trial: Trial | None) -> tuple[Predictor, Trial | None]:
    """The weighted sum of the two models, and its trial. Without a trial, both count in full.

    The weights are averaged over a grid by their likelihood in the inner folds, so a model of noise gets almost none.
    """
    weights, offset = np.ones(2), 0.0
    if trial and trial.clinical_scores is not None:
        parts = np.array([trial.scores[0], trial.clinical_scores])
        means = parts.mean(axis=1)
        candidates = np.tensordot(_WEIGHTS, parts - means[:, None], 1) + means[1]
        weights = softmax(trial.outcome.log_likelihood(candidates) / 2) @ _WEIGHTS
        offset = means[1] - weights @ means
        trial = replace(trial, scores=np.tensordot(weights, parts, 1)[None] + offset)
    coefficients, intercepts = weights[1] * clinical.coefficients, weights[1] * clinical.intercepts + offset
    if isinstance(features, Linear):
        joined = np.vstack([weights[0] * features.coefficients, coefficients])
        return Linear(joined, weights[0] * features.intercepts + intercepts), trial
    return Blend(features, float(weights[0]), Linear(coefficients, intercepts)), trial
