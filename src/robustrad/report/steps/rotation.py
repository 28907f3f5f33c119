"""The rotation study's part of the report."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from robustrad.report.blocks import Axes, Block, Canvas, Caution, Chart, Figure, Section, Series, Table
from robustrad.report.steps.feature_grid import MOST_FILTERS, heat_map
from robustrad.report.style import BLUE, side_by_side
from robustrad.robustness.groups import SHAPE, mean_with_interval
from robustrad.settings.robustness import FEWEST_CASES, RotationSettings

_ENOUGH_LEVELS = 8
_SHOWN = 15
_HEADINGS = {
    "features": "features",
    "median_iqr": "median IQR (%)",
    "mean_iqr": "mean IQR (%)",
    "low_iqr": "95% from",
    "high_iqr": "to",
    "affected_percent": "affected (%)",
    "median_absolute_rho": "median |ρ|",
}


def rotation_summary(effects: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    kinds = groups[groups["by"] == "kind"].dropna(subset="median_iqr")
    spreads = ", ".join(f"{kind.group} {kind.median_iqr:.1f}%" for kind in kinds.itertuples())
    sentences = [f"Rotation affects {effects['affected'].sum():,} of {len(effects):,} features."]
    return sentences + [f"The median IQR of their change is: {spreads}."] * bool(spreads)


def rotation_section(
    effects: pd.DataFrame, groups: pd.DataFrame, copies: pd.DataFrame, settings: RotationSettings
) -> Section:
    """The section on rotation's effects. ``copies`` has the feature table's columns from ``angle`` to ``status``."""
    turned = copies[copies["angle"] > 0].groupby("angle")["total_angle"].mean()
    how = (
        "by exactly each angle, about a random axis"
        if settings.sampling == "exact"
        else f"with a random pitch and yaw, by {turned.iloc[0]:.0f}° in all on average at the first level and "
        f"{turned.iloc[-1]:.0f}° at the last"
    )
    blocks: list[Block] = [
        " ".join(rotation_summary(effects, groups)),
        f"Lesions were turned about their centre of mass {how}. The change is in percent of an unrotated reference "
        "that went through the same resampling, and its IQR is averaged over the angles. A feature is affected if its "
        f"change follows the angle (Spearman p < {settings.significance:g} and |ρ| ≥ {settings.smallest_effect:g}).",
        *_cautions(effects, copies, settings),
        _group_table(groups, "kind", "By kind of filter. The interval is that of the mean over features."),
    ]
    if effects["iqr"].notna().any():
        blocks += [*_spread_charts(effects, settings.levels[1:]), *_box_plots(effects)]
    blocks += heat_map(effects, effects["iqr"], "mean", "Mean IQR of the change (%) by filter and family.")
    blocks += heat_map(effects, 100 * effects["affected"], "mean", "Affected features (%) by filter and family.")
    blocks += [_group_table(groups, "filter", "By filter."), _group_table(groups, "family", "By family.")]
    shown = effects[["feature", "iqr", "rho", "p", "q_within_lesions", "effect", "affected"]]
    shown = shown.set_axis(["feature", "IQR (%)", "ρ", "p", "q within lesions", "effect", "affected"], axis=1)
    strongest = shown.loc[effects["rho"].abs().nlargest(_SHOWN).index]
    blocks.append(Table(strongest, "The features that follow the angle most closely. All are in rotation.csv."))
    if len(shape := shown[effects["kind"] == SHAPE]):
        blocks.append(Table(shape, "Shape features."))
    return Section("Rotation", blocks)


def _cautions(effects: pd.DataFrame, copies: pd.DataFrame, settings: RotationSettings) -> list[Block]:
    blocks: list[Block] = []
    if effects["cases"].max() < FEWEST_CASES:
        blocks.append(
            Caution(
                f"With so few cases, the figures describe these lesions alone, over {settings.draws} draws an angle."
            )
        )
    levels = effects.groupby("filter", sort=False)["grey_levels"].median()
    if len(coarse := levels[levels < _ENOUGH_LEVELS]):
        named = ", ".join(f"{image} ({count:g})" for image, count in coarse.head(_SHOWN).items())
        blocks.append(
            Caution(
                f"A typical lesion has fewer than {_ENOUGH_LEVELS} grey levels in {len(coarse)} images: {named}. "
                "Their textures then reflect the binning as much as the rotation. Set a binCount or a smaller binWidth."
            )
        )
    mirrored = copies.loc[copies["angle"] == 0, "mirrored"].dropna()
    if near := int((mirrored > 0).sum()):
        treatment = (
            "They were left out."
            if settings.border == "exclude"
            else ("The scan was mirrored there before it was turned, so every angle sees the same surroundings.")
        )
        blocks.append(
            f"{near:,} of {len(mirrored):,} lesions lie within the filters' margin of the image border. {treatment}"
        )
        medians = effects.groupby("kind", sort=False)[["iqr", "iqr_clear_of_border"]].median().dropna()
        if settings.border == "mirror" and len(medians):
            medians = medians.set_axis(["all lesions", "those clear of the border"], axis=1).reset_index()
            blocks.append(Table(medians, "Median IQR (%) with and without the lesions near the border."))
    return blocks


def _group_table(groups: pd.DataFrame, by: str, caption: str) -> Table:
    rows = groups.loc[groups["by"] == by, ["group", *_HEADINGS]]
    return Table(rows.rename(columns={"group": by} | _HEADINGS), caption)


def _spread_charts(effects: pd.DataFrame, angles: tuple[float, ...]) -> Iterator[Block]:
    columns = {f"iqr_{angle:g}": angle for angle in angles}
    spreads = effects.rename(columns=columns).melt(["kind", "family"], angles, "angle")
    kinds = sorted(effects["kind"].unique(), key=lambda kind: kind == SHAPE)  # So each keeps its colour without shape.
    chart = partial(
        Chart, x="Angle (degrees)", y="Mean IQR (%)", lines=True, guides=_from_zero, size=(4.4, 3.8), legend_above=True
    )

    def means(rows: pd.DataFrame, kind: str) -> Series:
        band = mean_with_interval(rows[rows["kind"] == kind].groupby("angle")["value"])
        return Series.banded(kind, band.index, band["mean"], band["low"], band["high"])

    medians = spreads.groupby(["kind", "angle"])["value"].median()
    series = [Series.of(kind, medians[kind].index, medians[kind]) for kind in kinds]
    yield chart("IQR against angle", y="Median IQR (%)", series=series, about="The median over features.")
    yield chart(
        "Mean IQR against angle", series=[means(spreads, kind) for kind in kinds], about="With its 95% interval."
    )
    families = [
        chart(family, series=[means(rows, kind) for kind in kinds if kind != SHAPE])
        for family, rows in spreads[spreads["kind"] != SHAPE].groupby("family", sort=False)
    ]
    if len(families) > 1:
        yield side_by_side(families, "Mean IQR against angle in each family, with its 95% interval over the features.")


def _from_zero(axes: Axes) -> None:
    axes.set_ylim(bottom=0)


def _box_plots(effects: pd.DataFrame) -> list[Figure]:
    spreads = effects.dropna(subset="iqr")[["filter", "feature", "iqr"]]
    if (filters := spreads["filter"].nunique()) > MOST_FILTERS:
        return []
    caption = (
        "Box plots of the features' IQRs by filter, each averaged over the angles. A box holds the middle half, "
        "whiskers reach up to 1.5 times its length, and dots are the features beyond. The axis is logarithmic above 1."
    )
    return [Figure(partial(_draw_boxes, spreads), caption, (8.4, 1 + 0.22 * filters), spreads)]


def _draw_boxes(spreads: pd.DataFrame, figure: Canvas) -> None:
    axes, groups = figure.subplots(), dict(iter(spreads.groupby("filter", sort=False)["iqr"]))
    axes.boxplot(
        list(groups.values()),
        tick_labels=list(groups),
        orientation="horizontal",
        widths=0.6,
        medianprops={"color": BLUE, "linewidth": 1.5},
        flierprops={"marker": ".", "markersize": 3},
    )
    axes.set_xscale("symlog", linthresh=1)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlim=(0, 1.3 * max(spreads["iqr"].max(), 1)), xlabel="IQR of the change (%)")
    axes.invert_yaxis()
