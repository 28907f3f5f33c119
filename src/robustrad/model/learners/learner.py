"""What the validation loop knows of a kind of model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustrad.model.learners.predictors import Predictor
from robustrad.model.outcomes.protocol import Outcome, Trial


@dataclass(frozen=True)
class Problem:
    x: np.ndarray
    outcome: Outcome
    weights: np.ndarray
    cases: int
    """The rows that are measured, and not added by resampling."""
    tune: bool
    random: np.random.Generator


def _best(predictors: list[Predictor], trial: Trial) -> tuple[Predictor, np.ndarray]:
    best = int(np.argmax([trial.outcome.fold_metrics_of_scores(scores, trial).mean() for scores in trial.scores]))
    return predictors[best], trial.scores[best]


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Problem], list[Predictor]]
    """One predictor for each setting, simplest first. Untuned, the one setting is scikit-learn's default."""
    tuned: str
    untuned: str
    """How the methods paragraph describes it, with tuning and without."""
    combine: Callable[[list[Predictor], Trial], tuple[Predictor, np.ndarray]] = _best
    """Makes one predictor of the settings, and gives its scores in the inner folds."""
    needs_calibration: bool = True
    pairs_rows: bool = False
    """Whether its memory grows with the square of the rows."""
    outcomes: frozenset[str] = frozenset({"classes"})
    """The kinds of outcome that it can predict."""
