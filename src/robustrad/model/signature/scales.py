"""What a signature's score means, for each kind of outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit


@dataclass(frozen=True)
class Ruler:
    """An outcome axis of a nomogram, with the functions from the score to its values and back."""

    title: str
    value_at: Callable[[np.ndarray], np.ndarray]
    score_at: Callable[[np.ndarray], np.ndarray]
    is_share: bool = True


@dataclass(frozen=True)
class Scale:
    """A printed score is ``slope`` times the predictor's, plus its offset."""

    slope: float
    offsets: np.ndarray
    scores: list[str]
    """The scores' names."""
    meaning: str
    ratio: str
    """What the exponential of a coefficient is, or "" if it means nothing."""
    outputs: dict[str, str]
    """For columns of ``predict``, their spreadsheet expressions, with {0}, {1} and so on for the scores."""
    rulers: list[list[Ruler]]
    """For each score."""
    classes: list[str] | None = None
    """The class of each score, where there are several."""


def scale_of(kind: str, link: Any) -> Scale:
    """The scale of a model with this link, for an outcome of this kind."""
    return {"classes": _of_classes}[kind](link)


def _of_classes(link: Any) -> Scale:
    names, odds = link.names, "1/(1+EXP(-{%d}))"
    if len(names) == 2:
        ruler = Ruler(f"Probability of {names[1]}", expit, logit)
        outputs, meaning = {f"probability_{names[1]}": odds % 0}, f"The score is the log odds of '{names[1]}'."
        return Scale(link.slope, link.offsets, ["score"], meaning, "odds_ratio", outputs, [[ruler]])
    shares = [odds % number for number in range(len(names))]
    return Scale(
        link.slope,
        link.offsets,
        [f"score_{name}" for name in names],
        "Each class has a score: its log odds against the rest. Their probabilities are then divided by their sum.",
        "odds_ratio",
        {f"probability_{name}": f"{share}/({'+'.join(shares)})" for name, share in zip(names, shares, strict=True)},
        [[Ruler(f"{name} against the rest", expit, logit)] for name in names],
        list(names),
    )
