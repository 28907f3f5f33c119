"""The headings and intervals of the tables that compare pipelines."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from robustrad.model.evaluation.comparisons import classes_of
from robustrad.model.evaluation.evaluation import Evaluation
from robustrad.model.outcomes.classes import Classes
from robustrad.report.model.classes import class_labels
from robustrad.report.model.presenter import interval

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
    "p_kruskal_wallis": "p (Kruskal-Wallis)",
    "p_mann_whitney_holm": "p (Mann-Whitney, Holm)",
    "rho_p": "p",
    "rho": "Spearman ρ",
}


def labelled_classes(evaluation: Evaluation) -> Classes:
    """The classes under the names that the rest of the report gives them."""
    outcome = classes_of(evaluation)
    return replace(outcome, names=tuple(class_labels(outcome, evaluation.settings.outcome).values()))


def titled(table: pd.DataFrame, titles: Mapping[str, str] | None = None) -> pd.DataFrame:
    return table.rename(
        columns=lambda name: {**_NAMES, **(titles or {})}.get(name, name.replace("_", " ").capitalize())
    )


def intervals(table: pd.DataFrame, name: str, form: str = ".2f") -> list[str]:
    ends = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
    return [
        interval(dict(zip(("value", "low", "high"), row, strict=True)), form).replace("undefined", "–") for row in ends
    ]


def with_sd(table: pd.DataFrame, name: str, form: str = ".2f") -> list[str]:
    pairs = table[[name, f"{name}_sd"]].to_numpy()
    return ["–" if pd.isna(mean) else f"{mean:{form}}" + f" ± {sd:{form}}" * pd.notna(sd) for mean, sd in pairs]
