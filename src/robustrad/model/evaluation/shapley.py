"""One case's score, shared out among its features so that the parts add up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import comb

from robustrad.model.learners.predictors import Blend, Linear, Predictor
from robustrad.model.pipeline import Decision

MOST_ENUMERATED = 10
_SCORED_ROWS, _FEWEST_PAIRS = 8192, 8


@dataclass(frozen=True)
class Shares:
    values: np.ndarray
    """As ``[feature, score]``. They add up to the case's score less that of a case whose features are all average."""
    method: Literal["linear", "enumerated", "sampled"]
    orders: int = 0


def shapley_values(decision: Decision, prepared: np.ndarray, random: np.random.Generator) -> Shares:
    """Baseline Shapley values of one prepared case, on the link's scale: log odds, log hazard, or the amount.

    An absent feature takes its training mean, which is 0 once prepared.
    """
    projection, slope = decision.projection, decision.link.slope
    values = prepared[projection.columns]

    def scores(present: np.ndarray) -> np.ndarray:
        inputs = present * values
        return slope * decision.predictor(
            inputs if projection.matrix is None else inputs @ projection.matrix + projection.offset
        )

    count = len(values)
    if _is_linear(decision.predictor) or not count:
        alone = scores(np.eye(count + 1, count, -1))
        return Shares(alone[1:] - alone[0], "linear")
    if count <= MOST_ENUMERATED:
        present = np.arange(2**count)[:, None] >> np.arange(count) & 1
        others = present.sum(axis=1, keepdims=True) - present
        return Shares(((2 * present - 1) / (count * comb(count - 1, others))).T @ scores(present), "enumerated")
    gains = []
    for _ in range(max(_SCORED_ROWS // count // 2, _FEWEST_PAIRS)):
        turn = random.permutation(count)
        # With its reverse, an order is exact for all that two features do together.
        for turns in turn, count - 1 - turn:
            gains.append(np.diff(scores(turns < np.arange(count + 1)[:, None]), axis=0)[turns])
    return Shares(np.mean(gains, axis=0), "sampled", len(gains))


def _is_linear(predictor: Predictor) -> bool:
    return _is_linear(predictor.features) if isinstance(predictor, Blend) else isinstance(predictor, Linear)
