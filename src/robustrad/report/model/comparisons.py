"""The tables and figures that compare a study's recipes. Which appear follows from what the settings vary."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from robustrad.model.evaluation.comparisons import FOLD_METRICS, classes_of, configurations, resampling_arms
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.protocol import Outcome
from robustrad.report.blocks import Block, Figure, Section, Table
from robustrad.report.model.classes import metric_titles
from robustrad.report.model.figures import SQUARE, draw_grid, legend, roc_chart
from robustrad.report.model.presenter import Presenter, interval
from robustrad.report.model.presenters import presenter_of
from robustrad.report.style import GREY

if TYPE_CHECKING:
    import matplotlib.figure

_NAMES = {
    "auc": "AUC",
    "c_index": "C-index",
    "r2": "R²",
    "mae": "MAE",
    "rmse": "RMSE",
    "leaky_auc": "Leaky AUC",
    "published_inner_auc": "As published: training CV",
    "published_auc": "As published: test",
    "p_holm": "p (Holm)",
    "p_overall": "p (all methods)",
    "p_corrected_t": "p (corrected t)",
    "rho": "Spearman ρ",
}
_MOST_CURVES = 8


def comparison_sections(evaluation: Evaluation, tables: Mapping[str, pd.DataFrame]) -> Iterator[Section]:
    presenter, has_classes = presenter_of(evaluation), evaluation.dataset.outcome.kind == "classes"
    usual = {new: old for old, new in classes_of(evaluation).renamed_metrics.items()} if has_classes else {}
    usual |= {f"{new}_sd": f"{old}_sd" for new, old in usual.items()}
    tables = {name: table.rename(columns=usual) for name, table in tables.items()}
    if "configurations" in tables:
        yield Section("Comparison of pipelines", [*_configurations(presenter, tables), *_grids(presenter, tables)])
    if "augmentation" in tables:
        caption = "On the same folds. Copies from perturbed contours stay with their patient, and are never scored."
        yield Section("Augmentation by contours", [Table(_titled(tables["augmentation"]), caption)])
    if len(tables.get("rotated", ())):
        caption = (
            "Each model was trained on unrotated lesions, and tested on its held-out patients at every angle. "
            f"The change is that of a case's {presenter.output}, on average, in standard deviations between cases."
        )
        yield Section("The model under rotation", [Table(_titled(tables["rotated"]), caption)])
    if "resampling" in tables:
        yield Section("Comparison of resampling methods", list(_resampling(evaluation, tables)))
    if len(tables.get("angles", ())):
        yield Section("The model under rotation", list(_rotation(evaluation, tables)))


def _titled(table: pd.DataFrame, titles: dict[str, str] | None = None) -> pd.DataFrame:
    return table.rename(columns=lambda name: (_NAMES | (titles or {})).get(name, name.replace("_", " ").capitalize()))


def _intervals(table: pd.DataFrame, name: str, form: str = ".2f") -> list[str]:
    ends = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    return [
        interval(dict(zip(("value", "low", "high"), row, strict=True)), form).replace("undefined", "–") for row in ends
    ]


def _configurations(presenter: Presenter, tables: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    table, evaluation, title = tables["configurations"], presenter.evaluation, presenter.title
    metric, has_classes = evaluation.dataset.outcome.metric, evaluation.dataset.outcome.kind == "classes"
    yield (
        f"{len(evaluation.validation.recipes):,} pipelines competed, "
        "and each split's inner folds chose one: that is the result above. "
        "Below, the same is done with a part of the pipeline held fixed. Each figure is free of leakage, but the best "
        "of many is optimistic, so treat these as exploratory."
    )
    if len(table) == 1:
        return
    leading = table[["configuration"]].assign(
        **{metric: _intervals(table, metric)},
        gain=_intervals(table, "gain", "+.3f"),
        **table.filter(["leaky_auc", "published_inner_auc", "published_auc"]).round(2),
    )
    yield Table(
        _titled(leading), f"The {title} on held-out patients, and its gain over the first row's on the same folds."
    )
    inner = [f"{mean:.2f}±{sd:.2f}" for mean, sd in table[[f"inner_{metric}", f"inner_{metric}_sd"]].to_numpy()]
    further = table.filter(["accuracy", "sensitivity", "specificity", "precision", "f1"]).round(2)
    others = table[["configuration", "classifier"]].assign(inner=inner, **further, **table.filter(["mae", "rmse"]))
    caption = f"The model most often chosen, the winner's optimistic inner {title} (± SD), and any held-out metrics."
    titles = metric_titles(classes_of(evaluation)) if has_classes else {"classifier": "Model"}
    yield Table(_titled(others, titles | {"inner": f"Inner {title}"}), caption)
    if not evaluation.settings.components:
        yield Table(
            tables["selected_images"].round(1).rename(columns={"image": "Filter or band"}),
            "Features that a split's model uses, on average, by filter or band.",
        )
    if has_classes:
        arms = list(configurations(evaluation.validation).items())[:_MOST_CURVES]
        curves = {label: arm.predictions() for label, arm in arms}
        yield roc_chart("ROC curves of the configurations", curves, classes_of(evaluation))


def _grids(presenter: Presenter, tables: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    outcome, title = presenter.evaluation.dataset.outcome, presenter.title
    if "feature_counts" in tables:
        caption = (
            f"{title} against the number of features or components kept, "
            "with the ranker and classifier chosen in the inner folds."
        )
        yield Figure(partial(_draw_counts, tables["feature_counts"], outcome, title), caption, SQUARE)
    crossed = tables["selectors_and_classifiers"]
    limits = (
        min(outcome.chance, crossed[outcome.metric].min()),
        max(outcome.chance + 0.1, crossed[outcome.metric].max()),
    )
    if crossed["selector"].nunique() > 1 and crossed["classifier"].nunique() > 1:
        grids = [(f"{label}: ", rows, "selector") for label, rows in crossed.groupby("configuration", sort=False)]
        across = "classifier"
    else:
        across = "classifier" if crossed["classifier"].nunique() > 1 else "selector"
        grids = [("", crossed, "configuration")] if crossed[across].nunique() > 1 else []
    for label, rows, down in grids:
        grid = rows.pivot_table(outcome.metric, down, across, sort=False, dropna=False)
        texts = grid.map("{:.2f}".format).to_numpy().tolist()
        size, caption = (4.4 if label else 6.4, 1.2 + 0.42 * len(grid)), f"{label}{title} by {down} and {across}"
        yield Figure(partial(draw_grid, grid, texts, limits), f"{caption} (exploratory).", size)


def _draw_counts(table: pd.DataFrame, outcome: Outcome, title: str, figure: "matplotlib.figure.Figure") -> None:
    axes, lines = figure.subplots(), {}
    for label, rows in table.groupby("configuration", sort=False):
        (lines[str(label)],) = axes.plot(rows["count"], rows[outcome.metric], marker="o", markersize=2.5, linewidth=1.2)
    axes.axhline(outcome.chance, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="Number kept", ylabel=title, ylim=(min(outcome.chance, table[outcome.metric].min()) - 0.2, 1))
    axes.locator_params(axis="x", integer=True)
    legend(axes, lines, loc="lower right", ncols=1 + (len(lines) > 4), fontsize=7)


def _resampling(evaluation: Evaluation, tables: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    table, tests = tables["resampling"], tables.get("resampling_tests", pd.DataFrame())
    titles = metric_titles(classes_of(evaluation))
    yield (
        "All methods ran on the same folds. Added rows stay with their patient in the training fold, "
        "and are never scored."
    )
    for amount, rows in table.groupby("amount", sort=False):
        what = "Balancing" if amount == "balance" else "Fourfold augmentation"
        yield Figure(
            partial(_draw_bars, rows, titles),
            f"{what}, by selector and method, with the SD over folds. Under 'any', the inner folds chose the selector.",
            (8.4, 5),
        )
        columns = ["method", "passing", "non_redundant", "inputs", "auc", *FOLD_METRICS]
        yield Table(
            _titled(rows.loc[rows["selector"] == "any", columns].dropna(axis=1), titles),
            f"{what}: the mean number of features at each stage, and the metrics.",
        )
    for amount, selector, methods in resampling_arms(evaluation.validation):
        if selector == "any":
            yield roc_chart(
                f"ROC curves: {amount}",
                {name: arm.predictions() for name, arm in methods.items()},
                classes_of(evaluation),
            )
    if len(tests):
        shown = tests[(tests["selector"] == "any") & (tests["metric"] == "balanced_accuracy")]
        caption = (
            "Gains in balanced accuracy; model_resampling_tests.csv has every selector and metric. Judge by the "
            "interval. Holm's p-values are the paper's, which take the folds for independent."
        )
        shown = shown.assign(gain=_intervals(shown, "gain", "+.3f"))
        yield Table(_titled(shown.drop(columns=["selector", "metric", "gain_low", "gain_high"]).round(3)), caption)


def _draw_bars(table: pd.DataFrame, titles: dict[str, str], figure: "matplotlib.figure.Figure") -> None:
    selectors, methods = table["selector"].unique(), table["method"].unique()
    panels, bars = figure.subplots(2, 2, sharex=True, sharey=True).ravel(), {}
    for axes, metric in zip(panels, FOLD_METRICS, strict=True):
        for number, method in enumerate(methods):
            rows, width = table[table["method"] == method], 0.8 / len(methods)
            places = np.arange(len(selectors)) - 0.4 + width * (number + 0.5)
            bars[method] = axes.bar(places, rows[metric], width, yerr=rows[f"{metric}_sd"], error_kw={"linewidth": 0.6})
        axes.set(ylim=(0, 1.05), title=titles[metric])
        axes.set_xticks(range(len(selectors)), selectors, rotation=20, ha="right")
    figure.legend(list(bars.values()), list(bars), loc="outside upper center", ncols=len(bars))


def _rotation(evaluation: Evaluation, tables: Mapping[str, pd.DataFrame]) -> Iterator[Block]:
    curves, trends = tables["angles"], tables["angle_trends"]
    honest = curves[(curves["protocol"] == "leak-free") & (curves["classifier"] == "any")]
    yield "Each model was trained on unrotated lesions, and then tested on its held-out patients at every angle."
    majority = evaluation.metrics["majority_accuracy"]
    yield Figure(
        partial(_draw_angles, honest, "accuracy", "Accuracy", majority),
        "Accuracy against the angle, ± 1 SD over the repeats. The dotted line always names the commonest class.",
        (4.3, 4.3),
    )
    yield Figure(
        partial(_draw_angles, honest, "changed", "Share of predictions changed", None),
        "How often rotation alone changes a case's predicted class.",
        (4.3, 4.3),
    )
    shown = trends[["protocol", "configuration", "classifier"]].assign(
        accuracy_unrotated=trends["accuracy_unrotated"].round(3),
        change_when_rotated=_intervals(trends, "change", "+.3f"),
        predictions_changed=trends["changed"].map("{:.1%}".format),
        rho=_intervals(trends, "rho", "+.2f"),
    )
    caption = "Accuracy under rotation, with the classifier chosen in the inner folds. Intervals resample patients."
    overall = shown["classifier"] == "any"
    yield Table(_titled(shown[overall].drop(columns="classifier")), caption)
    if len(each := shown[~overall & (shown["protocol"] == "leak-free")]):
        yield Table(_titled(each.drop(columns="protocol")), "The same for each classifier, free of leakage.")


def _draw_angles(
    table: pd.DataFrame, column: str, title: str, level: float | None, figure: "matplotlib.figure.Figure"
) -> None:
    axes, lines = figure.subplots(), {}
    for label, rows in table.groupby("configuration", sort=False):
        (line,) = axes.plot(rows["angle"], rows[column], marker="o", markersize=2.5, linewidth=1.2)
        lines[str(label)] = line
        if f"{column}_sd" in rows:
            low, high = rows[column] - rows[f"{column}_sd"], rows[column] + rows[f"{column}_sd"]
            axes.fill_between(rows["angle"], low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    if level:
        axes.axhline(level, color=GREY, linewidth=1, linestyle=":")
    axes.set(xlabel="Angle (degrees)", ylabel=title)
    figure.legend(list(lines.values()), list(lines), loc="outside upper center", ncols=2, fontsize=8)
