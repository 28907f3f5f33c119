"""From prepared values to probabilities and classes, and the choices that inner folds make on the way."""

from dataclasses import dataclass, replace

import numpy as np

from robustrad.model.learners.classifiers import L1_SHARES, PENALTY_OCTAVES
from robustrad.model.learners.predictors import Linear, Scorer, log_probabilities, trimmed
from robustrad.model.outcomes.metrics import fold_aucs
from robustrad.model.selectors.projection import Projection
from robustrad.model.validation.fitting import Fit
from robustrad.model.validation.recipes import Recipe

_SLOPES = np.geomspace(0.05, 20, 53)
_NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Decision:
    projection: Projection
    scorer: Scorer
    slope: float
    """Calibrates the scores. It is positive and there is no offset, so no case changes its side or its rank."""
    cutoffs: np.ndarray
    """The class whose probability is the greatest multiple of its cut-off is predicted."""

    def probabilities(self, prepared: np.ndarray) -> np.ndarray:
        return self.calibrated(self.scorer(self.projection(prepared)))

    def calibrated(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(log_probabilities(self.slope * scores))

    def classify(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities / self.cutoffs).argmax(axis=-1)


@dataclass(frozen=True)
class Trial:
    """What a recipe did in the inner folds: ``scores[setting, case, column]`` for cases that it had not seen."""

    scores: np.ndarray
    truth: np.ndarray
    folds: list[np.ndarray]


def decide(recipe: Recipe, fit: Fit, trial: Trial | None, threshold: str) -> tuple[Decision, np.ndarray]:
    """The finished classifier, and its AUC in each inner fold. Without a trial there is nothing to tune."""
    cutoffs = np.full(len(fit.shares), 1 / len(fit.shares)) if threshold == "half" else fit.shares
    if trial is None:
        return _pruned(Decision(fit.selected.projection, fit.scorers[0], 1.0, cutoffs)), np.array([np.nan])
    if recipe.classifier == "logistic":
        scorer, scores = _averaged(fit.scorers, trial) if len(fit.scorers) > 1 else (fit.scorers[0], trial.scores[0])
        slope = 1.0
    else:
        best = int(np.argmax([_mean_auc(scores, trial) for scores in trial.scores])) if len(fit.scorers) > 1 else 0
        scorer, scores = fit.scorers[best], trial.scores[best]
        slope = _calibrating_slope(scores, trial.truth)
    probabilities = np.exp(log_probabilities(slope * scores))
    if threshold == "youden" and len(cutoffs) == 2:
        cutoffs = _youden(probabilities[:, 1], trial.truth == 1)
    decision = Decision(fit.selected.projection, scorer, slope, cutoffs)
    return _pruned(decision), fold_aucs(probabilities, trial.truth, trial.folds)


def _mean_auc(scores: np.ndarray, trial: Trial) -> float:
    return float(fold_aucs(log_probabilities(scores), trial.truth, trial.folds).mean())


def _averaged(path: list, trial: Trial) -> tuple[Linear, np.ndarray]:
    """The mean of the elastic-net path, weighted by each fit's likelihood on unseen cases and by a prior.

    Picking one penalty is mostly luck in a small cohort. There the prior, one doubling wide around the standard
    error, decides; in a large cohort the cases do. The likelihood counts by half, as inner folds share their cases.
    """
    likelihood = log_probabilities(trial.scores)[:, np.arange(len(trial.truth)), trial.truth].sum(axis=1)
    evidence = likelihood / 2 - np.tile(PENALTY_OCTAVES**2 / 2, len(L1_SHARES))
    weights = np.exp(evidence - evidence.max())
    weights[weights < _NEGLIGIBLE] = 0
    weights /= weights.sum()
    coefficients, intercepts, scores = (
        np.tensordot(weights, each, 1)
        for each in ([fit.coefficients for fit in path], [fit.intercepts for fit in path], trial.scores)
    )
    return Linear(coefficients, intercepts), scores


def _calibrating_slope(scores: np.ndarray, truth: np.ndarray) -> float:
    """Platt's scaling without its offset. His softened targets keep a few separable cases from giving certainty."""
    # The floor keeps one wild score on the wrong side from flattening all the others.
    logs = np.maximum(log_probabilities(_SLOPES[:, None, None] * scores), np.log(1e-3))
    doubt = 1 / (np.bincount(truth)[truth] + 2)
    own = logs[:, np.arange(len(truth)), truth]
    return float(_SLOPES[np.argmax(own @ (1 - doubt) + (logs.sum(axis=2) - own) @ doubt / (logs.shape[2] - 1))])


def _youden(probability: np.ndarray, positive: np.ndarray) -> np.ndarray:
    levels, level = np.unique(probability, return_inverse=True)
    gains = np.bincount(level, np.where(positive, -1 / max(positive.sum(), 1), 1 / max((~positive).sum(), 1)))
    best = int(np.argmax(np.cumsum(gains)))
    cutoff = np.clip(levels[best : best + 2].mean(), 1e-9, 1 - 1e-9)
    return np.array([1 - cutoff, cutoff])


def _pruned(decision: Decision) -> Decision:
    """Without the inputs that the classifier ignores, so that nobody has to compute them."""
    used, scorer = trimmed(decision.scorer, decision.projection.width)
    if len(used) == decision.projection.width:
        return decision
    return replace(decision, projection=decision.projection.then(Projection(used)), scorer=scorer)
