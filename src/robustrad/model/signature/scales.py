"""What a signature's score means, for each kind of outcome."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.outcomes.protocol import Link
from robustrad.model.outcomes.survival import SurvivalLink, horizon_name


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


def scale_of(link: Link) -> Scale:
    """The scale of a model with this link."""
    if isinstance(link, SurvivalLink):
        return _of_survival(link)
    if isinstance(link, ContinuousLink):
        return _of_amount(link)
    assert isinstance(link, ClassLink)
    return _of_classes(link)


def _of_survival(link: SurvivalLink) -> Scale:
    def ruler(horizon: float, baseline: float) -> Ruler:
        title, hazard = f"Survival at {horizon_name(horizon)}", -np.log(baseline)
        return Ruler(title, lambda risk: baseline ** np.exp(risk), lambda share: np.log(-np.log(share) / hazard))

    baselines = link.baseline.tolist()
    outputs = {name: f"{share:.15g}^EXP({{0}})" for name, share in zip(link.further_ranges, baselines, strict=True)}
    # Before the first event everyone survives, whatever the risk.
    rulers = [ruler(horizon, share) for horizon, share in zip(link.horizons, baselines, strict=True) if 0 < share < 1]
    meaning = f"The risk is a log hazard ratio. Above {link.cutoff:.15g} lies the high-risk group."
    return Scale(link.slope, np.zeros(1), ["risk"], meaning, "hazard_ratio", outputs, [rulers])


def _of_amount(link: ContinuousLink) -> Scale:
    outputs = {"prediction_low": f"{{0}}-{link.reach:.15g}", "prediction_high": f"{{0}}+{link.reach:.15g}"}
    ruler = Ruler("Prediction", np.asarray, np.asarray, is_share=False)
    meaning = "The prediction is in the outcome's own units."
    return Scale(link.slope, np.array([link.offset]), ["prediction"], meaning, "", outputs, [[ruler]])


def _of_classes(link: ClassLink) -> Scale:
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
