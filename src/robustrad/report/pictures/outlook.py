"""What a patient's page says of the prediction itself, for each kind of outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robustrad.model.outcomes.classes import ClassLink
from robustrad.model.outcomes.continuous import ContinuousLink
from robustrad.model.outcomes.protocol import Link
from robustrad.model.outcomes.survival import GROUPS, SurvivalLink
from robustrad.model.population import LEVELS, Population, share_below
from robustrad.report.pictures.slices import round_length
from robustrad.stats.suspects import rounded

Span = tuple[np.ndarray, np.ndarray]
"""The least and the greatest of each of a case's outputs."""
_TIMES = "\N{MULTIPLICATION SIGN}"
_BOX = [0, 4, 9, 14, 18]  # The 5th, 25th, 50th, 75th and 95th percentiles.


@dataclass
class Outlook:
    headline: str
    sentences: list[str]
    subject: int
    """The output that the rest of the page is about."""
    quantity: str
    form: Callable[[float], str]
    score: str
    """The scale on which the features' parts add up."""
    effect: Callable[[float], str]
    """A part, as a reader meets it."""
    directions: tuple[str, str]
    threshold: float | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    """For each class or horizon: its ``name``, its ``value``, and its ``low`` and ``high`` if it has a range."""
    heading: tuple[str, str] = ("", "")
    curve: dict[str, Any] | None = None
    lacks: list[str] = field(default_factory=list)
    interval: tuple[float, ...] = ()
    """The ends of an amount's prediction interval."""


def percent(share: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "under 1%" if share < 0.005 else "over 99%" if share >= 0.995 else f"{share:.0%}"


def outlook_of(link: Link, outputs: np.ndarray, span: Span | None, described: Mapping[str, Any]) -> Outlook:
    """``described`` is the model's description, with the names of the outcome's columns."""
    outcome = described.get("outcome", "outcome")
    if isinstance(link, SurvivalLink):
        return _of_survival(link, outputs, span, outcome, described.get("time"))
    if isinstance(link, ContinuousLink):
        return _of_amount(outputs, outcome)
    assert isinstance(link, ClassLink)
    return _of_classes(link, outputs, span)


def _ratio(logarithm: float) -> str:
    return f"{_TIMES} {np.exp(np.clip(logarithm, -700, 700)):#.3g}".removesuffix(".")


def _rows(names: Mapping[int, str], outputs: np.ndarray, span: Span | None) -> list[dict[str, Any]]:
    return [
        {"name": name, "value": outputs[at], "low": span[0][at] if span else None, "high": span and span[1][at]}
        for at, name in names.items()
    ]


def _of_classes(link: ClassLink, outputs: np.ndarray, span: Span | None) -> Outlook:
    predicted = link.predict(outputs[None])
    subject, chosen = int(link.subject(predicted)[0][0]), link.names[predicted[0]]
    name, two = link.names[subject], len(link.names) == 2
    if two:
        rule = f"The model says '{chosen}'. Its threshold for '{name}' is {percent(link.cutoffs[1])}."
    else:
        rule = f"The model says '{chosen}'. {link.columns(outputs[None], predicted)['reason'][0]}"
    return Outlook(
        f"The probability of '{name}' is {percent(outputs[subject])}",
        [rule],
        subject,
        f"probability of '{name}'",
        percent,
        f"the odds of '{name}'" + ("" if two else " against the rest, before the classes are scaled to add up to 100%"),
        _ratio,
        (f"towards '{link.names[0]}'" if two else f"away from '{name}'", f"towards '{name}'"),
        link.cutoffs[1] if two else None,
        _rows(dict(enumerate(link.names)), outputs, span),
        ("Class", "Probability"),
    )


def _of_survival(link: SurvivalLink, outputs: np.ndarray, span: Span | None, event: str, time: str | None) -> Outlook:
    def relative(risk: float) -> str:
        return _ratio(risk - link.cutoff)

    horizons = {column: f"{horizon:,.10g}" for column, horizon in enumerate(link.horizons, 1)}
    last, unit = len(horizons), f" ({time})" if time else ""
    return Outlook(
        f"The chance of no event by time {horizons[last]}{unit} is {percent(outputs[last])}",
        [
            f"The case is in the {GROUPS[int(link.predict(outputs))]}-risk group. Its hazard is "
            f"{relative(outputs[0])[2:]} times that of the median training patient.",
            f"The event is that of the column '{event}', and times are in the unit of the training table.",
        ],
        0,
        "hazard against the median patient",
        relative,
        "the hazard",
        _ratio,
        ("lower risk", "higher risk"),
        link.cutoff,
        _rows(horizons, outputs, span),
        (f"Time{unit}", "Chance of no event"),
        _curve(link, outputs[0], span),
        ["the survival curve between its horizons"] * (link.curve is None),
    )


def _curve(link: SurvivalLink, risk: float, span: Span | None) -> dict[str, Any]:
    """Points in percent of the plot's width and height. An older model knows only its horizons."""
    times, baseline = link.curve if link.curve is not None else (np.r_[0, link.horizons], np.r_[1, link.baseline])

    def points(of_risk: float) -> list[tuple[float, float]]:
        survival = baseline ** np.exp(min(of_risk, 700))
        return list(
            zip((100 * times / times[-1]).round(2).tolist(), (100 - 100 * survival).round(2).tolist(), strict=True)
        )

    return {
        "case": points(risk),
        "median": points(link.cutoff),
        "band": points(span[0][0]) + points(span[1][0])[::-1] if span else [],
        "horizons": [points(risk)[at] for at in np.searchsorted(times, link.horizons)],
        "is_whole": link.curve is not None,
        "ticks": [(100 * at / times[-1], f"{at:,.10g}") for at in _round_values(0, times[-1])],
    }


def _of_amount(outputs: np.ndarray, outcome: str) -> Outlook:
    value, low, high, mean = outputs.tolist()
    digits = int(np.clip(2 - np.floor(np.log10(high - low or 1)), 0, 12))

    def form(amount: float) -> str:
        return f"{amount:z,.{digits}f}"

    return Outlook(
        f"The predicted '{outcome}' is {form(value)}",
        [
            f"Its 95% prediction interval is {form(low)} to {form(high)}. It holds the true value for about 95 in 100 "
            "patients like those of the training, and is equally wide for all of them.",
            f"The training patients' mean was {form(mean)}.",
        ],
        0,
        f"predicted '{outcome}'",
        form,
        f"the predicted '{outcome}'",
        lambda part: f"{part:+z,.{digits}f}",
        ("lower", "higher"),
        interval=(low, high),
    )


def standing(link: Link, outlook: Outlook, value: float, population: Population) -> dict[str, Any] | None:
    """Where the case lies among the training patients: a sentence, and box plots in percent of their width."""
    of_all = population.outputs[outlook.subject]
    if np.isnan(of_all).any():
        return None
    boxes = {"All training patients": of_all[_BOX]}
    ticks: Sequence[tuple[float, str]]
    if isinstance(link, ClassLink) and population.by_class is not None:
        of_classes = zip(link.names, population.by_class[:, outlook.subject][:, _BOX], strict=True)
        boxes |= {f"Truly '{name}'": box for name, box in of_classes if np.isfinite(box).all()}
        low, high, ticks = 0.0, 1.0, [(share, f"{share:.0%}") for share in np.linspace(0, 1, 5)]
    else:
        low, high = min(of_all[0], value, *outlook.interval), max(of_all[-1], value, *outlook.interval)
        low, high = low - (margin := 0.08 * (high - low) or 0.5), high + margin
        if isinstance(link, SurvivalLink):
            ends = np.clip(np.array([low, high]) - link.cutoff, -50, 50)
            is_wide = np.ptp(ends) > 2.1  # Then at least three doublings fit.
            ratios = (
                2.0 ** np.unique(np.trunc(_round_values(*ends / np.log(2))))
                if is_wide
                else _round_values(*np.exp(ends))
            )
            ticks = [(link.cutoff + np.log(ratio), f"{_TIMES} {ratio:.3g}") for ratio in ratios]
        else:
            ticks = [(at, rounded(at) if abs(at) >= 1e4 else f"{at:z.6g}") for at in _round_values(low, high)]

    def place(at: float) -> float:
        return round(float(100 * (at - low) / (high - low)), 2)

    if value < of_all[0] or value > of_all[-1]:
        rank = f"{'higher' if value > of_all[-1] else 'lower'} than for over 95%"
    else:
        rank = f"higher than for about {round(20 * share_below(value, of_all, LEVELS)) * 5}%"
    return {
        "sentence": f"The {outlook.quantity} is {rank} of the training patients.",
        "boxes": {name: [*map(place, box)] for name, box in boxes.items()},
        "case": place(value),
        "interval": [*map(place, outlook.interval)],
        "threshold": place(outlook.threshold)
        if outlook.threshold is not None and low < outlook.threshold < high
        else None,
        "ticks": [(place(at), label) for at, label in ticks],
    }


def _round_values(low: float, high: float) -> list[float]:
    step = round_length((high - low) / 3)
    return (np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) * step).tolist()
