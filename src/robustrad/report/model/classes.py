"""The report's words and figures for classes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External
from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.blocks import Block, Figure, Table
from robustrad.report.model import figures
from robustrad.report.model.presenter import BASELINES, FEW_PATIENTS, Presenter, interval
from robustrad.stats.folds import patients_by_stratum
from robustrad.wording import either, listing

_TITLES = {
    "auc": "AUC",
    "pooled_auc": "AUC with the sites pooled",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "f1": "F1",
    "brier": "Brier score",
}
_PAIRS_NAMED = 6


class ClassPresenter(Presenter):
    title, article, output, regression = "AUC", "an", "probability", "logistic"
    no_result = "No test set has cases of more than one class."

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self._outcome = classes_of(evaluation)
        self._sizes = patients_by_stratum(self._outcome.strata, evaluation.dataset.patients)

    def headline(self, basis: str) -> Iterator[str]:
        yield from _discrimination(self.metrics, basis, self._outcome.names, self.within_sites())
        yield _rates(self.metrics)

    def why_no_result(self) -> str:
        if not self.evaluation.has_sites:
            return self.no_result
        return (
            "Site and outcome coincide: no site has test cases of more than one class. Nothing shows whether the model "
            "knows the disease or only the scanner, so no claim is made. Add patients of each class at the same site."
        )

    def cautions(self) -> Iterator[str]:
        if self._sizes.min() < FEW_PATIENTS:
            rarest = self._outcome.names[self._sizes.argmin()]
            yield f"Only {self._sizes.min()} patients have the outcome '{rarest}', so every figure is uncertain."

    def about(self) -> str:
        if len(self._outcome.names) > 2:
            return "Each metric is the mean over the classes of one against the rest."
        positive = self.metrics["positive"]
        return f"The positive class is {positive}." if positive else "Neither class is named as positive."

    def rows(self, result: Mapping[str, Any]) -> dict[str, str]:
        return {metric_titles(self._outcome)[key]: text for key, text in _intervals(result, self._outcome).items()}

    def site_row(self, result: Mapping[str, Any]) -> dict[str, Any]:
        counts = {f"Cases: {name}": count for name, count in result["classes"].items()}
        titles, shown = metric_titles(self._outcome), _intervals(result, self._outcome)
        return counts | {titles[key]: shown[key] for key in ("auc", "sensitivity", "specificity")}

    def figures(self) -> list[Block]:
        evaluation, classes, curves = self.evaluation, self._outcome.names, self.curves()
        predictions = evaluation.predictions
        ranked = {name: curve for name, curve in curves.items() if curve is not evaluation.baselines.get("site")}
        ranked |= {"model, sites pooled": predictions.pooled()} if self.pooled(self.metrics) else {}
        blocks: list[Block] = [
            *(_class_tables(self.metrics) if len(classes) > 2 else []),
            figures.roc_chart("ROC curves", ranked, self._outcome),
            *([figures.class_roc_chart(predictions, classes)] if len(classes) > 2 else []),
            self.calibration(predictions),
            Figure(
                partial(figures.draw_confusion, predictions, classes),
                "Confusion matrix: the mean number of cases over the repeats, and their share of the true class.",
                figures.SQUARE,
            ),
        ]
        if len(classes) == 2:
            about = (
                f"Decision curve. The highest line is the best policy for acting at that probability of {classes[1]}."
            )
            present, chances = predictions.truth == 1, {name: each.outputs[:, 1] for name, each in curves.items()}
            blocks.append(Figure(partial(figures.draw_decision_curve, chances, present), about, figures.SQUARE))
        return blocks

    def external_figures(self, test: External) -> list[Block]:
        curves = {BASELINES[name].removeprefix("the "): each for name, each in test.baselines.items()}
        chart = figures.roc_chart(f"ROC curves in {test.name}", {"model": test.predictions} | curves, self._outcome)
        return [replace(chart, about="With their AUCs."), self.calibration(test.predictions)]

    def calibration(self, predictions: Predictions) -> Figure:
        return Figure(
            partial(figures.draw_calibration, predictions, self._outcome.names),
            "Calibration, in groups of equal size. On the diagonal, probabilities mean what they say.",
            figures.SQUARE,
        )

    def rule(self) -> str:
        cutoffs, names = self.metrics["model"]["cutoffs"], self._outcome.names
        if len(names) == 2:
            return f"It predicts {names[1]} above a probability of {cutoffs[names[1]]:.2f}."
        listed = ", ".join(f"{cutoff:.2f} for {name}" for name, cutoff in cutoffs.items())
        return f"It predicts the class whose probability most exceeds its cut-off: {listed}."

    def cases(self) -> str:
        return either((f"{count} {name}" for name, count in self.metrics["classes"].items()), "and")

    def methods(self) -> Iterator[str]:
        yield _threshold(self.evaluation)
        yield (
            f"The AUC counts pairs of cases {'of the same site ' * self.evaluation.has_sites}within each test set. "
            f"Intervals are Wilson's, with the variance from {self.evaluation.settings.bootstraps:,} resamples of the "
            f"patients{self.widened()}."
        )

    def evidence(self) -> dict[str, str]:
        return {
            "size": f"{self._sizes.min():,} patients in the smallest class",
            "auc": f"AUC {interval(self.metrics['auc'])}; confusion matrix.",
            "cut-off": _threshold(self.evaluation),
            "calibration": f"Calibration curve; Brier score {interval(self.metrics['brier'])}.",
            "utility": "Decision curve." * (len(self._outcome.names) == 2),
        }


def metric_titles(outcome: Classes) -> dict[str, str]:
    """Without a positive class, the metrics that would depend on one carry a class's name."""
    first, second = outcome.names[:2]
    named = {
        "sensitivity": f"Share of {second} recognised",
        "specificity": f"Share of {first} recognised",
        "precision": f"Precision for {second}",
        "f1": f"F1 for {second}",
    }
    return _TITLES | ({} if outcome.has_positive else named)


def _discrimination(
    metrics: Mapping[str, Any], basis: str, names: Sequence[str], within_sites: Iterable[str]
) -> Iterator[str]:
    if len(names) == 2:
        task = f"'{names[1]}' from '{names[0]}'"
        verdict = f"tells {task}" if metrics["auc"]["low"] > 0.5 else f"does not clearly tell {task},"
        claim = f"The model {verdict} with an AUC"
    else:
        claim = f"Over {len(names)} classes the model has a mean AUC"
    yield f"{claim} of {interval(metrics['auc'])}, by {basis}. Brackets hold 95% intervals."
    yield from within_sites
    if len(names) > 2:
        each = [f"{interval(found['auc'])} for '{name}'" for name, found in metrics["by_class"].items()]
        yield f"Against the other classes, the AUC is {either(each, 'and')}."
        confused = [pair["classes"] for pair in metrics["class_pairs"] if not pair["auc"]["low"] > 0.5]
        pairs = listing([f"'{first}' from '{second}'" for first, second in confused], _PAIRS_NAMED)
        yield f"It does not clearly tell {pairs}." if confused else "It tells every pair of classes apart."


def _rates(metrics: Mapping[str, Any]) -> str:
    def percent(estimate: Mapping[str, float]) -> str:
        return interval(estimate, ".0%")

    if metrics["positive"]:
        rates = (
            f"With '{metrics['positive']}' as the positive class, sensitivity is {percent(metrics['sensitivity'])} "
            f"and specificity {percent(metrics['specificity'])}."
        )
    else:
        each = [f"{percent(found['rate'])} of '{name}'" for name, found in metrics["by_class"].items()]
        advice = " (--positive says which is the positive class)" * (len(each) == 2)
        rates = f"It recognises {either(each, 'and')}{advice}."
    return (
        f"{rates} Accuracy is {percent(metrics['accuracy'])}; "
        f"always naming the commonest class gives {metrics['majority_accuracy']:.0%}."
    )


def _intervals(result: Mapping[str, Any], outcome: Classes) -> dict[str, str]:
    if not outcome.has_positive:
        first, second = result["by_class"].values()
        result = {**second, "sensitivity": second["rate"], "specificity": first["rate"], **result}
    return {key: interval(result[key]) for key in metric_titles(outcome) if key in result}


def _class_tables(metrics: Mapping[str, Any]) -> list[Block]:
    titles = {"auc": "AUC", "rate": "Share recognised", "precision": "Precision", "f1": "F1"}
    classes = [
        {"Class": name, "Cases": metrics["classes"][name]} | {titles[key]: interval(found[key]) for key in titles}
        for name, found in metrics["by_class"].items()
    ]
    pairs = [(*pair["classes"], interval(pair["auc"])) for pair in metrics["class_pairs"]]
    return [
        Table(pd.DataFrame(classes), "Each class against the rest."),
        Table(pd.DataFrame(pairs, columns=["Class", "Against", "AUC"]), "Each pair of classes, among their own cases."),
    ]


def _threshold(evaluation: Evaluation) -> str:
    rule, binary = evaluation.settings.threshold, len(evaluation.dataset.outcome.names) == 2
    if rule == "half" and evaluation.rebalanced:
        return "The class was predicted that would be the most probable if the classes were as large as in the fit."
    if rule == "half":
        return "The most probable class was predicted."
    if rule == "youden" and binary:
        return "The threshold maximised Youden's index in the inner folds."
    return "Each class's threshold was its share of the training cases."
