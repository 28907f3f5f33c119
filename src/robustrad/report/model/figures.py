"""The figures of a model's performance."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.metrics import auc, confusion, judged, roc
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.validation.resampling import apportion
from robustrad.report.blocks import Chart, Series
from robustrad.report.style import BLUE, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ShareOf = Callable[[np.ndarray], float]
SQUARE = (4.2, 3.9)
_CALIBRATION_BINS, _CASES_PER_BIN = 10, 20


def unit_square(axes: "Axes") -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))


def legend(axes: "Axes", lines: Mapping[str, object], **where: object) -> None:
    """Given outright, since Matplotlib would drop a user's name that starts with an underscore."""
    axes.legend(list(lines.values()), list(lines), **{"fontsize": 8, **where})  # type: ignore[call-overload]


def roc_chart(title: str, curves: Mapping[str, Predictions], outcome: Classes) -> Chart:
    """A curve for each model: the mean over its judged classes."""
    series = [_roc_series(f"{name} ({auc(each)[0]:.2f})", each, judged(each.outputs)) for name, each in curves.items()]
    chart = _roc_chart(title, series, "Averaged over the folds and sites, with their AUCs.")
    first, second = (shortened(name, 16) for name in outcome.names[:2])
    return chart if outcome.has_positive else replace(chart, x=f"Share of {first} missed", y=f"Share of {second} found")


def class_roc_chart(predictions: Predictions, classes: Sequence[str]) -> Chart:
    series = [_roc_series(classes[member], predictions, [member]) for member in judged(predictions.outputs)]
    return _roc_chart("ROC curve of each class", series, "Against the other classes, averaged over the folds.")


def _roc_series(name: str, predictions: Predictions, members: Iterable[int]) -> Series:
    rates = np.linspace(0, 1, 201)
    sensitivity = np.mean([roc(predictions, member, rates) for member in members], axis=0)
    return Series.of(name, [0, *rates], [0, *sensitivity])


def _roc_chart(title: str, series: Sequence[Series], about: str) -> Chart:
    return Chart(title, "1 − specificity", "Sensitivity", series, True, about, unit_square, SQUARE)


def calibration_groups(predictions: Predictions, predicted: np.ndarray) -> list[np.ndarray]:
    """The entries in groups of about equal size, in the order of what was predicted."""
    bins = int(np.clip(len(np.unique(predictions.case)) // _CASES_PER_BIN, 3, _CALIBRATION_BINS))
    group = np.digitize(predicted, np.quantile(predicted, np.arange(1, bins) / bins))
    return [np.flatnonzero(group == number) for number in np.unique(group)]


def draw_calibration(predictions: Predictions, classes: Sequence[str], figure: "Figure") -> None:
    axes, lines = figure.add_subplot(xlabel="Predicted probability", ylabel="Observed share"), {}
    unit_square(axes)
    for member in judged(predictions.outputs):
        probability, present = predictions.outputs[:, member], predictions.truth == member
        means = [
            (probability[rows].mean(), present[rows].mean()) for rows in calibration_groups(predictions, probability)
        ]
        (lines[classes[member]],) = axes.plot(*np.transpose(means), marker="o", markersize=4)
    legend(axes, lines, loc="upper left")


def net_benefit(probability: np.ndarray, present: np.ndarray | ShareOf, thresholds: np.ndarray) -> np.ndarray:
    """True positives per case, less false positives weighted by the odds of the threshold.

    ``present`` marks the true cases or, where some are unknown, estimates their share among the treated.
    """
    share_of = present if callable(present) else lambda treated: present[treated].mean()
    groups = probability >= thresholds[:, None]
    right = np.array([share_of(treated) if treated.any() else 0.0 for treated in groups])
    return groups.mean(axis=1) * (right - (1 - right) * thresholds / (1 - thresholds))


def draw_decision_curve(chances: Mapping[str, np.ndarray], present: np.ndarray | ShareOf, figure: "Figure") -> None:
    axes, thresholds, lines = figure.subplots(), np.linspace(0.01, 0.95, 95), {}
    for name, probability in chances.items():
        (lines[name],) = axes.plot(thresholds, net_benefit(probability, present, thresholds))
    treat_all = net_benefit(np.ones_like(probability), present, thresholds)
    (lines["treat all"],) = axes.plot(thresholds, treat_all, color=GREY, linestyle="--", linewidth=1)
    lines["treat none"] = axes.axhline(0, color=GREY, linewidth=1)
    top = max(treat_all[0], 0.05)
    axes.set(xlim=(0, 1), ylim=(-0.15 * top, 1.25 * top), xlabel="Threshold probability", ylabel="Net benefit")
    legend(axes, lines, loc="upper right", ncols=2)


def confusion_texts(counts: np.ndarray) -> list[list[str]]:
    """Mean counts to a tenth, and percentages, rounded so that each row adds up to its class and to 100."""
    tenths = [apportion(row, round(10 * row.sum())) / 10 for row in counts]
    percents = [apportion(row, 100 * bool(row.any())) for row in counts]
    return [
        [f"{count:.10g}" + f"\n{percent}%" * (len(counts) < 7) for count, percent in zip(*row, strict=True)]
        for row in zip(tenths, percents, strict=True)
    ]


def draw_confusion(predictions: Predictions, classes: Sequence[str], figure: "Figure") -> None:
    counts = confusion(predictions)[0]
    shares, texts = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9), confusion_texts(counts)
    axes = draw_grid(pd.DataFrame(shares, classes, classes), texts, (0, 1), figure)
    axes.set(xlabel="Predicted", ylabel="True")


def draw_grid(
    grid: pd.DataFrame,
    texts: Sequence[Sequence[str]],
    limits: tuple[float, float],
    figure: "Figure",
    colours: str = "Blues",
    size: int = 9,
) -> "Axes":
    axes, values = figure.subplots(), grid.to_numpy()
    axes.pcolormesh(values, cmap=colours, vmin=limits[0], vmax=limits[1], edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > limits[0] + 0.6 * (limits[1] - limits[0]) else "black"
        axes.text(
            column + 0.5,
            row + 0.5,
            texts[row][column],
            ha="center",
            va="center",
            color=colour,
            size=size,
            in_layout=False,
        )
    slanted = {"rotation": 30, "ha": "right"} if grid.shape[1] > 3 else {}
    axes.set_xticks(np.arange(grid.shape[1]) + 0.5, [shortened(name, 20) for name in grid.columns], **slanted)  # type: ignore[arg-type]
    axes.set_yticks(np.arange(len(grid)) + 0.5, [shortened(name, 36) for name in grid.index])
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return axes


def draw_features(features: pd.DataFrame, figure: "Figure") -> None:
    panels = figure.subplots(1, 2, sharey=True)
    places = np.arange(len(features))
    panels[0].barh(places, features["importance"], color=BLUE)
    panels[0].set(xlabel="Importance")
    panels[0].set_yticks(places, [shortened(name, 96) for name in features["feature"]], fontsize=8)
    panels[0].invert_yaxis()
    panels[0].locator_params(axis="x", nbins=4)
    panels[1].barh(places, 100 * features["selection_frequency"], color=GREY)
    panels[1].set(xlim=(0, 100), xlabel="Splits using it (%)")
    panels[1].tick_params(axis="y", length=0)


def draw_flow(columns: Mapping[str, Mapping[str, str]], figure: "Figure") -> None:
    """A column of boxes joined by arrows for each thing that is counted."""
    rows = max(map(len, columns.values()))
    for axes, (title, steps) in zip(figure.subplots(1, len(columns)), columns.items(), strict=True):
        axes.set(xlim=(-1, 1), ylim=(rows - 0.5, -0.5), title=title)
        axes.set_axis_off()
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#EAF3F9", "edgecolor": BLUE, "linewidth": 0.8}
        for row, (step, count) in enumerate(steps.items()):
            axes.text(0, row, f"{step}: {count}", ha="center", va="center", bbox=box, in_layout=False)
            if row:
                axes.annotate("", (0, row - 0.27), (0, row - 0.73), arrowprops={"arrowstyle": "->", "color": GREY})


def shortened(name: object, most: int) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
