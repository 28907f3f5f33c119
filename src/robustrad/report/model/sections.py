"""The report of a validated model."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.classes import Classes
from robustrad.model.validation.fitting import ROBUST
from robustrad.report.blocks import Block, Caution, Figure, Section, Table
from robustrad.report.model import figures
from robustrad.report.model.added_value import added_value_sections
from robustrad.report.model.comparisons import comparison_sections
from robustrad.report.model.external import external_sections
from robustrad.report.model.methods import checklist_section, methods_section
from robustrad.report.model.published import published_protocol
from robustrad.report.model.summary import BASELINES, interval, metric_titles, no_auc, scheme
from robustrad.settings.catalogue import split_name
from robustrad.wording import listing

_SHOWN_FEATURES, _LISTED = 20, 40


def model_sections(
    evaluation: Evaluation, comparisons: Mapping[str, pd.DataFrame], flow: Mapping[str, int]
) -> list[Section]:
    results = [Section("Model performance", [Caution(no_auc(evaluation))])]
    if evaluation.has_result:
        results = [Section("Model performance", _performance(evaluation))]
        results += [Section("Results at each site", _sites(evaluation))] if evaluation.metrics["sites"] else []
        results += comparison_sections(evaluation, comparisons)
    return [
        *results[:1],
        *added_value_sections(evaluation),
        *external_sections(evaluation),
        *results[1:],
        Section("What the model uses", _features(evaluation, flow)),
        methods_section(evaluation),
        checklist_section(evaluation),
    ]


def _performance(evaluation: Evaluation) -> list[Block]:
    metrics, predictions, outcome = evaluation.metrics, evaluation.predictions, classes_of(evaluation)
    classes, titles = outcome.names, metric_titles(outcome)
    tests = {"Validation": metrics}
    table = pd.DataFrame({name: _intervals(result, outcome) for name, result in tests.items()}, list(titles))
    table = table.dropna(how="all").rename(index=titles).reset_index(names="Metric")
    curves = {"model": predictions} | {
        BASELINES[name].removeprefix("the "): result for name, result in evaluation.baselines.items()
    }
    ranked = {name: curve for name, curve in curves.items() if curve is not evaluation.baselines.get("site")}
    ranked |= {"model, sites pooled": predictions.pooled()} if "pooled_auc" in metrics else {}
    about = f"The positive class is {classes[1]}." if metrics["positive"] else "Neither class is named as positive."
    about = about if len(classes) == 2 else "Each metric is the mean over the classes of one against the rest."
    blocks: list[Block] = [
        (
            f"Every figure comes from {scheme(evaluation)}: "
            f"each case was predicted by a model that had seen nothing of its patient. {about}"
        ),
        Table(table, "With 95% intervals." + " The AUC compares cases of the same site." * ("pooled_auc" in metrics)),
        *(_class_tables(metrics) if len(classes) > 2 else []),
        figures.roc_chart("ROC curves", ranked, outcome),
        *([figures.class_roc_chart(predictions, classes)] if len(classes) > 2 else []),
        Figure(
            partial(figures.draw_calibration, predictions, classes),
            "Calibration, in groups of equal size. On the diagonal, probabilities mean what they say.",
            figures.SQUARE,
        ),
        Figure(
            partial(figures.draw_confusion, predictions, classes),
            "Confusion matrix: the mean number of cases over the repeats, and their share of the true class.",
            figures.SQUARE,
        ),
    ]
    if len(classes) == 2:
        caption = f"Decision curve. The highest line is the best policy for acting at that probability of {classes[1]}."
        blocks.append(Figure(partial(figures.draw_decision_curve, curves), caption, figures.SQUARE))
    if metrics["baselines"]:
        rows = [
            {
                "Baseline": BASELINES[name].capitalize(),
                "AUC": interval(result),
                "Gain of the model": interval(result["model_gain"], "+.3f"),
            }
            for name, result in metrics["baselines"].items()
        ]
        pooled = " The site is compared with the pooled AUC." * ("site" in metrics["baselines"])
        caption = f"Logistic models on the same folds. One that falls below 0.5 counts as 0.5.{pooled}"
        blocks.append(Table(pd.DataFrame(rows), caption))
    return blocks + published_protocol(evaluation)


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


def _sites(evaluation: Evaluation) -> list[Block]:
    outcome = classes_of(evaluation)
    titles = metric_titles(outcome)

    def row(site: str, result: Mapping[str, Any]) -> dict[str, Any]:
        counts = {f"Cases: {name}": count for name, count in result["classes"].items()}
        shown = _intervals(result, outcome)
        return {"Site": site, **counts} | {titles[key]: shown[key] for key in ("auc", "sensitivity", "specificity")}

    sites = sorted(evaluation.metrics["sites"].items(), key=lambda item: -sum(item[1]["classes"].values()))
    return [Table(pd.DataFrame([row(*item) for item in sites]), "Within a site, recognising the scanner cannot help.")]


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
