"""What each habitat is, how the lesions are made up of them, and how stable they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from textwrap import fill

import numpy as np
import pandas as pd

from robustrad.features.habitats.centres import Habitats
from robustrad.report.blocks import Block, Canvas, Caution, Figure, Section, Table
from robustrad.report.style import COLOURS
from robustrad.settings.glossary import channel_titles
from robustrad.settings.habitats import habitat_name
from robustrad.wording import caution, either

_LEVELS, _LEVEL_NAMES = (-1.5, -0.4, 0.4, 1.5), ("very low", "low", "", "high", "very high")
_STABLE, _ONE_HABITAT, _PRESENT = 0.9, 0.9, 0.01
_MOST_PANELS, _BINS = 6, 50
_CHANGES = {"seed": "Another seed", "erosion": "Erosion", "dilation": "Dilation", "contour": "Redrawn contour"}
_STABILITY_TITLES = {
    "change": "Change",
    "same_voxels": "Same habitat (%)",
    "renumbered": "Numbers swap",
    "dice": "Lowest Dice",
    "share_change": "Change of a share (points)",
    "share_icc": "Lowest ICC of a share",
}


@dataclass(frozen=True, eq=False)
class Findings:
    habitats: Habitats
    values: np.ndarray
    weights: np.ndarray
    """The cohort's sampled voxels, and the weights that make its patients equal."""
    shares: pd.DataFrame
    """A row for each lesion under its patient, and a column for each habitat."""
    stability: pd.DataFrame | None
    counts: pd.DataFrame
    """How well other numbers of habitats suit the voxels."""

    @cached_property
    def centres(self) -> pd.DataFrame:
        """A row for each habitat: its words, its mean share, the lesions that have it, and its centre."""
        habitats, channels = self.habitats, channel_titles(self.habitats.settings)
        words = [
            [
                f"{_LEVEL_NAMES[level]} {title}"
                for level, title in zip(levels, channels, strict=True)
                if _LEVEL_NAMES[level]
            ]
            for levels in np.digitize(habitats.centres, _LEVELS)
        ]
        by_patient = self.shares.groupby(level=0).mean()
        described = {
            "habitat": [habitat_name(number + 1) for number in range(len(words))],
            "description": [either(marked or ["average values"], "and") for marked in words],
            "mean_share": np.sort(by_patient.to_numpy(), axis=0).mean(axis=0),
            "lesions": (self.shares >= _PRESENT).sum().to_numpy(),
        }
        centres = habitats.mean + habitats.spread * habitats.centres
        return pd.DataFrame(described | dict(zip(channels, centres.T, strict=True)))


def habitats_summary(findings: Findings) -> list[str]:
    centres, stability = findings.centres, findings.stability
    each = (f"{one.habitat} ({one.mean_share:.0%}) has {one.description}" for one in centres.itertuples())
    sentences = [
        f"{len(centres)} habitats in {(count := len(findings.shares)):,} lesion{'s' * (count > 1)}: {'; '.join(each)}."
    ]
    if stability is not None:
        by_seed = stability.groupby(stability["change"] == "seed")["same_voxels"].min()
        sentences.append(
            f"At least {by_seed[True]:.1%} of the voxels keep their habitat under another seed, and "
            f"{by_seed[False]:.1%} when the habitats are learnt from perturbed contours."
        )
    return [*sentences, *map(caution, _cautions(findings))]


def _cautions(findings: Findings) -> Iterator[str]:
    if findings.stability is not None and findings.stability["same_voxels"].min() < _STABLE:
        yield "The habitats are unstable: another seed or contour gives other ones. Try fewer habitats or maps."
    if findings.shares.max(axis=1).median() > _ONE_HABITAT:
        yield (
            "Most lesions lie almost wholly in one habitat, so these habitats tell scans apart and not parts of a "
            "lesion. Normalise MR in the parameter file, or set 'relative_to' to lesion."
        )


def habitats_section(findings: Findings, has_model: bool) -> Section:
    settings, centres = findings.habitats.settings, findings.centres
    unit = "as z-scores within each lesion" if settings.relative_to == "lesion" else "in the prepared scans' units"
    shown = centres.assign(mean_share=100 * centres["mean_share"]).rename(
        columns={"habitat": "Habitat", "description": "What it is", "mean_share": "Share (%)", "lesions": "Lesions"}
    )
    panels = min(len(settings.channels), _MOST_PANELS)
    blocks: list[Block] = [
        f"The voxels were clustered by {either(channel_titles(settings), 'and')} into {settings.count} habitats, "
        "with k-means on z-scores and the same weight for every patient. The habitats are numbered as the first "
        "of these rises, or the next where they are alike in that. Features of different sets of habitats cannot be "
        "compared."
        + " These describe the whole cohort; each fold of the model learnt its own from its training patients."
        * has_model,
        *map(Caution, _cautions(findings)),
        Table(
            shown,
            f"Each habitat's centre, {unit}. Low and high lie over {_LEVELS[2]} standard deviations from the mean "
            f"voxel, and very means over {_LEVELS[3]}; what is not named is average. The share is the mean over "
            f"patients, and a lesion is counted if it has {_PRESENT:.0%} or more.",
        ),
        Figure(
            partial(_draw_channels, findings, panels),
            "The values of each habitat's voxels, stacked, without the outermost 0.5%.",
            (7.2, 2.2 * (1 + (panels > 3))),
        ),
        Figure(
            partial(_draw_shares, findings.shares),
            "Each lesion's habitats, one bar a lesion.",
            (7.2, 2.4),
            pd.DataFrame(
                {f"{habitat_name(at)} (%)": 100 * one for at, one in enumerate(findings.shares.to_numpy().T, 1)}
            ),
        ),
    ]
    if findings.stability is not None:
        blocks.append(
            Table(
                _by_change(findings.stability),
                "The habitats were learnt again after each change, and matched to the old ones; of several seeds, the "
                "worst is shown. The first two figures compare the two sets on the same voxels. The last two compare "
                "the shares in the changed contours with those in the drawn ones, for the habitat that moved most.",
            )
        )
    if len(findings.counts):
        titles = {"count": "Habitats", "explained": "Share of the variance explained", "silhouette": "Silhouette"}
        caption = "Other numbers of habitats. The nearer the silhouette is to 1, the more distinct they are."
        blocks.append(Table(findings.counts.rename(columns=titles), caption))
    return Section("Habitats", blocks)


def _by_change(stability: pd.DataFrame) -> pd.DataFrame:
    worst = {"same_voxels": "min", "dice": "min", "renumbered": "any", "share_change": "max", "share_icc": "min"}
    table = stability.groupby(stability["change"].map(_CHANGES), sort=False).agg(worst).reset_index()
    table[["same_voxels", "share_change"]] *= 100
    return table.rename(columns=_STABILITY_TITLES)


def _draw_channels(findings: Findings, panels: int, figure: Canvas) -> None:
    habitats, titles = findings.habitats, channel_titles(findings.habitats.settings)
    labels, numbers = habitats.labels(findings.values), range(1, habitats.settings.count + 1)
    for place, (name, values) in enumerate(zip(titles[:panels], findings.values.T, strict=False)):
        axes = figure.add_subplot(rows := 1 + (panels > 3), -(-panels // rows), place + 1)
        known = np.isfinite(values)
        edges = np.histogram_bin_edges(np.quantile(values[known], (0.0025, 0.9975)) if known.any() else [], _BINS)
        members = [known & (labels == number) for number in numbers]
        stacks, weights = [values[one] for one in members], [findings.weights[one] for one in members]
        axes.hist(
            stacks,
            edges.tolist(),
            weights=weights,
            histtype="stepfilled",
            stacked=True,
            label=list(map(habitat_name, numbers)),
        )
        axes.set(xlabel=fill(name, 30), yticks=[])
        axes.spines["left"].set_visible(False)
    handles, names = axes.get_legend_handles_labels()
    figure.legend(handles[::-1], names[::-1], loc="outside right upper", fontsize=8)


def _draw_shares(shares: pd.DataFrame, figure: Canvas) -> None:
    axes, tops = figure.subplots(), 100 * shares.to_numpy().cumsum(axis=1)
    for number, top in reversed(list(enumerate(tops.T))):
        axes.stairs(top, fill=True, color=COLOURS[number], label=habitat_name(number + 1))
    axes.set(xlabel="Lesions", ylabel="Share (%)", xlim=(0, len(tops)), ylim=(0, 100), xticks=[])
    figure.legend(loc="outside right upper", fontsize=8, reverse=True)
