"""Charts of cases by their site or cluster."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from robustrad.report.blocks import Chart, Series


def groups_by_size(labels: np.ndarray) -> dict[str, np.ndarray]:
    """Which cases have each label: the commonest label first, and the cases without one last."""
    names = pd.Series(labels[labels != ""]).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return {name or "(not given)": labels == name for name in [*names.index, ""] if (labels == name).any()}


def components_chart(
    title: str, about: str, scores: np.ndarray, explained: np.ndarray, labels: np.ndarray, patients: Iterable[object]
) -> Chart:
    """The cases on the first two principal components, with a series for each label."""
    names = np.array(list(patients), object)
    series = [
        Series.of(label, scores[cases, 0], scores[cases, 1], names[cases])
        for label, cases in groups_by_size(labels).items()
    ]
    return Chart(title, f"Component 1 ({explained[0]:.0%})", f"Component 2 ({explained[1]:.0%})", series, about=about)
