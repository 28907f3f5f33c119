"""The perturbation study's part of the report."""

from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Axes, Block, Caution, Chart, Section, Series, Table
from robustrad.report.steps.feature_grid import heat_map
from robustrad.report.style import GREEN, GREY
from robustrad.robustness.groups import SHAPE, with_groups
from robustrad.robustness.variants import ORIGINAL, SMALL
from robustrad.settings.robustness import FEWEST_CASES, PerturbationSettings
from robustrad.wording import either

_ENOUGH_CASES = 20
_SMALL_CHANGE_DICE = 0.75
_SHOWN = 15
_FORMS = {"agreement": "ICC(A,1)", "consistency": "ICC(C,1)", "one-way": "ICC(1,1)"}


def perturbation_summary(verdicts: pd.DataFrame, settings: PerturbationSettings) -> str:
    if verdicts["passes"].isna().all():
        moved = verdicts["change_95"].dropna() if "change_95" in verdicts else np.empty(0)
        return f"An ICC needs {FEWEST_CASES} cases, so there are no verdicts." + (
            f" Over {settings.draws} {'draw' if settings.draws == 1 else 'draws'} of each small perturbation, "
            f"{np.sum(moved < 10):,} of {len(verdicts):,} features stay within 10% of their value 19 times in 20."
            if len(moved)
            else ""
        )
    table = with_groups(verdicts.dropna(subset="passes"))
    shape, others = table[table["kind"] == SHAPE], table[table["kind"] != SHAPE]
    small = [name for name in SMALL if name in settings.perturbations]
    findings = [f"{others['stable'].sum():,} are stable under {either(small, 'and')}"] if small else []
    if "translation" in settings.perturbations:
        findings.append(f"{others['discriminative'].sum():,} change under translation, as they should")
    if others["robust"].notna().any():
        real = " and agree between readers or repeat scans" * ("reproducible" in others)
        findings.append(f"{others['robust'].sum():,} pass both tests{real}, and so count as robust")
    sentences = [f"Of {len(others):,} intensity and texture features, {'; '.join(findings)}."] if len(others) else []
    if len(shape) and small and settings.test_shape:
        under = "" if sentences else f" under {either(small, 'and')}"
        sentences.append(f"Of {len(shape)} shape features, {shape['stable'].sum()} are stable{under}.")
    elif len(shape):
        sentences.append(f"The {len(shape)} shape features were not tested.")
    return " ".join(sentences)


def perturbation_section(verdicts: pd.DataFrame, copies: pd.DataFrame, settings: PerturbationSettings) -> Section:
    """The section on the ICCs. ``copies`` has the feature table's columns from ``variant`` to ``status``."""
    table = with_groups(verdicts)
    judged = table.dropna(subset="passes")
    blocks: list[Block] = [perturbation_summary(verdicts, settings)]
    if len(judged):
        blocks += _verdicts(judged[judged["tested"]], int(judged["cases"].min()), settings)
    if "change_95" in table:
        caption = (
            "The change (%) that small perturbations stay within 19 times in 20: median over each cell's features."
        )
        blocks += [*heat_map(table, table["change_95"], "median", caption), _movement_chart(table)]
        if judged.empty:
            changes = table.set_index("feature").filter(like="change_").dropna().sort_values("change_95")
            changes = changes.rename(columns=lambda name: name.removeprefix("change_").replace("95", "19 in 20"))
            blocks.append(Table(changes.head(_SHOWN).reset_index(), "The features that move least: median change (%)."))
            blocks.append(Table(changes[::-1].head(_SHOWN).reset_index(), "The features that move most."))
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
        rules.append("Translation changes no shape, so shape features are judged by stability alone.")
    if repeated := "reproducible" in table:
        rules.append("Whatever fails between the cohort's own readers or repeat scans does not pass.")
    word = "robust" if table["robust"].notna().any() else "passing" if translated or repeated else "stable"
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
        blocks.append(_verdict_chart(table[table["kind"] != SHAPE], word, settings))
    blocks.append(_icc_chart(iccs))
    blocks += heat_map(
        table, 100 * table["passes"], "mean", f"{word.capitalize()} features (%) by filter and family.", "YlGnBu"
    )
    best = table[table["passes"] & (table["kind"] != SHAPE)].nlargest(_SHOWN, "stability")[["feature", *iccs]]
    if len(best):
        best = best.rename(columns=lambda name: name.removeprefix("icc_"))
        blocks.insert(1, Table(best, f"ICCs of the steadiest {word} features. All are in robustness.csv."))
    return blocks


def _verdict_chart(table: pd.DataFrame, word: str, settings: PerturbationSettings) -> Chart:
    stable, passes = (table[name].astype(bool) for name in ("stable", "passes"))
    disputed = stable & table["discriminative"].astype(bool) & ~passes
    groups = {"stable only": table[stable & ~passes & ~disputed], "unstable": table[~stable], word: table[passes]}
    groups |= {"not reproducible": table[disputed]} if disputed.any() else {}
    series = [
        Series.of(name, rows["icc_translation"], rows["stability"], rows["feature"]) for name, rows in groups.items()
    ]
    x, y = "ICC under translation", "Lowest ICC under small perturbations"
    unless = ", unless readers or repeat scans disagree on them" * bool(disputed.any())
    about = f"One dot a feature. Those in the shaded corner are {word}{unless}."
    guides = partial(_draw_thresholds, settings)
    return Chart("Stability against discrimination", x, y, series, about=about, guides=guides)


def _draw_thresholds(settings: PerturbationSettings, axes: Axes) -> None:
    left, bottom = np.fmin(axes.dataLim.min, 0) - 0.02
    axes.fill_between([-1, settings.discriminative_below], settings.stable_above, 1.02, color=GREEN, alpha=0.1, lw=0)
    axes.axhline(settings.stable_above, color=GREY, lw=0.7)
    axes.axvline(settings.discriminative_below, color=GREY, lw=0.7)
    axes.set(xlim=(left, 1.02), ylim=(bottom, 1.02))


def _icc_chart(iccs: pd.DataFrame) -> Chart:
    steps = np.linspace(0, 1, 201)
    reached = {name: 100 * (iccs[name].to_numpy()[:, None] >= steps).mean(axis=0) for name in iccs}
    series = [Series.of(name.removeprefix("icc_"), steps, shares) for name, shares in reached.items()]
    return Chart("The share of features that reach each ICC", "ICC", "Features at or above it (%)", series, lines=True)


def _movement_chart(table: pd.DataFrame) -> Chart:
    families = table.assign(place=table["change_95"].rank(method="first")).groupby("family")
    series = [Series.of(name, rows["place"], rows["change_95"], rows["feature"]) for name, rows in families]
    x, y = "Features, from the steadiest", "95th percentile of the change (%)"
    return Chart("How far each feature moves", x, y, series, guides=_logarithmic)


def _logarithmic(axes: Axes) -> None:
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
