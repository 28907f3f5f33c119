"""The nomogram of a signature."""

from dataclasses import dataclass

import numpy as np

from robustrad.model.signature.formula import Category, Number, Signature
from robustrad.report.blocks import Canvas
from robustrad.report.model.figures import shortened
from robustrad.report.style import BLUE

_WIDTH = 100
"""The points of the longest axis. Places on every axis are in these units."""
_SHARES = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999])
_LONGEST_LABEL = 12
_LETTER = 1.25
"""About the width of a tick label's letter, in those units."""


@dataclass(frozen=True)
class Axis:
    title: str
    length: float
    ticks: list[tuple[float, str]]
    """Each tick's place and label."""


def nomogram_axes(signature: Signature, score: int) -> list[Axis]:
    """The points, each term, the total points and the outcome. It is empty if no term moves this score."""
    reach = np.array([np.sort(_effects(term, score))[[0, -1]] for term in signature.terms]).reshape(-1, 2)
    lengths = reach[:, 1] - reach[:, 0]
    if not lengths.any():
        return []
    points, total = _WIDTH / lengths.max(), lengths.sum()
    axes = [Axis("Points", _WIDTH, [(place, str(place)) for place in range(0, _WIDTH + 1, 10)])]
    for term, least, length in zip(signature.terms, reach[:, 0], lengths, strict=True):
        axes += _term_axes(term, score, least, length, points) if length else []
    sums = _round_values(0, total * points, 10)
    axes.append(Axis("Total points", _WIDTH, [(value / points / total * _WIDTH, f"{value:g}") for value in sums]))
    lowest = signature.intercepts[score] + reach[:, 0].sum()
    for ruler in signature.scale.rulers[score]:
        low, high = np.sort(ruler.value_at(np.array([lowest, lowest + total])))
        values = _SHARES[(low <= _SHARES) & (high >= _SHARES)]
        if not ruler.is_share or len(values) < 4:
            values = _round_values(low, high, 8)
        if ruler.is_share:
            values = values[(values > 0) & (values < 1)]
        places = (ruler.score_at(values) - lowest) / total * _WIDTH
        axes.append(
            Axis(ruler.title, _WIDTH, [(place, f"{value:.8g}") for place, value in zip(places, values, strict=True)])
        )
    return axes


def draw_nomogram(axes: list[Axis], canvas: Canvas) -> None:
    panel = canvas.subplots()
    panel.set(xlim=(-5, _WIDTH + 5), ylim=(len(axes) - 0.4, -0.7), xticks=[])
    panel.set_yticks(range(len(axes)), [shortened(axis.title, 56) for axis in axes], fontsize=8)
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    total = max(row for row, axis in enumerate(axes) if axis.title == "Total points")
    for row, axis in enumerate(axes):
        colour = "black" if 0 < row < total else BLUE
        panel.plot([0, axis.length], [row, row], color=colour, linewidth=1)
        for place, label, side in _legible(axis.ticks):
            panel.plot([place, place], [row, row + side * 0.09], color=colour, linewidth=0.8)
            panel.text(place, row + side * 0.26, label, ha="center", va="center", fontsize=7)


def _term_axes(term: Number | Category, score: int, least: float, length: float, points: float) -> list[Axis]:
    """One axis, or one for each category where their labels would not all fit."""
    if isinstance(term, Number):
        values = _round_values(term.usual[0], term.usual[1], max(3, round(length * points / 11)))
        ticks = [((value * term.coefficients[score] - least) * points, f"{value:.8g}") for value in values]
        return [Axis(term.column, length * points, ticks)]
    ticks = sorted(zip((term.coefficients[:, score] - least) * points, term.levels, strict=True))
    if len(_legible(ticks)) == len(ticks) and max(map(len, term.levels)) <= _LONGEST_LABEL:
        return [Axis(term.column, length * points, ticks)]
    return [Axis(f"{term.column}: {level}", place, [(place, f"{place:.0f}")]) for place, level in ticks]


def _legible(ticks: list[tuple[float, str]]) -> list[tuple[float, str, int]]:
    """The ticks whose labels fit, each with its side: -1 above the line, or 1 below it."""
    free_from, kept = {-1: -np.inf, 1: -np.inf}, []
    for place, label in sorted(ticks):
        half = (len(label) + 1) * _LETTER / 2
        if side := next((side for side, edge in free_from.items() if place - half >= edge), 0):
            free_from[side] = place + half
            kept.append((place, label, side))
    return kept


def _effects(term: Number | Category, score: int) -> np.ndarray:
    return term.coefficients[:, score] if isinstance(term, Category) else term.usual * term.coefficients[score]


def _round_values(low: float, high: float, most: int) -> np.ndarray:
    """Round numbers between the two."""
    from matplotlib.ticker import MaxNLocator

    values = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=2).tick_values(low, high))
    slack = 1e-9 * (high - low)
    return values[(values >= low - slack) & (values <= high + slack)] + 0.0
