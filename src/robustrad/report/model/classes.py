"""The report's words and figures for classes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.external import External
from robustrad.model.outcomes.classes import Classes
from robustrad.model.outcomes.protocol import Predictions
from robustrad.report.blocks import Block, Figure, Table
from robustrad.report.model import figures
from robustrad.report.model.presenter import BASELINES, FEW_PATIENTS, Presenter, calibration_rows, interval
from robustrad.settings.model import ColumnSettings
from robustrad.stats.folds import patients_by_stratum
from robustrad.wording import detail, either, listing

_TITLES = {
    "auc": "AUC",
    "pooled_auc": "AUC with the sites pooled",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Positive predictive value",
    "npv": "Negative predictive value",
    "f1": "F1",
    "brier": "Brier score",
}
_OF_A_CLASS = {
    "auc": "AUC",
    "rate": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "npv": "NPV",
}
_PAIRS_NAMED = 6
_CODE = re.compile(r"[-+.\d]+|.|[ivx]{2,4}|yes|no|true|false|pos|neg|positive|negative", re.IGNORECASE)
"""Names that mean nothing without their column's."""


class ClassPresenter(Presenter):
    title, article, output, regression = "AUC", "an", "probability", "logistic"
    no_result = "No test set has cases of more than one class."

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__(evaluation)
        self._outcome = classes_of(evaluation)
        self._sizes = patients_by_stratum(self._outcome.strata, evaluation.dataset.patients)
        self._labels = class_labels(self._outcome, evaluation.settings.outcome)
        self._quoted = {name: f"'{name}'" if label == name else label for name, label in self._labels.items()}

    def headline(self, basis: str) -> Iterator[str]:
        metrics, quoted, auc = self.metrics, self._quoted, self.metrics["auc"]
        column = self.evaluation.settings.outcome
        plain = all(label == name for name, label in self._labels.items()) and column != ColumnSettings.outcome
        subject = f"For '{column}', the model" if plain else "The model"
        if len(quoted) == 2:
            task = " from ".join(reversed(quoted.values()))
            claim = f"tells {task} with" if auc["low"] > 0.5 else f"does not clearly tell {task}, with"
            yield f"{subject} {claim} an AUC of {interval(auc)}."
        else:
            of = f" of '{column}'" * (column != ColumnSettings.outcome)
            yield f"Over the {len(quoted)} classes{of}, the model has a mean AUC of {interval(auc)}."
        yield f"An AUC of 0.5 is chance, and 1 is perfect. {basis}"
        yield from self._rates()
        if len(quoted) > 2:
            confused = [pair["classes"] for pair in metrics["class_pairs"] if not pair["auc"]["low"] > 0.5]
            pairs = listing([f"{quoted[first]} from {quoted[second]}" for first, second in confused], _PAIRS_NAMED)
            yield f"It does not clearly tell {pairs}." if confused else "It tells every pair of classes apart."
            each = [f"{interval(found['auc'])} for {quoted[name]}" for name, found in metrics["by_class"].items()]
            yield detail(f"Against the other classes, the AUC is {either(each, 'and')}.")
        yield from self.within_sites()
        if any(label != name for name, label in self._labels.items()):
            yield detail("The classes can be given names, with --class-names VALUE=NAME,VALUE=NAME.")

    def _rates(self) -> Iterator[str]:
        metrics, quoted = self.metrics, self._quoted

        def percent(estimate: Mapping[str, float]) -> str:
            return interval(estimate, ".0%")

        accuracy = (
            f"Accuracy is {percent(metrics['accuracy'])}; "
            f"always naming the commonest class gives {metrics['majority_accuracy']:.0%}."
        )
        if positive := metrics["positive"]:
            yield (
                f"With {quoted[positive]} as the positive class, sensitivity is {percent(metrics['sensitivity'])} "
                f"and specificity {percent(metrics['specificity'])}. With "
                f"{metrics['classes'][positive] / metrics['cases']:.0%} of the cases positive, "
                f"{percent(metrics['ppv'])} of its positive calls are right, and {percent(metrics['npv'])} of its "
                "negative ones."
            )
            yield detail(accuracy)
            return
        each = [f"{percent(found['rate'])} of {quoted[name]}" for name, found in metrics["by_class"].items()]
        if len(each) == 2:
            yield f"It recognises {either(each, 'and')}. {accuracy}"
            yield detail("Neither class is plainly the positive one (--positive says which is the positive class).")
        else:
            yield accuracy
            yield detail(f"It recognises {either(each, 'and')}.")

    def why_no_result(self) -> str:
        if not self.evaluation.has_sites:
            return self.no_result
        return (
            "Site and outcome coincide: no site has test cases of more than one class. Nothing shows whether the model "
            "knows the disease or only the scanner, so no claim is made. Add patients of each class at the same site."
        )

    def cautions(self) -> Iterator[str]:
        if self._sizes.min() < FEW_PATIENTS:
            name = self._outcome.names[self._sizes.argmin()]
            rarest = "the outcome " * (self._labels[name] == name) + self._quoted[name]
            yield f"Only {self._sizes.min()} patients have {rarest}, so every figure is uncertain."

    def about(self) -> str:
        if len(self._outcome.names) > 2:
            return "Each metric but the accuracy is the mean over the classes of one against the rest."
        positive = self.metrics["positive"]
        return f"The positive class is {self._quoted[positive]}." if positive else "Neither class is named as positive."

    def rows(self, result: Mapping[str, Any]) -> dict[str, str]:
        titles, calibration = metric_titles(self._outcome, self._labels), result["calibration"]
        rows = {titles[key]: text for key, text in _intervals(result, self._outcome).items()}
        return rows | (calibration_rows(calibration) if "slope" in calibration else {})

    def further_tables(self, result: Mapping[str, Any]) -> list[Block]:
        if len(self._labels) == 2:
            return []
        rates, calibration = [], []
        for name, label in self._labels.items():
            found = {title: interval(result["by_class"][name][key]) for key, title in _OF_A_CLASS.items()}
            rates.append({"Class": label} | ({"Cases": result["classes"][name]} if "classes" in result else {}) | found)
            f1 = {"F1": interval(result["by_class"][name]["f1"])}
            calibration.append({"Class": label} | f1 | calibration_rows(result["calibration"]["by_class"][name]))
        pairs = [
            (*map(self._labels.get, pair["classes"]), interval(pair["auc"])) for pair in result.get("class_pairs", ())
        ]
        tables = {
            "Each class against the rest. PPV and NPV are the positive and negative predictive values. A PPV is "
            "undefined if the class was never predicted.": pd.DataFrame(rates),
            f"F1 and calibration of each class against the rest. {self.calibrated}": pd.DataFrame(calibration),
            "Each pair of classes, among their own cases.": pd.DataFrame(pairs, columns=["Class", "Against", "AUC"]),
        }
        return [Table(frame, caption) for caption, frame in tables.items() if len(frame)]

    def site_row(self, result: Mapping[str, Any]) -> dict[str, Any]:
        counts = {f"Cases: {self._labels[name]}": count for name, count in result["classes"].items()}
        titles, shown = metric_titles(self._outcome, self._labels), _intervals(result, self._outcome)
        return counts | {titles[key]: shown[key] for key in ("auc", "sensitivity", "specificity")}

    def figures(self) -> list[Block]:
        evaluation, classes, curves = self.evaluation, list(self._labels.values()), self.curves()
        predictions = evaluation.predictions
        ranked = {name: curve for name, curve in curves.items() if curve is not evaluation.baselines.get("site")}
        ranked |= {"model, sites pooled": predictions.pooled()} if self.pooled(self.metrics) else {}
        blocks: list[Block] = [
            figures.roc_chart("ROC curves", ranked, replace(self._outcome, names=tuple(classes))),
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
            partial(figures.draw_calibration, predictions, list(self._labels.values())),
            "Calibration, in groups of equal size. On the diagonal, probabilities mean what they say.",
            figures.SQUARE,
        )

    def rule(self) -> str:
        cutoffs, names = self.metrics["model"]["cutoffs"], self._outcome.names
        if len(names) == 2:
            return f"It predicts {self._quoted[names[1]]} above a probability of {cutoffs[names[1]]:.2f}."
        listed = ", ".join(f"{cutoff:.2f} for {self._quoted[name]}" for name, cutoff in cutoffs.items())
        return f"It predicts the class whose probability most exceeds its cut-off: {listed}."

    def cases(self) -> str:
        counts = self.metrics["classes"]
        return either(
            (f"{counts[name]:,} {'with ' * (label != name)}{label}" for name, label in self._labels.items()), "and"
        )

    def target(self) -> str:
        column = self.evaluation.settings.outcome
        return "The outcome" + f" '{column}'" * (column != ColumnSettings.outcome)

    def outcome_groups(self) -> dict[str, np.ndarray]:
        return {label: self._outcome.truth == member for member, label in enumerate(self._labels.values())}

    def moved(self) -> str:
        _, second, *more = self._quoted.values()
        return f"the probability of {'the class that it favours most' if more else second}"

    def moved_class(self, feature: pd.Series) -> str:
        return self._quoted[feature["of_class"]] * (len(self._quoted) > 2)

    def methods(self) -> Iterator[str]:
        if len(self._labels) == 2 and self._outcome.has_positive:
            yield f"The positive class was {self._quoted[self._outcome.names[1]]}."
        yield _threshold(self.evaluation)
        yield (
            f"The AUC counts pairs of cases {'of the same site ' * self.evaluation.has_sites}within each test set. "
            f"Intervals are Wilson's, with the variance from {self.evaluation.settings.bootstraps:,} resamples of the "
            f"patients{self.widened()}."
        )
        yield (
            "The calibration slope and intercept come from logistic regressions on the predicted log odds, the "
            "intercept with the slope fixed at 1. Their intervals also come from resampling the patients."
        )

    def evidence(self) -> dict[str, str]:
        return {
            "size": f"{self._sizes.min():,} patients in the smallest class",
            "auc": f"AUC {interval(self.metrics['auc'])}; confusion matrix.",
            "cut-off": _threshold(self.evaluation),
            "calibration": f"Calibration curve, slope and intercept; Brier score {interval(self.metrics['brier'])}.",
            "utility": "Decision curve." * (len(self._outcome.names) == 2),
        }


def class_labels(outcome: Classes, column: str) -> dict[str, str]:
    """What a report calls each class: its name, or 'grade = 2' where the names are mere codes."""
    coded = any(map(_CODE.fullmatch, outcome.names))
    return {name: f"{column} = {name}" if coded else name for name in outcome.names}


def metric_titles(outcome: Classes, labels: Mapping[str, str] | None = None) -> dict[str, str]:
    """Without a positive class, the metrics that would depend on one carry a class's name."""
    first, second = (labels[name] if labels else name for name in outcome.names[:2])
    named = {
        "sensitivity": f"Share of {second} recognised",
        "specificity": f"Share of {first} recognised",
        "precision": f"Predictive value for {second}",
        "npv": f"Predictive value for {first}",
        "f1": f"F1 for {second}",
    }
    return _TITLES | ({} if outcome.has_positive else named)


def _intervals(result: Mapping[str, Any], outcome: Classes) -> dict[str, str]:
    if not outcome.has_positive:
        first, second = result["by_class"].values()
        result = {
            **second,
            "sensitivity": second["rate"],
            "specificity": first["rate"],
            "npv": first["precision"],
            **result,
        }
    return {key: interval(result[key]) for key in metric_titles(outcome) if key in result}


def _threshold(evaluation: Evaluation) -> str:
    rule, binary = evaluation.settings.threshold, len(evaluation.dataset.outcome.names) == 2
    if rule == "half" and evaluation.rebalanced:
        return "The class was predicted that would be the most probable if the classes were as large as in the fit."
    if rule == "half":
        return "The most probable class was predicted."
    if rule == "youden" and binary:
        return "The threshold maximised Youden's index in the inner folds."
    return "Each class's threshold was its share of the training cases."
