"""The perturbation study's part of the report."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from robustrad.report.blocks import Block, Caution, Figure, Section, Table
from robustrad.report.steps.feature_grid import heat_map
from robustrad.report.style import BLUE, COLOURS, GREEN, GREY, VERMILION
from robustrad.robustness.groups import with_groups
from robustrad.robustness.variants import ORIGINAL, SMALL
from robustrad.settings.robustness import FEWEST_CASES, PerturbationSettings

if TYPE_CHECKING:
    import matplotlib.figure

_ENOUGH_CASES = 20
_SMALL_CHANGE_DICE = 0.75
_SHOWN = 15
_FORMS = {"agreement": "ICC(A,1)", "consistency": "ICC(C,1)", "one-way": "ICC(1,1)"}


def perturbation_summary(verdicts: pd.DataFrame, settings: PerturbationSettings) -> str:
    if verdicts["robust"].isna().all():
        moved = verdicts["change_95"].dropna() if "change_95" in verdicts else np.empty(0)
        return f"An ICC needs {FEWEST_CASES} cases, so there are no verdicts." + (
            f" Over {settings.draws} {'draw' if settings.draws == 1 else 'draws'} of each small perturbation, "
            f"{np.sum(moved < 10):,} of {len(verdicts):,} features stay within 10% of their value 19 times in 20."
            if len(moved)
            else ""
        )
    verdicts = verdicts.dropna(subset="robust")
    tested, untested = verdicts[verdicts["tested"]], int((~verdicts["tested"]).sum())
    counts = [f"{tested[name].sum():,} {name}" for name in ("stable", "discriminative") if verdicts[name].notna().any()]
    return (
        f"Of {len(tested):,} features tested by perturbation, {tested['robust'].sum():,} are robust "
        f"({', '.join(counts)})." + (f" The {untested} shape features pass untested." if untested else "")
    )


def perturbation_section(verdicts: pd.DataFrame, copies: pd.DataFrame, settings: PerturbationSettings) -> Section:
    """``copies`` has the feature table's columns from ``variant`` to ``status``."""
    table = with_groups(verdicts)
    judged = table.dropna(subset="robust")
    blocks: list[Block] = [perturbation_summary(verdicts, settings)]
    if len(judged):
        blocks += _verdicts(judged[judged["tested"]], int(judged["cases"].min()), settings)
    if "change_95" in table:
        caption = (
            "The change (%) that small perturbations stay within 19 times in 20: median over each cell's features."
        )
        blocks += heat_map(table, table["change_95"], "median", caption)
        if judged.empty:
            changes = table.set_index("feature").filter(like="change_").dropna().sort_values("change_95")
            changes = changes.rename(columns=lambda name: name.removeprefix("change_").replace("95", "19 in 20"))
            blocks.append(Table(changes.head(_SHOWN).reset_index(), "The features that move least: median change (%)."))
            blocks.append(Table(changes[::-1].head(_SHOWN).reset_index(), "The features that move most."))
    if "icc_readers" in table:
        blocks.append(
            f"Between the cohort's own readers or repeat scans, {table['reproducible'].sum():,} of {len(table):,} "
            f"features have an ICC above {settings.stable_above:g}; the median is {table['icc_readers'].median():.2f}."
        )
    groups = copies[copies["variant"] != ORIGINAL].groupby("variant", sort=False)
    made = {
        "copies": groups.size(),
        "unmeasurable": groups["status"].agg(lambda status: int((status == "failed").sum())),
        "Dice": groups["dice"].median(),
        "volume ratio": groups["volume_ratio"].median(),
        "superpixel (mm²)": groups["mean_superpixel_area"].median(),
    }
    if (dice := made["Dice"].get("contour", 1)) < _SMALL_CHANGE_DICE:
        blocks.append(
            Caution(
                f"Redrawn contours overlap the originals with a Dice of only {dice:.2f}, which is no small change. "
                "For lesions of this size, choose a smaller superpixel_area."
            )
        )
    caption = "What the perturbations did, as medians. A copy that cannot be measured is left out of its own ICC only."
    return Section(
        "Perturbation", [*blocks, Table(pd.DataFrame(made).dropna(axis=1, how="all").reset_index(), caption)]
    )


def _verdicts(table: pd.DataFrame, cases: int, settings: PerturbationSettings) -> list[Block]:
    small = [name for name in SMALL if name in settings.perturbations]
    rules = [f"A stable feature has an ICC above {settings.stable_above:g} under each of: {', '.join(small)}."] * bool(
        small
    )
    if translated := "translation" in settings.perturbations:
        rules.append(f"A discriminative one has an ICC below {settings.discriminative_below:g} under translation.")
    blocks: list[Block] = [
        f"Each copy is compared with the original by {_FORMS[settings.icc]}. {' '.join(rules)} These verdicts describe "
        "the whole cohort; a model decides them afresh on the training patients of every fold."
    ]
    if cases < _ENOUGH_CASES:
        blocks.append(Caution(f"With {cases} cases the ICCs are uncertain. See their intervals in robustness.csv."))
    if table.empty:
        return blocks
    iccs = table[[f"icc_{name}" for name in small + ["translation"] * translated]]
    table = table.assign(stability=table[[f"icc_{name}" for name in small]].min(axis=1, skipna=False))
    if small and translated:
        caption = "Stability against discrimination, one dot a feature. The shaded corner is robust."
        blocks.append(Figure(partial(_draw_verdicts, table, settings), caption, (4.4, 3.8)))
    blocks.append(Figure(partial(_draw_iccs, iccs), "The share of features that reach each ICC.", (4.4, 3.8)))
    blocks += heat_map(table, 100 * table["robust"], "mean", "Robust features (%) by filter and family.", "YlGnBu")
    best = table[table["robust"]].nlargest(_SHOWN, "stability")[["feature", *iccs]]
    if len(best):
        best = best.rename(columns=lambda name: name.removeprefix("icc_"))
        blocks.insert(1, Table(best, "ICCs of the most stable robust features. All are in robustness.csv."))
    return blocks


def _draw_verdicts(table: pd.DataFrame, settings: PerturbationSettings, figure: "matplotlib.figure.Figure") -> None:
    axes = figure.subplots()
    stable, robust = (table[name].astype(bool) for name in ("stable", "robust"))
    axes.fill_between([-1, settings.discriminative_below], settings.stable_above, 1.02, color=GREEN, alpha=0.1, lw=0)
    for label, chosen, colour in (
        ("robust", robust, GREEN),
        ("stable only", stable & ~robust, BLUE),
        ("unstable", ~stable, VERMILION),
    ):
        x, y = table.loc[chosen, ["icc_translation", "stability"]].to_numpy().T
        axes.scatter(x, y, 9, colour, alpha=0.6, lw=0, label=f"{label} ({chosen.sum():,})", rasterized=True)
    axes.axhline(settings.stable_above, color=GREY, lw=0.7)
    axes.axvline(settings.discriminative_below, color=GREY, lw=0.7)
    left, bottom = (np.fmin(table[name].min(), 0) - 0.02 for name in ("icc_translation", "stability"))
    axes.set(xlim=(left, 1.02), ylim=(bottom, 1.02))
    axes.set(xlabel="ICC under translation", ylabel="Lowest ICC under small perturbations")
    figure.legend(loc="outside upper center", ncols=3, markerscale=2, handletextpad=0, columnspacing=0.6)


def _draw_iccs(iccs: pd.DataFrame, figure: "matplotlib.figure.Figure") -> None:
    axes, steps = figure.subplots(), np.linspace(0, 1, 201)
    for name, colour in zip(iccs, COLOURS, strict=False):
        reached = 100 * (iccs[name].to_numpy()[:, None] >= steps).mean(axis=0)
        axes.plot(steps, reached, color=colour, label=name.removeprefix("icc_"))
    axes.set(xlim=(0, 1), ylim=(0, 102), xlabel="ICC", ylabel="Features at or above it (%)")
    axes.legend(loc="lower left")
