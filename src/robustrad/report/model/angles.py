"""A model of classes under rotation, as Wong et al. show it."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from robustrad.model.evaluation.angles import ANGLE_METRICS, LEAK_FREE, POOLED
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.report.blocks import Axes, Block, Chart, Series, Table
from robustrad.report.model.comparison_titles import intervals, titled
from robustrad.report.style import GREY, side_by_side

_P_NOTE = "Intervals resample patients. The p-value is the paper's, which takes angles and repeats for independent."


def angle_blocks(evaluation: Evaluation, tables: Mapping[str, pd.DataFrame], titles: dict[str, str]) -> Iterator[Block]:
    yield "Each model was trained on unrotated lesions, and then tested on its held-out patients at every angle."
    yield from _curves(tables["angles"], titles, evaluation.metrics["majority_accuracy"])
    changes, trends = tables["angle_trends"], tables["angle_trends_by_metric"]
    shown = changes[["protocol", "configuration", "classifier"]].assign(
        accuracy_unrotated=changes["accuracy_unrotated"].round(3),
        change_when_rotated=intervals(changes, "change", "+z.3f"),
        predictions_changed=changes["changed"].map("{:.1%}".format),
        rho=intervals(changes, "rho", "+z.2f"),
    )
    caption = "Accuracy under rotation, with the classifier chosen in the inner folds. Intervals resample patients."
    overall = shown["classifier"] == "any"
    yield Table(titled(shown[overall].drop(columns="classifier")), caption)
    if len(each := shown.assign(rho_p=changes["rho_p"].map(_p))[~overall & (shown["protocol"] == LEAK_FREE)]):
        caption = f"Accuracy under rotation for each classifier, free of leakage. {_P_NOTE}"
        yield Table(titled(each.drop(columns="protocol")), caption)
    trends = trends[trends["classifier"] == (POOLED if len(each) else "any")]
    shown = trends[["protocol", "configuration", "metric"]].replace({"metric": titles})
    shown = shown.assign(
        unrotated=trends["unrotated"].round(3), rho=intervals(trends, "rho", "+z.2f"), rho_p=trends["rho_p"].map(_p)
    )
    pooled = ", over all classifiers together" * bool(len(each))
    caption = f"The trend of each metric with the angle{pooled}. {_P_NOTE} All are in model_angle_trends_by_metric.csv."
    yield Table(titled(shown), caption)


def _curves(curves: pd.DataFrame, titles: dict[str, str], majority: float) -> Iterator[Block]:
    classifiers = dict(iter(curves[curves["protocol"] == LEAK_FREE].groupby("classifier", sort=False)))
    chosen, level = classifiers.pop("any"), partial(_mark_level, majority)
    chart = partial(Chart, x="Angle (degrees)", lines=True, size=(4.4, 4.2), legend_above=True)
    about = "With ± 1 SD over the repeats. The dotted line always names the commonest class."
    yield chart(
        "Accuracy against the angle", y="Accuracy", series=_series(chosen, "accuracy"), about=about, guides=level
    )
    yield chart(
        "Predictions changed by rotation",
        y="Share of predictions changed",
        series=_series(chosen, "changed"),
        about="How often rotation alone changes a case's predicted class.",
    )
    panels = [chart(titles[name], y="Value", series=_series(chosen, name)) for name in ANGLE_METRICS[1:]]
    yield side_by_side(panels, "The other metrics against the angle, with ± 1 SD over the repeats.")
    if classifiers:
        panels = [
            chart(name, y="Accuracy", series=_series(rows, "accuracy"), guides=level)
            for name, rows in classifiers.items()
        ]
        yield side_by_side(panels, f"Accuracy against the angle for each classifier. {about}")


def _series(curves: pd.DataFrame, metric: str) -> list[Series]:
    series = []
    for label, rows in curves.groupby("configuration", sort=False):
        angles, mean, sd = rows["angle"], rows[metric], rows.get(f"{metric}_sd")
        series.append(
            Series.of(label, angles, mean) if sd is None else Series.banded(label, angles, mean, mean - sd, mean + sd)
        )
    return series


def _mark_level(level: float, axes: Axes) -> None:
    axes.axhline(level, color=GREY, linewidth=1, linestyle=":")


def _p(p: float) -> str:
    return "–" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
