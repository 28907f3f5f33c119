"""The comparison of balancing and augmentation methods, as Lo Iacono et al. show it."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.evaluation.resamplers import FOLD_METRICS, Arms, resampling_arms
from robustrad.report.blocks import Block, Canvas, Figure, Section, Table
from robustrad.report.model.comparison_titles import intervals, labelled_classes, titled, with_sd
from robustrad.report.model.figures import roc_chart

_AMOUNTS = {"balance": "Balancing", "augment": "Fourfold augmentation"}
_TESTED = ["balanced_accuracy", "f1"]


def resampling_sections(
    evaluation: Evaluation, tables: Mapping[str, pd.DataFrame], titles: dict[str, str]
) -> Iterator[Section]:
    """The methods with the rest left to the inner folds; then by selector, for each redundancy limit."""
    table, tests = tables["resampling"], tables.get("resampling_tests", pd.DataFrame())
    compared, overview = list(resampling_arms(evaluation.validation)), list(_overview(evaluation, table, tests, titles))
    if "resampling_by_limit" not in tables:
        yield Section(
            "Comparison of resampling methods", [*overview, *_by_selector(evaluation, compared, table, tests, titles)]
        )
        return
    yield Section("Comparison of resampling methods", overview)
    compared = list(resampling_arms(evaluation.validation, by_limit=True))
    tests = tables.get("resampling_tests_by_limit", pd.DataFrame())
    for limit, rows in tables["resampling_by_limit"].groupby("redundancy", sort=False):
        arms = [each for each in compared if each.fixed["redundancy"] == limit]
        its_tests = tests[tests["redundancy"] == limit] if len(tests) else tests
        blocks = _by_selector(evaluation, arms, rows, its_tests, titles, f" at the limit {limit:.2f}")
        yield Section(f"Resampling at the redundancy limit {limit:.2f}", list(blocks))


def _overview(
    evaluation: Evaluation, table: pd.DataFrame, tests: pd.DataFrame, titles: dict[str, str]
) -> Iterator[Block]:
    yield (
        "All methods ran on the same folds. Added rows stay with their patient in the training fold, "
        "and are never scored."
    )
    for amount, rows in table[table["selector"] == "any"].groupby("amount", sort=False):
        shown = rows[["method", "passing", "non_redundant", "inputs", "auc", *FOLD_METRICS]].dropna(axis=1)
        caption = f"{_AMOUNTS[amount]}: the mean number of features at each stage, and the metrics."
        yield Table(titled(shown, titles), caption)
    for arms in resampling_arms(evaluation.validation):
        if arms.fixed["selector"] == "any":
            curves = {name: arm.predictions() for name, arm in arms.methods.items()}
            yield roc_chart(f"ROC curves: {arms.fixed['amount']}", curves, labelled_classes(evaluation))
    if len(tests):
        shown = tests[(tests["selector"] == "any") & (tests["metric"] == "balanced_accuracy")]
        p_values = shown[["p_holm", "p_mann_whitney_holm", "p_corrected_t"]].round(3)
        shown = shown[["amount", "method", "against"]].assign(gain=intervals(shown, "gain", "+z.3f"), **p_values)
        caption = (
            "Gains in balanced accuracy; model_resampling_tests.csv has every selector and metric. Judge by the "
            "interval. The p-values with Holm's correction are post hoc tests like the paper's, which take the folds "
            "for independent."
        )
        yield Table(titled(shown), caption)


def _by_selector(
    evaluation: Evaluation,
    compared: list[Arms],
    table: pd.DataFrame,
    tests: pd.DataFrame,
    titles: dict[str, str],
    at_limit: str = "",
) -> Iterator[Block]:
    for amount, rows in table.groupby("amount", sort=False):
        what = _AMOUNTS[amount] + at_limit
        names = {name + end: titles[name] + more for name in FOLD_METRICS for end, more in (("", ""), ("_sd", ", SD"))}
        yield Figure(
            partial(_draw_bars, rows, titles),
            f"{what}, by selector and method, with the SD over folds. Under 'any', the inner folds chose the selector.",
            (8.4, 5),
            rows[["selector", "method", *names]].rename(columns=names),
        )
        yield Table(_counts(rows), f"{what}: the number of features or components left, as mean ± SD over the folds.")
        curves = {
            arms.fixed["selector"]: arms.methods["perturbation"].predictions()
            for arms in compared
            if arms.fixed["amount"] == amount and arms.fixed["selector"] != "any" and "perturbation" in arms.methods
        }
        if curves:
            yield roc_chart(
                f"{what}: ROC curve of each selector with perturbed contours", curves, labelled_classes(evaluation)
            )
    if len(tests):
        shown = tests[tests["metric"].isin(_TESTED)].drop_duplicates(["amount", "selector", "metric"])
        shown = shown[["amount", "selector", "metric", "test", "p_overall", "p_kruskal_wallis"]]
        caption = (
            f"Whether the methods differ{at_limit}: our test, and the paper's Kruskal-Wallis test, which ignores "
            "that the methods share their folds. Neither is corrected for the number of rows."
        )
        yield Table(titled(shown.replace({"metric": titles}).round(3)), caption)


def _counts(rows: pd.DataFrame) -> pd.DataFrame:
    overall = rows[rows["selector"] == "any"]
    stages = {
        "Pass the robustness filter": with_sd(overall, "passing", ".1f"),
        "Not redundant": with_sd(overall, "non_redundant", ".1f"),
        **{f"Selected by {name}": with_sd(its, "inputs", ".1f") for name, its in rows.groupby("selector", sort=False)},
    }
    return pd.DataFrame(stages, overall["method"].tolist()).T.reset_index(names="Features")


def _draw_bars(table: pd.DataFrame, titles: dict[str, str], figure: Canvas) -> None:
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
