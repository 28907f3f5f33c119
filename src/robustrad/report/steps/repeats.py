"""The cohort's own readers and repeat scans, and how well perturbation foretold their disagreement."""

from functools import partial

import numpy as np
import pandas as pd

from robustrad.report.blocks import Axes, Block, Caution, Chart, Section, Series, Table
from robustrad.report.style import GREY
from robustrad.robustness.foresight import Foresight
from robustrad.robustness.repeats import BETWEEN
from robustrad.settings.robustness import PerturbationSettings

_ENOUGH_CASES = 20
_SHOWN = 10


def repeats_summary(found: Foresight, settings: PerturbationSettings) -> str:
    sentence = (
        f"Between the {BETWEEN[found.kind]} of {found.cases} cases, {found.agreeing:,} of {len(found.features):,} "
        f"features have an ICC above {settings.stable_above:g} (median {found.features['real'].median():.2f})."
    )
    if not found.foretold or not (failing := len(found.features) - found.agreeing):
        return sentence
    return f"{sentence} Perturbation alone finds {failing - found.missed:,} of the {failing:,} that fail." + (
        f" The {found.missed:,} that it misses do not pass either." * bool(found.missed)
    )


def repeats_section(comparisons: list[Foresight], settings: PerturbationSettings) -> Section:
    blocks: list[Block] = []
    for found in comparisons:
        blocks.append(repeats_summary(found, settings))
        if found.cases < _ENOUGH_CASES:
            blocks.append(
                Caution(f"With {found.cases} cases these ICCs are uncertain. See their intervals in robustness.csv.")
            )
        if found.foretold:
            blocks += _against_perturbation(found, settings)
    return Section("Readers and repeat scans", blocks)


def _against_perturbation(found: Foresight, settings: PerturbationSettings) -> list[Block]:
    between, features = BETWEEN[found.kind], found.features
    stable, agrees = features["stable"], features["agrees"]
    blocks: list[Block] = []
    if np.isfinite(found.correlation):
        gap = f"{abs(found.median_gap):.2f} {'lower' if found.median_gap < 0 else 'higher'}"
        blocks.append(
            f"Across the features, the lowest ICC under small perturbations has a rank correlation of "
            f"{found.correlation:.2f} with that between {between}, and is typically {gap}."
        )
    counts = pd.DataFrame(
        [
            (name, (rows & agrees).sum(), (rows & ~agrees).sum())
            for name, rows in (("stable", stable), ("unstable", ~stable))
        ],
        columns=["under perturbation", f"{between} agree", f"{between} disagree"],
    )
    groups = {"fail both": ~stable & ~agrees, "missed": stable & ~agrees, "false alarm": ~stable & agrees}
    series = [
        Series.of(name, *(features.loc[rows, column] for column in ("perturbed", "real", "feature")))
        for name, rows in ({"pass both": stable & agrees} | groups).items()
    ]
    blocks += [
        Table(counts, "Features by their two verdicts. One without an ICC, such as a constant, fails."),
        Chart(
            f"Perturbation against {between}",
            "Lowest ICC under small perturbations",
            f"ICC between {between}",
            series,
            about="One dot for each feature that has both ICCs. Below the diagonal, perturbation was too kind.",
            guides=partial(_draw_thresholds, settings.stable_above),
        ),
    ]
    if found.missed:
        worst = features[groups["missed"]].sort_values("real").head(_SHOWN)[["feature", "perturbed", "real"]]
        worst = worst.set_axis(["feature", "perturbation", between], axis=1)
        blocks.append(Table(worst, "ICCs of the features that perturbation misjudged most."))
    return blocks


def _draw_thresholds(threshold: float, axes: Axes) -> None:
    least = min(*axes.dataLim.min, 0) - 0.02
    axes.axline((0, 0), slope=1, color=GREY, lw=0.7, ls=":")
    axes.axhline(threshold, color=GREY, lw=0.7)
    axes.axvline(threshold, color=GREY, lw=0.7)
    axes.set(xlim=(least, 1.02), ylim=(least, 1.02))
