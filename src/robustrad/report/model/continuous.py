"""The report's words and figures for an amount."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.blocks import Block, Canvas, Figure
from robustrad.report.model import figures
from robustrad.report.model.outcome_charts import observed_against_predicted
from robustrad.report.model.presenter import FEW_PATIENTS, Presenter, interval
from robustrad.report.style import BLUE, COLOURS, GREY, dot_size
from robustrad.wording import Doubt, caution

_ROWS = {
    "r2": ("R² against the training mean", ".2f"),
    "pooled_r2": ("R² with the sites pooled", ".2f"),
    "mae": ("Mean absolute error", ".3g"),
    "rmse": ("Root mean squared error", ".3g"),
    "calibration_slope": ("Calibration slope", ".2f"),
    "calibration_intercept": ("Calibration intercept", "+.3g"),
    "interval_coverage": ("Values inside their 95% prediction interval", ".0%"),
}


class ContinuousPresenter(Presenter):
    title, article, output, regression = "R²", "an", "prediction", "linear"
    no_result = "The outcome does not vary among the test cases of any one site, so only the site could be learnt."

    def headline(self, basis: str) -> Iterator[str]:
        metrics, name = self.metrics, self.evaluation.settings.outcome
        verdict = f"predicts '{name}'" if metrics["r2"]["low"] > 0 else f"does not clearly predict '{name}',"
        yield f"The model {verdict} with an R² of {interval(metrics['r2'])}."
        yield f"An R² of 1 is perfect, and 0 is no better than the mean. {basis}"
        yield (
            f"The mean absolute error is {interval(metrics['mae'], '.3g')}; always predicting the training mean gives "
            f"{metrics['mae_without_model']:.3g}. The 95% interval of each prediction held "
            f"{metrics['interval_coverage']['value']:.0%} of the true values."
        )
        yield from self.within_sites()

    def cautions(self) -> Iterator[str]:
        if self.metrics["patients"] < 2 * FEW_PATIENTS:
            yield f"There are only {self.metrics['patients']} patients, so every figure is uncertain."
        squares = np.sort(self.evaluation.dataset.outcome.targets[:, 0] ** 2)
        if squares[-1] > squares.sum() / 2:
            yield caution(
                "One case has most of the outcome's variance. Check its value, or predict the outcome's logarithm.",
                Doubt.BIASED,
            )

    def rows(self, result: Mapping[str, Any]) -> dict[str, str]:
        if "calibration" in result:
            result = {**result, "calibration_intercept": result["calibration"]["intercept"]}
        return {title: interval(result[key], form) for key, (title, form) in _ROWS.items() if key in result}

    def site_row(self, result: Mapping[str, Any]) -> dict[str, Any]:
        return {"Cases": result["cases"]} | self.rows(
            {key: result[key] for key in ("mae", "rmse", "calibration_slope")}
        )

    def figures(self) -> list[Block]:
        predictions = self.evaluation.predictions
        return [replace(self.calibration(predictions), chart=observed_against_predicted(predictions))]

    def calibration(self, predictions: Predictions) -> Figure:
        caption = (
            "Each case's value against its first prediction, and the means of groups of equal size. "
            "Between the dashed lines lies the typical 95% prediction interval."
        )
        return Figure(partial(_draw_calibration, predictions), caption, (4.8, 4.2))

    def rule(self) -> str:
        return f"The 95% interval of each prediction reaches {self.metrics['model']['interval_reach']:.3g} either way."

    def cases(self) -> str:
        return f"mean {self.metrics['mean']:.3g}, SD {self.metrics['sd']:.3g}"

    def target(self) -> str:
        return f"The amount '{self.evaluation.settings.outcome}'"

    def outcome_groups(self) -> dict[str, np.ndarray]:
        truth, name = self.evaluation.dataset.outcome.truth, self.evaluation.settings.outcome
        cut = np.median(truth) if np.median(truth) < truth.max() else truth[truth < truth.max()].max()
        return {f"{name} up to {cut:.4g}": truth <= cut, f"{name} above {cut:.4g}": truth > cut}

    def outcome_amounts(self) -> dict[str, np.ndarray]:
        return {self.evaluation.settings.outcome: self.evaluation.dataset.outcome.truth}

    def moved(self) -> str:
        return f"the predicted {self.evaluation.settings.outcome}"

    def methods(self) -> Iterator[str]:
        within = ", after each site's mean was taken from both errors" * self.evaluation.has_sites
        yield "Prediction intervals were conformal, from the errors in the inner folds."
        yield "The calibration intercept is the mean of the observed less the predicted values."
        yield (
            f"R² sets the squared error against that of the training mean{within}. Intervals of the metrics are "
            f"Student's, for errors on the log scale, with the variance from {self.evaluation.settings.bootstraps:,} "
            f"resamples of the patients{self.widened()}."
        )

    def evidence(self) -> dict[str, str]:
        return {
            "size": f"{self.metrics['patients']:,} patients",
            "auc": f"R² {interval(self.metrics['r2'])}; absolute and squared errors.",
            "calibration": f"Calibration plot; slope {interval(self.metrics['calibration_slope'])}.",
        }


def _draw_calibration(predictions: Predictions, figure: Canvas) -> None:
    axes = figure.add_subplot(xlabel="Predicted", ylabel="Observed")
    first = predictions.take(np.unique(predictions.case, return_index=True)[1])
    (value, low, high, _), truth = first.outputs.T, first.truth
    axes.scatter(value, truth, dot_size(len(value)), BLUE, alpha=0.5, linewidths=0, rasterized=True)
    means = [(value[rows].mean(), truth[rows].mean()) for rows in figures.calibration_groups(first, value)]
    axes.plot(*np.transpose(means), marker="o", markersize=4, color=COLOURS[1])
    span, reach = np.array([min(value.min(), truth.min()), max(value.max(), truth.max())]), np.median(high - low) / 2
    for shift, style in ((0, ":"), (-reach, "--"), (reach, "--")):
        axes.plot(span, span + shift, color=GREY, linewidth=0.8, linestyle=style)
    limits = span + 0.04 * (np.ptp(span) or 1) * np.array([-1, 1])
    axes.set(xlim=limits, ylim=limits)
