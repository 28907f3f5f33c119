"""The plots that go into the scene, chosen by the tables that a result has. The report has many more."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from robustrad.io.tables.columns import classes
from robustrad.robustness.groups import with_groups
from robustrad.study.results import Results

Chart = dict[str, Any]


def charts_of(results: Results) -> list[Chart]:
    charts = (chart for name, table in results.tables.items() if name in _PLOTS for chart in _PLOTS[name](table))
    return [chart for chart in (*_roc(results), *charts) if chart["series"]]


def _chart(title: str, points: pd.DataFrame, x: str, y: str, by: str, label: str, lines: bool = False) -> Chart:
    """``x`` and ``y`` are both columns and axis titles. ``label`` is what a point shows under the mouse."""
    points = points[np.isfinite(points[[x, y]].to_numpy(float, na_value=np.nan)).all(axis=1)]
    series = [
        {"name": str(name), "x": own[x].tolist(), "y": own[y].tolist(), "labels": list(map(str, own[label]))}
        for name, own in points.groupby(by)
    ]
    return {"title": title, "x": x, "y": y, "series": series, "lines": lines}


def _perturbation(table: pd.DataFrame) -> Iterator[Chart]:
    table = with_groups(table)
    small = table.reindex(columns=[f"icc_{name}" for name in ("erosion", "dilation", "contour", "noise", "shift")])
    x, y = "Lowest ICC under small perturbations", "ICC under translation"
    points = table.assign(**{x: small.min(axis=1), y: table["icc_translation"]})
    yield _chart("Stability against discrimination", points, x, y, "family", "feature")
    if "change_95" in table:
        x, y = "Features, from the steadiest", "95th percentile of the change (%)"
        points = table.assign(**{x: table["change_95"].rank(method="first"), y: table["change_95"]})
        yield _chart("How far each feature moves", points, x, y, "family", "feature")


def _rotation(table: pd.DataFrame) -> Iterator[Chart]:
    x, y = "Angle (degrees)", "Median IQR of the change (%)"
    by_angle = table.set_index("kind").filter(regex=r"^iqr_\d").rename(columns=lambda name: float(name[4:]))
    points = by_angle.groupby("kind").median().rename_axis(columns=x).stack().reset_index(name=y)
    yield _chart("IQR against angle", points, x, y, "kind", "kind", lines=True)


def _site_components(table: pd.DataFrame) -> Iterator[Chart]:
    for block, rows in table.groupby("block") if "block" in table else [("", table)]:
        for when in ("before", "after"):
            points = rows.rename(columns={f"pc1_{when}": "Component 1", f"pc2_{when}": "Component 2"})
            title = f"Sites {when} ComBat{f' ({block})' if block else ''}"
            yield _chart(title, points, "Component 1", "Component 2", "site", "patient")


def _clusters(table: pd.DataFrame) -> Iterator[Chart]:
    for suffix, title in (("", "Clusters of raw features"), ("_combat", "Clusters after ComBat")):
        if f"cluster{suffix}" in table:
            points = table.rename(columns={f"pc1{suffix}": "Component 1", f"pc2{suffix}": "Component 2"})
            points = points.assign(group=[f"cluster {number}" for number in table[f"cluster{suffix}"]])
            yield _chart(title, points, "Component 1", "Component 2", "group", table.columns[0])


def _roc(results: Results) -> Iterator[Chart]:
    if "auc" not in results.metrics:
        return
    from sklearn.metrics import roc_curve

    table, (x, y) = results.tables["predictions"], ("1 - specificity", "Sensitivity")
    truth = classes(table, results.settings["model"].outcome)
    names = [column.removeprefix("probability_") for column in table if column.startswith("probability_")]
    curves = [
        pd.DataFrame(
            dict(zip((x, y, "threshold"), roc_curve(truth == name, table[f"probability_{name}"]), strict=True))
        ).assign(of=name)
        for name in (names[1:] if len(names) == 2 else names)
    ]
    yield _chart("ROC of all out-of-fold predictions", pd.concat(curves), x, y, "of", "threshold", lines=True)


_PLOTS = {"robustness": _perturbation, "rotation": _rotation, "components": _site_components, "clusters": _clusters}
