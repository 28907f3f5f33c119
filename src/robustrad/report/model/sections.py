"""The report of a validated model."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.validation.fitting import ROBUST
from robustrad.report.blocks import Block, Figure, Section, Table
from robustrad.report.model import figures
from robustrad.report.model.comparisons import comparison_sections
from robustrad.report.model.methods import checklist_section, methods_section
from robustrad.report.model.published import published_protocol
from robustrad.report.model.summary import BASELINES, interval, scheme
from robustrad.settings.catalogue import split_name
from robustrad.wording import listing

METRICS = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "f1": "F1",
    "brier": "Brier score",
}
_SHOWN_FEATURES, _LISTED = 20, 40
_CASES_FOR_AN_INTERVAL = 10


def model_sections(
    evaluation: Evaluation, comparisons: Mapping[str, pd.DataFrame], flow: Mapping[str, int]
) -> list[Section]:
    return [
        Section("Model performance", _performance(evaluation)),
        *([Section("Results at each site", _sites(evaluation))] if evaluation.metrics["sites"] else []),
        *comparison_sections(evaluation, comparisons),
        Section("What the model uses", _features(evaluation, flow)),
        methods_section(evaluation),
        checklist_section(evaluation),
    ]


def _performance(evaluation: Evaluation) -> list[Block]:
    metrics, predictions, classes = evaluation.metrics, evaluation.predictions, evaluation.dataset.outcome.names
    tests = {"Validation": metrics} | ({"External test": metrics["external"]} if evaluation.external else {})
    table = pd.DataFrame(
        {"Metric": METRICS.values()}
        | {name: [interval(result[key]) for key in METRICS] for name, result in tests.items()}
    )
    curves = {"model": predictions} | {
        BASELINES[name].removeprefix("the "): result for name, result in evaluation.baselines.items()
    }
    external = {"external test": evaluation.external.predictions} if evaluation.external else {}
    about = (
        f"The positive class is {classes[1]}."
        if len(classes) == 2
        else "Each metric is the mean over the classes of one against the rest."
    )
    blocks: list[Block] = [
        (
            f"Every figure comes from {scheme(evaluation)}: "
            f"each case was predicted by a model that had seen nothing of its patient. {about}"
        ),
        Table(table, "With 95% intervals from resampling patients."),
        figures.roc_chart("ROC curves", curves | external),
        *([figures.class_roc_chart(predictions, classes)] if len(classes) > 2 else []),
        Figure(
            partial(figures.draw_calibration, predictions, classes),
            "Calibration, in groups of equal size. On the diagonal, probabilities mean what they say.",
            figures.SQUARE,
        ),
        Figure(
            partial(figures.draw_confusion, predictions, classes),
            "Confusion matrix: cases in one pass through the cohort, and their share of the true class.",
            figures.SQUARE,
        ),
    ]
    if len(classes) == 2:
        caption = "Decision curve. The highest line is the best policy for someone who would act at that probability."
        blocks.append(Figure(partial(figures.draw_decision_curve, curves), caption, figures.SQUARE))
    if metrics["baselines"]:
        rows = [
            {
                "Baseline": BASELINES[name].capitalize(),
                "AUC": interval(result),
                "Gain of the model": interval(result["model_gain"], "+.3f"),
                "p": result["model_gain"]["p"],
            }
            for name, result in metrics["baselines"].items()
        ]
        blocks.append(
            Table(
                pd.DataFrame(rows),
                "Logistic models on the same folds. The p-value is the corrected resampled t-test's.",
            )
        )
    return blocks + published_protocol(evaluation)


def _sites(evaluation: Evaluation) -> list[Block]:
    def row(site: str, result: Mapping[str, Any]) -> dict[str, Any]:
        counts = {f"Cases: {name}": count for name, count in result["classes"].items()}
        enough = min(counts.values()) >= _CASES_FOR_AN_INTERVAL
        shown = {METRICS[key]: result[key] for key in ("auc", "sensitivity", "specificity")}
        return {"Site": site, **counts} | {
            name: interval(found) if enough or np.isnan(found["value"]) else f"{found['value']:.2f}"
            for name, found in shown.items()
        }

    sites = sorted(evaluation.metrics["sites"].items(), key=lambda item: -sum(item[1]["classes"].values()))
    caption = (
        "Within a site, recognising the scanner cannot help. "
        f"With under {_CASES_FOR_AN_INTERVAL} cases in a class, a site's figures say little and have no interval."
    )
    return [Table(pd.DataFrame([row(*item) for item in sites]), caption)]


def _features(evaluation: Evaluation, flow: Mapping[str, int]) -> list[Block]:
    features, pipeline, dataset = evaluation.features, evaluation.pipeline, evaluation.dataset
    chosen = evaluation.validation.among(lambda recipe: recipe == evaluation.recipe).chosen
    widths = pd.DataFrame([dict(tested.widths) for tested in chosen])
    steps = {label: widths[label] for label in widths if label and (label != ROBUST or dataset.tests)}
    steps["Features the model needs"] = [np.unpackbits(tested.used).sum() for tested in chosen]
    columns = {
        "Cases": {step: f"{count:,}" for step, count in flow.items()},
        "Features": {step: _typical(np.array(counts)) for step, counts in steps.items()},
    }
    cutoffs, names = evaluation.metrics["model"]["cutoffs"], dataset.outcome.names
    listed = ", ".join(f"{cutoff:.2f} for {name}" for name, cutoff in cutoffs.items())
    threshold = (
        f"It predicts {names[1]} above a probability of {cutoffs[names[1]]:.2f}."
        if len(names) == 2
        else f"It predicts the class whose probability most exceeds its cut-off: {listed}."
    )
    blocks: list[Block] = [
        f"The saved model ({evaluation.recipe}) was fitted on all {len(dataset):,} "
        "cases by the procedure that was validated. "
        f"It needs {len(pipeline.needed):,} of the {len(features):,} columns offered, "
        f"which model_features.csv lists. {threshold}",
        Figure(
            partial(figures.draw_flow, columns),
            "The flow of cases, and of features through that pipeline: the median and range over the splits.",
            (8.4, 0.5 + 0.52 * max(map(len, columns.values()))),
        ),
    ]
    blocks.append(f"Offered to the model: {_offered(dataset.measured.names.tolist())}.")
    if len(shown := features[features["in_model"]].head(_SHOWN_FEATURES)):
        caption = (
            "The most important features. Importance is the mean change of the probability when one is set to its "
            "average. A feature that few splits use is probably standing in for correlated ones, or for chance."
        )
        blocks.append(Figure(partial(figures.draw_features, shown), caption, (8.4, 0.8 + 0.22 * len(shown))))
    return blocks


def _offered(names: list[str]) -> str:
    """Radiomic features by their image, and every other column by its name."""
    images = Counter(" ".join(filter(None, part[:2])) for part in map(split_name, names) if part)
    others = [name for name in names if not split_name(name)]
    return listing([*others, *(f"{count} features of {image}" for image, count in images.items())], _LISTED)


def _typical(counts: np.ndarray) -> str:
    spread = f" ({counts.min():,} to {counts.max():,})" if np.ptp(counts) else ""
    return f"{np.median(counts):,.0f}{spread}"
