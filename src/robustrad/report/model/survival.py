"""The report's words and figures for a time to an event."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.external import External
from robustrad.model.outcomes.protocol import Predictions
from robustrad.model.outcomes.survival import GROUPS
from robustrad.model.outcomes.survival_intervals import one_for_each_patient
from robustrad.report.blocks import Block, Canvas, Figure, Table
from robustrad.report.methods.declared import values
from robustrad.report.model import figures
from robustrad.report.model.outcome_charts import risk_groups
from robustrad.report.model.presenter import FEW_PATIENTS, Presenter, interval
from robustrad.report.style import COLOURS
from robustrad.stats.survival import KaplanMeier
from robustrad.wording import Doubt, caution, detail, either

_OTHER_UNIT = 6
"""A little under the ratio of a week to a day."""


class SurvivalPresenter(Presenter):
    title, article, output, regression = "C-index", "a", "risk", "Cox"
    no_result = "No test set has two cases of one site of which one is known to fail first. Add patients at each site."
    calibrated = "A calibration slope below 1 means that the risks are too far apart, and above 1 too close together."

    def headline(self, basis: str) -> Iterator[str]:
        found, groups = self.metrics["c_index"], self.metrics["risk_groups"]
        yield (
            f"The model {'ranks' if found['low'] > 0.5 else 'does not clearly rank'} patients by their time to the "
            f"event '{self.evaluation.settings.event}' ({self.metrics['events']:,} events), with a C-index of "
            f"{interval(found)}."
        )
        yield (
            "The C-index is the share of pairs in which the patient with the earlier event has the higher risk: 0.5 is "
            f"chance, and 1 is perfect. {basis}"
        )
        if not np.isnan(groups["hazard_ratio"]["value"]):
            yield (
                f"Its high-risk group has a hazard ratio of {interval(groups['hazard_ratio'])} against "
                f"the low-risk group (log-rank {_p(groups['log_rank_p_widened'])})."
            )
        each = [f"{interval(found['auc'])} at {horizon}" for horizon, found in self.metrics["horizons"].items()]
        advice = " (--horizons chooses other times)" * (not self.evaluation.settings.horizons)
        yield detail(f"The AUC is {either(each, 'and')}{advice}. {self.about()}")
        yield from self.within_sites()

    def cautions(self) -> Iterator[str]:
        if self.metrics["events"] < FEW_PATIENTS:
            yield f"Only {self.metrics['events']} cases had the event, so every figure is uncertain."
        usual = np.median(self.evaluation.dataset.outcome.truth[:, 0])
        for test in self.evaluation.external:
            if not usual / _OTHER_UNIT <= (theirs := np.median(test.predictions.truth[:, 0])) <= usual * _OTHER_UNIT:
                yield caution(
                    f"The median time is {theirs:g} in {test.name}, and {usual:g} in training. If their units differ, "
                    "its figures at the horizons are wrong: convert its times.",
                    Doubt.VOID,
                )

    def about(self) -> str:
        return f"Times are in {self._unit()}."

    def rows(self, result: Mapping[str, Any]) -> dict[str, str]:
        titles = {
            "c_index": "Harrell's C",
            "pooled_c_index": "Harrell's C with the sites pooled",
            "uno_c": f"Uno's C, up to {list(result['horizons'])[-1]}",
            "calibration_slope": "Calibration slope",
        }
        rows = {title: interval(result[key]) for key, title in titles.items() if key in result}
        rows["Hazard ratio, high risk against low"] = interval(result["risk_groups"]["hazard_ratio"])
        return rows

    def further_tables(self, result: Mapping[str, Any]) -> list[Block]:
        columns = {f"At {horizon}": _at_horizon(at) for horizon, at in result["horizons"].items()}
        caption = (
            "At each horizon. Observed over expected events stands for the calibration intercept: above 1, the risks "
            "are too low on average. The positive predictive value is the share of the high-risk group with the event "
            "by then, and the negative one the share of the low-risk group without it."
        )
        return [Table(pd.DataFrame(columns).rename_axis("Metric").reset_index(), caption)]

    def site_row(self, result: Mapping[str, Any]) -> dict[str, Any]:
        return {"Cases": result["cases"], "Events": result["events"], "Harrell's C": interval(result["c_index"])}

    def figures(self) -> list[Block]:
        evaluation, horizons, groups = self.evaluation, list(self.metrics["horizons"]), self.metrics["risk_groups"]
        predictions, middle = evaluation.predictions, len(horizons) // 2
        patients = one_for_each_patient(predictions, evaluation.dataset.patients)
        test = f" The log-rank test{', within sites,' * evaluation.has_sites} gives {_p(groups['log_rank_p'])}"
        if evaluation.bootstrap.cross_validated:
            test += f", and {_p(groups['log_rank_p_widened'])} with the reuse of patients between folds allowed for"
        curves = (
            "Kaplan-Meier curves of the risk groups, with ticks for censored patients. Each patient was grouped once, "
            f"by a model and a cut-off from other patients.{(test + '.') * (not np.isnan(groups['log_rank_p']))}"
        )
        chances = {name: 1 - each.outputs[:, 1 + middle] for name, each in self.curves().items()}
        failed = partial(_share_failed, predictions.truth, float(horizons[middle]))
        time = f"Time, in {self._unit()}"
        return [
            Figure(partial(_draw_groups, patients, time), curves, (6.4, 4.4), chart=risk_groups(patients, time)),
            self.calibration(predictions),
            Figure(
                partial(figures.draw_decision_curve, chances, failed),
                "Decision curve. The highest line is the best policy for acting at that probability of the event by "
                f"{horizons[middle]}.",
                figures.SQUARE,
            ),
        ]

    def external_figures(self, test: External) -> list[Block]:
        draw = partial(_draw_groups, one_for_each_patient(test.predictions, test.patients), f"Time, in {self._unit()}")
        caption = "Kaplan-Meier curves of the risk groups, cut at the training patients' median risk."
        return [Figure(draw, caption, (6.4, 4.4)), self.calibration(test.predictions)]

    def calibration(self, predictions: Predictions) -> Figure:
        return Figure(
            partial(_draw_calibration, predictions, list(self.metrics["horizons"])),
            "Calibration at each horizon, in groups of equal size. On the diagonal, predicted survival is borne out.",
            figures.SQUARE,
        )

    def rule(self) -> str:
        model = self.metrics["model"]
        baseline = either((f"{share:.3f} at {at}" for at, share in model["baseline_survival"].items()), "and")
        return (
            f"Its risk is a log hazard ratio, and counts as high above {model['risk_cutoff']:z.2f}. "
            f"Survival is S to the power of exp(risk), where S is {baseline}."
        )

    def cases(self) -> str:
        follow_up = self.metrics["median_follow_up"]
        return f"{self.metrics['events']:,} events" + f"; median follow-up {follow_up:g}" * (not np.isnan(follow_up))

    def target(self) -> str:
        settings = self.evaluation.settings
        value = f" = {settings.positive}" * bool(settings.positive)
        return f"The time ({' to '.join(map(repr, settings.time))}) until the event '{settings.event}'{value}"

    def outcome_groups(self) -> dict[str, np.ndarray]:
        happened = self.evaluation.dataset.outcome.truth[:, 1] > 0
        return {name: cases for name, cases in (("Event", happened), ("Censored", ~happened)) if cases.any()}

    def outcome_amounts(self) -> dict[str, np.ndarray]:
        return {f"Time followed, in {self._unit()}": self.evaluation.dataset.outcome.truth[:, 0]}

    def methods(self) -> Iterator[str]:
        chosen = self.evaluation.settings.horizons
        horizons = (
            values(sorted(chosen))
            if chosen
            else f"{either(self.metrics['horizons'], 'and')} (from the quartiles of the event times)"
        )
        yield f"Survival was predicted at {horizons}, in {self._unit()}."
        yield "The baseline hazard was Breslow's, and the risk groups were cut at the training patients' median."
        yield (
            f"Harrell's and Uno's C and the cumulative/dynamic AUC count pairs of cases "
            f"{'of the same site ' * self.evaluation.has_sites}within each test set. Censoring weights came from the "
            "reverse Kaplan-Meier curve of the test cases. The hazard ratio, the log-rank test and the calibration "
            "slope use each patient's first prediction, for the lesion of highest risk, as do the predictive values "
            "and the ratio of observed to expected events, whose intervals are Greenwood's. "
            "Other intervals are Wilson's, "
            f"with the variance from {self.evaluation.settings.bootstraps:,} resamples of the patients{self.widened()}."
        )

    def evidence(self) -> dict[str, str]:
        return {
            "size": f"{self.metrics['events']:,} events",
            "auc": f"C-index {interval(self.metrics['c_index'])}; Kaplan-Meier curves.",
            "cut-off": "The training patients' median risk.",
            "calibration": f"Calibration curves; slope {interval(self.metrics['calibration_slope'])}; Brier scores.",
            "utility": "Decision curve.",
        }

    def _unit(self) -> str:
        time = self.evaluation.settings.time
        return f"days from '{time[0]}'" if len(time) == 2 else f"the unit of '{time[0]}'"


def _at_horizon(at: Mapping[str, Any]) -> dict[str, str]:
    known = not np.isnan(at["observed_survival"])
    return {
        "AUC": interval(at["auc"]),
        "Brier score": interval(at["brier"], ".3f"),
        "Brier score without a model": f"{at['brier_without_model']:.3f}" if known else "undefined",
        "Predicted survival": f"{at['predicted_survival']:.0%}",
        "Observed survival": f"{at['observed_survival']:.0%}" if known else "unknown, as no case was followed so long",
        "Observed over expected events": interval(at["observed_over_expected"]),
        "Positive predictive value": interval(at["ppv"]),
        "Negative predictive value": interval(at["npv"]),
    }


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _share_failed(truth: np.ndarray, horizon: float, treated: np.ndarray) -> float:
    return float(1 - KaplanMeier.of(*truth[treated].T).survival(horizon))


def _draw_groups(patients: Predictions, label: str, figure: Canvas) -> None:
    axes, counts = figure.subplots(2, sharex=True, height_ratios=(5, 1))
    (time, event), lines = patients.truth.T, {}
    axes.set(xlim=(0, 1.02 * time.max()), ylim=(0, 1.02), ylabel="Share without the event")
    axes.tick_params(labelbottom=True)
    axes.set_xlabel(figures.shortened(label, 80))
    ticks = [tick for tick in axes.get_xticks() if tick <= time.max()]
    for group in np.unique(patients.predicted):
        inside, colour = patients.predicted == group, COLOURS[group]
        curve, censored = KaplanMeier.of(time[inside], event[inside]), time[inside & (event == 0)]
        steps = np.r_[0, curve.times], np.r_[1, curve.survival(curve.times)]
        name = f"{GROUPS[group]} risk ({inside.sum():,} patients, {event[inside].sum():,.0f} events)"
        (lines[name],) = axes.step(*steps, where="post", color=colour)
        axes.plot(censored, curve.survival(censored), "|", color=colour, markersize=5)
        for tick in ticks:
            counts.text(tick, group, f"{np.sum(time[inside] >= tick):,}", ha="center", va="center", color=colour)
    figures.legend(axes, lines, loc="lower left" if event.mean() < 0.6 else "upper right")
    counts.set(ylim=(1.5, -0.5), yticks=range(len(GROUPS)), yticklabels=[f"{name} risk" for name in GROUPS])
    counts.set_title("Patients at risk", loc="left", size=9)
    counts.tick_params(length=0, labelbottom=False, pad=16)
    counts.spines[:].set_visible(False)


def _draw_calibration(predictions: Predictions, horizons: list[str], figure: Canvas) -> None:
    axes, lines = figure.add_subplot(xlabel="Predicted survival", ylabel="Observed survival (Kaplan-Meier)"), {}
    figures.unit_square(axes)
    for horizon, survival in zip(horizons, predictions.outputs.T[1:], strict=True):
        groups = figures.calibration_groups(predictions, survival)
        followed = [rows for rows in groups if predictions.truth[rows, 0].max() >= float(horizon)]
        observed = [1 - _share_failed(predictions.truth, float(horizon), rows) for rows in followed]
        predicted = [survival[rows].mean() for rows in followed]
        (lines[f"at {horizon}"],) = axes.plot(predicted, observed, marker="o", markersize=4)
    lowest = min(np.min(line.get_xydata(), initial=1) for line in lines.values())
    axes.set(xlim=(limits := (max(lowest - 0.1, 0) - 0.01, 1.01)), ylim=limits)
    figures.legend(axes, lines, loc="upper left")
