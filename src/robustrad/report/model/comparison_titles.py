"""The headings and intervals of the tables that compare pipelines."""

from collections.abc import Mapping

import pandas as pd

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
